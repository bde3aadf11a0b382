"""The twin of the generator and the loss together, which never holds all N x V logits."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from annotated_mt.kernels.tensors import no_autocast, product_dtype

CPU_CHUNK, GPU_CHUNK = 1 << 20, 1 << 28  # Logits held at once.
ALIGNMENT = 16  # Products are slow at odd widths.


def fused_loss(
    hidden: Tensor, weight: Tensor, labels: Tensor, smoothing: float, alpha: float = 0.0
) -> Tensor | None:
    """With R-Drop's `alpha`, the rows are one pass and then another."""
    if torch.compiler.is_compiling():
        return None  # The compiler fuses the equation by itself.
    dtype, with_gradients = product_dtype(weight), torch.is_grad_enabled()
    with no_autocast(weight):
        return FusedLoss.apply(hidden, weight, labels, smoothing, dtype, alpha, with_gradients)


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
    """A GPU wants large products. A CPU wants logits that stay in its cache, except in half
    precision, where each chunk also costs a conversion of the generator's whole gradient."""
    on_cpu = CPU_CHUNK * (8 if dtype.itemsize < 4 else 1)
    return max(256, (on_cpu if device.type == "cpu" else GPU_CHUNK) // vocabulary)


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
        (vocabulary, width), exact, passes = weight.shape, weight.dtype, 2 if rdrop else 1
        rows = chunk_rows(hidden.device, dtype, vocabulary)
        w, spread = weight.to(dtype), smoothing / vocabulary
        hidden_sum, weight_sum = hidden.sum(dim=0, dtype=exact), weight.sum(dim=0)
        loss, hidden_grads = -spread * (hidden_sum @ weight_sum), []
        weight_grad = (-spread * hidden_sum).repeat(vocabulary if with_gradients else 0, 1)
        room = w.new_empty(min(rows, len(hidden)), vocabulary)  # Each chunk's logits in turn.
        parts = (x.view(passes, -1, x.size(1)) for x in (hidden.to(dtype), targets.unsqueeze(1)))
        for chunk in zip(*(x.split(rows // passes, dim=1) for x in parts), strict=True):
            h, target = (x.flatten(0, 1) for x in chunk)
            z = torch.mm(h, w.T, out=room.narrow(0, 0, len(h)))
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
    ours, theirs = p * gap, gap.mul_(other)
    our_mean, their_mean = (x.sum(dim=1, keepdim=True) for x in (ours, theirs))
    ours.sub_(other)
    theirs.add_(p)
    p.mul_(1 + weight * (1 - our_mean)).add_(ours, alpha=weight)
    other.mul_(1 + weight * (1 + their_mean)).sub_(theirs, alpha=weight)
    return our_mean - their_mean
