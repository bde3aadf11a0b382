"""Another segmentation of the same text in each epoch, after BPE-dropout (Provilkov et al., 2020).

A small corpus has most of its words only a few times, and always cut in the same way. So the model
never learns the smaller pieces, and those are what a new word is made of. Here some pieces are
split at random into the two that they were merged from, and some of those again.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from annotated_mt.batching.batches import Ints
from annotated_mt.batching.store import EncodedPairs
from annotated_mt.lexicon.sentences import ranges
from annotated_mt.vocabulary.vocabulary import Vocabularies, Vocabulary

TARGET_SHARE = 1 / 3  # Of the source's chance. A search should find one segmentation, and not many.


class SubwordSampling:
    def __init__(self, store: EncodedPairs, vocabularies: Vocabularies, chance: float) -> None:
        """Prepare to split each piece of the store's sources with this `chance`."""
        self.longest = store.lengths.max(axis=0)
        self.halves = [halves_of(vocabulary) for vocabulary in vocabularies]
        self.chances = chance, TARGET_SHARE * chance

    def __call__(self, text: EncodedPairs, random: Generator) -> EncodedPairs:
        """The same pairs, with some of their pieces split. `text` itself stays as it is."""
        sides = [
            split_pieces(text.joined(side), text.lengths[:, side], halves, chance, random)
            for side, (halves, chance) in enumerate(zip(self.halves, self.chances, strict=True))
        ]
        ids = [side_ids for side_ids, _ in sides]
        lengths = np.stack([side_lengths for _, side_lengths in sides], axis=1)
        return text.with_replaced(np.arange(len(lengths)), ids, lengths, self.longest)


def halves_of(vocabulary: Vocabulary) -> Ints:
    """(V, 2): for each piece, the ids of two that spell it together, or -1 if there are none.

    BPE numbers its pieces in the order in which it made them. So of several ways to cut a piece, we
    take the one whose later half was made first. A single character was there from the start.
    """
    ids = {vocabulary.table[index]: index for index in vocabulary.spelling_ids()}
    halves = np.full((len(vocabulary), 2), -1)
    for piece, index in ids.items():
        cuts = [(piece[:at], piece[at:]) for at in range(1, len(piece))]
        if known := [cut for cut in cuts if cut[0] in ids and cut[1] in ids]:
            cut = min(known, key=lambda cut: max(ids[half] if len(half) > 1 else 0 for half in cut))
            halves[index] = [ids[half] for half in cut]
    return halves


def split_pieces(
    ids: NDArray[np.integer],
    lengths: NDArray[np.integer],
    halves: Ints,
    chance: float,
    random: Generator,
) -> tuple[NDArray[np.integer], Ints]:
    """Split each piece with this `chance`, and then in the same way each half that results.

    `ids` holds sentences of these `lengths` end to end. Returns the new ids and the new lengths.
    """
    ends = lengths.cumsum(dtype=np.int64)
    candidates = np.arange(len(ids))
    while len(candidates):
        drawn = candidates[random.random(len(candidates), np.float32) < chance]
        places = drawn[halves[ids[drawn], 0] >= 0]
        left, right = halves[ids[places]].T
        ids = np.insert(ids, places, left)  # This is a copy, with the left halves put in.
        ends += places.searchsorted(ends)
        places = places + np.arange(len(places))  # Each has moved by the insertions before it.
        ids[places + 1] = right
        candidates = ranges(places, np.full(len(places), 2))
    return ids, np.diff(ends, prepend=0)
