"""`train_step` on real hardware: in parts if memory is short, and together with other processes."""

import math
from collections.abc import Generator, Sequence
from contextlib import closing, nullcontext
from typing import Any

from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from annotated_mt.batching.batches import Batch
from annotated_mt.config import TrainingConfig
from annotated_mt.events import Report, Warn, warnings_only
from annotated_mt.model.transformer import Transformer
from annotated_mt.runtime import BatchLimit, Runtime, explain_memory_errors
from annotated_mt.training.distributed import ALONE, World
from annotated_mt.training.feed import Update
from annotated_mt.training.loop import train_step
from annotated_mt.training.objective import Objective
from annotated_mt.training.optimizers import Optimizer

STAND_IN = Batch.of([[0]], [[0]], bos=0)  # Counts for nothing, but lets an idle process join in.
NO_ROOM = (
    "Even one sentence at a time does not fit in memory. Choose a smaller model, or lower "
    "cleaning.max_length."
)
TOO_LATE = (
    "Memory ran short while gradients were being exchanged. Resume with --set "
    "training.checkpoint_activations=true, or start again with a smaller training.batch_tokens."
)


class Updater:
    """Makes each update of a model's weights. Nothing here waits for the device."""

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
        self.batch_limit = BatchLimit()
        self.setup_seconds = 0.0  # The time spent on compiling, which is not training.

    def __call__(self, update: Update, rate: float) -> Tensor:
        """Make one update of the weights at this learning `rate`, and return [loss, gradient norm].

        If memory runs out, we split the batches into ever smaller parts until they fit, and warn.
        """
        self.objective.with_rdrop = update.rdrop

        def step_in_parts(limit: float) -> Tensor:
            parts = [part for batch in update.batches for part in batch.split(limit)]
            return self.step(parts, update.tokens, rate)

        limit_before = self.batch_limit.tokens
        largest = max((batch.size for batch in update.batches), default=0)
        longest_row = max((batch.width for batch in update.batches), default=0)
        result = self.batch_limit.run(step_in_parts, largest, longest_row, NO_ROOM)
        if self.batch_limit.tokens < limit_before:
            self.report(
                Warn(
                    "Out of memory. Batches are now split into parts of "
                    f"{self.batch_limit.tokens:,} tokens, which is slower but gives the same "
                    "updates."
                )
            )
        return result

    def step(self, batches: Sequence[Any], tokens: float, rate: float) -> Tensor:
        """Run `train_step` on this process's batches, and return [loss, gradient norm]. `tokens`
        counts the target tokens of all the processes.

        A process with no batch must still join the exchange of gradients. So it takes a stand-in,
        whose loss is divided by infinity.
        """
        if not self.ddp:
            return train_step(self.objective, self.optimizer, batches, tokens, rate)
        with closing(exchanging_once(self.ddp, batches or [STAND_IN])) as exchanged:
            tokens = tokens if batches else math.inf
            return train_step(self.ddp, self.optimizer, exchanged, tokens, rate)


def exchanging_once(
    ddp: DistributedDataParallel, batches: Sequence[Batch]
) -> Generator[Batch, None, None]:
    """Yield the `batches`, with DDP's exchange of gradients between processes turned off until the
    last one. An update then needs only one exchange."""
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
        """Add the loss's gradient to the weights'. In an update's last pass, this also sums the
        gradients of all the processes."""
        # Once an exchange has begun, the other processes can't wait for us to try a smaller part.
        exchanges = self.ddp.require_backward_grad_sync
        with explain_memory_errors(TOO_LATE) if exchanges else nullcontext():
            super().backward(loss * self.ddp.process_group.size())  # The exchange takes a mean.

    def step(self, loss: Tensor, rate: float) -> Tensor:
        """Sum the loss over all the processes, in place, and then update the weights as usual. So
        all report the same loss, and all skip an update that is not finite in any."""
        distributed.all_reduce(loss, group=self.ddp.process_group)
        return super().step(loss, rate)
