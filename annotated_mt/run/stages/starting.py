"""How a run made of runs starts or resumes: its record, its real pairs, and what its stages are.

RUN/stages.json      its `RunRecord`, with only the settings that the user gave
RUN/stages/pairs/    the real pairs: see `pairs.py`
RUN/stages/          a run or a file for each stage but the last, which is RUN itself
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from annotated_mt.config import BUDGET_KEYS, KEYS, Config, DataConfig, Languages, TrainingConfig
from annotated_mt.corpus.corpus import Corpus
from annotated_mt.corpus.plain_text import clean_lines, open_text
from annotated_mt.errors import InputError
from annotated_mt.events import Report, silent
from annotated_mt.files import check_utf8, discard, remove_partials, write_json
from annotated_mt.run.budget import Budget
from annotated_mt.run.context import RunContext, TrainingRequest
from annotated_mt.run.inputs import Inputs, check_directions, open_inputs
from annotated_mt.run.preparation import Preparation
from annotated_mt.run.resuming import (
    FREE_KEYS,
    Change,
    changes_since,
    check_can_go_on,
    check_same_run,
    has_model,
    refuse_changes,
    with_inherited_keys,
    without_replaced_model,
)
from annotated_mt.run.stages.pairs import CorpusCopy, copies_of, translations_name, write_pairs
from annotated_mt.run.starting import check_shape
from annotated_mt.settings import Settings, flatten, overridden
from annotated_mt.storage.run_folder import RunFolder, RunRecord
from annotated_mt.translation.translator import Translator

READING_KEYS = [f"data.{key}" for key in ("columns", "encoding", "delimiter", "quotes", "sheet")]
TEXT_KEYS = [f"data.{key}" for key in ("train", "mono", "synthetic", "valid", "test")]
# These decide what the stages are given, and so must not change. Each stage's own run sees to
# the other keys.
BINDING_KEYS = ["data.src", "data.tgt", "training.teacher", *READING_KEYS, *TEXT_KEYS]
BINDING_KEYS += [name for name in KEYS if name.startswith("cleaning.")]
# The stages use these keys themselves, and do not pass them on to the runs that they start.
OUTER_KEYS = [
    *READING_KEYS,
    *TEXT_KEYS,
    "data.weights",
    "data.least_reverse_bleu",
    "training.teacher",
]
# The last stage gets a value for these keys, unless the user has given one.
SUPPLIED_KEYS = ["tokenizer.sample_pairs", "training.max_parameters"]


class StagedRun(NamedTuple):
    config: Config
    pairs: Path  # The folder of the real pairs.
    copies: list[CorpusCopy]
    distilled: list[Languages]  # The directions that the teacher translates.
    back_translated: list[Languages]  # The directions whose plain target text is back-translated.
    has_its_teacher: bool  # Whether the teacher's path still holds the model that it began with.
    # Once the last stage has begun: the directions in which it has back-translated pairs.
    back_translated_in_last: list[Languages] | None
    summary: dict[str, Any] | None  # If the run is finished, and the command asks for no more.

    def settings(self, seconds: float, **scored: str) -> Settings:
        """The user's settings for a stage that trains for `seconds`, without its training text.
        `scored` gives the files for `valid` and `test`, by their names in the folder of pairs."""
        settings = flatten(self.config.model_dump(exclude_unset=True))
        for name in OUTER_KEYS:
            settings.pop(name, None)
        # The real pairs have been filtered already, and a model's translations need no filter.
        settings |= {"cleaning.language": False, "cleaning.mismatch": False}
        if self.config.training.time:
            settings["training.time"] = f"{max(round(seconds), 1)}s"
        files = {f"data.{key}": self.pairs / f"{name}.jsonl" for key, name in scored.items()}
        return settings | {key: path for key, path in files.items() if path.exists()}


def has_stages(folder: RunFolder, request: TrainingRequest) -> bool:
    folder.check_is_ours()
    config = request.config()
    return bool(config.data.mono or config.training.teacher) or folder.stage_record.is_file()


def start_stages(request: TrainingRequest, context: RunContext, locks: ExitStack) -> StagedRun:
    """Check the input, and record a new run or compare the command with the recorded one."""
    folder, report = context.folder, context.report
    before = RunRecord.read(folder.stage_record)
    if folder.has_trained() and not before:
        raise InputError(
            f"{folder.path} holds a run with no --mono or --teacher. Choose another --out."
        )
    inputs, texts = open_with_plain_text(requested_config(request, before), report)
    config = inputs.config
    last = folder.read_record() if folder.has_trained() else None
    changes = changes_for_stages(before, inputs, bool(last), report) if before else []
    if has_begun(folder):
        refuse_changes(folder, changes)
    elif not config.training.init:
        check_shape(config.model)
    continued = None if changes else before
    summary = None
    if before and last:
        summary = summary_if_finished(before.config, last, inputs, folder)
        # The last stage would refuse and warn as well, but only after the others' work.
        check_last_stage(last, inputs, folder, report if summary else silent)

    pairs_folder = folder.stages.absolute() / "pairs"
    copies = copies_of(inputs, pairs_folder)
    plain_languages = [text.languages[0] for text in texts]
    distilled, back = directions_of(config.data, config.training, copies, plain_languages)
    # A model keeps its first fingerprint, whatever has become of its files since.
    record = RunRecord(config, inputs.digests | (continued.digests if continued else {}))
    if not summary:
        preparation = Preparation(inputs, report)
        if not continued:
            check_plain_text(texts, preparation)
        claim_folder(folder, record, continued, locks)
        if last:
            reopen_summary(folder)
        if not pairs_folder.exists():
            write_pairs(preparation, back, pairs_folder)
    teacher = "training.teacher"
    return StagedRun(
        config,
        pairs_folder,
        [copy for copy in copies if copy.path.exists()],
        distilled,
        back,
        has_its_teacher=inputs.digests.get(teacher) == record.digests.get(teacher),
        back_translated_in_last=back_translated_in(last, back) if last else None,
        summary=summary,
    )


def open_with_plain_text(config: Config, report: Report) -> tuple[Inputs, list[Corpus]]:
    """The run's inputs, with the paths and fingerprints of its `--mono` texts, and those texts."""
    inputs = open_inputs(config, report)
    texts = [open_text(name, inputs.config.data) for name in inputs.config.data.mono]
    config = inputs.config.update(data={"mono": [text.spec for text in texts]})
    check_utf8(*config.data.mono)
    digests = inputs.digests | {"data.mono": [text.languages[0] + text.digest() for text in texts]}
    return replace(inputs, config=config, digests=digests), texts


