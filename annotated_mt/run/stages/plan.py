"""A run made of runs: what its stages are, and whether a command continues the one in its folder.

RUN/stages.json      the settings as they were given, and the digests of the text
RUN/stages/pairs/    the real pairs: see `stage_pairs.py`
RUN/stages/          a run or a file for each stage but the last, which is RUN itself
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from annotated_mt.config import BUDGET_KEYS, KEYS, Config, Languages
from annotated_mt.convert.hub import is_on_hub
from annotated_mt.corpus.plain_text import clean_lines, open_text
from annotated_mt.errors import InputError
from annotated_mt.events import Report, silent
from annotated_mt.files import (
    check_utf8,
    discard,
    remove_partials,
    write_json,
)
from annotated_mt.run.inputs import check_directions, open_inputs
from annotated_mt.run.planning import NAMED_PARTS
from annotated_mt.run.preparation import Preparation
from annotated_mt.run.stages.pairs import Copy, copies_of, write_pairs
from annotated_mt.settings import Settings, flatten, load_config
from annotated_mt.storage.run_folder import RUN_VERSION, RunFolder, damaged, read_object
from annotated_mt.storage.weights import check_version
from annotated_mt.translation.translator import Translator

READING = [f"data.{key}" for key in ("columns", "encoding", "delimiter", "quotes", "sheet")]
TEXTS = [f"data.{key}" for key in ("train", "mono", "synthetic", "valid", "test")]
# These decide what the stages are given. Each stage's own run sees to the other keys.
BINDING = ["data.src", "data.tgt", "training.teacher", *READING]
BINDING += [name for name in KEYS if name.startswith("cleaning.")]


class StagePlan(NamedTuple):
    config: Config
    pairs: Path
    copies: list[Copy]
    taught: list[Languages]  # The directions that the teacher translates,
    back: list[Languages]  # and those whose target text is back-translated.

    def settings(self, seconds: float, **scored: str) -> Settings:
        """For a stage that trains, but without its training text. `scored` names files of pairs."""
        given = flatten(self.config.model_dump(exclude_unset=True))
        for name in (*READING, *TEXTS, "data.weights", "training.teacher"):
            given.pop(name, None)
        if self.config.training.time:
            given["training.time"] = f"{max(round(seconds), 1)}s"
        files = {f"data.{key}": self.pairs / f"{name}.jsonl" for key, name in scored.items()}
        return given | {key: path for key, path in files.items() if path.exists()}


def has_stages(run: RunFolder, file: str | Path | None, settings: Mapping[str, Any]) -> bool:
    run.check_is_ours()
    config = load_config(file, settings, NAMED_PARTS)
    return bool(config.data.mono or config.training.teacher) or run.stage_record.is_file()


def plan_stages(
    run: RunFolder,
    file: str | Path | None,
    settings: Mapping[str, Any],
    stack: ExitStack,
    report: Report,
) -> StagePlan:
    """`stack` gets the lock."""
    if run.read_plan() and not run.stage_record.is_file():
        raise InputError(
            f"{run.path} holds a run with no --mono or --teacher. Choose another --out."
        )
    before = read_record(run)
    inputs = open_inputs(asked_config(before, file, settings), report)
    config, data = inputs.config, inputs.config.data
    texts = [open_text(name, data) for name in data.mono]
    config = config.update(data={"mono": [text.spec for text in texts]})
    given = flatten(config.model_dump(exclude_unset=True))
    check_utf8(run.path.absolute(), *given.values())
    digests = inputs.digests | {"data.mono": [x.languages[0] + x.digest() for x in texts]}
    changed = differences(before, config, digests) if before else []
    if changed and has_begun(run):
        raise InputError(
            f"{run.path} holds a different run. These have changed: {', '.join(changed)}.\n"
            "To go on with it, give its own settings and data. For a new run, choose another --out."
        )
    folder = run.stages.absolute() / "pairs"
    copies = copies_of(inputs, folder)
    taught, back = directions_of(config, copies, [text.languages[0] for text in texts])
    preparation = Preparation(inputs, report)
    if changed or not before:  # Only once the input has proved good do we make the folder.
        held_out = preparation.held_out_pairs() if inputs.train else []
        scored = {side for pair in inputs.valid + inputs.test + held_out for side in pair[:2]}
        for text in texts:
            clean_lines([text], config.cleaning, scored, report)

    record = {"format_version": RUN_VERSION, "settings": given, "digests": digests}
    with run.lock():  # The last stage will take this lock itself, so we keep another.
        if not before:
            write_json(run.stage_record, record)
        stack.enter_context(RunFolder(run.stages).lock())
    remove_partials(run.stages)
    if changed:
        for path in run.stages.glob("[!.]*"):
            discard(path)
    elif before:
        stack.enter_context(restoring(run.stage_record, before))
    write_json(run.stage_record, record)
    if not folder.exists():
        write_pairs(preparation, back, folder)
    return StagePlan(config, folder, [x for x in copies if x.path.exists()], taught, back)


@contextmanager
def restoring(path: Path, record: dict[str, Any]) -> Iterator[None]:
    """Settings that a stage refuses must not be those with which the run is resumed."""
    try:
        yield
    except InputError:
        write_json(path, record)
        raise


def read_record(run: RunFolder) -> dict[str, Any] | None:
    if not run.stage_record.is_file():
        return None
    record = read_object(run.stage_record)
    check_version(record, RUN_VERSION, run.stage_record)
    if not all(isinstance(record.get(key), dict) for key in ("settings", "digests")):
        raise damaged(run.stage_record)
    return record


def asked_config(
    before: dict[str, Any] | None, file: str | Path | None, settings: Mapping[str, Any]
) -> Config:
    settings = {name: value for name, value in settings.items() if value is not None}
    if before and not file and settings.keys().isdisjoint(["data.train", "data.mono"]):
        replaced = () if settings.keys().isdisjoint(BUDGET_KEYS) else BUDGET_KEYS
        settings = {k: v for k, v in before["settings"].items() if k not in replaced} | settings
    config = load_config(file, settings, NAMED_PARTS)
    if config.gives("model.d_model") and config.gives("model.heads"):
        config.model.complete()  # A shape that can't be should not wait for the other stages.
    for key in ("teacher", "init"):
        if (name := config[f"training.{key}"]) and not is_on_hub(name):
            config = config.update(training={key: str(Path(name).expanduser().resolve())})
    data, model = config.data, config.training.teacher or config.training.init
    if before:
        return config.with_defaults(
            data={k: before["settings"][f"data.{k}"] for k in ("src", "tgt")}
        )
    if model and not (data.src and data.tgt):
        known = Translator.load(
            model, src=data.sources[0], tgt=data.targets[0], device="cpu", report=silent
        )
        return config.with_defaults(data={"src": known.src, "tgt": known.tgt})
    return config


def differences(before: dict[str, Any], config: Config, digests: dict[str, list[str]]) -> list[str]:
    old = load_config(None, before["settings"])
    changed = [name for name in BINDING if old[name] != config[name]]
    return changed + [name for name in TEXTS if before["digests"].get(name) != digests.get(name)]


def has_begun(run: RunFolder) -> bool:
    work = ("*/checkpoints/step-*", "*.progress.json")
    return bool(run.read_plan()) or any(any(run.stages.glob(pattern)) for pattern in work)


def directions_of(
    config: Config, copies: list[Copy], plain: list[str]
) -> tuple[list[Languages], list[Languages]]:
    """Those that the teacher translates, and those that are back-translated."""
    data, teacher = config.data, config.training.teacher
    real = {copy.languages for copy in copies if not copy.is_synthetic}
    taught = [own for own in data.directions if teacher and (own in real or own[0] in plain)]
    back = [own for own in data.directions if own[1] in plain and own in real]
    if data.src == data.tgt and not data.has_lists:
        raise InputError("With --mono or --teacher, --src and --tgt need different names.")
    if teacher and data.weights:
        raise InputError("The teacher translates each source once. Leave out data.weights.")
    if back and config.training.two_way_epochs:
        raise InputError(
            "Back-translation does the work of training.two_way_epochs. Set that to 0."
        )
    if teacher:
        check_directions(taught, data, "--train or --mono")
    for language in plain:
        if language not in [src for src, _ in taught] + [tgt for _, tgt in back]:
            remedy = (
                "--train, for a model to back-translate it"
                if language in data.targets
                else "a --teacher to translate it"
            )
            raise InputError(f"--mono text in {language} needs {remedy}.")
    return taught, back
