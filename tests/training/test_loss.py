import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import kl_divergence
from torch.testing import assert_close

from annotated_mt.kernels import loss
from annotated_mt.kernels.loss import fused_loss, fused_rdrop_loss
from annotated_mt.training.loss import smoothed_cross_entropy
from annotated_mt.training.rdrop import disagreement, rdrop_loss

plain_loss = smoothed_cross_entropy.__wrapped__


def inputs(tokens, dtype=torch.float64):
    hidden = torch.randn(tokens, 8, dtype=dtype, requires_grad=True)
    weight = torch.randn(30, 8, dtype=dtype, requires_grad=True)
    return hidden, weight, torch.randint(30, (tokens,))


@given(smoothing=st.floats(0, 0.9))
def test_plain_loss_equals_torchs(smoothing):
    hidden, weight, targets = inputs(11, torch.float32)
    theirs = torch.nn.functional.cross_entropy(
        hidden @ weight.T, targets, label_smoothing=smoothing, reduction="sum"
    )
    assert_close(plain_loss(hidden, weight, targets, smoothing), theirs)


@given(tokens=st.integers(1, 700), smoothing=st.sampled_from([0.0, 0.1, 0.5]))
def test_fused_loss_and_gradient_equal_plain(monkeypatch, tokens, smoothing):
    monkeypatch.setattr(loss, "CPU_CHUNK", 1)  # So that there are several chunks.
    hidden, weight, targets = inputs(tokens)
    fused = fused_loss(hidden, weight, targets, smoothing)
    plain = plain_loss(hidden, weight, targets, smoothing)
    assert_close(fused, plain)
    gradients = (torch.autograd.grad(0.3 * each, [hidden, weight]) for each in (fused, plain))
    assert_close(*gradients, atol=1e-6, rtol=1e-6)
    with torch.no_grad():
        assert_close(fused_loss(hidden, weight, targets, smoothing), plain)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_stays_close(dtype):
    hidden, weight, targets = inputs(300, torch.float32)
    with torch.autocast("cpu", dtype):
        fused = fused_loss(hidden, weight, targets, 0.1)
    plain = plain_loss(hidden, weight, targets, 0.1)
    assert_close(fused, plain, rtol=0.01, atol=0)
    for ours, exact in zip(
        *(torch.autograd.grad(x, [hidden, weight]) for x in (fused, plain)), strict=True
    ):
        assert (ours - exact).norm() < 0.02 * exact.norm()


@given(tokens=st.integers(1, 400), alpha=st.floats(0.1, 5))
def test_fused_rdrop_and_its_gradient_equal_the_equation(monkeypatch, tokens, alpha):
    monkeypatch.setattr(loss, "CPU_CHUNK", 1)
    hidden, weight, targets = inputs(2 * tokens)
    fused = fused_rdrop_loss(hidden, weight, targets, 0.1, alpha)
    gap = disagreement((hidden @ weight.T).view(2, tokens, -1))
    plain = plain_loss(hidden, weight, targets, 0.1) + alpha / 2 * gap
    assert_close(rdrop_loss.__wrapped__(hidden, weight, targets, 0.1, alpha), plain)
    assert_close(fused, plain)
    gradients = (torch.autograd.grad(each, [hidden, weight]) for each in (fused, plain))
    assert_close(*gradients, atol=1e-6, rtol=1e-6)


def test_the_disagreement_is_torchs_divergence_both_ways():
    z = torch.randn(2, 7, 30)
    p, other = (torch.distributions.Categorical(logits=each) for each in z)
    assert_close(disagreement(z), (kl_divergence(p, other) + kl_divergence(other, p)).sum())
