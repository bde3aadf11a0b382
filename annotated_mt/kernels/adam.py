"""The twin of Adam: torch's kernel, which takes all the weights at once."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from annotated_mt.config import TrainingConfig


def fused_adam(
    weights: Sequence[Tensor],
    states: Sequence[Mapping[str, Tensor]],
    rate: float | Tensor,
    decay: float,
    go: Tensor,
    config: TrainingConfig,
) -> bool | None:
    """The compiler does as well with the equation. On MPS, the kernel can't skip a step."""
    if not weights or torch.compiler.is_compiling() or not (go.is_cpu or go.is_cuda):
        return None
    m, v, steps = ([each[name] for each in states] for name in ("exp_avg", "exp_avg_sq", "step"))
    torch._foreach_add_(steps, [go] * len(steps))
    torch._fused_adamw_(
        list(weights),
        [weight.grad for weight in weights if weight.grad is not None],
        m,
        v,
        [],
        steps,
        lr=rate,
        beta1=config.adam_beta1,
        beta2=config.adam_beta2,
        weight_decay=decay,
        eps=config.adam_epsilon,
        amsgrad=False,
        maximize=False,
        found_inf=1 - go,
    )
    return True
