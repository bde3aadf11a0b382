"""The end of a run: its shortlist, length penalty and confidence, its test, and `summary.json`."""

import math
from dataclasses import replace
from functools import cache
from time import monotonic
from typing import Any

from annotated_mt.batching.store import TokenStore
from annotated_mt.corpus.directions import label
from annotated_mt.corpus.pair import Pair
from annotated_mt.evaluation.ranking import describe_ranking
from annotated_mt.events import Note, Report, Warn, silent
from annotated_mt.files import write_json, write_lines
from annotated_mt.model.build import count_parameters
from annotated_mt.run.closing.calibration import FEWEST_TO_FIT, calibrate
from annotated_mt.run.closing.guard import guard_cost, guard_stages, has_stages_to_guard
from annotated_mt.run.closing.length_penalty import (
    FEWEST_PAIRS,
    best_penalty,
    bleu_by_penalty,
    chooses_penalty,
    winner,
)
from annotated_mt.run.closing.shortlisting import choose_shortlist, estimate_seconds, shortlist_cost
from annotated_mt.run.diagnoses import no_gain
from annotated_mt.run.finetune.replay import ReplayData
from annotated_mt.run.scoring import Scoring, SearchedPairs, evenly_spaced, mean_scores
from annotated_mt.run.supervisor import ClosingWork, Supervisor
from annotated_mt.run.validation import Validator
from annotated_mt.runtime import choose_runtime
from annotated_mt.storage.model_files import load_model
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.storage.spec_files import save_spec
from annotated_mt.translation.engines.torch_engine import TorchEngine, new_engine

# For each pair, the closing search and the choices made on it take so many times a validation.
SEARCH_COST = 1.8
LEAST_SHARE_FOR_SHORTLIST = 0.6  # With time for less of the closing work, the checks come first.
MOST_SEARCHED_PAIRS = 1000
FEWEST_SEARCHED_PAIRS = 100  # So many are searched even when the time is up, for the confidence.


def closing_work(validator: Validator, replay: ReplayData, store: TokenStore) -> ClosingWork:
    """What follows the last step, and must fit into a budget in time."""
    validation, pairs = validator.config, len(validator.pairs)
    validations = 2 if validation.average > 1 else 1  # The mean of the checkpoints gets one too.
    search = 0.0
    if ends_with_search(validator):
        search = SEARCH_COST * min(pairs, MOST_SEARCHED_PAIRS) / pairs
    shortlist = shortlist_cost(validator.model.spec, pairs)
    return ClosingWork(
        required=validations + len(replay.scored) / pairs,
        optional=search + guard_cost(validator) + shortlist,
        optional_seconds=estimate_seconds(store) if shortlist else 0.0,
    )


def ends_with_search(validator: Validator) -> bool:
    """Whether the run has enough validation pairs to choose a penalty or to fit a confidence on."""
    spec = validator.model.spec
    if chooses_penalty(validator.config, spec.search) and len(validator.pairs) >= FEWEST_PAIRS:
        return True
    return len(validator.pairs) >= FEWEST_TO_FIT and not spec.summarizes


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
    # A fine-tuned model knows more than its own corpus shows, so general pairs must check it too.
    can_be_checked = replay.scored or not supervisor.config.training.init
    share = affordable_share(supervisor)
    is_worth_trying = can_be_checked and share >= LEAST_SHARE_FOR_SHORTLIST
    if is_worth_trying and shortlist_cost(validator.model.spec, len(validator.pairs)):
        test_sets = [pairs for pairs in (validator.pairs, replay.scored) if pairs]
        summary["shortlist"] = choose_shortlist(
            engine(), store, test_sets, validator.scoring, report
        )
        save_spec(folder.model, engine().spec)
    if has_stages_to_guard(validator):
        summary["guard"] = guard_stages(engine(), validator.pairs, validator.scoring, share, report)
        save_spec(folder.model, engine().spec)
    if ends_with_search(validator):
        summary |= tune(engine(), pairs_to_search(supervisor), validator, report)
        save_spec(folder.model, engine().spec)
    summary["seconds"] = supervisor.seconds_waited()
    if test:
        add_test(summary, engine(), test, validator.scoring, folder, report)
    write_json(folder.summary, summary)
    return summary


