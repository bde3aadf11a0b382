"""Finding the sources of a memory that are most like a sentence.

Two texts are as similar as the share of their stems that they have in common (Dice's coefficient).
A stem weighs more the rarer it is, so that "the" counts for little and a term for much.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from annotated_mt.lexicon.sentences import Ints, StemIds
from annotated_mt.lexicon.stems import stems_of

BEST_OVERALL = 5  # The most similar sources are matches.
BEST_PER_STEM = 3  # So are the most similar with each stem, so that every word has examples.
MOST_MATCHES = 24  # For one sentence.
LEAST_SIMILARITY = 0.15  # The votes of a match below this would be too few to matter.
CANDIDATES_PER_STEM = 300  # Of the sources with a frequent stem, only so many are compared.
PRIOR_SOURCES = 100  # Added to the size of a memory, since a tiny one can't show what is rare.


class NearMatch(NamedTuple):
    number: int  # That of the pair in the memory.
    similarity: float  # From 0 to 1.
    shared_stems: Ints  # The ids of the stems that its source has in common with the sentence.


class SourceIndex:
    """An inverted index: for each stem, the sources that have it."""

    def __init__(self, sources: Iterable[str]) -> None:
        self.stem_ids = StemIds()
        self.sources = self.stem_ids.encode(sources)
        size = len(self.sources.lengths)
        counts = np.bincount(self.sources.ids)
        self.weights = np.log((size + PRIOR_SOURCES) / (counts + 0.5))  # By stem.
        self.unknown_weight = np.log((size + PRIOR_SOURCES) / 0.5)

        # A source's rank is its place in the order of total weights. Each stem lists its sources by
        # rank, so those that weigh about as much as a sentence are next to each other.
        totals = self.sources.sums(self.weights[self.sources.ids])
        self.number_of_rank = totals.argsort(kind="stable")
        self.total_of_rank = totals[self.number_of_rank]
        ranked = self.sources.take(self.number_of_rank)
        self.ranks = ranked.owners[ranked.ids.argsort(kind="stable")]
        self.first_of_stem = np.append(0, counts.cumsum())

    def ranks_with(self, stem: int) -> Ints:
        """The ranks of the sources that have this stem, in rising order."""
        return self.ranks[self.first_of_stem[stem] : self.first_of_stem[stem + 1]]

    def near_matches(self, text: str) -> list[NearMatch]:
        """The sources that are most like the text, as a whole or in one word, the best first."""
        all_stems = dict.fromkeys(stems_of(text))
        stems = np.array([self.stem_ids[stem] for stem in all_stems if stem in self.stem_ids])
        if not len(stems):
            return []
        total = self.weights[stems].sum() + (len(all_stems) - len(stems)) * self.unknown_weight
        rank_lists = [self.ranks_with(stem) for stem in stems]
        rank = int(self.total_of_rank.searchsorted(total))
        candidates = np.unique(np.concatenate([nearest(ranks, rank) for ranks in rank_lists]))

        has_stem = np.array([is_among(candidates, ranks) for ranks in rank_lists])
        shared = self.weights[stems] @ has_stem
        similarities = 2 * shared / (total + self.total_of_rank[candidates])
        best_first = np.argsort(-similarities, kind="stable")
        best_first = best_first[similarities[best_first] >= LEAST_SIMILARITY]
        has_stem = has_stem[:, best_first]  # (stems, candidates)
        is_chosen = (has_stem & (has_stem.cumsum(axis=1) <= BEST_PER_STEM)).any(axis=0)
        is_chosen[:BEST_OVERALL] = True
        return [
            NearMatch(
                number=int(self.number_of_rank[candidates[best_first[place]]]),
                similarity=float(similarities[best_first[place]]),
                shared_stems=stems[has_stem[:, place]],
            )
            for place in np.flatnonzero(is_chosen)[:MOST_MATCHES]
        ]


def nearest(ranks: Ints, rank: int) -> Ints:
    """Of some ranks in rising order, the `CANDIDATES_PER_STEM` that lie around `rank`."""
    centred = int(ranks.searchsorted(rank)) - CANDIDATES_PER_STEM // 2
    start = max(0, min(centred, len(ranks) - CANDIDATES_PER_STEM))
    return ranks[start : start + CANDIDATES_PER_STEM]


def is_among(values: Ints, ordered: Ints) -> np.ndarray:
    """`np.isin(values, ordered)` by bisection, which does not read all of a long array."""
    return ordered.take(ordered.searchsorted(values), mode="clip") == values
