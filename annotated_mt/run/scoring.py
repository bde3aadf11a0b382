"""Translating a run's pairs with its own model, each in its direction."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from annotated_mt.config import DataConfig, Languages
from annotated_mt.corpus.directions import by_direction
from annotated_mt.corpus.pair import Pair
from annotated_mt.evaluation.scores import Scorer
from annotated_mt.events import silent
from annotated_mt.translation.engines.torch_engine import TorchEngine
from annotated_mt.translation.translator import Translator

GREEDY_AND_RAW: dict[str, Any] = {"beam": 1, "raw": True}  # The quick search of validation.


class TranslatedPairs(NamedTuple):
    """The pairs of one direction, with a model's translations of their sources."""

    languages: Languages
    pairs: list[Pair]
    translations: list[str]
    scorer: Scorer

    @property
    def references(self) -> list[list[str]]:
        """The targets as sacreBLEU takes them: a list of sets of references, of which we have
        one."""
        return [[pair.target for pair in self.pairs]]

    def bleu(self) -> float:
        return self.scorer.bleu.corpus_score(self.translations, self.references).score

    def scores(self) -> dict[str, dict[str, Any]]:
        """Each metric's score and signature, by the metric's name."""
        return self.scorer.score(self.translations, self.references)


class Scoring(NamedTuple):
    """How a run scores pairs: each direction by itself, with the tokeniser for its target."""

    data: DataConfig
    tokenize: str  # sacreBLEU's tokeniser, or "" to choose it by the language.

    def by_direction(self, pairs: Sequence[Pair]) -> dict[Languages, list[Pair]]:
        return by_direction(pairs, self.data)

    def with_translations(
        self, languages: Languages, pairs: list[Pair], translations: list[str]
    ) -> TranslatedPairs:
        """The pairs of one direction with their translations, and the scorer for their language."""
        scorer = Scorer(languages[1], self.tokenize, report_fallback=silent)
        return TranslatedPairs(languages, pairs, translations, scorer)

    def translate(
        self, engine: TorchEngine, pairs: Sequence[Pair], **options: Any
    ) -> Iterator[TranslatedPairs]:
        """Translate the pairs' sources, without splitting them into sentences, and yield each
        direction's ready to be scored. `options` are those of `Translator.translate`."""
        for languages, group in self.by_direction(pairs).items():
            translator = Translator(engine.for_direction(engine.spec.for_direction(*languages)))
            translations = translator.translate([p.source for p in group], split="never", **options)
            yield self.with_translations(languages, group, translations)


def mean_scores(directions: Sequence[dict[str, dict[str, Any]]]) -> dict[str, dict[str, Any]]:
    """Each metric's mean over several directions' scores."""
    return {
        metric: {
            "score": fmean(scores[metric]["score"] for scores in directions),
            "signature": joint_signature([scores[metric]["signature"] for scores in directions]),
        }
        for metric in directions[0]
    }


def joint_signature(signatures: Sequence[str]) -> str:
    """sacreBLEU's signature for a mean over directions, whose tokenisers may differ."""
    return " and ".join(dict.fromkeys(signatures))
