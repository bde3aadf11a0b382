"""Which pairs are held out of training for validation, when the user gives no validation pairs.

A hash of a pair's source decides, and not its place in the file. So a pair stays on its side of the
split when the corpus grows or is sorted, or when its target is corrected. Pairs with the same
source stay together.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.survey import PairMask, Survey, source_hash

HASH_LIMIT = 2**32 // 20  # One source in twenty has a hash below this.
MOST_HELD_OUT = 1000  # Of each direction, besides those that an earlier run held out.


class EarlierSplit(NamedTuple):
    """How the runs before a fine-tuning run split their pairs."""

    held_out: Sequence[Pair]
    were_trained_on: Callable[[Sequence[Pair]], NDArray[np.bool_]]  # It goes by their sources.


def choose_held_out(survey: Survey, candidates: PairMask, earlier: EarlierSplit | None) -> PairMask:
    """Hold out about a twentieth of the `candidates`, up to a limit, and at least one if we may.

    A pair that an `earlier` run held out stays so, and one that it trained on is never held out.
    """
    hashes = survey.source_hashes

    def untrained(pairs: PairMask) -> PairMask:
        result = pairs.copy()
        if earlier and pairs.any():
            texts = [pair for _, _, pair in survey.select(pairs)]
            result[pairs] = ~earlier.were_trained_on(texts)
        return result

    def lowest(count: int, pairs: PairMask) -> PairMask:
        indices = np.flatnonzero(pairs)
        result = np.zeros_like(pairs)
        result[indices[hashes[indices].argsort(kind="stable")[:count]]] = True
        return result

    held_out_before = [source_hash(pair.source) for pair in earlier.held_out] if earlier else []
    staying = candidates & np.isin(hashes, held_out_before)
    if staying.sum() > candidates.sum() / 2:  # The user means to train on just those pairs.
        staying[:] = False
    eligible = untrained(staying | (candidates & (hashes < HASH_LIMIT)))
    most = min(max(int(candidates.sum()) // 10, 1), MOST_HELD_OUT)
    held_out = (eligible & staying) | lowest(most, eligible & ~staying)
    return held_out if held_out.any() else lowest(1, untrained(candidates))
