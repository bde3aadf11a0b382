"""A run made of runs: what its stages are, and whether a command continues the one in its folder.

RUN/stages.json      the settings as they were given, and the digests of the text
RUN/stages/pairs/    the real pairs, cleaned and split once, so that all stages have the same
RUN/stages/          a run or a file for each stage but the last, which is RUN itself
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from annotated_mt.config import BUDGET_KEYS, KEYS, Config, Languages
from annotated_mt.convert.hub import is_on_hub
from annotated_mt.data.directions import label
from annotated_mt.data.pair import Pair
from annotated_mt.data.plain_text import open_text
from annotated_mt.errors import InputError
from annotated_mt.events import Report, silent
from annotated_mt.files import (
    atomic_folder,
    check_utf8,
    discard,
    remove_partials,
    write_json,
    write_lines,
)
from annotated_mt.run.inputs import Inputs, check_directions, open_inputs
from annotated_mt.run.planning import NAMED_PARTS
from annotated_mt.run.preparation import Preparation
from annotated_mt.settings import Settings, flatten, load_config
from annotated_mt.storage.run_folder import RUN_VERSION, RunFolder, damaged, read_object
from annotated_mt.storage.weights import check_version
from annotated_mt.translation.translator import Translator

READING = [f"data.{key}" for key in ("columns", "encoding", "delimiter", "quotes", "sheet")]
TEXTS = [f"data.{key}" for key in ("train", "mono", "synthetic", "valid", "test")]
# These decide what the stages are given. Each stage's own run sees to the other keys.
BINDING = ["data.src", "data.tgt", "training.teacher", *READING]
BINDING += [name for name in KEYS if name.startswith("cleaning.")]
# A model's translations are for one direction, so their files name it and their records don't.
ROLES = ("source", "target")


class Copy(NamedTuple):
    """A file in `pairs/`."""

    path: Path
    languages: Languages
    weight: float
    is_synthetic: bool


class StagePlan(NamedTuple):
    config: Config
    pairs: Path
    copies: list[Copy]
    taught: list[Languages]  # The directions that the teacher translates,
    back: list[Languages]  # and those whose target text is back-translated.

    def settings(self, seconds: float, *scored: str) -> Settings:
        """For a stage that trains, but without its training text."""
        given = flatten(self.config.model_dump(exclude_unset=True))
        for name in (*READING, *TEXTS, "data.weights", "training.teacher"):
            given.pop(name, None)
        files = {f"data.{key}": self.pairs / f"{key}.jsonl" for key in scored}
        given |= {name: str(path) for name, path in files.items() if path.exists()}
        return given | (
            {"training.time": f"{max(round(seconds), 1)}s"} if self.config.training.time else {}
        )

    def scored_lines(self) -> set[str]:
        files = (self.pairs / f"{key}.jsonl" for key in ("valid", "test"))
        lines = (line for path in files if path.exists() for line in path.read_bytes().splitlines())
        return {text for line in lines for text in json.loads(line).values()}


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
    copies = []
    for number, (corpus, origin) in enumerate(zip(inputs.train, inputs.origins, strict=True), 1):
        src, tgt = corpus.languages or data.directions[0]
        weight = data.weights[origin] if data.weights and not corpus.is_synthetic else 1.0
        path = folder / f"train-{number}.{label((src, tgt))}.jsonl"
        copies.append(Copy(path, (src, tgt), weight, corpus.is_synthetic))
    plan = StagePlan(
        config, folder, copies, *directions_of(config, copies, [x.languages[0] for x in texts])
    )

    preparation = Preparation(inputs, report)
    if not before and inputs.train:
        _ = preparation.held_out  # Only once the input has proved good do we make the folder.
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
        write_copies(plan, inputs, preparation)
    return plan._replace(copies=[copy for copy in copies if copy.path.exists()])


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


def write_copies(plan: StagePlan, inputs: Inputs, preparation: Preparation) -> None:
    def write(path: Path, pairs: Iterable[Pair]) -> None:
        usual = plan.config.data.directions[0]
        keys = lambda pair: ROLES if pair.is_synthetic else pair.languages or usual  # noqa: E731
        write_lines(path, (json_record(keys(pair), pair.source, pair.target) for pair in pairs))

    with atomic_folder(plan.pairs) as folder:
        valid = list(inputs.valid)
        if inputs.train:
            survey = preparation.survey
            names = {
                id(x): copy.path.name for x, copy in zip(inputs.train, plan.copies, strict=True)
            }
            for corpus, found in groupby(survey.select(preparation.trained_on), lambda x: id(x[1])):
                write(folder / names[corpus], (pair for _, _, pair in found))
            valid += [pair for _, _, pair in survey.select(preparation.held_out)]
        for name, pairs in (("valid", valid), ("test", inputs.test)):
            if pairs:
                write(folder / f"{name}.jsonl", pairs)


def json_record(keys: Sequence[str], source: str, target: str) -> str:
    return json.dumps(dict(zip(keys, (source, target), strict=True)), ensure_ascii=False)
