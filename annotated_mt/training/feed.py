"""The batches of each update, made ready while the update before is running."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import NamedTuple, TypeVar

import numpy as np

from annotated_mt.config import Config
from annotated_mt.data.augmentation import reverse_pairs
from annotated_mt.data.batching import Batch, epoch_batches
from annotated_mt.data.store import TokenStore
from annotated_mt.training.distributed import World

T = TypeVar("T")


class Update(NamedTuple):
    batches: list[Batch]  # This process's share, which may be none.
    tokens: int  # Target tokens in the shares of all the processes.
    rdrop: bool = False
    after: tuple[int, int, float] = (0, 0, 0.0)  # The next epoch and batch, and both as one number.

    @classmethod
    def of(cls, *batches: Batch) -> "Update":
        return cls(list(batches), sum(batch.tokens for batch in batches))


def updates(
    store: TokenStore, config: Config, bos: int, start: tuple[int, int], size: int, world: World
) -> Iterator[Update]:
    """Without end, from an epoch and a batch in it. An update has `size` batches, and so the
    same sentences however many processes now share it."""
    training, (first_epoch, first) = config.training, start
    weights = config.data.weights or [1.0] * len(store.corpus_sizes)
    corpora = list(zip(store.corpus_sizes, weights, strict=True))
    for epoch in count(first_epoch):
        random = np.random.default_rng([training.seed, epoch, 1])  # Not that of the batches.
        two_way = epoch < training.two_way_epochs
        text = reverse_pairs(store, random) if two_way else store
        lengths = text.lengths.max(axis=1)
        plan = epoch_batches(lengths, training.batch_tokens, training.seed, epoch, corpora)
        for at in range(first, len(plan), size):
            group, end = plan[at : at + size], at + size
            yield Update(
                [text.batch(pairs, bos) for pairs in world.shard(group)],
                sum(int(text.lengths[pairs, 1].sum()) for pairs in group),
                # R-Drop halves the speed, so it waits until there is something to overfit.
                bool(training.rdrop) and not two_way,
                (epoch, end, epoch + end / len(plan))
                if end < len(plan)
                else (epoch + 1, 0, epoch + 1.0),
            )
        first = 0


def prefetched(items: Iterator[T]) -> Generator[T, None, None]:
    with ThreadPoolExecutor(1, "amt-feed") as pool:
        coming = pool.submit(next, items)
        while True:
            item, coming = coming.result(), pool.submit(next, items)
            yield item
