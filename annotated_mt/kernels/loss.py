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
    """What `smoothed_cross_entropy` returns, without holding all the tokens' logits at once."""
    return fused_rdrop_loss(hidden, weight, labels, smoothing, alpha=0.0)


def fused_rdrop_loss(
    hidden: Tensor, weight: Tensor, labels: Tensor, smoothing: float, alpha: float
) -> Tensor:
    """What `rdrop_loss` returns, without holding all the tokens' logits at once.

    The rows of `hidden` hold R-Drop's first pass and then its second, and `alpha` weighs their
    disagreement. With an `alpha` of 0 there is one pass, and this is the smoothed cross-entropy.
    """
    dtype = product_dtype(weight)
    with_gradients = torch.is_grad_enabled()
    with no_autocast(weight):
        return FusedLoss.apply(hidden, weight, labels, smoothing, dtype, alpha, with_gradients)


def prefers_fused_loss(*_: object, **__: object) -> bool:
    """Whether to use a fused loss in place of the plain one. Whatever the loss's arguments, we do,
    except under `torch.compile`, which fuses the plain code by itself."""
    return not torch.compiler.is_compiling()


def loss_examples() -> Iterator[Arguments]:
    """Arguments on which `fused_loss` is checked against the plain loss. Each id is a label twice,
    the special ones too. Some logits are large, to show up an edit that caps them."""
    for smoothing, size in (0.0, 1.0), (0.1, 1.0), (0.3, 20.0):
        hidden, weight = size * example_tensor(24, 4, seed=1), example_tensor(12, 4, seed=2)
        yield hidden, weight, torch.arange(12).repeat(2), smoothing
    # A larger vocabulary shows an edit that spares the likeliest pieces, such as a top-k.
    hidden, weight = example_tensor(60, 4, seed=3), example_tensor(300, 4, seed=4)
    yield hidden, weight, torch.arange(0, 300, 5), 0.1


def rdrop_examples() -> Iterator[Arguments]:
    """Arguments on which `fused_rdrop_loss` is checked: those of the loss, and an `alpha`."""
    for example in loss_examples():
        yield *example, 1.5


FUSED_LOSS = Twin(fused_loss, prefers_fused_loss, loss_examples)
FUSED_RDROP_LOSS = Twin(fused_rdrop_loss, prefers_fused_loss, rdrop_examples)


def factors(hidden: Tensor, generator: nn.Linear) -> tuple[Tensor, Tensor]:
    """The vectors h and the matrix W for which h W^T is the generator's logits.

    The losses take these two rather than the logits, so that they need not hold all the logits at
    once. A generator's bias, which Marian models have, is folded into them.
    """
    if generator.bias is None:
        return hidden, generator.weight
    return with_bias(hidden, generator.weight, generator.bias)


