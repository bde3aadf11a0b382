"""What a search of any engine takes and gives. Unlike the searches, this needs no torch."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Guide(NamedTuple):
    """The translations that guide one sentence, end to end. See `guide.py`."""

    pieces: Sequence[int] = ()  # Each translation stands between a start and an end marker.
    votes: Sequence[float] = ()  # One for each piece.


class Hypothesis(NamedTuple):
    ids: list[int]  # Without the markers.
    score: float  # Its log-probability over its length penalty.
    complete: bool  # False if the length limit ended it.
    penalty: float | None = None  # That length penalty, where it is not the paper's.


def length_penalty(length: Any, alpha: float) -> Any:
    """Section 6.1, after Wu et al. (2016). The length, a number or a tensor, counts the end marker.

        score = log P(target | source) / ((5 + length) / 6)^alpha

    Every piece lowers the probability, so without this, search would favour short output.
    """
    return ((5 + length) / 6) ** alpha
