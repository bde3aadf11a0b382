"""Translating a run's pairs with its own model, each in its direction."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

from annotated_mt.config import DataConfig, Languages
from annotated_mt.corpus.directions import by_direction
from annotated_mt.corpus.pair import Pair, trim
from annotated_mt.decoding.options import Search
from annotated_mt.evaluation.scores import Scorer
from annotated_mt.events import silent
from annotated_mt.translation.engines.torch_engine import TorchEngine
from annotated_mt.translation.searching import search_without_needless_repeats
from annotated_mt.translation.segment import Segment, Translation
from annotated_mt.translation.translator import Translator
from annotated_mt.translation.windows import no_progress

T = TypeVar("T")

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


class SearchedPairs(NamedTuple):
    """The pairs of one direction, with all the outputs of a raw search for each source."""

    languages: Languages
    pairs: list[Pair]
    nbest_lists: list[tuple[Translation, ...]]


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

    def search(self, engine: TorchEngine, pairs: Sequence[Pair]) -> list[SearchedPairs]:
        """Search for the pairs' sources as they are, and keep every hypothesis of the beam. Of the
        stages, only the limit on repeats applies, since it changes which length penalty is best."""
        defaults = engine.spec.search
        search = Search(nbest=defaults.beam).with_defaults(defaults)
        searched = []
        for languages, group in self.by_direction(pairs).items():
            directed = engine.for_direction(engine.spec.for_direction(*languages))
            segments = [Segment(trim(pair.source), line) for line, pair in enumerate(group, 1)]
            results = search_without_needless_repeats(segments, directed, search, no_progress)
            nbest_lists = [result.translations for result in results]
            searched.append(SearchedPairs(languages, group, nbest_lists))
        return searched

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


def evenly_spaced(items: Sequence[T], most: int) -> list[T]:
    """A sample of at most so many items, from all parts of the list."""
    count = min(len(items), most)
    return [items[len(items) * n // count] for n in range(count)]
