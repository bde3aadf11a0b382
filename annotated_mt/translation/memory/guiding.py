"""From a sentence's near matches to the votes that guide its search (see `decoding/guide.py`)."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import islice

from annotated_mt.decoding.values import Guide
from annotated_mt.memory.index import NearMatch
from annotated_mt.memory.memory import Memory
from annotated_mt.translation.protect.span_finder import find_spans
from annotated_mt.translation.segment import STAND_IN, Segment, Spans
from annotated_mt.vocabulary.vocabulary import Vocabulary

# vote = BASE_VOTE * similarity^SIMILARITY_POWER * RELEVANT_FACTOR^relevance
BASE_VOTE = 0.003
SIMILARITY_POWER = 2.4  # So a match that is half as similar has a fifth of the say.
RELEVANT_FACTOR = 40.0  # For a piece that surely translates a word which the sentence has too.


def guides_for(segments: Sequence[Segment], memory: Memory, vocabulary: Vocabulary) -> list[Guide]:
    """The guide of each segment, whose text is as the model gets it, in the target `vocabulary`.

    The list is empty if no segment has a near match.
    """
    matches = [match for segment in segments for match in segment.matches]
    if not matches:
        return []
    targets = vocabulary.encode([memory.wording(match.number) for match in matches])
    relevances = memory.alignment(vocabulary).relevances(matches, targets)
    usable_pieces = vocabulary.encode(
        [
            without_foreign_spans(memory.wording(match.number), segment.text, vocabulary)
            for segment in segments
            for match in segment.matches
        ]
    )
    by_match = zip(matches, targets, relevances, map(set, usable_pieces), strict=True)
    guides = []
    for segment in segments:
        pieces: list[int] = []
        votes: list[float] = []
        for match, target, relevance, usable in islice(by_match, len(segment.matches)):
            pieces += [vocabulary.special.bos, *target]
            usable.discard(vocabulary.special.eos)  # Only the model knows if all has been said.
            votes.append(0.0)
            votes += [vote(match, relevance[piece]) if piece in usable else 0.0 for piece in target]
        guides.append(Guide(pieces, votes))
    return guides


def vote(match: NearMatch, relevance: float) -> float:
    """The vote of one piece of a match's translation, before its context is looked at."""
    return BASE_VOTE * match.similarity**SIMILARITY_POWER * RELEVANT_FACTOR**relevance


def without_foreign_spans(translation: str, source: str, vocabulary: Vocabulary) -> str:
    """A match's translation without the numbers, placeholders, tags and so on that `source` lacks.

    They belong to the match alone, so their pieces get no votes.
    """
    text, spans = spans_in(translation, vocabulary)

    def shared_text(stand_in: str) -> str:
        span_text = spans[stand_in].text if stand_in in spans else ""
        return span_text if span_text in source else ""

    return STAND_IN.sub(lambda stand_in: shared_text(stand_in[0]), text)


@lru_cache(maxsize=20_000)  # Many sentences have the same matches.
def spans_in(translation: str, vocabulary: Vocabulary) -> tuple[str, Spans]:
    """The translation with a stand-in character for each span, and those spans."""
    return find_spans(Segment(translation, line=1), vocabulary, None)
