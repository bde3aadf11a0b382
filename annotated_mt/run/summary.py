"""The end of a run: its length penalty, its test, and `summary.json`."""

from dataclasses import replace
from time import monotonic
from typing import Any

from annotated_mt.batching.store import TokenStore
from annotated_mt.config import Config
from annotated_mt.corpus.directions import label
from annotated_mt.corpus.pair import Pair
from annotated_mt.events import Note, Report, Warn, silent
from annotated_mt.files import write_json, write_lines
from annotated_mt.model.build import count_parameters
from annotated_mt.run.diagnoses import no_gain
from annotated_mt.run.finetune.replay import General
from annotated_mt.run.length_penalty import best_penalty, bleu_by_penalty, telling_pairs
from annotated_mt.run.scoring import mean_scores, translate_pairs
from annotated_mt.run.supervisor import Supervisor
from annotated_mt.runtime import choose_runtime
from annotated_mt.storage.model_files import load_model, save_spec
from annotated_mt.translation.engines.engine import new_engine
from annotated_mt.translation.engines.torch_engine import TorchEngine


def sum_up(
    supervisor: Supervisor, store: TokenStore, test: list[Pair], report: Report
) -> dict[str, Any]:
    run, state, runtime = supervisor.folder, supervisor.state, supervisor.updater.runtime
    config = supervisor.config
    summary: dict[str, Any] = {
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
    general = General.load(run, config)
    if config.data.has_lists:
        validated = supervisor.validator.best["directions"]
        summary["directions"] = {
            name: figures | validated[name] for name, figures in store.info["directions"].items()
        }
    chooses = config.validation.choose_penalty and config.decoding.beam > 1
    chooses = chooses and config.decoding.beam_rule == "narrowing"
    validator = supervisor.validator
    pairs = telling_pairs(validator.pairs, validator.model.spec) if chooses else []
    if pairs or test or general.scored:
        runtime = choose_runtime(str(runtime.device), "auto", silent, training=False)
        engine = new_engine([load_model(run.model)], runtime, "auto")
    if pairs:
        summary["length_penalty"] = choose_penalty(engine, pairs, config, report)
        save_spec(run.model, engine.spec)
    if general.scored:
        scores = {"before": general.bleu_before, "after": general.bleu(engine, config)}
        summary["general"] = scores | {"pairs": len(general.scored)}
    if test:
        tested = []
        for output in translate_pairs(engine, test, config, report=report):
            name = f"test.{label(output.languages)}.txt" if config.data.has_lists else "test.txt"
            write_lines(run.path / name, output.translations)
            tested.append(output.scores())
            if config.data.has_lists:
                summary["directions"][label(output.languages)]["test"] = tested[-1]
        summary["test"] = mean_scores(tested)
    write_json(run.summary, summary)
    return summary


def choose_penalty(
    engine: TorchEngine, pairs: list[Pair], config: Config, report: Report
) -> dict[str, Any]:
    """The engine adopts it."""
    began, scores = monotonic(), bleu_by_penalty(engine, pairs, config)
    alpha, search = best_penalty(scores), engine.spec.search
    engine.adopt(replace(engine.spec, search=search.model_copy(update={"length_penalty": alpha})))
    report(
        Note(
            f"The length penalty is {alpha:g}: with beam {search.beam}, {len(pairs):,} validation "
            f"pairs score a raw BLEU of {scores[alpha]:.2f}."
        )
    )
    tried = {f"{each:g}": scores[each] for each in sorted(scores)}
    return {"chosen": alpha, "valid_bleu": tried, "seconds": monotonic() - began}
