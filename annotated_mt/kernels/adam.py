"""The twin of Adam: torch's kernel, which takes all the weights at once."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import torch
from torch import Tensor

from annotated_mt.config import TrainingConfig
from annotated_mt.kernels.twins import Arguments, Twin, example_tensor


def fused_adam(
    weights: Sequence[Tensor],
    states: Sequence[Mapping[str, Tensor]],
    rate: float | Tensor,
    decay: float,
    go: Tensor,
    config: TrainingConfig,
) -> None:
    """Update all the weights in place, as `adam_step` does, with one call of torch's kernel.

    `go` is 1 to take the step, or 0 to skip it. The kernel skips if it is told of an overflow.
    """
    steps = [state["step"] for state in states]
    torch._foreach_add_(steps, [go] * len(steps))
    torch._fused_adamw_(
        list(weights),
        [weight.grad for weight in weights if weight.grad is not None],
        [state["exp_avg"] for state in states],
        [state["exp_avg_sq"] for state in states],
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


def prefers_fused_adam(weights: Sequence[Tensor], *_: object, **__: object) -> bool:
    """Whether to use `fused_adam` in place of the plain `adam_step`, whose arguments it gets.

    Only the weights' device matters: on Apple's MPS, torch's kernel can't skip a step. Under
    `torch.compile` the plain code is as fast.
    """
    if not weights or torch.compiler.is_compiling():
        return False
    return weights[0].is_cpu or weights[0].is_cuda


def adam_examples() -> Iterator[Arguments]:
    """Arguments on which `fused_adam` is checked against `adam_step`: one step that is taken, and
    one that is skipped. The kernel wants `go` in fp32, in which these betas are exact."""
    config = TrainingConfig(adam_beta1=0.75, adam_beta2=0.875, adam_epsilon=0.01)
    for go in (1.0, 0.0):
        weight, gradient, mean, root = example_tensor(4, 3, 5, seed=1).detach()
        weight.grad = gradient
        state = {"exp_avg": mean, "exp_avg_sq": root**2, "step": torch.tensor(2.0)}
        yield [weight], [state], 0.25, 0.5, torch.tensor(go), config


def weights_and_states(step: Callable[..., None], arguments: Arguments) -> list[Tensor]:
    """Run an optimiser's `step`, and return the weights and states that it has changed in place. A
    step returns nothing, so these are what two versions of it are compared by."""
    step(*arguments)
    weights, states, *_ = arguments
    return [*weights, *(tensor for state in states for tensor in state.values())]


FUSED_ADAM = Twin(fused_adam, prefers_fused_adam, adam_examples, weights_and_states)
