"""The twin of RMSNorm. On a CPU, torch has a kernel for LayerNorm but none for this."""

from typing import Any

import torch
from torch import Tensor

from annotated_mt.kernels.tensors import no_autocast


def fused_rms_norm(norm: Any, x: Tensor) -> Tensor | None:
    if not x.is_cpu or torch.compiler.is_compiling():
        return None
    with no_autocast(x):
        return FusedRMSNorm.apply(x.to(norm.weight.dtype), norm.weight, norm.eps).to(x.dtype)


class FusedRMSNorm(torch.autograd.Function):
    """LayerNorm's gradient, if it is told that the mean is 0, has just one term too many:

    dx = scale * (g - mean(g) - x' * mean(g * x')),   where x' = scale * x and g = weight * dy
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        scale = torch.linalg.vector_norm(x, dim=-1, keepdim=True)
        scale.square_().div_(len(weight)).add_(epsilon).rsqrt_()
        ctx.save_for_backward(x, weight, scale)
        return (x * scale).mul_(weight)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, Tensor, None]:
        x, weight, scale = ctx.saved_tensors
        dx, weight_grad, _ = torch.ops.aten.native_layer_norm_backward(
            dy, x, weight.shape, torch.zeros_like(scale), scale, weight, None, (True, True, False)
        )
        return dx.add_((dy @ weight).unsqueeze(-1).mul_(scale / len(weight))), weight_grad, None
