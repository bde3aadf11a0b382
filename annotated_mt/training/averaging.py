"""Section 6.1: the mean of the last few checkpoints is often better than any one of them."""

from collections.abc import Iterable, Mapping

from torch import Tensor


def average_weights(checkpoints: Iterable[Mapping[str, Tensor]]) -> dict[str, Tensor]:
    """The mean of each named weight. Only one checkpoint is held at a time."""
    total: dict[str, Tensor] = {}
    count = 0
    for weights in checkpoints:
        total = {name: weight + total.get(name, 0) for name, weight in weights.items()}
        count += 1
    return {name: weight / count for name, weight in total.items()}
