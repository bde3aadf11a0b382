"""The batches of each update, made ready while the update before is running."""

import math
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from annotated_mt.batching.batches import Batch
from annotated_mt.batching.epochs import Epoch, EpochPlanner
from annotated_mt.batching.packing import PackedBatch
from annotated_mt.training.distributed import ALONE, World


class FeedPosition(NamedTuple):
    epoch: int = 0
    batch: int = 0  # The next batch of that epoch.
    epochs_done: float = 0.0  # Both as one number, less any batches that were skipped.


BEGINNING = FeedPosition()


class Update(NamedTuple):
    batches: Sequence[Batch | PackedBatch]  # This process's share, which may be none.
    tokens: int  # Target tokens in the shares of all the processes.
    rdrop: bool = False
    after: FeedPosition = BEGINNING  # From here a run resumes, once this update is made.

    @classmethod
    def of(cls, *batches: Batch | PackedBatch) -> "Update":
        return cls(list(batches), sum(batch.tokens for batch in batches))


class Feed:
    """An endless supply of updates. Each has `batches_per_update` batches, and so the same
    sentences however many processes now share it.

    A run with a budget in time may be slower than planned. So that it still gets through its
    curriculum and its two-way epochs, the feed skips ahead to meet their deadlines.
    """

    def __init__(
        self,
        planner: EpochPlanner,
        start: FeedPosition,
        batches_per_update: int,
        world: World = ALONE,
    ) -> None:
        self.planner, self.training = planner, planner.training
        self.batches_per_update, self.world = batches_per_update, world
        self.planning = ThreadPoolExecutor(1, "amt-epochs")
        self.planned_ahead: dict[int, Future[Epoch]] = {}
        self.begin_epoch(start.epoch)
        self.batch = start.batch
        self.skipped_epochs = self.place - start.epochs_done

    @property
    def place(self) -> float:
        """The epoch's number, plus the share of its batches that lies behind us. A first epoch
        that leaves out some pairs counts for that much less."""
        place = self.epoch + min(self.batch / len(self.plan.batches), 1.0)
        left_out = len(self.planner.left_out(0)) / len(self.planner.store.lengths)
        return place - left_out * min(place, 1.0)

    def updates(self, progress: Callable[[Update | None], float]) -> Generator[Update, None, None]:
        """Build each update in a second thread, while the caller trains on the one before.

        `progress` gives the share of the budget that is spent after a pending update, or after
        none. It is called in the caller's thread, where all processes agree on the time.
        """
        with self.planning, ThreadPoolExecutor(1, "amt-feed") as building:
            coming = building.submit(self.next_update, progress(None))
            while True:
                update = coming.result()
                coming = building.submit(self.next_update, progress(update))
                yield update

    def next_update(self, spent: float) -> Update:
        """Build the next update, once this share of the budget is `spent`."""
        if self.batch >= len(self.plan.batches):
            self.begin_epoch(self.epoch + 1)
        self.meet_deadlines(spent)
        planned = self.plan.batches[self.batch : self.batch + self.batches_per_update]
        self.batch += len(planned)
        shares = self.world.shard([batch.pairs for batch in planned])
        after = FeedPosition(self.epoch, self.batch, self.place - self.skipped_epochs)
        if self.batch == len(self.plan.batches):
            after = after._replace(epoch=self.epoch + 1, batch=0)
        return Update(
            [planned[index].build(pairs) for index, pairs in shares],
            tokens=sum(self.plan.target_tokens(batch.pairs) for batch in planned),
            # R-Drop halves the speed, so it waits until there is something to overfit.
            rdrop=bool(self.training.rdrop) and self.epoch >= self.training.two_way_epochs,
            after=after,
        )

    def meet_deadlines(self, spent: float) -> None:
        """Skip ahead to where the curriculum should be by now, or past the two-way epochs."""
        training, place = self.training, self.place
        if training.curriculum_deadline and self.epoch == 0:
            share = training.curriculum * min(spent / training.curriculum_deadline, 1.0)
            due = math.floor(share * len(self.plan.batches))
            self.batch = max(self.batch, min(due, len(self.plan.batches) - 1))
        if self.epoch < training.two_way_epochs and 0 < training.two_way_deadline <= spent:
            self.begin_epoch(training.two_way_epochs)
        self.skipped_epochs += self.place - place

    def begin_epoch(self, epoch: int) -> None:
        """Packed batches are for a GPU, which should not wait while an epoch is planned. So then
        we plan the next one in the background. A CPU has no core to spare for that."""
        planned = self.planned_ahead.get(epoch) or self.planning.submit(self.planner.plan, epoch)
        self.epoch, self.batch, self.plan = epoch, 0, planned.result()
        if self.training.packing:
            self.planned_ahead = {epoch + 1: self.planning.submit(self.planner.plan, epoch + 1)}
