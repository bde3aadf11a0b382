"""Translating a run's pairs with its own model, each in its direction."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from annotated_mt.config import Config, Languages
from annotated_mt.corpus.directions import by_direction
from annotated_mt.corpus.pair import Pair
from annotated_mt.evaluation.scores import Scorer
from annotated_mt.events import silent
from annotated_mt.translation.engines.torch_engine import TorchEngine
from annotated_mt.translation.translator import Translator

QUICK: dict[str, Any] = {"beam": 1, "raw": True}  # How validation searches.


class Output(NamedTuple):
    languages: Languages
    pairs: list[Pair]
    translations: list[str]
    scorer: Scorer

    @property
    def references(self) -> list[list[str]]:
        return [[pair.target for pair in self.pairs]]

    def bleu(self) -> float:
        return self.scorer.bleu.corpus_score(self.translations, self.references).score

    def scores(self) -> dict[str, dict[str, Any]]:
        return self.scorer.score(self.translations, self.references)


def translate_pairs(
    engine: TorchEngine, pairs: Sequence[Pair], config: Config, **options: Any
) -> Iterator[Output]:
    for own, group in by_direction(pairs, config.data).items():
        translator = Translator(engine.towards(engine.spec.towards(*own)))
        translations = translator.translate([p.source for p in group], split="never", **options)
        scorer = Scorer(own[1], config.validation.tokenize, fallback=silent)
        yield Output(own, group, translations, scorer)


def mean_scores(each: Sequence[dict[str, dict[str, Any]]]) -> dict[str, dict[str, Any]]:
    return {
        metric: {
            "score": fmean(own[metric]["score"] for own in each),
            "signature": one_signature([own[metric]["signature"] for own in each]),
        }
        for metric in each[0]
    }


def one_signature(signatures: Sequence[str]) -> str:
    """Of a mean over directions, whose tokenisers may differ."""
    return " and ".join(dict.fromkeys(signatures))
