"""Placing something by its position: as far into the translation as it was into the source.

This is the last resort for whatever the model did not write: a span that it lost, and in a
document a line's wrap, the end of a subtitle's cue, or tags that came back out of order.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

CLAUSE_BONUS = 12  # How many characters an anchor may move to stay at the end of a clause.


class Anchor(NamedTuple):
    """Where something was in the source."""

    share: float  # How much of the text came before it, from 0 to 1.
    ends_clause: bool = False


class WordBoundary(NamedTuple):
    """A place in the translation where something may go."""

    offset: int
    ends_clause: bool = False


def place_by_position(
    anchors: Sequence[Anchor], boundaries: Sequence[WordBoundary], length: int
) -> list[int]:
    """Choose a word boundary of a translation for each thing that has to be put into it.

    An anchor says how far into the source such a thing was. It gets the boundary that is nearest to
    the same share of `length`, the characters of the translation, and the result has the indices of
    those boundaries. The anchors keep their order, and no two share a boundary. If there are too
    few boundaries, the last anchors get none, and the result is shorter. An anchor that ended a
    clause prefers a boundary that does.
    """
    chosen = []
    first = 0
    for number, anchor in enumerate(anchors[: len(boundaries)]):
        anchors_left = len(anchors) - number
        last = max(first, len(boundaries) - anchors_left)  # The later ones need a boundary too.
        ideal = anchor.share * length
        nearest = bisect_left(boundaries, ideal, first, last, key=lambda boundary: boundary.offset)
        # The bonus can't make up for a boundary that is more than this many others away.
        nearby = range(max(first, nearest - CLAUSE_BONUS), min(last, nearest + CLAUSE_BONUS) + 1)
        costs = {}
        for index in nearby:
            costs[index] = abs(boundaries[index].offset - ideal)
            if anchor.ends_clause and boundaries[index].ends_clause:
                costs[index] -= CLAUSE_BONUS
        chosen.append(min(costs, key=costs.__getitem__))
        first = chosen[-1] + 1
    return chosen
