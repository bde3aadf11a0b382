"""How a run starts: with a new model, or by fine-tuning one. `resuming.py` has the third way.

Each way checks the input, settles the settings and prepares the data. Rank 0 does this alone.
"""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from annotated_mt.batching.store import TokenStore
from annotated_mt.config import AUTO_KEYS, DEFAULT_PRESET, KEYS, Config, ModelConfig, TrainingConfig
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.survey import PairMask
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Warn, silent
from annotated_mt.files import discard, explain_write_errors, write_bytes
from annotated_mt.model.build import build_model
from annotated_mt.run.context import RunContext
from annotated_mt.run.finetune.ancestors import ancestors
from annotated_mt.run.finetune.base import inherit, load_base, with_base_lexicons
from annotated_mt.run.finetune.replay import ReplayData, gather_replay_data
from annotated_mt.run.finetune.rules import fine_tuning_settings
from annotated_mt.run.inputs import Inputs, open_inputs
from annotated_mt.run.preparation import Preparation
from annotated_mt.run.recipe.forecast import Resources
from annotated_mt.run.recipe.rules import choose_settings, records_graphs
from annotated_mt.run.recipe.speed import measured_speed, nominal_speed
from annotated_mt.runtime import Runtime, best_precision, choose_device, choose_runtime
from annotated_mt.storage.lexicon_file import save_lexicons
from annotated_mt.storage.run_folder import RunFolder, RunRecord
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.storage.spec_files import save_spec
from annotated_mt.training.freezing import freeze
from annotated_mt.vocabulary.vocabulary import Vocabularies


class PreparedRun(NamedTuple):
    """All that training needs, in a form that can be sent to the other processes."""

    record: RunRecord
    store: Path
    valid: list[Pair]
    test: list[Pair]
    device: str
    precision: str


def start_new_run(given: Config, context: RunContext, locks: ExitStack) -> PreparedRun:
    """A run that trains a model from scratch. `given` has the keys that the user set."""
    check_shape(given.model)
    runtime = training_runtime(given.training, context)
    inputs = open_inputs(given, context.report)
    preparation = Preparation(inputs, context.report)
    corpus = preparation.facts()
    config = choose_settings(inputs.config, corpus, resources_of(given, runtime, context))
    record = new_record(config, given, inputs.digests, preparation.held_out)
    vocabularies = preparation.vocabularies(record.config.tokenizer, inherited=None)
    start_folder(context.folder, record, vocabularies, locks)
    save_lexicons(context.folder.checkpoints.folder, preparation.lexicons())
    store = preparation.store(vocabularies, record, context.folder)
    return ready_to_train(record, store, inputs, runtime)


def start_fine_tuning(given: Config, context: RunContext, locks: ExitStack) -> PreparedRun:
    """A run that goes on from the model `training.init`, which supplies shape and vocabulary."""
    folder, report = context.folder, context.report
    base = load_base(given.training.init, given.data, report)
    config = inherit(given, base.spec, report)
    if base.spec.overflows_fp16 and is_fp16_by_default(config.training):
        config = config.update(training={"precision": "fp32"})
    runtime = training_runtime(config.training, context)
    inputs = open_inputs(config, report)
    replay = gather_replay_data(inputs.config, base, runtime, report)
    preparation = Preparation(inputs, report)
    corpus = preparation.facts()
    stand_ins = stand_ins_for_validation(preparation, replay, base.spec)
    corpus = corpus._replace(valid_pairs=corpus.valid_pairs + len(stand_ins))
    resources = resources_of(config, runtime, context)
    config = inputs.config
    if replay.is_within(preparation.read(preparation.trained_on)):
        # Replay, and the low rate that goes with it, would only drown out the new pairs.
        report(Note("The corpus still has the base model's pairs, so none need to be replayed."))
        config = config.with_defaults(training={"replay": 0.0, "anchor": 0.0})
    config = fine_tuning_settings(config, base.spec, corpus, resources, bool(replay.pairs))
    replayed = replay.pairs if config.training.replay else []
    digests = inputs.digests | ({"replayed": [replay.digest()]} if replayed else {})
    record = new_record(config, given, digests, preparation.held_out)
    vocabularies = preparation.vocabularies(record.config.tokenizer, base.spec.vocabularies)
    start_folder(folder, record, vocabularies, locks)
    if base.spec.family:  # A public model's table of ids is not in its segmenter's file.
        save_spec(folder.checkpoints.folder, replace(base.spec, vocabularies=vocabularies))
    else:
        lexicons = with_base_lexicons(preparation.lexicons(), base.spec, replay.pairs)
        save_lexicons(folder.checkpoints.folder, lexicons)
    replay.save(folder)
    store = preparation.store(vocabularies, record, folder, replayed)
    return ready_to_train(record, store, inputs, runtime)