def with_bias(hidden: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """`hidden` and `weight` with more columns, so that their product includes the `bias`:

        h W^T + b = [h 1] [W b]^T

    Further columns, which are zero in the weights, keep the width one at which products are fast.
    """
    column = pad(bias.unsqueeze(1), (0, ALIGNMENT - 1))
    return pad(hidden, (0, ALIGNMENT), value=1.0), torch.cat([weight, column], dim=1)


def chunk_rows(device: torch.device, dtype: torch.dtype, vocabulary: int) -> int:
    """How many tokens the fused loss takes at once, for a `vocabulary` of this size.

    A GPU wants large products, and a CPU wants logits that stay in its cache. In half precision
    each chunk also costs a conversion of the generator's whole gradient, so a CPU then takes larger
    chunks.
    """
    logits = GPU_CHUNK
    if device.type == "cpu":
        logits = 8 * CPU_CHUNK if dtype.itemsize < 4 else CPU_CHUNK
    return max(256, logits // vocabulary)


class FusedLoss(torch.autograd.Function):
    """The generator and the label-smoothed loss as one operation, which works chunk by chunk.

    The loss's gradient by the logits z is simply p - q, the softmax less the smoothed target. So we
    take a chunk of tokens through the generator, the loss and back at once, and forget its logits.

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
        """Return the smoothed cross-entropy of the logits `hidden @ weight.T`, summed over tokens.

        If `with_gradients`, the gradients are computed here too, and kept for `backward`. Products
        are in `dtype`. Unless `rdrop` is 0, the rows hold two passes over the same tokens, and
        `rdrop` weighs their disagreement.
        """
        vocabulary, width = weight.shape
        full_precision = weight.dtype
        passes = 2 if rdrop else 1
        w = weight.to(dtype)

        # The smoothing term and its gradient, from the two sums.
        spread = smoothing / vocabulary
        hidden_sum, weight_sum = hidden.sum(dim=0, dtype=full_precision), weight.sum(dim=0)
        loss = -spread * (hidden_sum @ weight_sum)
        weight_grad = (-spread * hidden_sum).repeat(vocabulary if with_gradients else 0, 1)
        hidden_grads = []

        # With R-Drop, a chunk holds the same tokens from both passes.
        rows = chunk_rows(hidden.device, dtype, vocabulary)
        hidden_chunks = hidden.to(dtype).view(passes, -1, width).split(rows // passes, dim=1)
        target_chunks = targets.view(passes, -1, 1).split(rows // passes, dim=1)
        logits_buffer = w.new_empty(min(rows, len(hidden)), vocabulary)
        for hidden_chunk, target_chunk in zip(hidden_chunks, target_chunks, strict=True):
            h = hidden_chunk.flatten(0, 1)
            target = target_chunk.flatten(0, 1)
            z = torch.mm(h, w.T, out=logits_buffer.narrow(0, 0, len(h)))
            gap = torch.sub(*z.chunk(2)) if rdrop else None
            loss -= (1 - smoothing) * z.gather(1, target).sum(dtype=full_precision)
            # log sum exp(z) = z - log p for any piece, and the likeliest can't underflow.
            loss += z.amax(dim=1).sum(dtype=full_precision)
            p = torch.softmax(z, dim=1, out=z) if z.is_cpu else z.softmax(dim=1)
            loss -= p.amax(dim=1).to(full_precision).log().sum()
            if gap is not None:
                loss += rdrop / 2 * add_disagreement(p, gap, rdrop / 2).sum(dtype=full_precision)
            if with_gradients:  # p becomes the gradient by z, apart from the smoothing term.
                p[torch.arange(len(p), device=p.device), target.squeeze(1)] -= 1 - smoothing
                hidden_grads.append((p @ w - spread * weight_sum).view(passes, -1, width))
                if dtype == full_precision:
                    weight_grad.addmm_(p.T, h)
                else:
                    weight_grad += p.T @ h
        if with_gradients:
            hidden_grad = torch.cat(hidden_grads, dim=1).view_as(hidden)
            ctx.save_for_backward(hidden_grad.to(hidden.dtype), weight_grad)
        return loss

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        """Return the gradients that `forward` has computed already, scaled by the chain rule. Only
        its first two arguments have one."""
        hidden_grad, weight_grad = ctx.saved_tensors
        return hidden_grad * upstream, weight_grad * upstream, None, None, None, None, None


def add_disagreement(both: Tensor, gap: Tensor, weight: float) -> Tensor:
    """Return R-Drop's disagreement for each token, and add `weight` times its gradient to `both`.

    `both` holds the first pass's probabilities p, and then the second's, p'. `gap` is the
    difference of their logits, and is overwritten.

        disagreement  = sum (p - p') * gap,   where gap = z - z'
        gradient by z = p - p' + p * (gap - sum p * gap),   and likewise for z'
    """
    p, other = both.chunk(2)
    p_gap = p * gap
    other_gap = gap.mul_(other)
    p_mean = p_gap.sum(dim=1, keepdim=True)
    other_mean = other_gap.sum(dim=1, keepdim=True)
    # All is done in place, to save memory. Each gradient's terms in the other pass come first,
    # before p and p' change.
    p_gap -= other
    other_gap += p
    p *= 1 + weight * (1 - p_mean)
    p.add_(p_gap, alpha=weight)
    other *= 1 + weight * (1 + other_mean)
    other.sub_(other_gap, alpha=weight)
    return p_mean - other_mean
