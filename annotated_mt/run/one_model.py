"""One model's run from start to finish: prepare, train, test and sum up."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch

from annotated_mt.batching.store import TokenStore
from annotated_mt.config import Config
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, Warn, plural, silent
from annotated_mt.model.build import count_parameters
from annotated_mt.run.finetune.base import copy_weights, keep_pieces, with_known_lengths
from annotated_mt.run.planning import Prepared, prepare_run, saved_vocabularies
from annotated_mt.run.resuming import restore
from annotated_mt.run.signals import deferred_signals
from annotated_mt.run.summary import sum_up
from annotated_mt.run.supervisor import Supervisor
from annotated_mt.run.validation import Validator
from annotated_mt.runtime import Runtime, choose_runtime, explain_memory_errors
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.storage.spec import Model, ModelSpec, Offer
from annotated_mt.training.counted_start import start_from_counts
from annotated_mt.training.distributed import World
from annotated_mt.training.fast_step import new_updater
from annotated_mt.training.freezing import freeze
from annotated_mt.training.lora import add_lora
from annotated_mt.vocabulary.vocabulary import Vocabularies


def train_model(
    run: RunFolder,
    config: str | Path | None,
    settings: Mapping[str, Any],
    world: World,
    report: Report,
) -> dict[str, Any]:
    with ExitStack() as stack:
        prepared = world.on_rank_zero(
            lambda: prepare_run(run, config, settings, world, stack, report)
        )
        if not isinstance(prepared, Prepared):
            return prepared
        if not (store := TokenStore.open(prepared.store)) or not run.record.is_file():
            raise InputError(
                f"Process {world.rank} can't read {run.path} and its data. With several nodes, "
                "--out and data.store must be on a file system that all of them share."
            )
        supervisor = set_up(run, prepared, store, world, report)
        with deferred_signals() as signals:
            parameters, runtime = (
                count_parameters(supervisor.updater.model),
                supervisor.updater.runtime,
            )
            processes = f", in each of {world.size} processes" if world.size > 1 else ""
            report(Note(f"Training {parameters:,} parameters on {runtime}{processes}."))
            supervisor.train(store, signals)
        return world.on_rank_zero(lambda: sum_up(supervisor, store, prepared.test, report))


def set_up(
    run: RunFolder, prepared: Prepared, store: TokenStore, world: World, report: Report
) -> Supervisor:
    config = prepared.plan.config
    runtime = choose_runtime(
        prepared.device, prepared.precision, silent, training=True, local_rank=world.local_rank
    )
    model = new_model(config, *saved_vocabularies(run), store, runtime)
    is_starting = not run.checkpoints.steps()
    base = copy_weights(config, model) if is_starting and config.training.init else None
    if is_starting and config.training.counted_start and not base:
        report(Note("Counting which pieces occur together."))
        start_from_counts(model.network, store)
    if frozen := freeze(model.network, config.training.freeze):
        report(Note(f"Keeping {plural(frozen, 'parameter')} frozen."))
    if config.training.keep_pieces:
        keep_pieces(model)
    if config.training.lora:
        add_lora(model.network, config.training.lora)
    if config.model.positions == "learned" and store.lengths.max() > config.model.learned_positions:
        report(
            Warn(
                f"A sentence has {store.lengths.max():,} pieces. Those after the first "
                f"{config.model.learned_positions:,} share a position: see model.learned_positions."
            )
        )
    updater = new_updater(model.network, config.training, runtime, report, world)
    if samples := config.training.sampled_pieces:
        sides = (0, 1) if config.training.two_way_epochs else (1,)
        frequencies = store.frequencies(len(model.spec.vocabularies.target), sides)
        updater.objective.sample(torch.from_numpy(frequencies), samples)
    pairs = prepared.valid + store.held_out
    state = restore(run, prepared.plan, updater, world, report)
    if base:
        state.base_lengths = [base.long_source, base.longest_source]
    model = with_known_lengths(model, state.base_lengths)
    validator = Validator(model, pairs, config, runtime, run.model, report)
    return Supervisor(config, updater, validator, run, state, world, report)


def new_model(
    config: Config, vocabularies: Vocabularies, family: str, store: TokenStore, runtime: Runtime
) -> Model:
    lengths = store.figures["long_source"], store.figures["longest_source"]
    data, (src, tgt) = config.data, config.data.directions[0]
    into = {own: [t for s, t in data.directions if s == own] for own in data.sources}
    offers = tuple(Offer([own], into[own]) for own in into if into[own] and data.has_lists)
    vocabularies = vocabularies.towards(tgt)
    spec = ModelSpec(
        config.model, vocabularies, src, tgt, *lengths, config.decoding, family, offers
    )
    torch.manual_seed(config.training.seed)
    with explain_memory_errors("The model does not fit in memory. Choose a smaller one."):
        network = spec.allocate() if family else spec.build()
        return Model(spec, network.to(runtime.device))
