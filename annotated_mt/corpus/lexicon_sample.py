"""The pairs from which the lexicon is estimated: all of a small corpus, and a sample of a large
one. Time and memory therefore stop growing with the corpus."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annotated_mt.corpus.cleaning import weighted_length
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.survey import PairMask, Survey
from annotated_mt.lexicon.alignment import Alignment, learn_lexicon
from annotated_mt.lexicon.lexicon import Lexicon
from annotated_mt.lexicon.sentences import Floats, Ints

# A link joins a word of a source to a word of its target. These take about 500 MiB.
MOST_LINKS = 14_000_000
CHARACTERS_PER_WORD = 5  # With its space.
FIXED_LINKS = 30  # To hold a pair at all costs about as much as this many links.


class AlignedSample(NamedTuple):
    """The estimate for one direction, with the places of its pairs among all that were read."""

    alignment: Alignment
    indices: Ints

    def lexicon(self, trained_on: PairMask) -> Lexicon:
        """The lexicon of those of the sample's pairs that are in the mask `trained_on`."""
        return self.alignment.lexicon(np.flatnonzero(trained_on[self.indices]))


def align_samples(survey: Survey) -> dict[tuple[str, ...], AlignedSample]:
    """For each direction, by its `Corpus.languages`, the estimate from its real pairs."""
    texts: dict[tuple[str, ...], tuple[list[int], list[str], list[str]]] = {}
    for index, corpus, pair in survey.select(draw_sample(survey)):
        indices, sources, targets = texts.setdefault(corpus.languages, ([], [], []))
        indices.append(index)
        sources.append(pair.source)
        targets.append(pair.target)
    return {
        direction: AlignedSample(Alignment.of(sources, targets), np.array(indices))
        for direction, (indices, sources, targets) in texts.items()
    }


def lexicon_of(pairs: Sequence[Pair]) -> Lexicon:
    """The lexicon of some pairs that are in memory, or of the first ones if they are many."""
    lengths = np.array([[weighted_length(text) for text in pair[:2]] for pair in pairs])
    pairs = pairs[: int(expected_links(*lengths.T).cumsum().searchsorted(MOST_LINKS))]
    return learn_lexicon([pair.source for pair in pairs], [pair.target for pair in pairs])


def expected_links(source_lengths: NDArray, target_lengths: NDArray) -> Floats:
    """About how many links each pair has, by its sides' lengths in characters."""
    characters = source_lengths.astype(np.float32) * target_lengths.astype(np.float32)
    return characters / CHARACTERS_PER_WORD**2 + FIXED_LINKS


def draw_sample(survey: Survey) -> PairMask:
    """A mask of kept, real pairs that have about `MOST_LINKS` links in all.

    Short pairs tell the most for their cost, so a pair's chance is in inverse proportion to its
    links. Each corpus has the same claim, so that a small one is not lost among large ones.
    """
    candidates = survey.kept & survey.where(lambda corpus: not corpus.is_synthetic)
    links = expected_links(survey.source_lengths, survey.target_lengths)
    lots = links * np.random.default_rng(0).random(len(links), np.float32)
    # For each pair, the links that its corpus has had by the time that it is drawn.
    spent: NDArray[np.float64] = np.full(len(links), np.inf)
    for corpus_number in range(len(survey.corpora)):
        indices = survey.indices_in(corpus_number, candidates)
        indices = indices[lots[indices].argsort(kind="stable")]
        spent[indices] = links[indices].cumsum(dtype=np.float64)
    order = spent.argsort(kind="stable")[: candidates.sum()]
    sample = np.zeros_like(candidates)
    sample[order[links[order].cumsum(dtype=np.float64) <= MOST_LINKS]] = True
    return sample
