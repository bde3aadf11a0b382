import numpy as np

from annotated_mt.data.augmentation import reverse_pairs
from annotated_mt.data.store import EncodedPairs
from tests.support import sentences


def encoded(sources, targets):
    lengths = np.array([[len(s), len(t)] for s, t in zip(sources, targets, strict=True)], "<u4")
    ids = [np.concatenate(side).astype("<u2") for side in (sources, targets)]
    return EncodedPairs(ids, lengths.cumsum(axis=0, dtype=np.int64), lengths)


def listed(pairs):
    batches = (pairs.batch(np.array([index]), 2) for index in range(len(pairs.lengths)))
    return [(batch.source[0].tolist(), batch.labels.tolist()) for batch in batches]


def test_half_of_the_pairs_are_turned_and_the_rest_stay():
    whole = encoded(sentences(1000, 1), sentences(1000, 2))
    both = list(
        zip(listed(whole), listed(reverse_pairs(whole, np.random.default_rng(0))), strict=True)
    )
    assert all(after in (before, before[::-1]) for before, after in both)
    assert 450 < sum(before != after for before, after in both) < 550


def test_turning_pairs_copies_no_tokens():
    whole = encoded(sentences(50, 1), sentences(50, 2))
    turned = reverse_pairs(whole, np.random.default_rng(0))
    assert all(a is b for a, b in zip(whole.ids, turned.ids, strict=True))
