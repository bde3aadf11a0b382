"""Choosing a finished model's length penalty on the validation pairs.

The penalty decides which of a beam's finished hypotheses wins, but not which ones finish.
So one search serves for all the penalties that we try.
"""

from collections.abc import Sequence
from statistics import fmean

from annotated_mt.config import Config
from annotated_mt.corpus.directions import by_direction
from annotated_mt.corpus.pair import Pair, trim
from annotated_mt.decoding.beam import length_penalty
from annotated_mt.decoding.options import Search
from annotated_mt.decoding.step import Hypothesis
from annotated_mt.evaluation.scores import Scorer
from annotated_mt.events import silent
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.engines.torch_engine import TorchEngine

PENALTIES = (0.0, 0.6, 1.0, 1.5, 2.0, 3.0)
FEWEST_PAIRS, MOST_PAIRS = 200, 1000  # With fewer, the choice would be chance.
LEAST_GAIN = 0.1  # In BLEU. For less, the model's own penalty stays.


def bleu_by_penalty(
    engine: TorchEngine, pairs: Sequence[Pair], config: Config
) -> dict[float, float]:
    """The model's own penalty comes first. With several directions, BLEU is the mean of theirs."""
    penalties = dict.fromkeys((engine.spec.search.length_penalty, *PENALTIES))
    beam, scores = engine.spec.search.beam, {alpha: list[float]() for alpha in penalties}
    search = Search(nbest=beam, length_penalty=0.0).with_defaults(engine.spec.search)
    for own, group in by_direction(pairs, config.data).items():
        directed = engine.towards(engine.spec.towards(*own))
        source, target = directed.spec.vocabularies
        sources = source.encode([trim(pair.source) for pair in group])
        found = dict(directed.search(sources, [()] * len(sources), search))
        bleu = Scorer(own[1], config.validation.tokenize, fallback=silent).bleu
        for alpha in penalties:
            texts = [target.decode(winner(found[at], alpha).ids) for at in range(len(group))]
            scores[alpha].append(bleu.corpus_score(texts, [[p.target for p in group]]).score)
    return {alpha: fmean(each) for alpha, each in scores.items()}


def winner(found: Sequence[Hypothesis], alpha: float) -> Hypothesis:
    """Of hypotheses whose scores have no penalty yet."""
    return max(found, key=lambda h: h.score / length_penalty(len(h.ids) + h.complete, alpha))


def best_penalty(scores: dict[float, float]) -> float:
    own, best = next(iter(scores)), max(scores, key=scores.__getitem__)
    return best if scores[best] >= scores[own] + LEAST_GAIN else own


def telling_pairs(pairs: Sequence[Pair], spec: ModelSpec) -> list[Pair]:
    """An even sample of those that the model translates whole, or none if they are too few."""
    sources = spec.vocabularies.source.encode([pair.source for pair in pairs])
    pairs = [p for p, ids in zip(pairs, sources, strict=True) if len(ids) <= spec.max_source]
    count = min(len(pairs), MOST_PAIRS) if len(pairs) >= FEWEST_PAIRS else 0
    return [pairs[len(pairs) * n // count] for n in range(count)]
