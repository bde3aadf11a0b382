"""Which pieces of a near match's translation are of use for a sentence.

For "Parent page", the match "Select parent" offers its word for "parent", but not that for
"select". IBM Model 1, estimated on the memory itself, tells which pieces translate which words.
"""

from collections.abc import Callable, Sequence

import numpy as np

from annotated_mt.lexicon import ibm1
from annotated_mt.lexicon.sentences import Ints, Sentences, as_sets
from annotated_mt.memory.index import NearMatch, SourceIndex
from annotated_mt.vocabulary.vocabulary import Vocabulary

MOST_SQUARED_LENGTH = 3_000_000  # A sample's sum of squared lengths, to which its time is tied.
LONGEST_SOURCE = 100  # Stems. A longer pair costs much, and tells little about any one word.
TINY = 1e-9  # It keeps a piece that the sample lacks from dividing by zero.


class PieceAlignment:
    """p(target piece | source stem) in one memory, for the target vocabulary of one model."""

    def __init__(
        self, index: SourceIndex, target_of: Callable[[int], str], vocabulary: Vocabulary
    ) -> None:
        """Estimate the table. `target_of` gives the translation of a pair by its number."""
        self.sources = index.sources
        sample = sample_pairs(index.sources.lengths)
        targets = vocabulary.encode([target_of(number) for number in sample])
        ids = max(len(index.stem_ids), len(vocabulary))
        self.table = ibm1.estimate_one_way(self.sources.take(sample), as_sets(targets), ids)

    def relevances(
        self, matches: Sequence[NearMatch], targets: Sequence[list[int]]
    ) -> list[dict[int, float]]:
        """For each match, by each piece of its target: the chance that it translates a shared stem.

        A piece of which the table knows nothing gets the similarity of its match.
        """
        pieces = as_sets(targets)
        sources = self.sources.take(np.array([match.number for match in matches]))
        shared_stems = as_sets([match.shared_stems.tolist() for match in matches])

        def translated_from(stems: Sentences) -> np.ndarray:
            """For each piece, the part of its probability that comes from these source stems."""
            links = ibm1.known_links(self.table, stems, pieces)
            mean = ibm1.translation_probabilities(self.table, links, sources.lengths, pieces)
            return ibm1.TRANSLATED * mean

        from_nothing = (1 - ibm1.TRANSLATED) * self.table.frequencies[pieces.ids]
        similarities = np.repeat([match.similarity for match in matches], pieces.lengths)
        relevant = translated_from(shared_stems) + TINY * similarities
        chances = relevant / (translated_from(sources) + from_nothing + TINY)
        by_piece = list(zip(pieces.ids.tolist(), chances.tolist(), strict=True))
        return [
            dict(by_piece[start : start + length])
            for start, length in zip(pieces.starts, pieces.lengths, strict=True)
        ]


def sample_pairs(source_lengths: Ints) -> Ints:
    """The numbers of the pairs to estimate the table from: all, or a random part if too many."""
    order = np.random.default_rng(0).permutation(len(source_lengths))
    order = order[source_lengths[order] <= LONGEST_SOURCE]
    return order[(source_lengths[order] ** 2).cumsum() <= MOST_SQUARED_LENGTH]
