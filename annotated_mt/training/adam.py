"""Adam (Kingma and Ba, 2015), the optimiser of section 5.3."""

from collections.abc import Sequence

import torch
from torch import Tensor

from annotated_mt.config import TrainingConfig
from annotated_mt.kernels.adam import FUSED_ADAM
from annotated_mt.kernels.twins import fast_twin

State = dict[str, Tensor]


def adam_state(weight: Tensor) -> State:
    """Adam's state for a weight before its first step: the running means of its gradient and of
    that gradient's square, and the count of steps."""
    means = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
    return means | {"step": weight.new_zeros(())}


@fast_twin(FUSED_ADAM)
def adam_step(
    weights: Sequence[Tensor],
    states: Sequence[State],
    rate: float | Tensor,
    decay: float,
    go: Tensor,
    config: TrainingConfig,
) -> None:
    """Update the weights and their states in place, by one step of Adam.

    Each weight moves by its mean gradient m, over the root of its mean squared gradient v:

        w <- w - rate * (m / (sqrt(v) + epsilon) + decay * w)

    So all weights move at about one pace. The means start at zero, and are scaled up to make up
    for that. The paper has no `decay`. `go` is 1, or 0 to skip an update that is not finite.
    It is a tensor and not an `if`, so that a GPU need not stop to report it.
    """
    beta1, beta2 = config.adam_beta1, config.adam_beta2
    for weight, state in zip(weights, states, strict=True):
        assert weight.grad is not None
        gradient = weight.grad.where(go > 0, 0)
        state["step"].add_(go)
        state["exp_avg"].lerp_(gradient, go * (1 - beta1))
        state["exp_avg_sq"].lerp_(gradient**2, go * (1 - beta2))
        step = state["step"].clamp(min=1)
        m = state["exp_avg"] / (1 - beta1**step)
        v = state["exp_avg_sq"] / (1 - beta2**step)
        weight.sub_(go * rate * (m / (v.sqrt() + config.adam_epsilon) + decay * weight))
