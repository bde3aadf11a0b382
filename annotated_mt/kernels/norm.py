"""The twin of RMSNorm. On a CPU, torch has a kernel for LayerNorm but none for this."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from annotated_mt.kernels.tensors import no_autocast
from annotated_mt.kernels.twins import Arguments, Twin, example_tensor


def fused_rms_norm(x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
    """What the plain `rms_norm` returns, with a backward pass that is faster on a CPU."""
    with no_autocast(x):
        return FusedRMSNorm.apply(x, weight, epsilon)


def rms_norm_examples() -> Iterator[Arguments]:
    """Arguments on which `fused_rms_norm` is checked against the plain `rms_norm`."""
    yield example_tensor(2, 3, 8, seed=1), example_tensor(8, seed=2), 0.01


FUSED_RMS_NORM = Twin(
    fused_rms_norm,
    is_faster=lambda x, *_, **__: x.is_cpu and not torch.compiler.is_compiling(),
    examples=rms_norm_examples,
)


class FusedRMSNorm(torch.autograd.Function):
    """RMSNorm, whose backward pass borrows LayerNorm's kernel. Told that the mean is 0, that
    kernel gives RMSNorm's gradient but for one term, mean(g), which we add back:

    dx = scale * (g - mean(g) - x' * mean(g * x')),   where x' = scale * x and g = weight * dy
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        """Return weight * x / sqrt(mean(x^2) + epsilon), and keep what `backward` needs."""
        mean_square = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square() / len(weight)
        scale = (mean_square + epsilon).rsqrt()
        ctx.save_for_backward(x, weight, scale)
        return (x * scale).mul_(weight)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, Tensor, None]:
        """Return RMSNorm's gradients by x and by the weight, given the gradient `dy` by its output.

        They are those of a LayerNorm whose mean is 0, except that LayerNorm's kernel subtracts the
        mean of weight * dy. We add that back.
        """
        x, weight, scale = ctx.saved_tensors
        dx, weight_grad, _ = torch.ops.aten.native_layer_norm_backward(
            dy, x, weight.shape, torch.zeros_like(scale), scale, weight, None, (True, True, False)
        )
        mean_term = (dy @ weight).unsqueeze(-1)
        mean_term *= scale / len(weight)
        dx += mean_term
        return dx, weight_grad, None
