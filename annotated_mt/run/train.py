"""A run from start to finish: prepare, train, test and sum up."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch

from annotated_mt.config import Config
from annotated_mt.data.pair import Pair
from annotated_mt.data.store import TokenStore
from annotated_mt.data.tokenizer import Tokenizers
from annotated_mt.errors import InputError, RunError
from annotated_mt.evaluation.scores import Scorer
from annotated_mt.events import Note, Report, Warn, plural, silent, warnings_only
from annotated_mt.files import write_json, write_lines
from annotated_mt.model.build import build_model, count_parameters
from annotated_mt.run.finetuning import copy_weights, load_base
from annotated_mt.run.planning import Prepared, prepare_run
from annotated_mt.run.resuming import restore
from annotated_mt.run.signals import deferred_signals
from annotated_mt.run.supervisor import Trainer
from annotated_mt.run.validation import Validator
from annotated_mt.runtime import Runtime, choose_runtime, is_out_of_memory
from annotated_mt.storage.model_files import TranslationModel
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.training.distributed import Team, join_team
from annotated_mt.training.freezing import freeze
from annotated_mt.training.update import Updater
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
    with join_team() as team, ExitStack() as stack:
        report = report if team.leads else silent
        prepared = team.lead(lambda: prepare_run(run, config, settings or {}, team, stack, report))
        if not isinstance(prepared, Prepared):
            return prepared
        trainer = new_trainer(run, prepared, team, report)
        with deferred_signals() as signals:
            parameters = count_parameters(trainer.model.network)
            processes = f", in each of {team.size} processes" if team.size > 1 else ""
            report(Note(f"Training {parameters:,} parameters on {trainer.runtime}{processes}."))
            trainer.train(signals)
        return team.lead(lambda: sum_up(trainer, prepared.test, report))


def new_trainer(run: RunFolder, prepared: Prepared, team: Team, report: Report) -> Trainer:
    config = prepared.plan.config
    runtime = choose_runtime(
        prepared.device, prepared.precision, silent, training=True, process=team.process
    )
    if not (store := TokenStore.open(prepared.store)) or not run.record.is_file():
        raise InputError(
            f"Process {team.rank} can't read {run.path} and its data. With several nodes, --out "
            "and data.store must be on a file system that all of them share."
        )
    model = new_model(config, Tokenizers.from_folder(run.checkpoints.folder), store, runtime)
    if config.training.init and not run.checkpoints.steps():
        copy_weights(load_base(config.training.init), model)
    if frozen := freeze(model.network, config.training.freeze):
        report(Note(f"Keeping {plural(frozen, 'parameter')} frozen."))
    if config.model.positions == "learned" and store.lengths.max() > config.model.learned_positions:
        report(
            Warn(
                f"A sentence has {store.lengths.max():,} pieces. Those after the first "
                f"{config.model.learned_positions:,} share a position: see model.learned_positions."
            )
        )
    updater = Updater(model.network, config.training, runtime, report, team)
    scorer = Scorer(config.data.tgt, config.validation.tokenize, fallback=silent)
    pairs = prepared.valid or store.held_out
    validator = Validator(model, pairs, scorer, runtime, run.model, report)
    position = restore(run, prepared.plan, updater, team, report)
    return Trainer(store, updater, validator, run, position, team, report)


def new_model(
    config: Config, tokenizers: Tokenizers, store: TokenStore, runtime: Runtime
) -> TranslationModel:
    torch.manual_seed(config.training.seed)
    try:
        network = build_model(config.model, *tokenizers.sizes).to(runtime.device)
    except (RuntimeError, MemoryError) as error:
        if is_out_of_memory(error):
            raise RunError("The model does not fit in memory. Choose a smaller one.") from error
        raise
    corpus = {
        "read": store.info["read"],
        "dropped": store.info["dropped"],
        "held_out": len(store.held_out),
        "pairs": len(store.lengths),
        "longest_source": int(store.lengths[:, 0].max()),
        "long_source": int(np.percentile(store.lengths[:, 0], 95)),
    }
    return TranslationModel(tokenizers, config, corpus, network)


def sum_up(trainer: Trainer, test: list[Pair], report: Report) -> dict[str, Any]:
    run, position, runtime = trainer.run, trainer.position, trainer.runtime
    summary = {
        "steps": position.step,
        "epochs": position.epochs,
        "target_tokens": position.target_tokens,
        "train_seconds": position.train_seconds,
        "valid_seconds": position.valid_seconds,
        "skipped_updates": position.skipped,
        "stopped_by": "patience" if trainer.out_of_patience() else "budget",
        "parameters": count_parameters(trainer.model.network),
        "device": str(runtime.device),
        "precision": runtime.precision,
        "processes": trainer.team.size,
        "data": trainer.model.corpus,
        "best": trainer.validator.best,
        "diagnoses": trainer.metrics.diagnose(finished=True),
    }
    if position.before:
        summary["before"] = position.before
        if position.before["valid_bleu"] > trainer.validator.best["valid_bleu"]:
            report(
                Warn(
                    "The model scored better before fine-tuning. Keep using that one, or try a "
                    "lower training.learning_rate or more data."
                )
            )
    if test:
        translator = Translator.load(run.model, device=str(runtime.device), report=report)
        sources = [pair.source for pair in test]
        translations = translator.translate(sources, split="never", report=report)
        write_lines(run.path / "test.txt", translations)
        references = [[pair.target for pair in test]]
        summary["test"] = trainer.validator.scorer.score(translations, references)
    write_json(run.summary, summary)
    return summary