def affordable_share(supervisor: Supervisor) -> float:
    """How much of the optional closing work there is time for, from 0 to 1."""
    needed = supervisor.optional_seconds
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


def pairs_to_search(supervisor: Supervisor) -> list[Pair]:
    """An evenly spaced sample of the validation pairs whose sources the model can take whole, with
    as many as there is time to search."""
    validator = supervisor.validator
    spec = validator.model.spec
    affordable = math.inf
    if supervisor.budget.seconds:
        seconds_each = SEARCH_COST * supervisor.validation_seconds / len(validator.pairs)
        affordable = max(supervisor.seconds_left() / max(seconds_each, 1e-9), FEWEST_SEARCHED_PAIRS)
    sources = spec.vocabularies.source.encode([pair.source for pair in validator.pairs])
    pairs = [
        pair
        for pair, ids in zip(validator.pairs, sources, strict=True)
        if len(ids) <= spec.max_source
    ]
    return evenly_spaced(pairs, int(min(affordable, MOST_SEARCHED_PAIRS)))


def tune(
    engine: TorchEngine, pairs: list[Pair], validator: Validator, report: Report
) -> dict[str, Any]:
    """Choose the length penalty of the engine's model, and then fit its confidence, both on one
    search of the pairs. Returns the summary's entries for what there were enough pairs to do."""
    began = monotonic()
    searched = validator.scoring.search(engine, pairs)
    entries = {}
    if chooses_penalty(validator.config, engine.spec.search) and len(pairs) >= FEWEST_PAIRS:
        chosen = choose_penalty(engine, searched, validator.scoring, report)
        entries["length_penalty"] = chosen | {"seconds": monotonic() - began}
    if rankings := fit_confidence(engine, searched, report):
        entries["confidence"] = rankings
    return entries


def choose_penalty(
    engine: TorchEngine, searched: list[SearchedPairs], scoring: Scoring, report: Report
) -> dict[str, Any]:
    """Give the engine's model the length penalty that scores best. Returns what was tried."""
    search = engine.spec.search
    scores = bleu_by_penalty(searched, search.length_penalty, scoring)
    alpha = best_penalty(scores)
    engine.use_spec(
        replace(engine.spec, search=search.model_copy(update={"length_penalty": alpha}))
    )
    pairs = sum(len(direction.pairs) for direction in searched)
    report(
        Note(
            f"The length penalty is {alpha:g}: with beam {search.beam}, {pairs:,} validation "
            f"pairs score a raw BLEU of {scores[alpha]:.2f}."
        )
    )
    tried = {f"{penalty:g}": scores[penalty] for penalty in sorted(scores)}
    return {"chosen": alpha, "valid_bleu": tried}


def fit_confidence(
    engine: TorchEngine, searched: list[SearchedPairs], report: Report
) -> dict[str, Any]:
    """Calibrate each direction of the engine's model that has enough pairs. Returns how well the
    confidence ranks those pairs, by the direction's label."""
    spec = engine.spec
    calibrations = {}
    rankings = {}
    for languages, pairs, nbest_lists in searched:
        if len(pairs) < FEWEST_TO_FIT:
            continue
        outputs = [nbest_list[0] for nbest_list in nbest_lists]
        if spec.search.beam_rule == "narrowing":  # Its penalty may have changed since the search.
            outputs = [winner(nbest_list, spec.search.length_penalty) for nbest_list in nbest_lists]
        exchanges = [output.exchanges[0] for output in outputs]
        references = [pair.target for pair in pairs]
        name = label(languages)
        calibrations[languages], rankings[name] = calibrate(
            exchanges, references, spec.for_direction(*languages)
        )
        fitted = f"The confidence is fitted on {len(pairs):,} validation pairs of {name}."
        report(Note(f"{fitted} There it {describe_ranking(rankings[name])}"))
    engine.use_spec(replace(spec, calibrations=calibrations))
    return rankings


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
