"""Phrases that come twice in a translation, although nothing comes twice in its source.

A weak model loses its place in a long sentence, and translates a part of it again. To forbid all
repeats would spoil the sentences that need them. So a run counts how long a repeat its own targets
hardly ever have, and the search forbids that only where the source gives no cause for it.
"""

from collections.abc import Sequence

LENGTHS = range(4, 13)  # In pieces. These are the limits that a corpus may get.
SOURCE_MARGIN = 2  # A source's repeat may be this many pieces shorter than its translation's.
RARE_SHARE = 0.01  # A limit may rule out at most this share of the corpus's own targets.
FEWEST_PAIRS = 500  # Fewer can't show that something is so rare.


def has_repeat(ids: Sequence[int], length: int) -> bool:
    """Whether some run of this many pieces comes twice."""
    runs = list(zip(*(ids[start:] for start in range(length)), strict=False))
    return len(set(runs)) < len(runs)


def may_repeat(source: Sequence[int], length: int) -> bool:
    """Whether a source gives its translation cause to have a run of this `length` twice."""
    return has_repeat(source, length - SOURCE_MARGIN)


def needless_repeat(sources: Sequence[Sequence[int]], targets: Sequence[Sequence[int]]) -> int:
    """The shortest run of pieces that these targets hardly ever repeat without cause in their
    sources, or 0 if there is none."""
    if len(sources) < FEWEST_PAIRS:
        return 0
    repeating = list(zip(sources, targets, strict=True))
    for length in LENGTHS:
        repeating = [(source, target) for source, target in repeating if has_repeat(target, length)]
        without_cause = sum(not may_repeat(source, length) for source, _ in repeating)
        if without_cause <= RARE_SHARE * len(sources):
            return length
    return 0
