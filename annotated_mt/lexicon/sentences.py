"""Sentences as arrays of numbers, which is how the lexicon's arithmetic takes them."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annotated_mt.lexicon.stems import stems_of

Ints = NDArray[np.int64]
Floats = NDArray[np.floating]


class Sentences(NamedTuple):
    """One side of some pairs. A sentence is a set of stems, so it has each of its ids once."""

    ids: Ints  # All sentences, end to end.
    lengths: Ints

    @property
    def starts(self) -> Ints:
        """Where in `ids` each sentence begins."""
        return self.lengths.cumsum() - self.lengths

    @property
    def owners(self) -> Ints:
        """For each place in `ids`, the number of its sentence."""
        return np.arange(len(self.lengths)).repeat(self.lengths)

    def take(self, numbers: Ints) -> "Sentences":
        """The sentences with these numbers."""
        lengths = self.lengths[numbers]
        return Sentences(self.ids[ranges(self.starts[numbers], lengths)], lengths)

    def is_in(self, other: "Sentences") -> NDArray[np.bool_]:
        """For each place in `ids`, whether its sentence's partner in `other` has that stem too."""
        words = int(max(self.ids.max(initial=0), other.ids.max(initial=0))) + 1
        present, _ = find(self.owners * words + self.ids, other.owners * words + other.ids)
        return np.bincount(present, minlength=len(self.ids)) > 0

    def sums(self, values: NDArray) -> Floats:
        """The sum over each sentence of `values`, which has one for each place in `ids`."""
        return np.bincount(self.owners, values, minlength=len(self.lengths)).astype(float)


class StemIds(dict[str, int]):
    """An id for each stem, which it gets when it is first met. The two languages share the ids, so
    a name or a number that both sides of a pair have has the same id in both."""

    def __missing__(self, stem: str) -> int:
        self[stem] = len(self)
        return self[stem]

    def encode(self, texts: Iterable[str]) -> Sentences:
        """The texts as sets of ids."""
        sentences = [dict.fromkeys(stems_of(text)) for text in texts]
        ids = np.fromiter(map(self.__getitem__, chain.from_iterable(sentences)), np.int64)
        return Sentences(ids, np.fromiter(map(len, sentences), np.int64))


def as_sets(id_lists: Sequence[list[int]]) -> Sentences:
    """Lists of ids as the lexicon takes them, with each id once in each."""
    sets = [dict.fromkeys(ids) for ids in id_lists]
    return Sentences(np.fromiter(chain(*sets), np.int64), np.fromiter(map(len, sets), np.int64))


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """Runs of consecutive numbers, end to end: [5, 20], [2, 3] -> [5, 6, 20, 21, 22]."""
    return (starts - lengths.cumsum() + lengths).repeat(lengths) + np.arange(lengths.sum())


def find(keys: Ints, among: Ints) -> tuple[Ints, Ints]:
    """The places of those `keys` that are `among` some distinct ones, and their places there."""
    # Most keys are absent. A sieve on their last bits rules those out faster than a search can.
    last_bits = (1 << (16 * len(among)).bit_length()) - 1
    sieve = np.zeros(last_bits + 1, bool)
    sieve[among & last_bits] = True
    candidates = np.flatnonzero(sieve[keys & last_bits])
    order = among.argsort()
    places = order[among[order].searchsorted(keys[candidates]).clip(max=len(among) - 1)]
    is_present = among[places] == keys[candidates]
    return candidates[is_present], places[is_present]
