"""Which pairs do not translate each other, by their measures and by those of the decoys.

A low score alone does not make a pair bad, since every corpus has its free translations. So pairs
are dropped only where the corpus shows that it has a kind of damage: a whole group of its pairs
measures as the decoys of that kind do. A clean corpus has no such group, and loses nothing.
"""

import numpy as np

from annotated_mt.corpus.filtering.blocks import Mask
from annotated_mt.corpus.filtering.decoys import DAMAGE
from annotated_mt.corpus.filtering.measures import Measures
from annotated_mt.lexicon.sentences import Floats, Ints

FEWEST_PAIRS = 100  # With fewer pairs or decoys that can be judged, no group can be made out.
BINS = 30  # Of the histogram in which we look for a valley.
LEAST_DEPTH = 3.0  # A valley must be this many standard deviations of its counts below the peak,
LEAST_RISE = 1.25  # and the peaks on both sides must be this many times as high.
LEAST_PARTIAL_SHARE = 0.01  # Up to this share of good pairs may look cut or lengthened.
DECOY_QUANTILE = 0.7  # Below this quantile of the decoys' scores we expect few good pairs.
# Of the pairs with numbers, a few conflict in any corpus, where units or calendars are converted.
LEAST_CONFLICT_SHARE = 0.08
FEWEST_CONFLICTS = 20


def mismatches(real: Measures, decoys: Measures, origins: Ints, candidates: Mask) -> Mask:
    """Which of one corpus's pairs are misaligned, cut, lengthened or have the wrong numbers.

    `decoys` has, for each of the `real` pairs with a number in `origins`, one of each kind in turn.
    Only the `candidates`, which no other rule has dropped, are considered.
    """
    bad = candidates & with_wrong_numbers(real, candidates)
    has_misaligned_pairs = False
    for place, kind in enumerate(DAMAGE):
        judged = candidates & real.can_be_judged & ~bad
        of_kind = Measures._make(column[place :: len(DAMAGE)] for column in decoys)
        usable = of_kind.can_be_judged & judged[origins]  # A decoy should have one fault only.
        if min(judged.sum(), usable.sum()) < FEWEST_PAIRS:
            continue
        if kind == "misaligned":
            scores = real.agreement[judged]
            threshold = valley(scores, of_kind.agreement[usable])
            has_misaligned_pairs = threshold > -np.inf
        else:
            scores, decoy_scores = discriminant(balance(real)[judged], balance(of_kind)[usable])
            # Cut and lengthened pairs seldom leave a valley. But an aligner that has paired the
            # wrong lines has surely cut and joined some too, so then we need no valley as proof.
            threshold = (excess if has_misaligned_pairs else valley)(scores, decoy_scores)
        bad[judged] = scores < threshold
    return bad


def with_wrong_numbers(real: Measures, candidates: Mask) -> Mask:
    """The pairs whose numbers conflict, if that is common in the corpus.

    A crawl pairs lines of one template, such as the prices of two products. Their words agree well.
    """
    conflicts = (real.numbers_conflict & candidates).sum()
    least = max(FEWEST_CONFLICTS, LEAST_CONFLICT_SHARE * (real.has_numbers & candidates).sum())
    return real.numbers_conflict & (conflicts >= least)


def valley(scores: Floats, decoy_scores: Floats) -> float:
    """The score at the deepest valley between a peak of bad pairs and the peak of the good ones, or
    minus infinity if the histogram of the `scores` has none within the reach of the decoys."""
    low, high = np.quantile(decoy_scores, 0.1), np.quantile(scores, 0.85)
    if high <= low:
        return -np.inf
    counts, edges = np.histogram(scores, BINS, (float(low), float(high)))
    counts = np.convolve(counts, [1, 1, 1], "valid")  # Each bin with its neighbours, against noise.
    middles = (edges[1:-2] + edges[2:-1]) / 2
    left_peaks = np.maximum.accumulate(counts)
    right_peaks = np.maximum.accumulate(counts[::-1])[::-1]
    is_valley = LEAST_RISE * counts <= np.minimum(left_peaks, right_peaks)
    is_in_reach = middles <= np.quantile(decoy_scores, 0.99)
    depths = (left_peaks - counts) / np.sqrt(left_peaks + counts + 1)
    depths = np.where(is_valley & is_in_reach, depths, 0)
    return middles[depths.argmax()] if depths.max() >= LEAST_DEPTH else -np.inf


def balance(measures: Measures) -> Floats:
    """(pairs, 3): the measures that change when one side of a pair says more than the other."""
    return np.stack([measures.source_evidence, measures.target_evidence, measures.length_ratio], 1)


def discriminant(real: Floats, decoys: Floats) -> tuple[Floats, Floats]:
    """Reduce each row of measures to one score, which is higher for `real` pairs than for `decoys`.
    That is Fisher's linear discriminant: the direction in which the two sets differ the most."""
    spread = np.cov(real.T) + np.cov(decoys.T) + 1e-6 * np.eye(real.shape[1])
    direction = np.linalg.solve(spread, real.mean(axis=0) - decoys.mean(axis=0))
    return real @ direction, decoys @ direction


def excess(scores: Floats, decoy_scores: Floats) -> float:
    """A threshold for damaged pairs that overlap with the good ones, or minus infinity.

    The real pairs that score as low as most decoys tell how many are damaged, and the decoys tell
    how those are spread. We drop pairs for as long as one in three of them is damaged.
    """
    thresholds = np.sort(decoy_scores)
    damaged = np.mean(scores < np.quantile(thresholds, DECOY_QUANTILE)) / DECOY_QUANTILE
    if damaged < LEAST_PARTIAL_SHARE:
        return -np.inf
    all_below = np.sort(scores).searchsorted(thresholds) / len(scores)
    damaged_below = damaged * np.arange(len(thresholds)) / len(thresholds)
    return thresholds[np.argmax(3 * damaged_below - all_below)]
