"""IBM Model 1 (Brown et al., 1993): which words translate which, from sentence pairs alone.

The model takes each source word to be the translation of one word of the target sentence, without
knowing which. So it shares the source word out among them, in proportion to p(source | target),
and estimates those probabilities again from the shares. That is expectation maximisation. A
"word" is any id here, and may be a piece.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
ROUNDS = 4  # Of expectation maximisation.
PRIOR = 5  # It is added to a target word's count, so that a rare word can't claim its sentence.
MOST_LINKS = 20_000_000  # A link joins one source token to one target token of the same pair.
LINKS_AT_ONCE = 1_000_000  # This bounds the memory for intermediate results.


class Sentences(NamedTuple):
    """One side of a corpus."""

    ids: NDArray[np.integer]  # All sentences, end to end.
    starts: Ints  # Where in `ids` each sentence begins.
    lengths: Ints


class TranslationTable(NamedTuple):
    """One entry for each source word and target word that occur in the same pair."""

    source: Ints
    target: Ints
    counts: NDArray[np.floating]  # How often the one is expected to translate the other.
    probabilities: NDArray[np.floating]  # p(source | target)


class Links(NamedTuple):
    """All links in some pairs. Those of one source token are adjacent."""

    word_pairs: Ints  # The distinct ones, each as source * target_words + target.
    word_pair_indices: NDArray[np.integer]  # For each link, its place in `word_pairs`.
    candidates: Ints  # For each source token, the number of its links.


def estimate(source: Sentences, target: Sentences, target_words: int) -> TranslationTable:
    """Estimate p(source word | target word) by IBM Model 1, for all words that share a pair.

    Of a large corpus we read the shortest pairs, which tell the most for their cost. All target ids
    are below `target_words`.
    """
    sizes = source.lengths * target.lengths
    pairs = sizes.argsort(kind="stable")
    pairs = pairs[(sizes[pairs] > 0) & (sizes[pairs].cumsum() <= MOST_LINKS)]
    if not len(pairs):
        return TranslationTable(pairs, pairs, np.zeros(0), np.zeros(0))
    cuts = np.flatnonzero(np.diff(sizes[pairs].cumsum() // LINKS_AT_ONCE)) + 1
    chunks = [links_in(source, target, chunk, target_words) for chunk in np.split(pairs, cuts)]
    word_pairs = np.sort(np.concatenate([links.word_pairs for links in chunks]))
    word_pairs = word_pairs[np.diff(word_pairs, prepend=-1) > 0]  # Each is kept once.
    entries_of_chunks = [word_pairs.searchsorted(links.word_pairs) for links in chunks]
    source_ids, target_ids = np.divmod(word_pairs, target_words)

    probabilities = np.ones(len(word_pairs))
    for _ in range(ROUNDS):
        counts = np.zeros(len(word_pairs))
        for links, entries in zip(chunks, entries_of_chunks, strict=True):
            shares = probabilities[entries][links.word_pair_indices]
            totals = np.add.reduceat(shares, links.candidates.cumsum() - links.candidates)
            shares /= totals.repeat(links.candidates)  # Each source token now counts once.
            counts[entries] += np.bincount(links.word_pair_indices, shares)
        probabilities = counts / (np.bincount(target_ids, counts)[target_ids] + PRIOR)
    return TranslationTable(source_ids, target_ids, counts, probabilities)


def links_in(source: Sentences, target: Sentences, pairs: Ints, target_words: int) -> Links:
    """Link each source token of the pairs with these numbers to each token of its target. These are
    the alignments that IBM Model 1 weighs. All target ids are below `target_words`."""
    source_lengths = source.lengths[pairs]
    candidates = target.lengths[pairs].repeat(source_lengths)
    source_ids = source.ids[ranges(source.starts[pairs], source_lengths)].astype(np.int64)
    target_ids = target.ids[ranges(target.starts[pairs].repeat(source_lengths), candidates)]
    word_pair_of_links = source_ids.repeat(candidates) * target_words + target_ids
    word_pairs, word_pair_indices = np.unique(word_pair_of_links, return_inverse=True)
    return Links(word_pairs, word_pair_indices.astype(np.int32), candidates)


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """Runs of consecutive numbers, end to end: [5, 20], [2, 3] -> [5, 6, 20, 21, 22]."""
    return (starts - lengths.cumsum() + lengths).repeat(lengths) + np.arange(lengths.sum())
