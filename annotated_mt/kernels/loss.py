"""The twin of the generator and the loss together, which never holds all N x V logits."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from annotated_mt.kernels.tensors import no_autocast, product_dtype
from annotated_mt.kernels.twins import Arguments, Twin, example_tensor

CPU_CHUNK = 1 << 20  # The logits that a CPU holds at once.
GPU_CHUNK = 1 << 28  # The logits that a GPU holds at once.
ALIGNMENT = 16  # Products are slow at widths that are no multiple of this.


def fused_loss(hidden: Tensor, weight: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    return fused_rdrop_loss(hidden, weight, labels, smoothing, alpha=0.0)


def fused_rdrop_loss(
    hidden: Tensor, weight: Tensor, labels: Tensor, smoothing: float, alpha: float
) -> Tensor:
    """Unless `alpha` is 0, the rows hold R-Drop's first pass and then its second."""
    dtype, with_gradients = product_dtype(weight), torch.is_grad_enabled()
    with no_autocast(weight):
        return FusedLoss.apply(hidden, weight, labels, smoothing, dtype, alpha, with_gradients)


def loss_is_faster(*_: object, **__: object) -> bool:
    return not torch.compiler.is_compiling()  # The compiler fuses the equation by itself.


def loss_examples() -> Iterator[Arguments]:
    """Each id is a label twice, the special ones too. Large logits show an edit that caps them."""
    for smoothing, size in (0.0, 1.0), (0.1, 1.0), (0.3, 20.0):
        hidden, weight = size * example_tensor(24, 4, seed=1), example_tensor(12, 4, seed=2)
        yield hidden, weight, torch.arange(12).repeat(2), smoothing
    # A larger vocabulary shows an edit that spares the likeliest pieces, such as a top-k.
    hidden, weight = example_tensor(60, 4, seed=3), example_tensor(300, 4, seed=4)
    yield hidden, weight, torch.arange(0, 300, 5), 0.1


def rdrop_examples() -> Iterator[Arguments]:
    for example in loss_examples():
        yield *example, 1.5


FUSED_LOSS = Twin(fused_loss, loss_is_faster, loss_examples)
FUSED_RDROP_LOSS = Twin(fused_rdrop_loss, loss_is_faster, rdrop_examples)


def factors(hidden: Tensor, generator: nn.Linear) -> tuple[Tensor, Tensor]:
    """The two matrices whose product is the logits. Marian's generator has a bias."""
    if generator.bias is None:
        return hidden, generator.weight
    return with_bias(hidden, generator.weight, generator.bias)


def with_bias(hidden: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """A bias is one more column of the weights:   h W^T + b = [h 1] [W b]^T"""
    column = pad(bias.unsqueeze(1), (0, ALIGNMENT - 1))
    return pad(hidden, (0, ALIGNMENT), value=1.0), torch.cat([weight, column], dim=1)


def chunk_rows(device: torch.device, dtype: torch.dtype, vocabulary: int) -> int:
    """The tokens in a chunk. A GPU wants large products, and a CPU wants logits that stay in its
    cache. In half precision each chunk also costs a conversion of the generator's whole gradient,
    so a CPU then takes larger ones."""
    logits = GPU_CHUNK
    if device.type == "cpu":
        logits = 8 * CPU_CHUNK if dtype.itemsize < 4 else CPU_CHUNK
    return max(256, logits // vocabulary)


class FusedLoss(torch.autograd.Function):
    """The loss's gradient by the logits z is simply p - q. So we take a chunk of tokens
    through the generator, the loss and back at once, and forget its logits.

        loss = log sum exp(z) - (1 - smoothing) * z[target] - smoothing / V * sum(z)

    The last term is linear in the hidden vectors and in the generator, so it needs only their sums.
    """

    @staticmethod
    def forward(
        ctx: Any,
        hidden: Tensor,
        weight: Tensor,
        targets: Tensor,
        smoothing: float,
        dtype: torch.dtype,
        rdrop: float,
        with_gradients: bool,
    ) -> Tensor:
        """Returns the loss, and keeps the gradients for `backward`. Products are in `dtype`."""
        vocabulary, width = weight.shape
        exact = weight.dtype
        passes = 2 if rdrop else 1
        w = weight.to(dtype)

        # The smoothing term and its gradient, from the two sums.
        spread = smoothing / vocabulary
        hidden_sum, weight_sum = hidden.sum(dim=0, dtype=exact), weight.sum(dim=0)
        loss = -spread * (hidden_sum @ weight_sum)
        weight_grad = (-spread * hidden_sum).repeat(vocabulary if with_gradients else 0, 1)
        hidden_grads = []

        # With R-Drop, a chunk holds the same tokens from both passes.
        rows = chunk_rows(hidden.device, dtype, vocabulary)
        hidden_chunks = hidden.to(dtype).view(passes, -1, width).split(rows // passes, dim=1)
        target_chunks = targets.view(passes, -1, 1).split(rows // passes, dim=1)
        logits_buffer = w.new_empty(min(rows, len(hidden)), vocabulary)
        for hidden_chunk, target_chunk in zip(hidden_chunks, target_chunks, strict=True):
            h, target = hidden_chunk.flatten(0, 1), target_chunk.flatten(0, 1)
            z = torch.mm(h, w.T, out=logits_buffer.narrow(0, 0, len(h)))
            gap = torch.sub(*z.chunk(2)) if rdrop else None
            loss -= (1 - smoothing) * z.gather(1, target).sum(dtype=exact)
            # log sum exp(z) = z - log p for any piece, and the likeliest can't underflow.
            loss += z.amax(dim=1).sum(dtype=exact)
            p = torch.softmax(z, dim=1, out=z) if z.is_cpu else z.softmax(dim=1)
            loss -= p.amax(dim=1).to(exact).log().sum()
            if gap is not None:
                loss += rdrop / 2 * add_disagreement(p, gap, rdrop / 2).sum(dtype=exact)
            if with_gradients:
                p[torch.arange(len(p), device=p.device), target.squeeze(1)] -= 1 - smoothing
                hidden_grads.append((p @ w - spread * weight_sum).view(passes, -1, width))
                if dtype == exact:
                    weight_grad.addmm_(p.T, h)
                else:
                    weight_grad += p.T @ h
        if with_gradients:
            hidden_grad = torch.cat(hidden_grads, dim=1).view_as(hidden)
            ctx.save_for_backward(hidden_grad.to(hidden.dtype), weight_grad)
        return loss

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        hidden_grad, weight_grad = ctx.saved_tensors
        return hidden_grad * upstream, weight_grad * upstream, None, None, None, None, None


def add_disagreement(both: Tensor, gap: Tensor, weight: float) -> Tensor:
    """R-Drop's disagreement for each token. `both` has p, and then p'.

        disagreement  = sum (p - p') * gap,   where gap = z - z'
        gradient by z = p - p' + p * (gap - sum p * gap),   and likewise for z'

    This adds `weight` times the gradient to p and p' themselves, and uses `gap` up.
    """
    p, other = both.chunk(2)
    p_gap = p * gap
    other_gap = gap.mul_(other)
    p_mean, other_mean = p_gap.sum(dim=1, keepdim=True), other_gap.sum(dim=1, keepdim=True)
    p_gap.sub_(other)
    other_gap.add_(p)
    p.mul_(1 + weight * (1 - p_mean)).add_(p_gap, alpha=weight)
    other.mul_(1 + weight * (1 + other_mean)).sub_(other_gap, alpha=weight)
    return p_mean - other_mean
