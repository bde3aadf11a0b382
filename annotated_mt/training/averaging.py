"""Section 6.1: the mean of the last few checkpoints is often better than any one of them."""

from collections.abc import Iterable

from torch import Tensor

from annotated_mt.run.checkpoints import Checkpoint


def average(checkpoints: Iterable[Checkpoint]) -> tuple[dict[str, Tensor], list[int]]:
    """The mean weights, and the steps that went into them."""
    total: dict[str, Tensor] = {}
    steps = []
    for checkpoint in checkpoints:
        steps.append(checkpoint.position.step)
        total = {name: weight + total.get(name, 0) for name, weight in checkpoint.weights.items()}
    return {name: weight / len(steps) for name, weight in total.items()}, sorted(steps)
