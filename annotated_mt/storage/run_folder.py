"""The run folder: what is in it, and who may write to it."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import tomli_w

from annotated_mt.config import Config, DataConfig, Languages
from annotated_mt.errors import InputError
from annotated_mt.files import (
    PARTIAL,
    explain_write_errors,
    remove_partials,
    write_bytes,
    write_json,
)
from annotated_mt.lexicon.lexicon import Lexicon
from annotated_mt.settings import flatten, load_config
from annotated_mt.storage.checkpoints import Checkpoints
from annotated_mt.storage.lexicon_file import LEXICON, load_lexicons
from annotated_mt.storage.migrations import (
    RETIRED_KEYS,
    JsonObject,
    check_version,
    migrate_run,
    migrate_summary,
)
from annotated_mt.storage.spec_files import SETTINGS, load_spec
from annotated_mt.vocabulary.vocabulary import Vocabularies

RUN_VERSION = 4
LOCK = ".lock"


class RunRecord(NamedTuple):
    """What makes a run the run that it is, so that we can tell whether a command continues it.

    `run.json` has that of a model's run. `stages.json` has that of the run around it, if any.
    """

    config: Config
    digests: dict[str, list[str]]  # Of the input files, by the key that names them.
    chosen: Sequence[str] = ()  # The keys that our rules set, rather than the user.
    store: str = ""  # The name of its token store's folder.
    store_digest: str = ""  # Of the pairs in that store, once it is made.
    # The places of the held-out pairs among all that were read. None if they were not recorded.
    held_out: Sequence[int] | None = None

    @classmethod
    def read(
        cls, path: Path, migrate: Callable[[JsonObject], JsonObject] = dict
    ) -> "RunRecord | None":
        """The record in a file of any format version, or None if there is no such file. `migrate`
        brings the file's JSON up to today's version. A damaged file raises an `InputError`."""
        if not path.is_file():
            return None
        stored = read_object(path)
        check_version(stored, RUN_VERSION, path)
        try:
            stored = migrate(stored)
            config = load_config(None, stored["settings"], ignored=RETIRED_KEYS)
            optional = {name: stored[name] for name in cls._field_defaults if name in stored}
            return cls(config, dict(stored["digests"]), **optional)
        except (KeyError, TypeError, AttributeError) as error:
            raise damaged(path) from error

    def write(self, path: Path) -> None:
        """Write the record as JSON. Of the config, only the keys that have been set are written."""
        fields = self._asdict()
        settings = flatten(fields.pop("config").model_dump(exclude_unset=True))
        write_json(path, {"format_version": RUN_VERSION, "settings": settings} | fields)


class RunFolder:
    """The folder that `--out` names: the paths of its files, and how to read and write them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.model = path / "model"
        self.checkpoints = Checkpoints(path / "checkpoints")
        self.metrics = path / "metrics.jsonl"
        self.summary = path / "summary.json"
        self.record = path / "run.json"
        self.config = path / "config.toml"
        self.stages = path / "stages"  # What comes before this run, if it is made of several.
        self.stage_record = path / "stages.json"
        self.replay_data = self.checkpoints.folder / "general.json"

    @classmethod
    def around(cls, model: Path) -> "RunFolder":
        """The run folder of a model, whose path is either that folder or the `model/` inside it. If
        the model was copied out of its run, the folder has no `run.json`."""
        return cls(model.resolve().parent if model.resolve().name == "model" else model)

    def check_is_ours(self) -> None:
        """Refuse to train in a path that holds anything but a run, so as to overwrite no one's
        files. An empty folder or a new path is fine."""
        with explain_write_errors(self.path):
            if self.record.is_file() or self.stage_record.is_file() or not self.path.exists():
                return
            if not self.path.is_dir():
                raise InputError(f"{self.path} is a file. Give --out a new or empty folder.")
            names = (path.name for path in self.path.iterdir())
            foreign = (name for name in names if name != LOCK and not name.endswith(PARTIAL))
            if other := next(foreign, None):
                raise InputError(
                    f"{self.path} is not a run of amt, and holds other files, such as {other}. "
                    "Give --out a new or empty folder."
                )

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Create the folder and lock it against other trainers, or raise if one has it already. The
        system holds the lock for our process, so it goes when the process does."""
        lock = filelock.FileLock(self.path / LOCK)
        with explain_write_errors(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                raise InputError(
                    f"Another amt train is running in {self.path}. Wait for it, stop it, or "
                    "choose another --out."
                ) from None
        try:
            yield
        finally:
            lock.release()

    def tidy(self) -> None:
        """Remove the half-written files that a killed process has left."""
        for folder in (self.path, self.model, self.checkpoints.folder, self.path / "data"):
            remove_partials(folder)

    def has_trained(self) -> bool:
        """Whether the run has saved a checkpoint, a model or a summary. Until it has, another
        attempt in this folder may use other settings."""
        has_saved = self.checkpoints.steps() or self.model.exists() or self.summary.exists()
        return self.record.is_file() and bool(has_saved)

    def read_record(self) -> RunRecord | None:
        """The run's `run.json` in today's version, or None if it has none."""
        return RunRecord.read(self.record, lambda stored: migrate_run(stored, self.vocabularies))

    def write_record(self, record: RunRecord) -> None:
        """Write `run.json`, and the same settings for the user as `config.toml`."""
        record.write(self.record)
        heading = (
            "# Every setting of this run. `amt train config.toml --out NEW` trains it again.\n"
        )
        if record.config.training.time:
            heading += (
                "# A budget in time ends at another step each time, so the model will differ.\n"
            )
        content = heading + "\n" + tomli_w.dumps(record.config.model_dump())
        write_bytes(self.config, content.encode())

    def stores(self, data: DataConfig) -> Path:
        """The folder that holds the run's tokenised text, and perhaps that of other runs."""
        return Path(data.store or self.path / "data")

    def vocabularies(self) -> Vocabularies:
        """Load the vocabularies that the run trains with. A public model's need a `settings.json`
        to describe them, while ours need only their SentencePiece models."""
        folder = self.checkpoints.folder if self.checkpoints.folder.is_dir() else self.model
        if (folder / SETTINGS).exists():
            return load_spec(folder).vocabularies
        return Vocabularies.from_folder(folder)

    def lexicons(self) -> dict[Languages, Lexicon]:
        """The lexicons that the run's model gets, which are none if its base model had none."""
        folder = self.checkpoints.folder
        return load_lexicons(folder) if (folder / LEXICON).exists() else {}

    def family(self) -> str:
        """The family of the public model that the run fine-tunes, such as "T5", or else ""."""
        folder = self.checkpoints.folder
        return load_spec(folder).family if (folder / SETTINGS).exists() else ""

    def read_summary(self) -> dict[str, Any] | None:
        """The run's `summary.json` in today's version, or None if the run is not finished."""
        if not self.summary.exists():
            return None
        try:
            return migrate_summary(read_object(self.summary))
        except (KeyError, TypeError) as error:
            raise damaged(self.summary) from error

    def log(self, metrics: Mapping[str, Any]) -> None:
        """Append one line to `metrics.jsonl`."""
        with explain_write_errors(self.metrics), self.metrics.open("ab") as file:
            file.write(json.dumps(metrics, ensure_ascii=False, allow_nan=False).encode() + b"\n")

    def read_metrics(self) -> list[dict[str, Any]]:
        """The lines of `metrics.jsonl`, except an unfinished last one that is being written."""
        lines = self.metrics.read_bytes().split(b"\n")[:-1] if self.metrics.is_file() else []
        metrics = []
        for number, line in enumerate(lines, start=1):
            try:
                values = json.loads(line) if line.strip() else None
                if values is not None:
                    check_metrics(values)
                    metrics.append(values)
            except (ValueError, KeyError, TypeError, RecursionError) as error:
                raise InputError(
                    f"{self.metrics}, line {number:,}: this is not a line of metrics. Delete it."
                ) from error
        return metrics

    def logged_bytes(self) -> int:
        return self.metrics.stat().st_size if self.metrics.exists() else 0

    def rewind(self, step: int, logged_bytes: int) -> None:
        """Delete the checkpoints after `step`, and cut `metrics.jsonl` back to the `logged_bytes`
        that it had then. A run that resumes from that step is about to make them again."""
        self.checkpoints.keep_only([kept for kept in self.checkpoints.steps() if kept <= step])
        if self.logged_bytes() > logged_bytes:
            os.truncate(self.metrics, logged_bytes)


def check_metrics(line: Mapping[str, Any]) -> None:
    """Raise a KeyError or TypeError if a line of `metrics.jsonl` lacks a number that we read."""
    scores = ["valid_loss", "valid_bleu"] if "valid_loss" in line else ["learning_rate"]
    for name in ("step", "epoch", "seconds", "target_tokens", *scores):
        if not isinstance(line[name], int | float):
            raise TypeError(name)


def read_object(path: Path) -> dict[str, Any]:
    """The JSON object in one of a run's own files."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise damaged(path) from error


def damaged(path: Path) -> InputError:
    """The error to raise for one of a run's own files that can't be understood."""
    return InputError(f"{path} is damaged, or is not amt's. Restore it, or choose another --out.")
