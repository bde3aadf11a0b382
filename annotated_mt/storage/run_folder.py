"""The run folder: what is in it, and who may write to it."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import tomli_w

from annotated_mt.config import Config
from annotated_mt.corpus.legacy import LEGACY_CLEANING
from annotated_mt.errors import InputError
from annotated_mt.files import (
    PARTIAL,
    explain_write_errors,
    remove_partials,
    write_bytes,
    write_json,
)
from annotated_mt.settings import flatten, load_config
from annotated_mt.storage.checkpoints import Checkpoints
from annotated_mt.storage.weights import check_version

RUN_VERSION = 1
LOCK = ".lock"


class Plan(NamedTuple):
    """What makes a run the run that it is. `run.json` keeps it."""

    config: Config  # A key that it does not give did not exist when the run began.
    chosen: list[str]  # The keys that our rules set, rather than the user.
    digests: dict[str, list[str]]  # Of the input files, by the key that names them.


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.model = path / "model"
        self.checkpoints = Checkpoints(path / "checkpoints")
        self.metrics = path / "metrics.jsonl"
        self.summary = path / "summary.json"
        self.record = path / "run.json"
        self.stages = path / "stages"  # What comes before this run, if it is made of several.
        self.stage_record = path / "stages.json"
        self.general = self.checkpoints.folder / "general.json"

    @classmethod
    def around(cls, model: Path) -> "RunFolder":
        """The run that a model is, or is in. It has no record if the model stands alone."""
        return cls(model.resolve().parent if model.resolve().name == "model" else model)

    def check_is_ours(self) -> None:
        """Only a run, an empty folder or a new path may be written to."""
        with explain_write_errors(self.path):
            if self.record.is_file() or self.stage_record.is_file() or not self.path.exists():
                return
            if not self.path.is_dir():
                raise InputError(f"{self.path} is a file. Give --out a new or empty folder.")
            names = (path.name for path in self.path.iterdir())
            if other := next((n for n in names if n != LOCK and not n.endswith(PARTIAL)), None):
                raise InputError(
                    f"{self.path} is not a run of amt, and holds other files, such as {other}. "
                    "Give --out a new or empty folder."
                )

    @contextmanager
    def lock(self) -> Iterator[None]:
        """The system holds this lock for our process, so it goes when the process does."""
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
        for folder in (self.path, self.model, self.checkpoints.folder, self.path / "data"):
            remove_partials(folder)

    def read_plan(self) -> Plan | None:
        """None if nothing has been trained here, so that nothing binds the next attempt."""
        plan = self.read_record()
        has_begun = self.checkpoints.steps() or self.model.exists() or self.summary.exists()
        return plan if has_begun else None

    def read_record(self) -> Plan | None:
        if not self.record.is_file():
            return None
        record = read_object(self.record)
        check_version(record, RUN_VERSION, self.record)
        try:
            settings = flatten({"cleaning": LEGACY_CLEANING}) | record["settings"]
            return Plan(load_config(None, settings), record["chosen"], record["digests"])
        except (KeyError, TypeError) as error:
            raise damaged(self.record) from error

    def write_plan(self, plan: Plan) -> None:
        tables = plan.config.model_dump()
        record = {"settings": flatten(tables), "chosen": plan.chosen, "digests": plan.digests}
        write_json(self.record, {"format_version": RUN_VERSION} | record)
        heading = (
            "# Every setting of this run. `amt train config.toml --out NEW` trains it again.\n"
        )
        if plan.config.training.time:
            heading += (
                "# A budget in time ends at another step each time, so the model will differ.\n"
            )
        content = heading + "\n" + tomli_w.dumps(tables)
        write_bytes(self.path / "config.toml", content.encode())

    def read_summary(self) -> dict[str, Any] | None:
        """A run has a summary once it is finished."""
        return read_object(self.summary) if self.summary.exists() else None

    def log(self, metrics: Mapping[str, Any]) -> None:
        with explain_write_errors(self.metrics), self.metrics.open("ab") as file:
            file.write(json.dumps(metrics, ensure_ascii=False, allow_nan=False).encode() + b"\n")

    def read_metrics(self) -> list[dict[str, Any]]:
        """The lines that are whole. A trainer may be writing the last."""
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
        """Forget what came after a checkpoint, since it is about to be done again."""
        self.checkpoints.keep_only([kept for kept in self.checkpoints.steps() if kept <= step])
        if self.logged_bytes() > logged_bytes:
            os.truncate(self.metrics, logged_bytes)


def check_metrics(line: Mapping[str, Any]) -> None:
    scores = ["valid_loss", "valid_bleu"] if "valid_loss" in line else ["learning_rate"]
    for name in ("step", "epoch", "seconds", "target_tokens", *scores):
        if not isinstance(line[name], int | float):
            raise TypeError(name)


def read_object(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise damaged(path) from error


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged, or is not amt's. Restore it, or choose another --out.")
