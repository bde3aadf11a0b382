"""Pairs as the filter's rules take them: a block at a time, as text and as stems."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annotated_mt.lexicon.sentences import Sentences, StemIds

Mask = NDArray[np.bool_]


class Side(NamedTuple):
    """The sources or the targets of a block. A mask has a value for each place in `stems.ids`."""

    texts: Sequence[str]
    stems: Sentences
    is_word: Mask  # The stem is made of letters.
    is_number: Mask
    is_shared: Mask  # The other side of the pair has the same stem.


class Block(NamedTuple):
    source: Side
    target: Side


class BlockEncoder:
    """Makes blocks with a lexicon's ids. A stem that the lexicon lacks gets an id for one block
    only, so that memory does not grow with the corpus."""

    def __init__(self, ids: StemIds) -> None:
        self.ids = ids
        self.kinds = kinds_of(list(ids))

    def __call__(self, sources: Sequence[str], targets: Sequence[str]) -> Block:
        ids = StemIds(self.ids)
        source, target = ids.encode(sources), ids.encode(targets)
        kinds = np.concatenate([self.kinds, kinds_of(list(islice(ids, len(self.ids), None)))])

        def side(texts: Sequence[str], stems: Sentences, other: Sentences) -> Side:
            return Side(texts, stems, kinds[stems.ids, 0], kinds[stems.ids, 1], stems.is_in(other))

        return Block(side(sources, source, target), side(targets, target, source))


def kinds_of(stems: list[str]) -> Mask:
    """(stems, 2): whether each stem is a word, and whether it is a number."""
    return np.array([(stem[0].isalpha(), stem[0].isdigit()) for stem in stems], bool).reshape(-1, 2)


def by_id(values: NDArray, stems: Sentences) -> NDArray:
    """For each place in `stems.ids`, that stem's value. One that the lexicon lacks gets zero."""
    return np.append(values, values.dtype.type(0))[np.minimum(stems.ids, len(values))]
