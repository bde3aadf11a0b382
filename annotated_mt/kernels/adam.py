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
    """`adam_step` in one kernel, which skips the update where it is told of an overflow."""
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


def adam_is_faster(weights: Sequence[Tensor], *_: object, **__: object) -> bool:
    """The compiler does as well with the equation. On MPS, the kernel can't skip a step."""
    if not weights or torch.compiler.is_compiling():
        return False
    return weights[0].is_cpu or weights[0].is_cuda


def adam_examples() -> Iterator[Arguments]:
    """One step that is taken, and one that is skipped. The kernel wants `go` in single precision,
    in which these betas are exact."""
    config = TrainingConfig(adam_beta1=0.75, adam_beta2=0.875, adam_epsilon=0.01)
    for go in (1.0, 0.0):
        weight, gradient, mean, root = example_tensor(4, 3, 5, seed=1).detach()
        weight.grad = gradient
        state = {"exp_avg": mean, "exp_avg_sq": root**2, "step": torch.tensor(2.0)}
        yield [weight], [state], 0.25, 0.5, torch.tensor(go), config


def weights_and_states(step: Callable[..., None], arguments: Arguments) -> list[Tensor]:
    """A step returns nothing, so we look at what it has changed."""
    step(*arguments)
    weights, states, *_ = arguments
    return [*weights, *(tensor for state in states for tensor in state.values())]


FUSED_ADAM = Twin(fused_adam, adam_is_faster, adam_examples, weights_and_states)
