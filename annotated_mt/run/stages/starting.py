"""How a run made of runs starts or resumes: its record, its real pairs, and what its stages are.

RUN/stages.json      its `RunRecord`, with only the settings that the user gave
RUN/stages/pairs/    the real pairs: see `pairs.py`
RUN/stages/          a run or a file for each stage but the last, which is RUN itself
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from annotated_mt.config import KEYS, Config, DataConfig, Languages, TrainingConfig
from annotated_mt.corpus.plain_text import clean_lines, open_text
from annotated_mt.errors import InputError
from annotated_mt.events import silent
from annotated_mt.files import check_utf8, discard, remove_partials
from annotated_mt.run.context import RunContext, TrainingRequest
from annotated_mt.run.inputs import check_directions, open_inputs
from annotated_mt.run.preparation import Preparation
from annotated_mt.run.resuming import changes_since, refuse_changes
from annotated_mt.run.stages.pairs import CorpusCopy, copies_of, write_pairs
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


class StagedRun(NamedTuple):
    config: Config
    pairs: Path  # The folder of the real pairs.
    copies: list[CorpusCopy]
    distilled: list[Languages]  # The directions that the teacher translates.
    back_translated: list[Languages]  # The directions whose plain target text is back-translated.

    def settings(self, seconds: float, **scored: str) -> Settings:
        """The user's settings for a stage that trains for `seconds`, without its training text.
        `scored` gives the files for `valid` and `test`, by their names in the folder of pairs."""
        settings = flatten(self.config.model_dump(exclude_unset=True))
        for name in (*READING_KEYS, *TEXT_KEYS, "data.weights", "training.teacher"):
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
    inputs = open_inputs(requested_config(request, before), report)
    texts = [open_text(name, inputs.config.data) for name in inputs.config.data.mono]
    config = inputs.config.update(data={"mono": [text.spec for text in texts]})
    check_utf8(*config.data.mono)
    digests = inputs.digests | {"data.mono": [text.languages[0] + text.digest() for text in texts]}
    changes = changes_since(before, config, digests, BINDING_KEYS) if before else []
    if has_begun(folder):
        refuse_changes(folder, changes)
    elif not config.training.init:
        check_shape(config.model)

    pairs_folder = folder.stages.absolute() / "pairs"
    copies = copies_of(inputs, pairs_folder)
    plain_languages = [text.languages[0] for text in texts]
    distilled, back = directions_of(config.data, config.training, copies, plain_languages)
    preparation = Preparation(inputs, report)
    if changes or not before:  # Read all the text now, so that a fault does not wait for its stage.
        held_out = preparation.held_out_pairs() if inputs.train else []
        scored = {side for pair in inputs.valid + inputs.test + held_out for side in pair[:2]}
        for text in texts:
            clean_lines([text], config.cleaning, scored, report)

    claim_folder(folder, RunRecord(config, digests), None if changes else before, locks)
    if not pairs_folder.exists():
        write_pairs(preparation, back, pairs_folder)
    copies = [copy for copy in copies if copy.path.exists()]
    return StagedRun(config, pairs_folder, copies, distilled, back)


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
