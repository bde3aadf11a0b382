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
from annotated_mt.storage.checkpoints import Position
from annotated_mt.training.distributed import Team

T = TypeVar("T")


class Lesson(NamedTuple):
    batches: list[Batch]  # This process's share, which may be none.
    tokens: int  # Target tokens in the whole update.
    place: tuple[int, int, float]  # The epoch, batch and epochs of the `Position` after it.


def lessons(
    store: TokenStore, config: Config, bos: int, start: Position, team: Team
) -> Iterator[Lesson]:
    """Without end. An update has the same sentences however many processes now share it."""
    training, first = config.training, start.batch
    size = training.accumulate * start.processes
    weights = config.data.weights or [1.0] * len(store.corpus_sizes)
    corpora = list(zip(store.corpus_sizes, weights, strict=True))
    for epoch in count(start.epoch):
        random = np.random.default_rng([training.seed, epoch, 1])  # Not that of the batches.
        text = reverse_pairs(store, random) if epoch < training.two_way_epochs else store
        lengths = text.lengths.max(axis=1)
        plan = epoch_batches(lengths, training.batch_tokens, training.seed, epoch, corpora)
        for at in range(first, len(plan), size):
            group, end = plan[at : at + size], at + size
            yield Lesson(
                [text.batch(pairs, bos) for pairs in team.share(group)],
                sum(int(text.lengths[pairs, 1].sum()) for pairs in group),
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
