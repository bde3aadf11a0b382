"""The processes that `torchrun` starts, as a team. One process alone is a team of one.

The leader prepares the data, validates and writes every file. The others wait for it on a
gloo group of their own, which has no deadline to speak of and never involves a GPU. All
hold the same `Position`, so all come to the same decisions without being told.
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

from annotated_mt.data.batching import Ints
from annotated_mt.errors import InputError, Interrupted, RunError

T = TypeVar("T")
PATIENCE = timedelta(days=14)  # A process that dies closes its connections, and is seen at once.


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    group: Any = None

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @property
    def process(self) -> int | None:
        """Which of its node's processes this is, and so which GPU it takes."""
        return self.local_rank if self.size > 1 else None

    def lead(self, work: Callable[[], T]) -> T:
        """The leader does the `work`. Everyone gets its result, or its error."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None, None]
        if self.leads:
            try:
                outcome[0] = work()
            except (InputError, RunError, Interrupted) as error:
                outcome[1] = error
        dist.broadcast_object_list(outcome, src=0, group=self.group, device=torch.device("cpu"))
        if outcome[1]:
            raise outcome[1]
        return outcome[0]

    def largest(self, values: Sequence[float]) -> list[float]:
        """Of each value, the largest that any process has."""
        if self.size == 1:
            return list(values)
        tensor = torch.tensor(values, dtype=torch.float64)
        dist.all_reduce(tensor, dist.ReduceOp.MAX, self.group)
        return tensor.tolist()

    def share(self, batches: list[Ints]) -> list[Ints]:
        """Our part of an update: whole batches if they go round, or else a part of each."""
        if len(batches) % self.size == 0:
            return batches[self.rank :: self.size]
        return [pairs[self.rank :: self.size] for pairs in batches if len(pairs) > self.rank]

    def parallel(self, module: nn.Module, device: torch.device) -> DistributedDataParallel:
        """`module`, with a backward pass that averages its gradients over the team."""
        # Its buffers never change, and all processes have the same from the seed.
        return DistributedDataParallel(
            module,
            process_group=dist.new_group(backend="nccl" if device.type == "cuda" else "gloo"),
            broadcast_buffers=False,
            gradient_as_bucket_view=True,
        )


@contextmanager
def join_team() -> Iterator[Team]:
    if int(os.environ.get("WORLD_SIZE") or 1) == 1 or "RANK" not in os.environ:
        yield Team()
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
        yield Team(dist.get_rank(), dist.get_world_size(), int(os.getenv("LOCAL_RANK", 0)), group)
    except RuntimeError as error:
        if isinstance(error, RunError) or not re.search("gloo|nccl", str(error), re.IGNORECASE):
            raise
        raise RunError(
            f"Lost touch with another process ({str(error).splitlines()[0]}). The last checkpoint "
            "is whole, and the same command resumes from it."
        ) from error