def stand_ins_for_validation(
    preparation: Preparation, replay: ReplayData, base: ModelSpec
) -> list[Pair]:
    """The general pairs that validate the directions in which no pair can be held out, because the
    base was trained on them all. Refuses a run that lacks those too."""
    config, report = preparation.config, preparation.report
    name, held_out = config.training.init, preparation.samples.held_out
    if held_out and not base.family and not any(ancestors(name)):
        report(
            Warn(
                f"The run that trained {name} is not at hand, so we can't check that it never saw "
                "the held-out pairs. Give --init the run's folder, or give --valid."
            )
        )
    validated = preparation.inputs.valid + held_out
    stand_ins = replay.scored_without(validated)
    if {pair.languages for pair in validated + stand_ins} != set(preparation.directions):
        raise InputError(
            f"{name} was trained on all of these pairs, so none is left to validate on. Add new "
            "pairs, or give --valid."
        )
    if stand_ins:
        report(Note(f"{name} was trained on all these pairs, so its general pairs will validate."))
    return stand_ins


def check_shape(model: ModelConfig) -> None:
    """Refuse a new model whose keys contradict each other, before any text is read. Where the
    rules have yet to choose the width or the heads, we try the most lenient value."""
    given = model.model_dump(exclude_unset=True)
    heads = given.get("heads", 1)
    lenient = {"preset": DEFAULT_PRESET, "heads": heads, "d_model": 2 * heads}
    ModelConfig.parse(lenient | given).complete()


def training_runtime(training: TrainingConfig, context: RunContext) -> Runtime:
    """The device and the precision in which this process trains."""
    device, precision, rank = training.device, training.precision, context.world.local_rank
    return choose_runtime(device, precision, context.report, training=True, local_rank=rank)


def is_fp16_by_default(training: TrainingConfig) -> bool:
    device = choose_device(training.device, silent)
    return training.precision == "auto" and best_precision(device) == "fp16"


def resources_of(config: Config, runtime: Runtime, context: RunContext) -> Resources:
    """What the rules plan for. Only a budget in time needs the real speed. Other runs get a
    nominal one, so that the same command always gives the same model."""
    speed = measured_speed(runtime) if config.training.time else nominal_speed(runtime)
    if records_graphs(config.model, config.training, runtime):
        speed = speed.with_graphs()
    return Resources(runtime, speed, context.world.size, context.stopwatch.elapsed())


def new_record(
    config: Config, given: Config, digests: dict[str, list[str]], held_out: PairMask
) -> RunRecord:
    """The record of a run whose rules have turned the `given` config into `config`."""
    chosen = {*AUTO_KEYS, *filter(config.gives, KEYS)} - {*filter(given.gives, KEYS)}
    config = config.complete()
    if config.training.freeze:  # A wrong name should be refused before the data is tokenised.
        with torch.device("meta"):
            model = build_model(config.model, 1, None if config.tokenizer.joint else 1)
            freeze(model, config.training.freeze)
    return RunRecord(config, digests, sorted(chosen), held_out=held_out.nonzero()[0].tolist())


def start_folder(
    folder: RunFolder, record: RunRecord, vocabularies: Vocabularies, locks: ExitStack
) -> None:
    """Lock the folder, and write the record and the vocabularies. The folder is made only now
    that the input has proved good, so a refused command leaves nothing behind."""
    locks.enter_context(folder.lock())
    if folder.has_trained():
        raise InputError(f"Another run has started in {folder.path}. Choose another --out.")
    folder.write_record(record)
    with explain_write_errors(folder.path):
        folder.checkpoints.folder.mkdir(exist_ok=True)
        for leftover in folder.checkpoints.folder.iterdir():  # Of an attempt that saved nothing.
            discard(leftover)
    for name, content in vocabularies.files().items():
        write_bytes(folder.checkpoints.folder / name, content)
    folder.tidy()


def ready_to_train(
    record: RunRecord, store: TokenStore, inputs: Inputs, runtime: Runtime
) -> PreparedRun:
    """The last step of every start. The record now names the store and its content."""
    record = record._replace(store=store.folder.name, store_digest=store.digest())
    device = inputs.config.training.device
    return PreparedRun(record, store.folder, inputs.valid, inputs.test, device, runtime.precision)
