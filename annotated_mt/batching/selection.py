"""Which pairs to leave out when the budget allows less than one epoch.

Some pairs must then go unseen anyway. A model learns more from a close translation than from a
free one, so the ones to go are those that the filter scored lowest, as in the data selection of
Junczys-Dowmunt (2018).
"""

import numpy as np

from annotated_mt.batching.batches import Ints
from annotated_mt.batching.store import TokenStore


def lowest_scored(store: TokenStore, share: float) -> Ints:
    """The numbers of this `share` of the scored pairs, from the lowest score up.

    Each corpus gives up the same share, since scores differ by language and by kind of text. A pair
    with no score, such as a back-translated one, is never chosen.
    """
    chosen, start = [], 0
    for part in store.parts:
        scores = store.scores[start : start + part.pairs]
        count = int(share * np.isfinite(scores).sum())
        chosen.append(start + scores.argsort(kind="stable")[:count])  # NaN is sorted last.
        start += part.pairs
    return np.concatenate(chosen)
