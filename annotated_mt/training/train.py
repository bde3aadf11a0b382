"""A run from start to finish: check, prepare, train, test and sum up."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch

from annotated_mt.config import Config
from annotated_mt.data.store import TokenStore
from annotated_mt.data.tokenizer import Tokenizers
from annotated_mt.decoding.translator import Translator
from annotated_mt.errors import InputError, RunError
from annotated_mt.evaluation.scores import Scorer
from annotated_mt.events import Note, Report, warnings_only
from annotated_mt.files import explain_write_errors, write_bytes, write_json, write_lines
from annotated_mt.model.build import build_model, count_parameters
from annotated_mt.run.folder import Plan, RunFolder
from annotated_mt.run.model_files import TranslationModel
from annotated_mt.runtime import Runtime, choose_runtime, is_out_of_memory
from annotated_mt.settings import Settings, check_shape, flatten, gather, make_config
from annotated_mt.training.budget import Budget
from annotated_mt.training.inputs import Inputs, open_inputs
from annotated_mt.training.loop import Trainer
from annotated_mt.training.preparation import Preparation
from annotated_mt.training.recipe import choose_settings
from annotated_mt.training.resuming import continued_plan, extends, restore
from annotated_mt.training.signals import deferred_signals
from annotated_mt.training.update import Updater
from annotated_mt.training.validation import Validator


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
    run.check_is_ours()
    with ExitStack() as stack:
        is_new = not run.record.exists()
        if not is_new:
            stack.enter_context(run.lock())
        before = run.read_plan()
        if before and not config and "data.train" not in (settings or {}):
            config = run.path / "config.toml"
        given = gather(config, settings or {})
        asked = make_config(given)
        if "model.d_model" in given and "model.heads" in given:
            check_shape(asked.model)
        runtime = choose_runtime(
            asked.training.device, asked.training.precision, report, training=True
        )
        inputs = open_inputs(asked, report)
        given |= inputs.paths
        scorer = Scorer(asked.data.tgt, asked.validation.tokenize, fallback=report)
        preparation = Preparation(inputs, asked, report)

        if before:
            plan = continued_plan(before, given, inputs, run)
            if (summary := run.read_summary()) and not extends(before, plan, summary):
                report(Note(f"{run.path} is finished. A larger budget would extend it."))
                return summary
            tokenizers = saved_tokenizers(run)
        else:
            plan = new_plan(given, preparation, runtime, report)
            tokenizers = preparation.tokenizers(plan.config)
            if is_new:  # Only now that the input has proved good do we make the folder.
                stack.enter_context(run.lock())
                if run.record.exists():
                    raise InputError(
                        f"Another run has started in {run.path}. Choose another --out."
                    )
            start_folder(run, plan, tokenizers)
        run.tidy()
        store = preparation.store(tokenizers, Path(plan.config.data.store or run.path / "data"))
        del preparation  # It holds the text of the sample.
        return run_training(run, plan, inputs, tokenizers, store, scorer, runtime, report)


def new_plan(given: Settings, preparation: Preparation, runtime: Runtime, report: Report) -> Plan:
    chosen = choose_settings(given, preparation.facts(), runtime)
    config = make_config(given | chosen)
    check_shape(config.model)
    if config.training.cooldown and not any(Budget.of(config.training)):
        raise InputError(
            "training.cooldown needs to know when the run ends. Give --time, --steps or --epochs."
        )
    if chosen:
        report(Note("Chosen from the corpus, the device and the budget (--set changes any):"))
    for section, _ in config:
        keys = [name for name in chosen if name.startswith(f"{section}.")]
        if values := [f"{name.partition('.')[2]}={chosen[name]:g}" for name in keys]:
            report(Note(f"  {section:<11}{' '.join(values)}"))
    return Plan(flatten(config.model_dump()), sorted(chosen), preparation.inputs.digests)


def start_folder(run: RunFolder, plan: Plan, tokenizers: Tokenizers) -> None:
    run.write_plan(plan)
    with explain_write_errors(run.path):
        run.checkpoints.folder.mkdir(exist_ok=True)
        for earlier in run.checkpoints.folder.glob("*.model"):  # Of an attempt that saved nothing.
            earlier.unlink()
    for name, content in tokenizers.files().items():
        write_bytes(run.checkpoints.folder / name, content)


def saved_tokenizers(run: RunFolder) -> Tokenizers:
    if not run.checkpoints.steps() and run.summary.exists():
        raise InputError(
            f"The checkpoints of {run.path} are gone, so it can't go on. Its model still "
            "translates. For a new run, choose another --out."
        )
    return Tokenizers.from_folder(run.checkpoints.folder)


def run_training(
    run: RunFolder,
    plan: Plan,
    inputs: Inputs,
    tokenizers: Tokenizers,
    store: TokenStore,
    scorer: Scorer,
    runtime: Runtime,
    report: Report,
) -> dict[str, Any]:
    config = plan.config
    model = new_model(config, tokenizers, store, runtime)
    parameters = count_parameters(model.network)
    updater = Updater(model.network, config.training, runtime, report)
    validator = Validator(model, inputs.valid or store.held_out, scorer, runtime, run.model, report)
    position = restore(run, Budget.of(config.training), updater, report)
    run.summary.unlink(missing_ok=True)
    run.write_plan(plan)
    run.rewind(position.step, position.metrics_bytes)

    with deferred_signals() as check_signals:
        report(Note(f"Training {parameters:,} parameters on {runtime}."))
        trainer = Trainer(store, updater, validator, run, position, check_signals, report)
        trainer.train()

    summary = {
        "steps": position.step,
        "epochs": position.epochs,
        "target_tokens": position.target_tokens,
        "train_seconds": position.train_seconds,
        "valid_seconds": position.valid_seconds,
        "skipped_updates": position.skipped,
        "stopped_by": "patience" if trainer.out_of_patience() else "budget",
        "parameters": parameters,
        "device": str(runtime.device),
        "precision": runtime.precision,
        "data": model.corpus,
        "best": validator.best,
    }
    if inputs.test:
        translator = Translator.load(run.model, device=str(runtime.device), report=report)
        sources = [pair.source for pair in inputs.test]
        translations = translator.translate(sources, split="never", report=report)
        write_lines(run.path / "test.txt", translations)
        summary["test"] = scorer.score(translations, [[pair.target for pair in inputs.test]])
    write_json(run.summary, summary)
    return summary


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
