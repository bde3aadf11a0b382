import gzip
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from annotated_mt.batching.batches import Batch, epoch_batches, short_first
from annotated_mt.batching.packing import curriculum_rows, epoch_rows, row_widths
from annotated_mt.batching.store import WordCache
from annotated_mt.config import TokenizerConfig, TrainingConfig
from annotated_mt.events import silent
from annotated_mt.runtime import Runtime
from annotated_mt.training.objective import Objective
from tests.support import BOS, VARIANTS, packed, sentences, small_model, trained_vocabulary

CPU = Runtime(torch.device("cpu"))
some_lengths = st.integers(1, 20) | st.integers(1, 20) | st.integers(1, 900)


@given(
    lengths=st.lists(st.tuples(some_lengths, some_lengths), min_size=1, max_size=300).map(np.array),
    batch_tokens=st.integers(1, 5000),
    weight=st.sampled_from([1, 2]),
)
def test_an_epoch_holds_each_pair_once_in_few_shapes(lengths, batch_tokens, weight):
    widths = row_widths(lengths, batch_tokens)
    plan = epoch_rows(lengths, widths, batch_tokens, 1, 0, [(len(lengths), weight)])
    shown = Counter(int(pair) for rows in plan for pair in rows.pairs.flat if pair >= 0)
    assert shown == dict.fromkeys(range(len(lengths)), weight)
    assert len({(len(rows.pairs), rows.widths) for rows in plan}) <= len(widths) <= 3
    for pairs, shape in plan:
        assert (pairs >= 0).any()
        assert ((lengths[pairs] * (pairs >= 0)[..., None]).sum(axis=1) <= shape).all()
        assert len(pairs) == 1 or len(pairs) * max(shape) <= batch_tokens


def test_the_order_is_a_function_of_the_seed_and_the_epoch():
    lengths = np.random.default_rng(0).integers(1, 40, (5000, 2))

    def order(seed, epoch):
        plan = epoch_rows(lengths, row_widths(lengths, 900), 900, seed, epoch)
        return [rows.pairs.tolist() for rows in plan]

    assert order(1, 0) == order(1, 0) != order(1, 1) != order(2, 1)


@pytest.mark.slow
def test_an_epoch_of_kftt_has_few_shapes_and_little_padding(corpora):
    if not (corpora / "kftt").is_dir():
        pytest.skip("set AMT_DATA to a folder with kftt/")
    files = (corpora / f"kftt/train.{language}.gz" for language in ("ja", "en"))
    sides = [gzip.decompress(path.read_bytes()).decode().split("\n")[:-1:4] for path in files]
    sample = sides[0][::40] + sides[1][::40]
    encode = WordCache(trained_vocabulary(sample, TokenizerConfig(), silent)).encode
    # A quarter of the pairs, four times over, are as many as an epoch has.
    lengths = np.tile(np.array([[*map(len, encode(side))] for side in sides]).T, (4, 1))
    plan = epoch_rows(lengths, row_widths(lengths, 25_000), 25_000, 1, 0)
    room = sum(len(rows.pairs) * np.array(rows.widths) for rows in plan)
    assert len({(len(rows.pairs), rows.widths) for rows in plan}) <= 3
    assert (lengths.sum(axis=0) / room > 0.95).all()


@pytest.mark.parametrize("name", [name for name in VARIANTS if "attention" not in VARIANTS[name]])
@pytest.mark.parametrize("rdrop", [0.0, 2.0])
def test_packed_pairs_have_the_loss_and_gradient_of_padded_ones(name, rdrop):
    model, sources, targets = small_model(**VARIANTS[name]), sentences(23), sentences(23, seed=1)
    objective = Objective(model, TrainingConfig(rdrop=rdrop), CPU)
    batch, padded = packed(sources, targets), Batch.of(sources, targets, BOS)
    ours, theirs = sum(map(objective, batch.split(batch.size / 2))), objective(padded)
    assert batch.tokens == padded.tokens
    assert_close(ours, theirs, atol=0, rtol=1e-5)
    gradients = (torch.autograd.grad(loss, list(model.parameters())) for loss in (ours, theirs))
    assert_close(*gradients, atol=2e-4, rtol=1e-3)


@given(share=st.floats(0.01, 1), pairs=st.integers(1, 300))
def test_a_packed_curriculum_holds_each_pair_once(share, pairs):
    lengths = np.random.default_rng(0).integers(1, 40, (pairs, 2))
    shown = [pair for rows in packed_curriculum(lengths, share, 100) for pair in rows.pairs.flat]
    assert sorted(pair for pair in shown if pair >= 0) == list(range(pairs))


def packed_curriculum(lengths, share, size):
    random, longer = np.random.default_rng(0), lengths.max(axis=1)
    buckets = short_first(epoch_batches(lengths, size, 1, 0), longer, share, random)
    return curriculum_rows(buckets, share, lengths, row_widths(lengths, size), size, random)


def test_a_packed_curriculum_goes_from_short_pairs_to_all_and_still_fills_its_rows():
    random = np.random.default_rng(0)
    lengths = (2 + random.gamma(4, 5, (20_000, 1)) * random.lognormal(0, 0.1, (20_000, 2))).astype(
        int
    )
    plan = packed_curriculum(lengths, 0.3, 1000)
    means = [lengths[rows.pairs[rows.pairs >= 0]].mean() for rows in plan]
    first, middle, after = (np.mean(means[int(x * len(plan)) :][:10]) for x in (0, 0.12, 0.5))
    assert first < 0.5 * lengths.mean() < middle < lengths.mean() < after
    room = sum(len(rows.pairs) * np.array(rows.widths) for rows in plan)
    assert (lengths.sum(axis=0) / room > 0.88).all()
