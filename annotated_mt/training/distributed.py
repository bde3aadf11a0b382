"""The processes that `torchrun` starts. One process alone is a world of size 1.

Rank 0 prepares the data, validates and writes every file. The others wait for it on a gloo
group of their own, which has no deadline to speak of and never involves a GPU. All hold the
same `TrainingState`, so all come to the same decisions without being told.
"""

import atexit
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from annotated_mt.batching.batches import Ints
from annotated_mt.errors import InputError, Interrupted, RunError
from annotated_mt.runtime import Runtime

T = TypeVar("T")
PATIENCE = timedelta(days=14)  # A process that dies closes its connections, and is seen at once.
# NCCL may not notice a process that has died, so it needs a real limit. Its own, of ten minutes,
# is less than a process may spend compiling.
DEVICE_PATIENCE = timedelta(hours=1)


@dataclass(frozen=True)
class World:
    """The processes that train together, and this one's rank among them."""

    rank: int = 0
    size: int = 1  # torch's `world_size`.
    local_rank: int | None = None  # Among several: its number on its node, and so its GPU.
    group: Any = None

    def on_rank_zero(self, work: Callable[[], T]) -> T:
        """Call `work` in rank 0 alone, and return its result in every rank, or raise its error in
        every rank. All processes must call this, and the others wait for rank 0."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None, None]  # The result, and the error.
        if self.rank == 0:
            try:
                outcome[0] = work()
            except (InputError, RunError, Interrupted) as error:
                outcome[1] = error
        dist.broadcast_object_list(outcome, src=0, group=self.group, device=torch.device("cpu"))
        if outcome[1]:
            raise outcome[1]
        return outcome[0]

    def all_reduce_max(self, values: Sequence[float]) -> list[float]:
        """Of each value, the largest that any process has."""
        if self.size == 1:
            return list(values)
        tensor = torch.tensor(values, dtype=torch.float64)
        dist.all_reduce(tensor, dist.ReduceOp.MAX, self.group)
        return tensor.tolist()

    def gather(self, value: T) -> list[T]:
        """The `value` of every process, in the order of their ranks. All must call this."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value, self.group)
        return values

    def share_weights(self, model: nn.Module) -> None:
        """Give every rank the weights of rank 0. One seed is not enough for that, since two kinds
        of machine can round differently."""
        if self.size == 1:
            return
        for tensor in model.state_dict().values():
            on_cpu = tensor.cpu().contiguous()
            dist.broadcast(on_cpu, src=0, group=self.group)
            tensor.copy_(on_cpu)

    def shard(self, batches: Sequence[Ints]) -> list[tuple[int, Ints]]:
        """This process's share of an update's batches, each of which is given as its pair numbers.

        It gets whole batches if they divide evenly among the processes, or else some rows of each.
        Each part comes after the index of its batch.
        """
        if len(batches) % self.size == 0:
            return list(enumerate(batches))[self.rank :: self.size]
        parts = (rows[self.rank :: self.size] for rows in batches)
        return [(index, part) for index, part in enumerate(parts) if len(part)]

    def device_group(self, runtime: Runtime) -> Any:
        """A new process group, for exchanging tensors that are on the runtime's device."""
        return dist.new_group(backend=runtime.backend, timeout=DEVICE_PATIENCE)

    def data_parallel(self, module: nn.Module, runtime: Runtime) -> DistributedDataParallel:
        """`module`, with a backward pass that averages its gradients over all ranks."""
        # Its buffers never change, and `share_weights` has given them to all.
        return DistributedDataParallel(
            module,
            process_group=self.device_group(runtime),
            broadcast_buffers=False,
            gradient_as_bucket_view=True,
        )


ALONE = World()


@contextmanager
def join_world() -> Iterator[World]:
    """Connect to the other processes if torchrun started us, and yield our place among them. Within
    the context, a lost connection is raised as a `RunError` that says how to resume."""
    if int(os.environ.get("WORLD_SIZE") or 1) == 1 or "RANK" not in os.environ:
        yield ALONE
        return
    try:
        if not dist.is_initialized():
            dist.init_process_group("gloo")
            atexit.register(dist.destroy_process_group)
        group = dist.new_group(backend="gloo", timeout=PATIENCE)
    except (RuntimeError, ValueError) as error:
        raise RunError(
            f"The processes can't reach each other ({error}). Start them with torchrun, and "
            "check its address and port. GLOO_SOCKET_IFNAME names the network interface."
        ) from error
    try:
        yield World(dist.get_rank(), dist.get_world_size(), int(os.getenv("LOCAL_RANK", 0)), group)
    except RuntimeError as error:
        if isinstance(error, RunError) or not re.search("gloo|nccl", str(error), re.IGNORECASE):
            raise
        raise RunError(
            f"Lost touch with another process ({str(error).splitlines()[0]}). The last checkpoint "
            "is whole, and the same command resumes from it."
        ) from error
