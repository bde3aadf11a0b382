"""What plain counts say of a corpus's pieces: which stand side by side, and which translate."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annotated_mt.batching.batches import Ints
from annotated_mt.batching.store import EncodedPairs

MOST_LINKS, LINKS_AT_ONCE = 20_000_000, 1_000_000  # A link joins a source and a target token.
ROUNDS = 4  # Of expectation maximisation.
PRIOR = 5  # Added to a target piece's count, lest a rare one claim its whole sentence.


class Sparse(NamedTuple):
    """The entries of a matrix that are not zero."""

    rows: Ints
    columns: Ints
    values: NDArray[np.floating]


def neighbours(ids: NDArray[np.integer], pieces: int) -> Sparse:
    """A row for each piece: how much it attracts each piece after it, and then each before it.

    That is a smoothed pointwise mutual information, log(1 + p(a, b) / 2 p(a) p(b)).
    """
    keys, both = np.unique(ids[:-1].astype(np.int64) * pieces + ids[1:], return_counts=True)
    (first, second), counts = np.divmod(keys, pieces), np.bincount(ids, minlength=pieces)
    attraction = np.log1p(both / counts[first] * len(ids) / counts[second] / 2) * both / (both + 2)
    rows, values = np.concatenate([first, second]), np.tile(attraction, 2)
    # A frequent piece's row is more to be trusted, and so gets a greater length.
    values *= counts[rows] ** 0.25 / np.sqrt(np.bincount(rows, values**2))[rows]
    return Sparse(rows, np.concatenate([second, first + pieces]), values)


def alignments(text: EncodedPairs, pieces: int) -> Sparse:
    """How much of each source piece goes to each of the `pieces` target pieces.

    This is IBM Model 1 (Brown et al., 1993), on the shortest pairs, which tell the most for
    their cost. Each round shares out each source token among the tokens of its target, by the
    chances that the round before has found.
    """
    links = (text.lengths.astype(np.int64) - 1).prod(axis=1)  # Without the end markers.
    order = links.argsort(kind="stable")
    order = order[(links[order] > 0) & (links[order].cumsum() <= MOST_LINKS)]
    if not len(order):
        return Sparse(order, order, np.zeros(0))
    cuts = np.flatnonzero(np.diff(links[order].cumsum() // LINKS_AT_ONCE)) + 1
    parts = [links_of(text, pairs, pieces) for pairs in np.split(order, cuts)]
    keys = np.sort(np.concatenate([own for own, _, _ in parts]))
    keys = keys[np.diff(keys, prepend=-1) > 0]
    parts = [(keys.searchsorted(own), places, choices) for own, places, choices in parts]
    (source, target), chances = np.divmod(keys, pieces), np.ones(len(keys))
    for _ in range(ROUNDS):
        counts = np.zeros(len(keys))
        for own, places, choices in parts:
            shares = chances[own][places]
            shares /= np.add.reduceat(shares, choices.cumsum() - choices).repeat(choices)
            counts[own] += np.bincount(places, shares)
        chances = counts / (np.bincount(target, counts)[target] + PRIOR)
    counts *= np.sqrt(chances)  # Or "the" would take a part of every piece.
    counts /= np.bincount(source, counts)[source]
    kept = counts > 0.01
    return Sparse(source[kept], target[kept], counts[kept])


def links_of(
    text: EncodedPairs, pairs: Ints, pieces: int
) -> tuple[Ints, NDArray[np.integer], Ints]:
    """The kinds of link in these pairs, each link's kind, and how many each source token has."""
    lengths = text.lengths[pairs].astype(np.int64) - 1
    starts = text.ends[pairs] - lengths - 1
    choices = lengths[:, 1].repeat(lengths[:, 0])
    source = text.ids[0][ranges(starts[:, 0], lengths[:, 0])].astype(np.int64).repeat(choices)
    target = text.ids[1][ranges(starts[:, 1].repeat(lengths[:, 0]), choices)]
    kinds, places = np.unique(source * pieces + target, return_inverse=True)
    return kinds, places.astype(np.int32), choices


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """[5, 20], [2, 3] -> [5, 6, 20, 21, 22]"""
    return (starts - lengths.cumsum() + lengths).repeat(lengths) + np.arange(lengths.sum())
