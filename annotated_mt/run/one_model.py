"""One model's run from start to finish: prepare, train, test and sum up."""

from contextlib import ExitStack
from typing import Any

import torch

from annotated_mt.batching.store import TokenStore
from annotated_mt.config import Config, DataConfig, ModelConfig
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, Warn, plural, silent
from annotated_mt.model.build import count_parameters
from annotated_mt.run.closing.summary import closing_work, sum_up
from annotated_mt.run.context import RunContext, TrainingRequest
from annotated_mt.run.finetune.base import copy_weights, keep_pieces, load_base, with_known_lengths
from annotated_mt.run.finetune.replay import ReplayData
from annotated_mt.run.resuming import restore, resume_run
from annotated_mt.run.signals import deferred_signals
from annotated_mt.run.starting import PreparedRun, start_fine_tuning, start_new_run
from annotated_mt.run.supervisor import Supervisor
from annotated_mt.run.usage import with_learned_usages
from annotated_mt.run.validation import Validator
from annotated_mt.runtime import Runtime, choose_runtime, explain_memory_errors
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.storage.spec import DirectionSet, Model, ModelSpec
from annotated_mt.storage.usage import Usage
from annotated_mt.training.counted_start import start_from_counts
from annotated_mt.training.fast_step import new_updater
from annotated_mt.training.freezing import freeze
from annotated_mt.training.lora import add_lora


def train_model(request: TrainingRequest, context: RunContext) -> dict[str, Any]:
    """Train the model that the request asks for, and return the run's summary."""
    folder, world = context.folder, context.world
    with ExitStack() as locks:
        prepared = world.on_rank_zero(lambda: prepare_run(request, context, locks))
        if not isinstance(prepared, PreparedRun):  # The run is finished, and this is its summary.
            return prepared
        store = TokenStore.open(prepared.store)
        if not store or not folder.record.is_file():
            raise InputError(
                f"Process {world.rank} can't read {folder.path} and its data. With several nodes, "
                "--out and data.store must be on a file system that all of them share."
            )
        supervisor = set_up(prepared, store, context)
        with deferred_signals() as signals:
            announce(supervisor)
            supervisor.train(store, signals)
        return world.on_rank_zero(lambda: sum_up(supervisor, store, prepared.test))


def prepare_run(
    request: TrainingRequest, context: RunContext, locks: ExitStack
) -> PreparedRun | dict[str, Any]:
    """Resume the run in the folder, or else start fine-tuning or a new model, up to the point of
    training. A run that is finished gives its summary instead. The folder's lock goes into
    `locks`."""
    folder = context.folder
    folder.check_is_ours()
    if folder.record.is_file():
        with ExitStack() as lock:  # Even to read a record, no other trainer may be at work.
            lock.enter_context(folder.lock())
            record = folder.read_record()
            if record and folder.has_trained():
                locks.enter_context(lock.pop_all())
                return resume_run(record, request, context)
    config = request.config()
    if config.training.init:
        return start_fine_tuning(config, context, locks)
    return start_new_run(config, context, locks)


