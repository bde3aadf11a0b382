"""A run from start to finish: prepare, train, test and sum up."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch

from annotated_mt.config import Config
from annotated_mt.data.pair import Pair
from annotated_mt.data.store import TokenStore
from annotated_mt.data.vocabulary import Vocabularies
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, Warn, plural, silent, warnings_only
from annotated_mt.files import write_json, write_lines
from annotated_mt.model.build import count_parameters
from annotated_mt.run.diagnoses import no_gain
from annotated_mt.run.fast_step import new_updater
from annotated_mt.run.finetuning import copy_weights, keep_pieces, with_known_lengths
from annotated_mt.run.planning import Prepared, prepare_run, saved_vocabularies
from annotated_mt.run.replay import General
from annotated_mt.run.resuming import restore
from annotated_mt.run.signals import deferred_signals
from annotated_mt.run.supervisor import Supervisor
from annotated_mt.run.validation import Validator
from annotated_mt.runtime import Runtime, choose_runtime, explain_memory_errors
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.storage.spec import Model, ModelSpec
from annotated_mt.training.distributed import World, join_world
from annotated_mt.training.freezing import freeze
from annotated_mt.training.lora import add_lora
from annotated_mt.translation.translator import Translator


def train(
    config: str | Path | None = None,
    *,
    out: str | Path,
    settings: Mapping[str, Any] | None = None,
    report: Report = warnings_only,
) -> dict[str, Any]:
    """Train a model in the folder `out`, or go on with the run there. Returns its summary.

    `config` is a TOML file or the name of a shipped one. `settings` overrides it, by the
    keys of `docs/config.md`: `{"data.src": "en", "training.time": "10m"}`.
    """
    run = RunFolder(Path(out))
    with join_world() as world, ExitStack() as stack:
        report = report if world.rank == 0 else silent
        prepared = world.on_rank_zero(
            lambda: prepare_run(run, config, settings or {}, world, stack, report)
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
    is_starting = config.training.init and not run.checkpoints.steps()
    base = copy_weights(config, model) if is_starting else None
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
    pairs = prepared.valid or store.held_out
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
    languages = config.data.src, config.data.tgt
    spec = ModelSpec(config.model, vocabularies, *languages, *lengths, config.decoding, family)
    torch.manual_seed(config.training.seed)
    with explain_memory_errors("The model does not fit in memory. Choose a smaller one."):
        network = spec.allocate() if family else spec.build()
        return Model(spec, network.to(runtime.device))


def sum_up(
    supervisor: Supervisor, store: TokenStore, test: list[Pair], report: Report
) -> dict[str, Any]:
    run, state, runtime = supervisor.folder, supervisor.state, supervisor.updater.runtime
    summary = {
        "steps": state.step,
        "epochs": state.epochs,
        "target_tokens": state.target_tokens,
        "train_seconds": state.train_seconds,
        "valid_seconds": state.valid_seconds,
        "skipped_updates": state.skipped,
        "stopped_by": "patience" if supervisor.out_of_patience else "budget",
        "parameters": count_parameters(supervisor.updater.model),
        "device": str(runtime.device),
        "precision": runtime.precision,
        "processes": supervisor.world.size,
        "data": store.figures,
        "best": supervisor.validator.best,
        "diagnoses": supervisor.metrics.diagnose(finished=True),
    }
    if state.before:
        summary["before"] = state.before
        best = supervisor.validator.best  # An earlier release did not keep the starting model.
        if not best["step"] or state.before["valid_bleu"] > best["valid_bleu"]:
            report(Warn(no_gain(state.step, is_kept=not best["step"])))
    supervisor.validator.mend_model()
    general = General.load(run, supervisor.config)
    if test or general.scored:
        translator = Translator.load(run.model, device=str(runtime.device), report=report)
    if general.scored:
        scores = {
            "before": general.bleu_before,
            "after": general.bleu(translator, supervisor.config),
        }
        summary["general"] = scores | {"pairs": len(general.scored)}
    if test:
        sources = [pair.source for pair in test]
        translations = translator.translate(sources, split="never", report=report)
        write_lines(run.path / "test.txt", translations)
        references = [[pair.target for pair in test]]
        summary["test"] = supervisor.validator.scorer.score(translations, references)
    write_json(run.summary, summary)
    return summary
