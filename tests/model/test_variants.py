"""What every variant must do, whichever key selects it."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from annotated_mt import InputError, train
from annotated_mt.batching.batches import Batch
from annotated_mt.config import ModelConfig, TrainingConfig
from annotated_mt.decoding.beam import beam_search
from annotated_mt.evaluation.attention_maps import ATTENTION_KINDS, attention_maps
from annotated_mt.model.attention import split_heads
from annotated_mt.model.build import build_model
from annotated_mt.model.cache import Cache
from annotated_mt.model.masks import padding_mask
from annotated_mt.runtime import Runtime
from annotated_mt.storage.checkpoints import Checkpoints
from annotated_mt.storage.model_files import load_model
from annotated_mt.training.feed import Update
from annotated_mt.training.loss import LabelSmoothing
from annotated_mt.training.objective import loss_on
from annotated_mt.training.updater import Updater
from tests.support import (
    BOS,
    EOS,
    VARIANTS,
    random_batch,
    sentences,
    small_model,
    step_on,
    stop_at,
)

CPU, CLOSE = Runtime(torch.device("cpu")), {"atol": 5e-5, "rtol": 1e-4}
few = settings(max_examples=12)


@pytest.fixture(params=VARIANTS, scope="module")
def variant(request):
    return VARIANTS[request.param]


@pytest.fixture(scope="module")
def model(variant):
    torch.manual_seed(0)
    return small_model(**variant).requires_grad_(False)


def search(model, sources):
    with torch.no_grad():
        step = step_on([model.eval()], sources)
        return [best[0] for best in beam_search(step, [len(s) + 4 for s in sources], 1.0, 3)]


@few
@given(cut=st.integers(1, 10))
def test_no_position_sees_the_future(model, cut):
    source, target = torch.randint(20, (2, 4)), torch.randint(20, (2, 11))
    changed = torch.cat([target[:, :cut], (target[:, cut:] + 1) % 20], dim=1)
    mask = padding_mask(torch.tensor([4, 3]), 4)
    before, after = model(source, mask, target), model(source, mask, changed)
    assert_close(before[:, :cut], after[:, :cut], atol=1e-5, rtol=0)
    assert not torch.allclose(before[:, cut], after[:, cut])


@few
@given(source_length=st.integers(1, 12), target_length=st.integers(1, 12))
def test_no_position_sees_the_padding(model, source_length, target_length):
    source, target = torch.randint(20, (2, 13)), torch.randint(20, (2, 13))
    lengths = torch.tensor([source_length, 13])
    padded = model(source, padding_mask(lengths, 13), target)
    mask = padding_mask(lengths[:1], source_length)
    alone = model(source[:1, :source_length], mask, target[:1, :target_length])
    assert_close(padded[:1, :target_length], alone, **CLOSE)


@few
@given(sizes=st.lists(st.integers(1, 4), min_size=2, max_size=8))
def test_cached_decoding_equals_uncached(model, sizes):
    source, target = torch.randint(20, (2, 5)), torch.randint(20, (2, sum(sizes)))
    mask, cache = padding_mask(torch.tensor([5, 2]), 5), Cache()
    memory = model.encode(source, mask)
    outputs = [model.decode(memory, mask, part, cache) for part in target.split(sizes, dim=1)]
    assert_close(torch.cat(outputs, dim=1), model(source, mask, target), **CLOSE)


def test_a_translation_does_not_depend_on_its_batch_and_has_its_true_score(model):
    sources = sentences(4, longest=12)
    for source, found in zip(sources, search(model, sources), strict=True):
        assert search(model, [source])[0].ids == found.ids
        output = found.ids + [EOS] * found.complete
        loss = loss_on(CPU, model, Batch.of([source], [output], BOS)).item()
        assert found.score == pytest.approx(-loss * 6 / (5 + len(output)), abs=1e-3)


def test_its_attention_maps_are_the_weights_that_it_uses(model):
    ids, mask, seen = torch.randint(20, (1, 19)), padding_mask(torch.tensor([19]), 19), {}
    own = model.decoder.layers[1].self_attention
    with (
        own.w_v.register_forward_hook(lambda _, __, values: seen.update(values=values)),
        own.w_o.register_forward_pre_hook(lambda _, inputs: seen.update(heads=inputs[0])),
    ):
        model(ids, mask, ids[:, :11])
    maps = attention_maps(model, ids, mask, ids[:, :11], list(ATTENTION_KINDS))
    values, heads = (split_heads(seen[name], own.heads) for name in ("values", "heads"))
    assert_close(maps["decoder"][1] @ values, heads, **CLOSE)
    assert [each.shape[-2:] for each in maps.values()] == [(11, 19), (19, 19), (11, 11)]
    assert all(torch.allclose(each.sum(-1), torch.ones(())) for each in maps.values())


def test_it_saves_loads_and_resumes(variant, tiny, toy, tmp_path):
    run = (
        tiny | {"model.preset": "paper"} | {f"model.{key}": value for key, value in variant.items()}
    )
    run |= {"training.steps": 4, "data.train": str(toy / "test")}
    train(out=tmp_path / "whole", settings=run)
    stop_at(3, tmp_path / "broken", run)
    train(out=tmp_path / "broken", settings=run)
    saved = Checkpoints(tmp_path / "whole/checkpoints").load(4).weights
    torch.manual_seed(5)  # Whatever is random in a model must come from its file.
    loaded = load_model(tmp_path / "broken").network.state_dict()
    assert_close({name: loaded[name] for name in saved}, saved, atol=0, rtol=0)
    assert {name for name in loaded if "pieces" not in name and "generator" not in name} < {*saved}


def test_it_learns_to_copy(variant):
    shape = {"d_model": 32, "d_ff": 32, "encoder_layers": 1, "decoder_layers": 1, "dropout": 0.0}
    model = build_model(ModelConfig(**shape | variant), 10, None)
    updater, tests = Updater(model, TrainingConfig(), CPU), sentences(30, 10**6, 10, 6)
    for step in range(1, 601):
        pairs = sentences(48, step, 10, 6)
        updater(
            Update.of(Batch.of(pairs, pairs, BOS)), 0.015 * min(step / 15, 1, (60 / step) ** 0.5)
        )
        if step % 50 == 0:
            copied = np.mean(
                [[*h.ids, EOS] == s for h, s in zip(search(model, tests), tests, strict=True)]
            )
            if copied >= 0.9:
                break
    assert copied >= 0.9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_half_precision_gives_nearly_the_same_loss(variant, precision):
    model, batch = small_model(**variant).train(), random_batch(6)
    loss = loss_on(Runtime(CPU.device, precision), model, batch, LabelSmoothing(0.1))
    loss.backward()
    assert loss.item() == pytest.approx(
        loss_on(CPU, model, batch, LabelSmoothing(0.1)).item(), rel=0.03
    )
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize(
    ("shape", "named"),
    [
        ({"attention": "xl", "positions": "rotary"}, "model.positions"),
        ({"head_size": 5, "positions": "rotary"}, "model.head_size"),
        ({"attention": "linear", "attention_dropout": 0.1}, "model.attention_dropout"),
    ],
)
def test_settings_that_clash_are_refused(shape, named):
    with pytest.raises(InputError, match=named):
        ModelConfig(**shape).complete()


def test_fresh_relative_positions_fall_with_a_power_of_the_distance():
    model = build_model(ModelConfig(d_model=16, heads=4, positions="relative"), 20, None)
    distance, powers = torch.arange(8.0), torch.linspace(2, 0.25, 4).unsqueeze(1)
    expected = (1 + distance) ** -powers
    behind = model.decoder.layers[0].self_attention.distances(1, 8)[0, :, 0].flip(1)
    assert_close(behind.exp(), expected)
    around = model.encoder.layers[0].self_attention.distances(15, 15)[0, :, 7].exp()
    behind, ahead = around[:, :8].flip(1), around[:, 7:]
    assert_close(behind[[0, 2, 3]], expected[[0, 2, 3]])
    assert_close(ahead[1:], expected[1:])
    assert ahead[0, 1] < behind[0, 1] / 5 and behind[1, 1] < ahead[1, 1] / 5
