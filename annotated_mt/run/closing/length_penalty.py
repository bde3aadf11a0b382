"""Choosing a finished model's length penalty on the validation pairs.

The penalty decides which of a beam's finished hypotheses wins, but not which ones finish.
So one search serves for all the penalties that we try.
"""

from collections.abc import Sequence
from statistics import fmean

from annotated_mt.config import DecodingConfig, ValidationConfig
from annotated_mt.decoding.values import length_penalty
from annotated_mt.run.scoring import Scoring, SearchedPairs
from annotated_mt.translation.segment import Translation

# The steps are small near 1, where a tenth can change the length of a weak model's output by 5%.
PENALTIES = (0.0, 0.6, 0.8, 1.0, 1.1, 1.2, 1.3, 1.5, 2.0, 3.0)
FEWEST_PAIRS = 200  # With fewer, the choice would be chance.
LEAST_GAIN = 0.1  # In BLEU. For less, the model keeps the penalty that it has.


def chooses_penalty(validation: ValidationConfig, search: DecodingConfig) -> bool:
    """Whether the run ends by choosing its length penalty on the validation pairs.

    It needs a narrowing beam. Greedy search has no use for a penalty, and in a full beam the
    penalty changes which hypotheses finish, so one search could not serve for all penalties.
    """
    return validation.choose_penalty and search.beam > 1 and search.beam_rule == "narrowing"


def bleu_by_penalty(
    searched: Sequence[SearchedPairs], present: float, scoring: Scoring
) -> dict[float, float]:
    """The pairs' BLEU under each length penalty that we try, the model's `present` one first. Each
    only ranks the hypotheses of the search anew. Several directions give their mean."""
    scores = {alpha: list[float]() for alpha in (present, *PENALTIES)}
    for languages, pairs, nbest_lists in searched:
        for alpha in scores:
            texts = [winner(nbest_list, alpha).text for nbest_list in nbest_lists]
            scores[alpha].append(scoring.with_translations(languages, pairs, texts).bleu())
    return {alpha: fmean(directions) for alpha, directions in scores.items()}


def winner(outputs: Sequence[Translation], alpha: float) -> Translation:
    """The output of a search that a length penalty of `alpha` would choose."""

    def score(output: Translation) -> float:
        """The length of a complete output includes its end marker."""
        [exchange] = output.exchanges
        length = len(exchange.output_ids) + exchange.complete
        return exchange.log_probability / length_penalty(length, alpha)

    return max(outputs, key=score)


def best_penalty(scores: dict[float, float]) -> float:
    """The penalty with the highest BLEU, unless the first, the model's own, is about as good."""
    present = next(iter(scores))
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] >= scores[present] + LEAST_GAIN else present
