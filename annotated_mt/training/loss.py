"""Cross-entropy with label smoothing (section 5.4).

The target keeps 1 - smoothing of the probability, and the rest is spread over all V pieces:

    q(piece) = (1 - smoothing) * [piece is the target] + smoothing / V
    loss     = -sum over pieces of q(piece) * log p(piece)

The model learns to be less sure, which costs perplexity and gains BLEU.
"""

from typing import Any

import torch
from torch import Tensor

# Logits held at once. On the CPU they should stay in the cache; a GPU wants large products.
CPU_CHUNK, GPU_CHUNK = 1 << 22, 1 << 28


def plain_loss(hidden: Tensor, weight: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    """The equation, summed over N tokens: hidden (N, D), the generator (V, D), targets (N,)."""
    log_p = (hidden @ weight.T).log_softmax(dim=-1)
    q = torch.full_like(log_p, smoothing / len(weight))
    q = q + (1 - smoothing) * torch.nn.functional.one_hot(targets, len(weight))
    return -(q * log_p).sum()


def fused_loss(
    hidden: Tensor,
    weight: Tensor,
    targets: Tensor,
    smoothing: float,
    dtype: torch.dtype = torch.float32,
) -> Tensor:
    """`plain_loss` without ever holding all N x V logits, with products in `dtype`."""
    return FusedLoss.apply(hidden, weight, targets, smoothing, dtype, torch.is_grad_enabled())


class FusedLoss(torch.autograd.Function):
    """The loss's gradient by the logits is simply p - q. So we take a chunk of tokens
    through the generator, the loss and back at once, and forget its logits."""

    @staticmethod
    def forward(
        ctx: Any,
        hidden: Tensor,
        weight: Tensor,
        targets: Tensor,
        smoothing: float,
        dtype: torch.dtype,
        with_gradients: bool,
    ) -> Tensor:
        vocabulary = len(weight)
        rows = max(256, (CPU_CHUNK if hidden.device.type == "cpu" else GPU_CHUNK) // vocabulary)
        loss, w = weight.new_zeros(()), weight.to(dtype)
        hidden_grads, weight_grad = [], torch.zeros_like(weight)
        chunks = zip(hidden.to(dtype).split(rows), targets.unsqueeze(1).split(rows), strict=True)
        for h, target in chunks:
            # log p = z - log sum exp(z). Written out and in place, it takes one exp, not two.
            z = (h @ w.T).to(weight.dtype)
            z -= z.amax(dim=1, keepdim=True)
            loss -= (1 - smoothing) * z.gather(1, target).sum() + smoothing / vocabulary * z.sum()
            total = z.exp_().sum(dim=1, keepdim=True)
            loss += total.log().sum()
            if with_gradients:
                p_minus_q = z.mul_(1 / total).sub_(smoothing / vocabulary)
                p_minus_q.scatter_add_(1, target, z.new_full(target.shape, smoothing - 1))
                p_minus_q = p_minus_q.to(dtype)
                hidden_grads.append(p_minus_q @ w)
                if dtype == weight.dtype:
                    weight_grad.addmm_(p_minus_q.T, h)
                else:
                    weight_grad += p_minus_q.T @ h
        if with_gradients:
            ctx.save_for_backward(torch.cat(hidden_grads).to(hidden.dtype), weight_grad)
        return loss

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        hidden_grad, weight_grad = ctx.saved_tensors
        return hidden_grad * upstream, weight_grad * upstream, None, None, None, None
