"""What plain counts say of a corpus's pieces: which stand side by side, and which translate."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annotated_mt.batching.batches import Ints
from annotated_mt.batching.store import EncodedPairs
from annotated_mt.lexicon import ibm1

LEAST_SHARE = 0.01  # A target piece that gets less of a source piece is left out.


class Sparse(NamedTuple):
    """The entries of a matrix that are not zero."""

    rows: Ints
    columns: Ints
    values: NDArray[np.floating]


def neighbours(ids: NDArray[np.integer], pieces: int) -> Sparse:
    """A (pieces, 2 * pieces) matrix of which pieces stand side by side in the text `ids`. A piece's
    row says how much it attracts each piece after it, and then each piece before it.

    That is a smoothed pointwise mutual information, log(1 + p(a, b) / 2 p(a) p(b)).
    """
    bigrams, together = np.unique(ids[:-1].astype(np.int64) * pieces + ids[1:], return_counts=True)
    first, second = np.divmod(bigrams, pieces)
    counts = np.bincount(ids, minlength=pieces)
    attraction = np.log1p(together / counts[first] * len(ids) / counts[second] / 2)
    attraction = attraction * together / (together + 2)  # A rare bigram may be chance.
    rows = np.concatenate([first, second])
    values = np.tile(attraction, 2)
    # A frequent piece's row is more to be trusted, and so gets a greater length.
    values *= counts[rows] ** 0.25 / np.sqrt(np.bincount(rows, values**2))[rows]
    return Sparse(rows, np.concatenate([second, first + pieces]), values)


def alignments(text: EncodedPairs, pieces: int) -> Sparse:
    """A matrix of which pieces translate which, by IBM Model 1. A source piece's row has the share
    of it that goes to each of the target vocabulary's `pieces`, without the tiny shares."""
    lengths = text.lengths.astype(np.int64) - 1  # The end markers are left out.
    starts = text.ends - lengths - 1
    sources = ibm1.Sentences(text.ids[0], starts[:, 0], lengths[:, 0])
    targets = ibm1.Sentences(text.ids[1], starts[:, 1], lengths[:, 1])
    source, target, counts, probabilities = ibm1.estimate(sources, targets, pieces)
    # Without this weight, a common piece such as "the" would take a part of every source piece.
    shares = counts * np.sqrt(probabilities)
    shares /= np.bincount(source, shares)[source]
    kept = shares > LEAST_SHARE
    return Sparse(source[kept], target[kept], shares[kept])
