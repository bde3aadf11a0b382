"""Each kind of self-attention against a dense matrix, written from its paper's formula."""

import math
from itertools import pairwise

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from annotated_mt.config import ModelConfig
from annotated_mt.model.build import NORMS, self_attention
from annotated_mt.model.cache import Cache
from annotated_mt.model.masks import padding_mask
from annotated_mt.model.variants.performer import orthogonal_normals
from annotated_mt.model.variants.positions import rotate
from annotated_mt.model.variants.swiglu import SwiGLU

both_roles = pytest.mark.parametrize("causal", [False, True], ids=["encoder", "decoder"])
lengths, windows = st.integers(1, 23), st.integers(1, 9)


def layer(kind, causal, **settings):
    torch.manual_seed(0)
    module = self_attention(ModelConfig(d_model=8, heads=2, attention=kind, **settings), causal)
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    return module


def check(module, length, weights_of):
    """Outputs and gradients equal those of the dense weights `weights_of(x, visible)`."""
    x = torch.randn(2, length, 8, requires_grad=True)
    real = padding_mask(torch.tensor([length, (length + 1) // 2]), length)
    visible = torch.ones(length, length, dtype=torch.bool)
    visible = visible.tril() if module.causal else visible & real
    ours = module(x, None if module.causal else real)
    theirs = module.w_o(weights_of(x, visible).transpose(1, 2).flatten(2))
    ours, theirs = (each * real.view(2, length, 1) for each in (ours, theirs))
    assert_close(ours, theirs, atol=2e-5, rtol=1e-4)
    inputs, upstream = [x, *module.parameters()], torch.randn_like(ours)
    gradients = (torch.autograd.grad(each, inputs, upstream) for each in (ours, theirs))
    assert_close(*gradients, atol=2e-4, rtol=1e-3)


def heads(linear, x):
    return linear(x).unflatten(-1, (2, 4)).transpose(1, 2)


def softmax(scores, allowed):
    return scores.masked_fill(~allowed, -1e9).softmax(-1)


def distances(length):
    return torch.arange(length).unsqueeze(1) - torch.arange(length)


@both_roles
@pytest.mark.parametrize("length", [1, 7, 64, 150])
def test_linear_equals_its_quadratic_form(causal, length):
    module = layer("linear", causal)

    def dense(x, visible):
        q, k = (nn.functional.elu(heads(w, x)) + 1 for w in (module.w_q, module.w_k))
        weights = q @ k.mT * visible
        return weights / weights.sum(-1, keepdim=True) @ heads(module.w_v, x)

    check(module, length, dense)


@both_roles
def test_performer_approaches_softmax_as_features_grow(causal):
    exact, x, errors = layer("softmax", causal), 0.4 * torch.randn(4, 12, 8), []
    for features in (16, 256, 4096, 65536):
        module = layer("performer", causal, features=features)
        module.load_state_dict(exact.state_dict(), strict=False)
        errors.append((module(x, None) - exact(x, None)).abs().mean().item())
    assert all(later < earlier / 2 for earlier, later in pairwise(errors))
    assert errors[-1] < errors[0] / 20


def test_performers_directions_are_orthogonal_and_each_normal():
    directions = orthogonal_normals(20_002, 4)
    gram = directions[4:8] @ directions[4:8].T
    assert_close(gram, gram.diag().diag(), atol=1e-5, rtol=0)
    assert_close(directions.T.cov(), torch.eye(4), atol=0.04, rtol=0)
    assert directions.pow(4).mean().item() == pytest.approx(3, abs=0.15)


@pytest.mark.parametrize("kind", ["linear", "performer"])
def test_the_recurrent_state_does_not_grow(kind):
    module = layer(kind, causal=True)
    short, long = Cache(), Cache()
    module(torch.randn(1, 2, 8), None, short), module(torch.randn(1, 200, 8), None, long)
    assert [x.shape for x in short.target[module]] == [x.shape for x in long.target[module]]


@both_roles
@given(length=lengths, stride=windows)
def test_sparse_equals_dense_under_its_mask(causal, length, stride):
    module = layer("sparse", causal, window=stride)

    def dense(x, visible):
        q, k, v = (heads(w, x) for w in (module.w_q, module.w_k, module.w_v))
        pattern = (distances(length).abs() < stride) | (distances(length) % stride == 0)
        return softmax(q @ k.mT / 2, visible & pattern) @ v

    check(module, length, dense)


@both_roles
@given(length=lengths, window=windows, rounds=st.integers(1, 3), half=st.integers(1, 3))
def test_lsh_equals_dense_under_the_buckets_mask(causal, length, window, rounds, half):
    module = layer("lsh", causal, window=window, hash_rounds=rounds, buckets=2 * half)

    def dense(x, visible):
        q, v = heads(module.w_q, x), heads(module.w_v, x)
        k = q / q.norm(dim=-1, keepdim=True)
        pattern = torch.zeros(2, 2, length, length, dtype=torch.bool)
        for rotation in module.rotations:
            buckets = torch.cat([k @ rotation, -k @ rotation], dim=-1).argmax(-1)
            same = buckets.unsqueeze(-1) == buckets.unsqueeze(-2)
            rank = same.tril().sum(-1)  # Within its bucket.
            pattern |= same & ((rank.unsqueeze(-1) - rank.unsqueeze(-2)).abs() <= window)
        itself = distances(length) == 0
        others = pattern & visible & ~itself
        return softmax(q @ k.mT, others | itself & ~others.any(-1, keepdim=True)) @ v

    check(module, length, dense)


def xl_scores(module, q, k, distance):
    """The four terms of the paper's section 3.3, with a sinusoid for every pair."""
    angles = distance.unsqueeze(-1) / 10000 ** (torch.arange(0, 8, 2) / 8)
    r = module.w_r(torch.cat([angles.sin(), angles.cos()], -1)).unflatten(-1, (2, 4))
    u, v = module.content_bias.view(2, 4), module.position_bias.view(2, 4)
    return (
        torch.einsum("bhid,bhjd->bhij", q, k)
        + torch.einsum("bhid,ijhd->bhij", q, r)
        + torch.einsum("hd,bhjd->bhj", u, k).unsqueeze(2)
        + torch.einsum("hd,ijhd->hij", v, r)
    ) / math.sqrt(4)


@both_roles
@given(length=lengths, segment=windows, memory=st.integers(0, 2))
def test_xl_equals_the_recurrence_over_segments(causal, length, segment, memory):
    module = layer("xl", causal, window=segment, memory=memory)

    def recurrent(x, visible):
        outputs = []
        for start in range(0, length, segment):
            own = slice(start, start + segment)
            seen = slice(max(0, start - memory * segment), own.stop + memory * segment)
            parts = (
                x[:, seen.start : start].detach(),
                x[:, own],
                x[:, own.stop : seen.stop].detach(),
            )
            k, v = (heads(w, torch.cat(parts, dim=1)) for w in (module.w_k, module.w_v))
            scores = xl_scores(
                module, heads(module.w_q, x[:, own]), k, distances(length)[own, seen]
            )
            outputs.append(softmax(scores, visible[..., own, seen]) @ v)
        return torch.cat(outputs, dim=2)

    check(module, length, recurrent)


@both_roles
def test_xl_is_full_attention_when_the_memory_covers_everything(causal):
    module, full = layer("xl", causal, window=3, memory=5), layer("softmax", causal)
    full.load_state_dict(module.state_dict(), strict=False)
    nn.init.zeros_(module.w_r.weight), nn.init.zeros_(module.content_bias)
    x = torch.randn(2, 17, 8)
    assert_close(module(x, None), full(x, None))


class LargestTensor(TorchDispatchMode):
    values = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        self.values = max(self.values, result.numel() if torch.is_tensor(result) else 0)
        return result


@both_roles
@pytest.mark.parametrize("kind", ["linear", "performer", "sparse", "lsh", "xl"])
def test_no_dense_matrix_is_ever_made(causal, kind):
    module, mask = layer(kind, causal), padding_mask(torch.tensor([4000]), 4096)
    with LargestTensor() as largest:
        module(torch.randn(1, 4096, 8), None if causal else mask).sum().backward()
    assert 4096 < largest.values < 4096**2 / 6


def test_rotary_positions_multiply_by_a_complex_phase_and_leave_only_distances():
    x, y = torch.randn(1, 2, 5, 6), torch.randn(1, 2, 5, 6)
    angles = torch.arange(7, 12).unsqueeze(1) / 10000 ** (torch.arange(3) / 3)
    turned = torch.complex(x[..., :3], x[..., 3:]) * torch.exp(1j * angles)
    assert_close(rotate(x, 7), torch.cat([turned.real, turned.imag], dim=-1))
    assert_close(rotate(x, 7) @ rotate(y, 9).mT, rotate(x, 0) @ rotate(y, 2).mT)


def test_rms_norm_follows_the_equation():
    ours, x = NORMS["rms"](6), torch.randn(3, 6)
    ours.weight = nn.Parameter(torch.randn(6))
    assert_close(ours(x), ours.weight * x / (x.square().mean(-1, keepdim=True) + 1e-5).sqrt())


def test_swiglu_follows_the_equation():
    module, x = SwiGLU(6, 9, 0.0), torch.randn(3, 6)
    gate = module.w_1(x)
    assert_close(module(x), module.w_2(gate * gate.sigmoid() * module.w_3(x)))
