"""The training loop (section 5): batch, loss, step."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import torch
from torch import Tensor

from annotated_mt.batching.batches import Batch
from annotated_mt.config import TrainingConfig
from annotated_mt.training.feed import Update
from annotated_mt.training.optimizers import Optimizer
from annotated_mt.training.schedule import learning_rate


def train_step(
    objective: Callable[[Batch], Tensor],
    optimizer: Optimizer,
    batches: Iterable[Batch],
    tokens: float,
    rate: float,
) -> Tensor:
    """One update of the weights. Returns the loss per token, and the norm of its gradient.

    `objective` gives a batch's loss, as in `loss.py`. The paper's updates have 25,000 target
    tokens, which may not fit in memory at once, so the gradients of several batches can add
    up. Each loss is divided by the `tokens` of them all, so that every token weighs the same.
    """
    optimizer.zero_grad()
    losses = []
    for batch in batches:
        loss = objective(batch) / tokens
        optimizer.backward(loss)
        losses.append(loss.detach())
    return optimizer.step(torch.stack(losses).sum(), rate)


def train_loop(
    updates: Iterator[Update],
    step: Callable[[Update, float], Tensor],
    config: TrainingConfig,
    run: "Run",
) -> None:
    """Take a `step`, such as `train_step`, for each update, at the rate of the schedule."""
    while run.goes_on():
        update = next(updates)
        rate = learning_rate(run.steps + 1, run.progress, config)
        run.record(update, rate, step(update, rate))


class Run(Protocol):
    """All that happens between steps. `run/supervisor.py` has ours."""

    @property
    def steps(self) -> int:
        """The updates made so far."""

    @property
    def progress(self) -> float:
        """The share of the budget that is spent."""

    def goes_on(self) -> bool:
        """Validate and save if it is time to, and say whether to take another step."""

    def record(self, update: Update, rate: float, result: Tensor) -> None:
        """Count and log a step."""