def set_up(prepared: PreparedRun, store: TokenStore, context: RunContext) -> Supervisor:
    """Build the model, its updater and its validator, at the first step or at a checkpoint."""
    config, training = prepared.record.config, prepared.record.config.training
    folder, world, _, report = context
    runtime = choose_runtime(
        prepared.device, prepared.precision, silent, training=True, local_rank=world.local_rank
    )
    model = new_model(config, folder, store, runtime)
    base = None
    if not folder.checkpoints.steps():
        if training.init:
            base_model = load_base(training.init, config.data)
            copy_weights(base_model, model, training.init)
            base = base_model.spec
            del base_model  # A large model needs that memory for training.
        elif training.counted_start:  # The other processes get the weights from rank 0.
            report(Note("Counting which pieces occur together."))
            vocabularies, lexicons = model.spec.vocabularies, model.spec.lexicons.values()
            world.on_rank_zero(
                lambda: start_from_counts(model.network, store, vocabularies, lexicons)
            )
    if frozen := freeze(model.network, training.freeze):
        report(Note(f"Keeping {plural(frozen, 'parameter')} frozen."))
    if training.keep_pieces:
        keep_pieces(model)
    if training.lora:
        add_lora(model.network, training.lora)
    warn_of_shared_positions(config.model, int(store.lengths.max()), report)

    updater = new_updater(model.network, training, runtime, report, world)
    if training.sampled_pieces:
        target_sides = (0, 1) if training.two_way_epochs else (1,)
        frequencies = store.frequencies(len(model.spec.vocabularies.target), target_sides)
        updater.objective.use_sampled_softmax(
            torch.from_numpy(frequencies), training.sampled_pieces, training.sampled_rdrop
        )
    if training.shared_spelling:
        network, (source, target) = model.network, model.spec.vocabularies
        updater.optimizer.share_spelling(network.encoder.embed.pieces.weight, source)
        updater.optimizer.share_spelling(network.decoder.embed.pieces.weight, target)
        updater.optimizer.share_spelling(network.generator.weight, target)
    state = restore(prepared.record, updater, context)
    if base:
        state.base_lengths = [base.long_source, base.longest_source]
        state.base_usages = [usage.model_dump() for usage in base.usages or [base.usage]]
    model = with_known_lengths(model, state.base_lengths)
    base_usages = [*map(Usage.model_validate, state.base_usages)]
    model = model._replace(spec=with_learned_usages(model.spec, store, config, base_usages))
    replay = ReplayData.load(folder)
    valid = prepared.valid + store.held_out
    validator = Validator(model, valid + replay.scored_without(valid), config, runtime, context)
    closing = closing_work(validator, replay, store)
    return Supervisor(config, updater, validator, state, closing, context)


def new_model(config: Config, folder: RunFolder, store: TokenStore, runtime: Runtime) -> Model:
    """A model of the run's shape and vocabularies on its device, with weights drawn after seeding
    torch with the run's seed. A public model's are left uninitialised, to be loaded next."""
    src, tgt = config.data.directions[0]
    spec = ModelSpec(
        shape=config.model,
        vocabularies=folder.vocabularies().for_direction(tgt),
        src=src,
        tgt=tgt,
        long_source=store.figures["long_source"],
        longest_source=store.figures["longest_source"],
        search=config.decoding,
        family=folder.family(),
        direction_sets=direction_sets(config.data),
        lexicons=folder.lexicons(),
    )
    torch.manual_seed(config.training.seed)
    with explain_memory_errors("The model does not fit in memory. Choose a smaller one."):
        network = spec.allocate() if spec.family else spec.build()
        return Model(spec, network.to(runtime.device))


def direction_sets(data: DataConfig) -> tuple[DirectionSet, ...]:
    """For a multilingual run, each source language with the targets that it goes into."""
    if not data.has_lists:
        return ()
    targets: dict[str, list[str]] = {}
    for src, tgt in data.directions:
        targets.setdefault(src, []).append(tgt)
    return tuple(DirectionSet([src], targets[src]) for src in targets)


def warn_of_shared_positions(shape: ModelConfig, longest: int, report: Report) -> None:
    """Warn if the `longest` training sentence, in pieces, outruns a table of learned positions."""
    if shape.positions == "learned" and longest > shape.learned_positions:
        report(
            Warn(
                f"A sentence has {longest:,} pieces. Those after the first "
                f"{shape.learned_positions:,} share a position: see model.learned_positions."
            )
        )


def announce(supervisor: Supervisor) -> None:
    """Tell the user the few settings that matter most, and where to find the others."""
    shape, training = supervisor.config.model, supervisor.config.training
    pieces = len(supervisor.validator.model.spec.vocabularies.target)
    where = str(supervisor.updater.runtime)
    if supervisor.world.size > 1:
        where += f", in each of {supervisor.world.size} processes"
    lines = [
        f"Training {count_parameters(supervisor.updater.model):,} parameters on {where}.",
        f"  Model: {shape.encoder_layers} + {shape.decoder_layers} layers of width "
        f"{shape.d_model}, preset {shape.preset}, {pieces:,} pieces, dropout {shape.dropout:g}.",
        f"  Optimiser: {training.optimizer.title()}, at a peak rate of {training.learning_rate:g}, "
        f"on batches of {training.batch_tokens:,} tokens.",
        f"  All settings are in {supervisor.folder.config}, and --set changes any.",
    ]
    if training.lora:
        lines.insert(
            -1, f"  LoRA: only a change of rank {training.lora} is trained in each matrix."
        )
    for line in lines:
        supervisor.report(Note(line))
