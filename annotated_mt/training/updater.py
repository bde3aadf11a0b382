"""`train_step` on real hardware: in parts if memory is short, and together with other processes."""

import math
from collections.abc import Generator, Sequence
from contextlib import closing, nullcontext
from typing import Any

from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from annotated_mt.batching.batches import Batch
from annotated_mt.config import TrainingConfig
from annotated_mt.errors import RunError
from annotated_mt.events import Report, Warn, warnings_only
from annotated_mt.model.transformer import Transformer
from annotated_mt.runtime import Runtime, explain_memory_errors, is_out_of_memory
from annotated_mt.training.distributed import ALONE, World
from annotated_mt.training.feed import Update
from annotated_mt.training.loop import train_step
from annotated_mt.training.objective import Objective
from annotated_mt.training.optimizers import Optimizer

STAND_IN = Batch.of([[0]], [[0]], bos=0)  # Counts for nothing, but lets an idle process join in.
TOO_LATE = (
    "Memory ran short while gradients were being exchanged. Resume with --set "
    "training.checkpoint_activations=true, or start again with a smaller training.batch_tokens."
)


class Updater:
    """Nothing here waits for the device."""

    def __init__(
        self,
        model: Transformer,
        config: TrainingConfig,
        runtime: Runtime,
        report: Report = warnings_only,
        world: World = ALONE,
    ) -> None:
        self.model, self.runtime, self.report = model, runtime, report
        self.objective = Objective(model, config, runtime)
        self.ddp = world.data_parallel(self.objective, runtime) if world.size > 1 else None
        self.optimizer = (
            DistributedOptimizer(model, config, runtime, self.ddp)
            if self.ddp
            else Optimizer(model, config, runtime)
        )
        self.fitting_tokens = math.inf  # Lowered when a batch does not fit in memory.

    def __call__(self, update: Update, rate: float) -> Tensor:
        """`train_step`, on smaller and smaller parts of the batches until they fit."""
        self.objective.with_rdrop = update.rdrop
        while True:
            parts = [part for batch in update.batches for part in batch.split(self.fitting_tokens)]
            try:
                return self.step(parts, update.tokens, rate)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            divisible = [part.size for part in parts if len(part.source) > 1]
            if not divisible:
                raise RunError(
                    "Even one sentence at a time does not fit in memory. Choose a smaller "
                    "model, or lower cleaning.max_length."
                )
            self.fitting_tokens = max(divisible) // 2
            self.report(
                Warn(
                    f"Out of memory. Batches are now split into parts of {self.fitting_tokens:,} "
                    "tokens, which is slower but gives the same updates."
                )
            )

    def step(self, batches: Sequence[Any], tokens: float, rate: float) -> Tensor:
        if not self.ddp:
            return train_step(self.objective, self.optimizer, batches, tokens, rate)
        with closing(exchanging_once(self.ddp, batches or [STAND_IN])) as ours:
            return train_step(self.ddp, self.optimizer, ours, tokens if batches else math.inf, rate)


def exchanging_once(
    ddp: DistributedDataParallel, batches: Sequence[Batch]
) -> Generator[Batch, None, None]:
    """The `batches`, such that gradients are exchanged only during the last one's pass."""
    for number, batch in enumerate(batches, start=1):
        with ddp.no_sync() if number < len(batches) else nullcontext():
            yield batch


class DistributedOptimizer(Optimizer):
    """The loss and its gradient are the sums of those of all the processes."""

    def __init__(
        self,
        model: Transformer,
        config: TrainingConfig,
        runtime: Runtime,
        ddp: DistributedDataParallel,
    ) -> None:
        super().__init__(model, config, runtime)
        self.ddp = ddp

    def backward(self, loss: Tensor) -> None:
        exchanges = self.ddp.require_backward_grad_sync  # Then the others can't start again.
        with explain_memory_errors(TOO_LATE) if exchanges else nullcontext():
            super().backward(loss * self.ddp.process_group.size())  # The exchange takes a mean.

    def step(self, loss: Tensor, rate: float) -> Tensor:
        distributed.all_reduce(loss, group=self.ddp.process_group)
        return super().step(loss, rate)