def check_plain_text(texts: list[Corpus], preparation: Preparation) -> None:
    """Read all the text now, so that a fault in it does not wait for its stage."""
    inputs = preparation.inputs
    held_out = preparation.held_out_pairs() if inputs.train else []
    scored = {side for pair in inputs.valid + inputs.test + held_out for side in pair[:2]}
    for text in texts:
        clean_lines([text], inputs.config.cleaning, scored, preparation.report)


def changes_for_stages(
    before: RunRecord, inputs: Inputs, has_last_begun: bool, report: Report
) -> list[Change]:
    """How a command differs from the recorded run in what the earlier stages are given."""
    if not has_last_begun:
        keys = [*BINDING_KEYS, "training.init"]
        return changes_since(before, inputs.config, inputs.digests, keys)
    # By now the teacher has done its work, and the last stage's own record has the base model.
    changes = changes_since(before, inputs.config, inputs.digests, BINDING_KEYS)
    return without_replaced_model("training.teacher", changes, report)


def check_last_stage(last: RunRecord, inputs: Inputs, folder: RunFolder, report: Report) -> None:
    """Refuse a command that the last stage, whose record is `last`, could not go on with."""
    config = with_inherited_keys(inputs.config, last)
    skipped = {*FREE_KEYS, *BINDING_KEYS, *OUTER_KEYS}
    skipped.update(name for name in SUPPLIED_KEYS if not config.gives(name))
    keys = [name for name in KEYS if name not in skipped]
    check_same_run(last, replace(inputs, config=config), keys, folder, report)


