"""IBM Model 1 (Brown et al., 1993): which words translate which, from sentence pairs alone.

The model takes each word t of a target to be the translation of one word s of the source S, without
knowing which. Or else t translates nothing, and is as likely as it is frequent:

    p(t | S) = TRANSLATED * mean over s in S of p(t | s) + (1 - TRANSLATED) * p(t)

Expectation maximisation shares each t out among these terms, in proportion to their sizes, and
estimates p(t | s) again from the shares. For the other direction, swap the two sides.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annotated_mt.lexicon.sentences import Floats, Ints, Sentences, find, ranges

ROUNDS = 4  # Of expectation maximisation.
TRANSLATED = 0.8  # The share of a target's words that are taken to translate a source word.
PRIOR = 2  # It is added to a source word's count, so that a rare word can't claim its sentence.
LEAST_PROBABILITY = 0.01  # The finished table leaves out translations that are less likely.
LINKS_AT_ONCE = 500_000  # This bounds the memory for intermediate results.


class Counts(NamedTuple):
    """What was counted in some pairs. Counts of different pairs can be added and subtracted."""

    links: Floats  # For each entry of a table: how often its source is translated by its target.
    sources: Floats  # By id: how many sources have the word,
    targets: Floats  # and how many targets.

    def without(self, part: "Counts") -> "Counts":
        """These counts, less those of some of their pairs."""
        return Counts(*(np.maximum(all_ - some, 0) for all_, some in zip(self, part, strict=True)))


class Table(NamedTuple):
    """p(target word | source word). The entries are in the order of their source words."""

    sources: Ints
    targets: Ints
    probabilities: Floats
    frequencies: Floats  # p(t), by id. Its length is the number of words that have an id.

    def fitted_to(self, counts: Counts) -> "Table":
        """The maximisation step: a table of the same entries, with probabilities from `counts`."""
        totals = np.bincount(self.sources, counts.links)[self.sources]
        return self._replace(
            probabilities=counts.links / (totals + PRIOR),
            frequencies=counts.targets / max(counts.targets.sum(), 1),
        )


class Links(NamedTuple):
    """Each link joins a word of a source to a word of its target that may translate it."""

    entries: NDArray[np.integer]  # The place of those two words in the table.
    targets: NDArray[np.integer]  # The place of the target word in its side's `ids`.


class LinkedPairs(NamedTuple):
    pairs: Ints  # The numbers of some consecutive pairs.
    links: Links


def estimate(source: Sentences, target: Sentences, words: int) -> tuple[Table, Table]:
    """Estimate p(target word | source word) and the reverse from some pairs, whose ids are all
    below `words`. The two directions have the same links, and run side by side in two threads."""
    sources, targets, forward_links, backward_links = all_links(source, target, words)
    with ThreadPoolExecutor(2) as pool:
        forward = pool.submit(maximise, sources, targets, forward_links, source, target, words)
        backward = pool.submit(maximise, targets, sources, backward_links, target, source, words)
    return forward.result(), backward.result()


def estimate_one_way(
    source: Sentences, target: Sentences, words: int, least: float = LEAST_PROBABILITY
) -> Table:
    """The first of the two tables that `estimate` gives, for half the work. It keeps the
    translations that have at least the probability `least`."""
    sources, targets, links, _ = all_links(source, target, words)
    return maximise(sources, targets, links, source, target, words, least)


def maximise(
    sources: Ints,
    targets: Ints,
    chunks: Sequence[LinkedPairs],
    source: Sentences,
    target: Sentences,
    words: int,
    least: float = LEAST_PROBABILITY,
) -> Table:
    """Run expectation maximisation in one direction, and keep the likely translations.

    `sources` and `targets` have the two words of each entry that the `chunks` of links refer to.
    """
    in_sources, in_targets = (uses(side, words) for side in (source, target))
    frequencies = in_targets / max(len(target.ids), 1)
    table = Table(sources, targets, frequencies[targets], frequencies)
    for _ in range(ROUNDS):
        link_counts = np.zeros(len(sources))
        for pairs, links in chunks:
            shares = link_shares(table, links, source.lengths[pairs], target.take(pairs))
            np.add.at(link_counts, links.entries, shares)
        table = table.fitted_to(Counts(link_counts, in_sources, in_targets))
    likely = np.flatnonzero(table.probabilities >= least)
    likely = likely[sources[likely].argsort(kind="stable")]
    return Table(sources[likely], targets[likely], table.probabilities[likely], frequencies)


def all_links(
    source: Sentences, target: Sentences, words: int
) -> tuple[Ints, Ints, list[LinkedPairs], list[LinkedPairs]]:
    """Link each source word to each word of its target.

    Returns the source words and the target words of the table's entries, and the links in chunks:
    first as they lead to the targets' words, and then as they lead back to the sources'.
    """
    keys_of_chunks, forward, backward = [], [], []
    for pairs in in_chunks(source.lengths * target.lengths):
        sources, targets = source.take(pairs), target.take(pairs)
        candidates = targets.lengths[sources.owners]
        source_places = np.arange(len(sources.ids), dtype=np.int32).repeat(candidates)
        target_places = ranges(targets.starts[sources.owners], candidates).astype(np.int32)
        link_keys = sources.ids[source_places] * words + targets.ids[target_places]
        chunk_keys, entries = np.unique(link_keys, return_inverse=True)
        entries = entries.astype(np.int32)
        keys_of_chunks.append(chunk_keys)
        forward.append(LinkedPairs(pairs, Links(entries, target_places)))
        backward.append(LinkedPairs(pairs, Links(entries, source_places)))
    keys = np.sort(np.concatenate(keys_of_chunks))
    keys = keys[np.diff(keys, prepend=-1) > 0]  # Each is kept once.
    for chunk_keys, (_, links) in zip(keys_of_chunks, forward, strict=True):
        # The entries were places among the chunk's keys, and become places among all the keys.
        links.entries[:] = keys.searchsorted(chunk_keys)[links.entries]
    return keys // max(words, 1), keys % max(words, 1), forward, backward


def uses(side: Sentences, words: int) -> Floats:
    """By id, the number of sentences that have a word."""
    return np.bincount(side.ids, minlength=words).astype(float)


def in_chunks(links: Ints) -> Iterator[Ints]:
    """The numbers of some pairs in consecutive runs, given how many `links` each pair has."""
    cuts = np.flatnonzero(np.diff(links.cumsum() // LINKS_AT_ONCE)) + 1
    return iter(np.split(np.arange(len(links)), cuts))


def known_links(table: Table, source: Sentences, target: Sentences) -> Links:
    """The links in some pairs that a finished table has an entry for, which are few of them.

    We look for each source word's translations in the target. That takes time in proportion to the
    length of a pair, whereas to look up every link would take its square.
    """
    words = max(len(table.frequencies), int(source.ids.max(initial=0)) + 1)
    words = max(words, int(target.ids.max(initial=0)) + 1)
    translations = np.bincount(table.sources, minlength=words)
    firsts = translations.cumsum() - translations
    entries = ranges(firsts[source.ids], translations[source.ids])
    wanted = (source.owners * words).repeat(translations[source.ids]) + table.targets[entries]
    present, places = find(wanted, among=target.owners * words + target.ids)
    return Links(entries[present], places)


def translation_probabilities(
    table: Table, links: Links, source_lengths: Ints, target: Sentences
) -> Floats:
    """For each target word t, the mean of p(t | s) over the words s of its source."""
    sums = np.bincount(links.targets, table.probabilities[links.entries], len(target.ids))
    return sums / np.maximum(source_lengths, 1).repeat(target.lengths)


def link_shares(table: Table, links: Links, source_lengths: Ints, target: Sentences) -> Floats:
    """The expectation step: for each link, the share of its target word that it accounts for."""
    translated = translation_probabilities(table, links, source_lengths, target)
    totals = TRANSLATED * translated + (1 - TRANSLATED) * table.frequencies[target.ids]
    weights = TRANSLATED / np.maximum(source_lengths, 1).repeat(target.lengths) / totals
    return table.probabilities[links.entries] * weights[links.targets]


def count(table: Table, source: Sentences, target: Sentences) -> Counts:
    """Count the words and the links in some of the pairs from which `table` was estimated."""
    link_counts = np.zeros(len(table.sources))
    for pairs in in_chunks(source.lengths * target.lengths):
        sources, targets = source.take(pairs), target.take(pairs)
        links = known_links(table, sources, targets)
        np.add.at(link_counts, links.entries, link_shares(table, links, sources.lengths, targets))
    words = len(table.frequencies)
    return Counts(link_counts, uses(source, words), uses(target, words))


def evidence(table: Table, source: Sentences, target: Sentences) -> Floats:
    """For each target word, log p(t | S) / p(t): how much likelier its source makes it.

    What the table lacks of a source word's probability goes to all words by their frequency. So a
    source of unknown words makes nothing more or less likely. An unknown target word gets 0 too.
    """
    words = max(int(side.ids.max(initial=0)) + 1 for side in (source, target))
    frequencies = np.pad(table.frequencies, (0, max(words - len(table.frequencies), 0)))
    unassigned = 1 - np.bincount(table.sources, table.probabilities, len(frequencies))
    background = source.sums(unassigned[source.ids]) / np.maximum(source.lengths, 1)
    links = known_links(table, source, target)
    translated = translation_probabilities(table, links, source.lengths, target)
    is_known = frequencies[target.ids] > 0
    ratios = translated / np.where(is_known, frequencies[target.ids], 1) + background[target.owners]
    return np.where(is_known, np.log(TRANSLATED * ratios + 1 - TRANSLATED), 0)
