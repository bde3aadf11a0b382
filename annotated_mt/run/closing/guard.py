"""The check at the end of a run that no stage around the model makes its translations worse.

The stages rest on assumptions about text, and some language will break one that we have not thought
of. So the validation pairs are translated with the stages and without. If the stages lose, each is
left out in turn to find the one at fault, which is then turned off for this model.
"""

from collections.abc import Sequence
from typing import Any

from annotated_mt.corpus.directions import label
from annotated_mt.corpus.pair import Pair
from annotated_mt.evaluation.significance import paired_bootstrap
from annotated_mt.events import Note, Report, Warn, silent
from annotated_mt.run.scoring import GREEDY_AND_RAW, Scoring, TranslatedPairs, evenly_spaced
from annotated_mt.run.validation import Validator
from annotated_mt.storage.usage import SKIPPABLE_STAGES, Usage
from annotated_mt.translation.engines.torch_engine import TorchEngine
from annotated_mt.translation.translator import Translator

FEWEST_PAIRS = 100  # With fewer, only chance would be measured.
MOST_PAIRS = 400  # Of each direction. They show a loss of about one BLEU.
GUARD_COST = 2.5  # For each pair, the two translations take so many times as long as validating.
CLEAR_LOSS = 1.0  # In BLEU. The stages also keep what BLEU hardly counts, so less is tolerated.
SIGNIFICANCE = 0.05  # The p-value below which a loss is not put down to chance.
LOWEST_BLEU = 2 * CLEAR_LOSS  # A model that scores less than this has nothing to lose.


def guard_cost(validator: Validator) -> float:
    """How long the check takes when no stage loses, as a multiple of one validation's time."""
    pairs = len(validator.pairs)
    if pairs < FEWEST_PAIRS or validator.model.spec.summarizes:
        return 0.0
    return GUARD_COST * min(pairs, MOST_PAIRS * len(validator.batches)) / pairs


def has_stages_to_guard(validator: Validator) -> bool:
    """Whether the run's best model translates well enough, and on enough pairs, for the check."""
    return bool(guard_cost(validator)) and validator.best["valid_bleu"] >= LOWEST_BLEU


def guard_stages(
    engine: TorchEngine, pairs: Sequence[Pair], scoring: Scoring, share: float, report: Report
) -> dict[str, Any]:
    """Turn off each stage that clearly loses, in each direction of the engine's model.

    `share` is how much of the check there is time for, from 0 to 1. Returns the scores and the
    stages that were turned off, by the direction's label.
    """
    results = {}
    usages = []
    for languages, group in scoring.by_direction(pairs).items():
        directed = engine.for_direction(engine.spec.for_direction(*languages))
        count = min(len(group), max(FEWEST_PAIRS, int(share * min(len(group), MOST_PAIRS))))
        sample = evenly_spaced(group, count)
        skipped: list[str] = []
        if count >= FEWEST_PAIRS:
            results[label(languages)] = guard_direction(directed, sample, scoring, report)
            skipped = results[label(languages)]["skipped"]
        usages.append(skipping(directed.spec.usage, skipped))
    engine.use_spec(engine.spec.with_usages(usages))
    return results


def guard_direction(
    engine: TorchEngine, pairs: list[Pair], scoring: Scoring, report: Report
) -> dict[str, Any]:
    """Find the stages that clearly lose on the pairs of the engine's direction, and report them."""
    [raw] = scoring.translate(engine, pairs, **GREEDY_AND_RAW, report=silent)
    staged = raw._replace(translations=translate_skipping([], engine, pairs))
    where = f"{len(pairs):,} validation pairs of {label(raw.languages)}"
    skipped: list[str] = []
    for stage, description in SKIPPABLE_STAGES.items():
        if raw.bleu() - staged.bleu() < CLEAR_LOSS / 2:  # Other stages may make up for a part.
            break
        trial = retranslated(staged, raw, [*skipped, stage], engine)
        if is_clearly_better(trial, staged):
            report(
                Warn(
                    f"{description} is turned off for this model. On {where}, BLEU is "
                    f"{staged.bleu():.2f} with that stage and {trial.bleu():.2f} without."
                )
            )
            skipped.append(stage)
            staged = trial
    scores = f"BLEU {staged.bleu():.2f} with the stages for typed text, and {raw.bleu():.2f} raw"
    if is_clearly_better(raw, staged):
        report(Warn(f"{where} score {scores}. No one stage is at fault. Try --raw on your text."))
    else:
        report(Note(f"{where} score {scores}."))
    return {"bleu": staged.bleu(), "raw_bleu": raw.bleu(), "pairs": len(pairs), "skipped": skipped}


def retranslated(
    staged: TranslatedPairs, raw: TranslatedPairs, stages: list[str], engine: TorchEngine
) -> TranslatedPairs:
    """The `staged` translations as they come out without these `stages`.

    To save time, we take it that no stage has touched a line whose translation is the `raw` one.
    """
    translations = list(staged.translations)
    touched = [n for n, text in enumerate(raw.translations) if text != translations[n]]
    texts = translate_skipping(stages, engine, [staged.pairs[n] for n in touched])
    for number, text in zip(touched, texts, strict=True):
        translations[number] = text
    return staged._replace(translations=translations)


def translate_skipping(stages: list[str], engine: TorchEngine, pairs: list[Pair]) -> list[str]:
    """Translate the sources as `amt translate --beam 1` would if these stages were turned off."""
    spec = engine.spec.with_usages([skipping(engine.spec.usage, stages)])
    translator = Translator(engine.for_direction(spec))
    return translator.translate([pair.source for pair in pairs], beam=1, report=silent)


def skipping(usage: Usage, stages: list[str]) -> Usage:
    """A copy of the usage in which exactly these stages are turned off."""
    return usage.model_copy(update={"skipped_stages": tuple(stages)})


def is_clearly_better(candidate: TranslatedPairs, baseline: TranslatedPairs) -> bool:
    """Whether `candidate` has a BLEU that is higher by a margin, and by more than chance."""
    if candidate.bleu() - baseline.bleu() < CLEAR_LOSS:
        return False
    systems = [baseline.translations, candidate.translations]
    _, result = paired_bootstrap(systems, baseline.references, baseline.scorer)
    return result["bleu"]["p_value"] < SIGNIFICANCE
