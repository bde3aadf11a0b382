from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt.batching.batches import Batch, epoch_batches, short_first
from tests.support import random_batch

pair_lengths = st.lists(st.tuples(st.integers(1, 60), st.integers(1, 60)), min_size=1, max_size=200)


@given(lengths=pair_lengths, budget=st.integers(1, 300))
def test_an_epoch_shows_each_pair_once_within_the_budget(lengths, budget):
    lengths = np.array(lengths, dtype=np.uint32)
    batches = epoch_batches(lengths, budget, seed=1, epoch=0)
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * lengths[batch].max() <= budget for batch in batches)


@given(lengths=pair_lengths, share=st.floats(1e-9, 1))
def test_a_curriculum_changes_only_the_order(lengths, share):
    batches = epoch_batches(lengths := np.array(lengths, dtype=np.uint32), 100, seed=1, epoch=0)
    order = short_first(batches, lengths.max(axis=1), share, np.random.default_rng(0))
    assert sorted(map(tuple, order)) == sorted(map(tuple, batches))


def test_a_curriculum_admits_longer_pairs_steadily_and_then_mixes_all():
    lengths, batches = np.arange(1000, dtype=np.uint32), list(np.arange(1000).reshape(-1, 1))
    seen = np.concatenate(short_first(batches, lengths, 0.2, np.random.default_rng(0)))
    assert (seen <= 51 + 950 * np.arange(1000) / 200).all()
    assert seen[:20].max() < 150 < 600 < seen[150:200].max()
    assert seen[200:300].min() < 100 and seen[200:300].max() > 900
    assert abs(np.corrcoef(seen[200:], np.arange(800))[0, 1]) < 0.1


def test_batches_are_full_and_depend_on_seed_and_epoch_alone():
    lengths = np.random.default_rng(0).integers(5, 40, (20_000, 2))

    def plan(seed, epoch):
        return [batch.tolist() for batch in epoch_batches(lengths, 1000, seed, epoch)]

    assert lengths.max(axis=1).sum() > 0.96 * 1000 * len(plan(1, 0))
    padded = sum(len(batch) * lengths[batch].max(axis=0).sum() for batch in plan(1, 0))
    assert lengths.sum() > 0.95 * padded
    assert plan(1, 0) == plan(1, 0) != plan(2, 0)
    first, second = ({frozenset(batch) for batch in plan(1, epoch)} for epoch in (0, 1))
    assert len(first & second) < 0.01 * len(first)
    longest = [lengths[batch].max() for batch in plan(1, 0)]
    assert longest != sorted(longest)


def test_weights_repeat_or_thin_a_corpus():
    corpora = [(100, 2.5), (0, 1.0), (100, 0.3)]
    shown = Counter(np.concatenate(epoch_batches(np.full((200, 2), 5), 50, 1, 0, corpora)).tolist())
    assert Counter(shown[pair] for pair in range(100)) == {2: 50, 3: 50}
    assert Counter(shown[pair] for pair in range(100, 200)) == {0: 70, 1: 30}


def test_the_decoder_reads_the_target_shifted():
    batch = Batch.of([[7, 3], [8, 9, 3]], [[4, 3], [5, 6, 7, 3]], bos=2)
    assert batch.source.tolist() == [[7, 3, 0], [8, 9, 3]]
    assert batch.target.flatten()[batch.real].tolist() == [2, 4, 2, 5, 6, 7]
    assert batch.labels.tolist() == [4, 3, 5, 6, 7, 3]


@given(size=st.integers(0, 100))
def test_splitting_loses_nothing(size):
    batch = random_batch(9)
    parts = list(batch.split(size))
    assert all(part.size <= size or len(part.source) == 1 for part in parts)
    assert all(len(part.real) == part.tokens for part in parts)
    for field in ("source", "target", "labels"):
        assert np.array_equal(
            np.concatenate([getattr(p, field) for p in parts]), getattr(batch, field)
        )