def summary_if_finished(
    before: Config, last: RunRecord, inputs: Inputs, folder: RunFolder
) -> dict[str, Any] | None:
    """The summary of a run that has ended, unless the command asks for more than it has done.

    `before` is the config of the previous command. This needs nothing from the folder of stages,
    which the user may have deleted.
    """
    summary, config = folder.read_summary(), inputs.config
    if not summary or "stages" not in summary:
        return None
    budget, patience = Budget.of(config.training), "validation.patience"
    seconds = sum(stage["seconds"] for stage in summary["stages"])
    is_spent = budget.spent(seconds, summary["steps"], summary["epochs"]) >= 1
    has_new_patience = config.gives(patience) and config[patience] != last.config[patience]
    if not is_spent and (budget != Budget.of(before.training) or has_new_patience):
        check_can_go_on(folder)
        return None
    return summary if has_model(folder, silent) else None


def reopen_summary(folder: RunFolder) -> None:
    """Take the list of stages out of the summary, if there is one. That list marks the whole run as
    finished, and an attempt to extend it may be killed before it reaches the last stage."""
    if (summary := folder.read_summary()) and summary.pop("stages", None):
        write_json(folder.summary, summary)


def back_translated_in(last: RunRecord, directions: list[Languages]) -> list[Languages]:
    """Those of the `directions` whose back-translations the last stage has begun to train on."""
    names = {Path(path).name for path in last.config.data.synthetic}
    return [key for key in directions if translations_name("back-translated", key) in names]


def requested_config(request: TrainingRequest, before: RunRecord | None) -> Config:
    """The command's config. What it leaves open comes from the recorded run if there is one, and
    otherwise its languages come from the teacher or the base model."""
    if before and not request.names_text():
        recorded = flatten(before.config.model_dump(exclude_unset=True))
        given = {name: value for name, value in request.settings.items() if value is not None}
        request = TrainingRequest(None, overridden(recorded, given))
    config = request.config()
    data, model = config.data, config.training.teacher or config.training.init
    if before:
        if not any(map(config.gives, BUDGET_KEYS)):
            budget = before.config.training.model_dump(
                include={"time", "steps", "epochs"}, exclude_unset=True
            )
            config = config.with_defaults(training=budget)
        return config.with_defaults(data=before.config.data.model_dump(include={"src", "tgt"}))
    if model and not (data.src and data.tgt):
        src, tgt = data.sources[0], data.targets[0]
        translator = Translator.load(model, src=src, tgt=tgt, device="cpu", report=silent)
        return config.with_defaults(data={"src": translator.src, "tgt": translator.tgt})
    return config


def has_begun(folder: RunFolder) -> bool:
    """Whether any stage has saved work, after which the run's text and languages are fixed."""
    work = ("*/checkpoints/step-*", "*.progress.json")
    return folder.has_trained() or any(any(folder.stages.glob(pattern)) for pattern in work)


def claim_folder(
    folder: RunFolder, record: RunRecord, continued: RunRecord | None, locks: ExitStack
) -> None:
    """Lock the stages and write the `record`. Unless the command continues a recorded run, what
    an earlier attempt has left is discarded."""
    with folder.lock():  # The last stage will take this lock itself, so we keep another.
        if not folder.stage_record.exists():  # It marks the folder as ours, so it comes first.
            record.write(folder.stage_record)
        locks.enter_context(RunFolder(folder.stages).lock())
    remove_partials(folder.stages)
    if continued:
        locks.enter_context(restored_on_refusal(continued, folder.stage_record))
    else:
        for path in folder.stages.glob("[!.]*"):
            discard(path)
    record.write(folder.stage_record)


@contextmanager
def restored_on_refusal(record: RunRecord, path: Path) -> Iterator[None]:
    """If a stage refuses the new settings, put the old record back, so that the run resumes."""
    try:
        yield
    except InputError:
        record.write(path)
        raise


def directions_of(
    data: DataConfig, training: TrainingConfig, copies: list[CorpusCopy], plain: list[str]
) -> tuple[list[Languages], list[Languages]]:
    """The directions that the teacher translates, and those that are back-translated. `plain` has
    the languages of the plain text, each of which must be of use to one or the other."""
    teacher = training.teacher
    real = {copy.languages for copy in copies if not copy.is_synthetic}
    taught = [(s, t) for s, t in data.directions if teacher and ((s, t) in real or s in plain)]
    back = [(s, t) for s, t in data.directions if t in plain and (s, t) in real]
    if data.src == data.tgt and not data.has_lists:
        raise InputError("With --mono or --teacher, --src and --tgt need different names.")
    if teacher and data.weights:
        raise InputError("The teacher translates each source once. Leave out data.weights.")
    if back and training.two_way_epochs:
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
