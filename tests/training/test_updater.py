import copy

import pytest
import torch
from torch.testing import assert_close

from annotated_mt.batching.batches import Batch
from annotated_mt.config import TrainingConfig
from annotated_mt.errors import RunError
from annotated_mt.model.masks import padding_mask
from annotated_mt.runtime import Runtime
from annotated_mt.training import objective
from annotated_mt.training.feed import Update
from annotated_mt.training.updater import Updater
from tests.support import BOS, Events, random_batch, sentences, small_model

CPU = Runtime(torch.device("cpu"))
optimizers = pytest.mark.parametrize("optimizer", ["adam", "muon"])


def updater(model, runtime=CPU, **changes):
    # With the usual epsilon, Adam would blow rounding errors in zero gradients up to full size.
    config = TrainingConfig(**{"adam_epsilon": 1e-3} | changes)
    return Updater(copy.deepcopy(model).train(), config, runtime, Events())


def assert_same_weights(first, second):
    assert_close(first.state_dict(), second.state_dict(), atol=2e-5, rtol=1e-4)


def test_an_update_equals_a_textbook_loop():
    model, sources, targets = small_model(), sentences(6), sentences(6, seed=1)
    ours = updater(model, optimizer="adam", weight_decay=0.0, clip_norm=0.5)
    adam = torch.optim.Adam(model.parameters(), lr=0.01, betas=(0.9, 0.98), eps=1e-3)
    for _ in range(2):
        logits = []
        for source, target in zip(sources, targets, strict=True):
            mask = padding_mask(torch.tensor([len(source)]), len(source))
            hidden = model(torch.tensor([source]), mask, torch.tensor([[BOS, *target[:-1]]]))
            logits.append(model.generator(hidden[0]))
        labels = torch.tensor([piece for target in targets for piece in target])
        loss = torch.nn.functional.cross_entropy(torch.cat(logits), labels, label_smoothing=0.1)
        adam.zero_grad()
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        adam.step()
        assert norm > 0.5
        result = ours(Update.of(Batch.of(sources, targets, BOS)), 0.01)
        assert_close(result, torch.stack([loss, norm]))
    assert_same_weights(ours.model, model)


@optimizers
def test_accumulation_equals_one_large_batch(optimizer):
    model, sources, targets = small_model(), sentences(9), sentences(9, seed=1)
    whole, parts = updater(model, optimizer=optimizer), updater(model, optimizer=optimizer)
    uneven = [Batch.of(sources[a:b], targets[a:b], BOS) for a, b in ((0, 1), (1, 7), (7, 9))]
    for _ in range(2):
        expected = whole(Update.of(Batch.of(sources, targets, BOS)), 0.01)
        assert_close(parts(Update.of(*uneven), 0.01), expected)
    assert_same_weights(parts.model, whole.model)


def limit_memory(monkeypatch, tokens):
    """Make the real allocator fail, late in the backward pass of any batch above `tokens`."""
    real = objective.loss_on

    def loss_on(runtime, model, batch, *rest):
        def allocate(*_):
            if batch.size > tokens:
                torch.empty(1 << 60, dtype=torch.uint8)

        def watch(_module, _inputs, output):
            output.register_hook(allocate)

        with model.encoder.embed.register_forward_hook(watch):
            return real(runtime, model, batch, *rest)

    monkeypatch.setattr(objective, "loss_on", loss_on)


def test_out_of_memory_splits_the_batch_and_keeps_the_update(monkeypatch):
    model, batches = small_model(), [random_batch(2), random_batch(12, seed=1)]
    roomy, tight = updater(model), updater(model)
    expected = roomy(Update.of(*batches), 0.01)
    limit_memory(monkeypatch, 30)
    assert_close(tight(Update.of(*batches), 0.01), expected)
    assert_same_weights(tight.model, roomy.model)
    assert "Out of memory" in tight.report.warnings


def test_a_sentence_that_never_fits_gets_advice(monkeypatch):
    limit_memory(monkeypatch, 0)
    with pytest.raises(RunError, match="smaller model"):
        updater(small_model())(Update.of(random_batch(4)), 0.01)


@optimizers
@pytest.mark.parametrize("poison", [float("nan"), float("inf")])
def test_a_non_finite_update_leaves_no_trace(optimizer, poison):
    model = small_model()
    clean, hit = updater(model, optimizer=optimizer), updater(model, optimizer=optimizer)
    for each in (clean, hit):
        each(Update.of(random_batch(4)), 0.01)
    weight = hit.model.decoder.layers[0].feed_forward.w_1.weight
    with weight.register_hook(lambda gradient: gradient * poison):
        assert not hit(Update.of(random_batch(4, seed=1)), 0.01).isfinite().all()
    for each in (clean, hit):
        each(Update.of(random_batch(4, seed=2)), 0.01)
    assert_close(hit.model.state_dict(), clean.model.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_half_precision_gives_nearly_the_same_gradient(precision):
    model, batch = small_model(), random_batch(8)
    half = updater(model, Runtime(torch.device("cpu"), precision))
    results = [half(Update.of(batch), 0.0) for _ in range(8)]
    assert_close(results[-1], updater(model)(Update.of(batch), 0.0), rtol=0.05, atol=0)
    half(Update.of(batch), 0.01)
    assert half(Update.of(batch), 0.0)[0] < results[-1][0]


def test_fp16_lowers_its_loss_scale_after_an_overflow_and_saves_it():
    runtime, model = Runtime(torch.device("cpu"), "fp16"), small_model()
    first, second = updater(model, runtime), updater(model, runtime)
    first.optimizer.load_state({"scaler": torch.tensor([2.0**40, 0])})
    assert not first(Update.of(random_batch(4)), 0.01).isfinite().all()
    assert_close(first.model.state_dict(), model.state_dict(), atol=0, rtol=0)
    second.optimizer.load_state(first.optimizer.state())
    assert second.optimizer.scaler.scale == 2.0**39
