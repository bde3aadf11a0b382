"""Another view of the same pairs, so that a small corpus takes longer to learn by heart."""

import numpy as np

from annotated_mt.data.store import EncodedPairs


def reverse_pairs(pairs: EncodedPairs, random: np.random.Generator) -> EncodedPairs:
    """Swap source and target in half of the pairs (Ding et al., 2021), in a joint vocabulary.

    The model sees which language it is given, and writes the other. So both of its stacks
    learn both languages, from twice as many examples.
    """
    turned = random.random((len(pairs.ends), 1)) < 0.5
    places = (pairs.ends, pairs.lengths, pairs.sides())
    return EncodedPairs(pairs.ids, *(np.where(turned, each[:, ::-1], each) for each in places))
