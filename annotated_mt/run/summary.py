"""The end of a run: its length penalty, its test, and `summary.json`."""

import math
from dataclasses import replace
from functools import cache
from time import monotonic
from typing import Any

from annotated_mt.batching.store import TokenStore
from annotated_mt.corpus.directions import label
from annotated_mt.corpus.pair import Pair
from annotated_mt.events import Note, Report, Warn, silent
from annotated_mt.files import write_json, write_lines
from annotated_mt.model.build import count_parameters
from annotated_mt.run.diagnoses import no_gain
from annotated_mt.run.finetune.replay import ReplayData
from annotated_mt.run.length_penalty import (
    FEWEST_PAIRS,
    MOST_PAIRS,
    best_penalty,
    bleu_by_penalty,
    chooses_penalty,
    pairs_to_choose_on,
)
from annotated_mt.run.scoring import Scoring, mean_scores
from annotated_mt.run.supervisor import ClosingWork, Supervisor
from annotated_mt.run.usage.guard import guard_cost, guard_stages, has_stages_to_guard
from annotated_mt.run.validation import Validator
from annotated_mt.runtime import choose_runtime
from annotated_mt.storage.model_files import load_model, save_spec
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.translation.engines.engine import new_engine
from annotated_mt.translation.engines.torch_engine import TorchEngine

# For each pair, choosing the penalty takes about this many times as long as validating.
PENALTY_COST = 1.5


def closing_work(validator: Validator, replay: ReplayData) -> ClosingWork:
    """What follows the last step, and must fit into a budget in time."""
    validation, pairs = validator.config, len(validator.pairs)
    validations = 2 if validation.average > 1 else 1  # The mean of the checkpoints gets one too.
    penalty = 0.0
    if chooses_penalty(validation, validator.model.spec.search) and pairs >= FEWEST_PAIRS:
        penalty = PENALTY_COST * min(pairs, MOST_PAIRS) / pairs
    optional = penalty + guard_cost(validator)
    return ClosingWork(required=validations + len(replay.scored) / pairs, optional=optional)


def sum_up(supervisor: Supervisor, store: TokenStore, test: list[Pair]) -> dict[str, Any]:
    """Finish the saved model, score it, and write the summary, which marks the run as finished."""
    folder, validator, report = supervisor.folder, supervisor.validator, supervisor.report
    summary = training_summary(supervisor, store)
    validator.mend_model()

    @cache
    def engine() -> TorchEngine:
        device = str(supervisor.updater.runtime.device)
        runtime = choose_runtime(device, "auto", silent, training=False)
        return new_engine([load_model(folder.model)], runtime, "auto")

    if (replay := ReplayData.load(folder)).scored:
        summary["general"] = {
            "before": replay.bleu_before,
            "after": replay.bleu(engine(), validator.scoring),
            "pairs": len(replay.scored),
        }
    if has_stages_to_guard(validator):
        share = affordable_share(supervisor)
        summary["guard"] = guard_stages(engine(), validator.pairs, validator.scoring, share, report)
        save_spec(folder.model, engine().spec)
    if pairs := pairs_for_penalty(supervisor):
        summary["length_penalty"] = choose_penalty(engine(), pairs, validator.scoring, report)
        save_spec(folder.model, engine().spec)
    summary["seconds"] = supervisor.seconds_waited()
    if test:
        add_test(summary, engine(), test, validator.scoring, folder, report)
    write_json(folder.summary, summary)
    return summary


def affordable_share(supervisor: Supervisor) -> float:
    """How much of the optional closing work there is time for, from 0 to 1."""
    needed = supervisor.closing.optional * supervisor.validation_seconds
    if not supervisor.budget.seconds or not needed:
        return 1.0
    return min(1.0, max(0.0, supervisor.seconds_left() / needed))


def training_summary(supervisor: Supervisor, store: TokenStore) -> dict[str, Any]:
    """The part of the summary that is known once training has ended."""
    state, runtime, best = supervisor.state, supervisor.updater.runtime, supervisor.validator.best
    summary: dict[str, Any] = {
        "steps": state.step,
        "epochs": state.epochs,
        "target_tokens": state.target_tokens,
        "setup_seconds": state.setup_seconds,
        "train_seconds": state.train_seconds,
        "valid_seconds": state.valid_seconds,
        "skipped_updates": state.skipped,
        "stopped_by": "patience" if supervisor.out_of_patience else "budget",
        "parameters": count_parameters(supervisor.updater.model),
        "device": str(runtime.device),
        "precision": runtime.precision,
        "processes": supervisor.world.size,
        "data": store.figures,
        "best": best,
        "diagnoses": supervisor.metrics.diagnose(finished=True),
    }
    if state.before:
        summary["before"] = state.before
        is_base_kept = best["step"] == 0
        if is_base_kept or state.before["valid_bleu"] > best["valid_bleu"]:
            supervisor.report(Warn(no_gain(state.step, is_base_kept)))
    if supervisor.config.data.has_lists:
        summary["directions"] = {
            name: figures | best["directions"][name]
            for name, figures in store.info["directions"].items()
        }
    return summary


def pairs_for_penalty(supervisor: Supervisor) -> list[Pair]:
    """The validation pairs on which to choose the length penalty: as many as the time allows."""
    validator = supervisor.validator
    if not chooses_penalty(validator.config, validator.model.spec.search):
        return []
    affordable = math.inf
    if supervisor.budget.seconds:
        seconds_each = PENALTY_COST * supervisor.validation_seconds / len(validator.pairs)
        affordable = supervisor.seconds_left() / max(seconds_each, 1e-9)
    return pairs_to_choose_on(validator.pairs, validator.model.spec, affordable)


def choose_penalty(
    engine: TorchEngine, pairs: list[Pair], scoring: Scoring, report: Report
) -> dict[str, Any]:
    """Give the engine's model the length penalty that scores best. Returns what was tried."""
    began = monotonic()
    scores = bleu_by_penalty(engine, pairs, scoring)
    alpha, search = best_penalty(scores), engine.spec.search
    engine.use_spec(
        replace(engine.spec, search=search.model_copy(update={"length_penalty": alpha}))
    )
    report(
        Note(
            f"The length penalty is {alpha:g}: with beam {search.beam}, {len(pairs):,} validation "
            f"pairs score a raw BLEU of {scores[alpha]:.2f}."
        )
    )
    tried = {f"{penalty:g}": scores[penalty] for penalty in sorted(scores)}
    return {"chosen": alpha, "valid_bleu": tried, "seconds": monotonic() - began}


def add_test(
    summary: dict[str, Any],
    engine: TorchEngine,
    pairs: list[Pair],
    scoring: Scoring,
    folder: RunFolder,
    report: Report,
) -> None:
    """Translate the test pairs into the run's folder, and add their scores to the summary."""
    scores = []
    for translated in scoring.translate(engine, pairs, report=report):
        scores.append(translated.scores())
        name = "test.txt"
        if scoring.data.has_lists:
            name = f"test.{label(translated.languages)}.txt"
            summary["directions"][label(translated.languages)]["test"] = scores[-1]
        write_lines(folder.path / name, translated.translations)
    summary["test"] = mean_scores(scores)
