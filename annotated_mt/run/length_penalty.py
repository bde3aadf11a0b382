"""Choosing a finished model's length penalty on the validation pairs.

The penalty decides which of a beam's finished hypotheses wins, but not which ones finish.
So one search serves for all the penalties that we try.
"""

from collections.abc import Sequence
from statistics import fmean

from annotated_mt.config import DecodingConfig, ValidationConfig
from annotated_mt.corpus.pair import Pair, trim
from annotated_mt.decoding.beam import length_penalty
from annotated_mt.decoding.options import Search
from annotated_mt.decoding.step import Hypothesis
from annotated_mt.run.scoring import Scoring
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.engines.torch_engine import TorchEngine

PENALTIES = (0.0, 0.6, 1.0, 1.5, 2.0, 3.0)
FEWEST_PAIRS = 200  # With fewer, the choice would be chance.
MOST_PAIRS = 1000
LEAST_GAIN = 0.1  # In BLEU. For less, the model keeps the penalty that it has.


def chooses_penalty(validation: ValidationConfig, search: DecodingConfig) -> bool:
    """Whether the run ends by choosing its length penalty on the validation pairs.

    It needs a narrowing beam. Greedy search has no use for a penalty, and in a full beam the
    penalty changes which hypotheses finish, so one search could not serve for all penalties.
    """
    return validation.choose_penalty and search.beam > 1 and search.beam_rule == "narrowing"


def bleu_by_penalty(
    engine: TorchEngine, pairs: Sequence[Pair], scoring: Scoring
) -> dict[float, float]:
    """The pairs' BLEU under each length penalty that we try, the model's own first. One search
    serves for all, which only rank its hypotheses anew. Several directions give their mean."""
    defaults = engine.spec.search
    scores = {alpha: list[float]() for alpha in (defaults.length_penalty, *PENALTIES)}
    search = Search(nbest=defaults.beam, length_penalty=0.0).with_defaults(defaults)
    for languages, group in scoring.by_direction(pairs).items():
        directed = engine.for_direction(engine.spec.for_direction(*languages))
        source, target = directed.spec.vocabularies
        sources = source.encode([trim(pair.source) for pair in group])
        hypotheses = dict(directed.search(sources, [()] * len(sources), search))
        for alpha in scores:
            texts = target.decode_all([winner(hypotheses[n], alpha).ids for n in range(len(group))])
            scores[alpha].append(scoring.with_translations(languages, group, texts).bleu())
    return {alpha: fmean(directions) for alpha, directions in scores.items()}


def winner(hypotheses: Sequence[Hypothesis], alpha: float) -> Hypothesis:
    """The hypothesis that a length penalty of `alpha` would choose, from scores that have no
    penalty yet. The length of a complete hypothesis includes its end marker."""
    return max(hypotheses, key=lambda h: h.score / length_penalty(len(h.ids) + h.complete, alpha))


def best_penalty(scores: dict[float, float]) -> float:
    """The penalty with the highest BLEU, unless the first, the model's own, is about as good."""
    present = next(iter(scores))
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] >= scores[present] + LEAST_GAIN else present


def pairs_to_choose_on(pairs: Sequence[Pair], spec: ModelSpec, most: float) -> list[Pair]:
    """The pairs on which the length penalty is chosen: an evenly spaced sample of at `most` so
    many, whose sources the model can take whole. It is empty if they would be too few."""
    sources = spec.vocabularies.source.encode([pair.source for pair in pairs])
    pairs = [p for p, ids in zip(pairs, sources, strict=True) if len(ids) <= spec.max_source]
    count = int(min(len(pairs), most, MOST_PAIRS))
    if count < FEWEST_PAIRS:
        return []
    return [pairs[len(pairs) * n // count] for n in range(count)]
