"""The batches of each update, made ready while the update before is running."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from typing import NamedTuple, TypeVar

import numpy as np

from annotated_mt.batching.augmentation import TypedText, reverse_pairs
from annotated_mt.batching.batches import Batch, Ints, epoch_batches, short_first
from annotated_mt.batching.mixture import epoch_weights
from annotated_mt.batching.packing import PackedBatch, epoch_rows, packed_batch, row_widths
from annotated_mt.batching.store import EncodedPairs, TokenStore
from annotated_mt.config import Config
from annotated_mt.training.distributed import World

T = TypeVar("T")


class Update(NamedTuple):
    batches: Sequence[Batch | PackedBatch]  # This process's share, which may be none.
    tokens: int  # Target tokens in the shares of all the processes.
    rdrop: bool = False
    after: tuple[int, int, float] = (0, 0, 0.0)  # The next epoch and batch, and both as one number.

    @classmethod
    def of(cls, *batches: Batch | PackedBatch) -> "Update":
        return cls(list(batches), sum(batch.tokens for batch in batches))


def updates(
    store: TokenStore,
    config: Config,
    bos: int,
    start: tuple[int, int],
    size: int,
    world: World,
    typed: Sequence[TypedText] = (),
) -> Iterator[Update]:
    """Without end, from an epoch and a batch in it. An update has `size` batches, and so the
    same sentences however many processes now share it."""
    training, (first_epoch, first) = config.training, start
    for epoch in count(first_epoch):
        text, plan = plan_epoch(store, config, epoch, bos, typed)
        for at in range(first, len(plan), size):
            (group, makers), end = zip(*plan[at : at + size], strict=True), at + size
            yield Update(
                [makers[index](pairs) for index, pairs in world.shard(group)],
                sum(int(text.lengths[pairs[pairs >= 0], 1].sum()) for pairs in group),
                # R-Drop halves the speed, so it waits until there is something to overfit.
                bool(training.rdrop) and epoch >= training.two_way_epochs,
                (epoch, end, epoch + end / len(plan))
                if end < len(plan)
                else (epoch + 1, 0, epoch + 1.0),
            )
        first = 0


def plan_epoch(
    store: TokenStore, config: Config, epoch: int, bos: int, typed: Sequence[TypedText] = ()
) -> tuple[EncodedPairs, list[tuple[Ints, Callable[[Ints], Batch | PackedBatch]]]]:
    """The epoch's text. For each batch, its pairs' numbers and what makes a batch of them."""
    training, weights = config.training, epoch_weights(store.parts, config.data)
    corpora = [(part.pairs, weight) for part, weight in zip(store.parts, weights, strict=True)]
    if store.replayed:
        shown = sum(size * weight for size, weight in corpora)
        corpora.append((store.replayed, training.replay * shown / store.replayed))
    random = np.random.default_rng([training.seed, epoch, 1])  # Not that of the batches.
    two_way = epoch < training.two_way_epochs
    text = reverse_pairs(store, random) if two_way else store
    for change in typed:
        text = change(text, random)
    how = training.batch_tokens, training.seed, epoch, corpora
    if not training.packing:
        plan = epoch_batches(longer := text.lengths.max(axis=1), *how)
        if training.curriculum and epoch == 0:
            plan = short_first(plan, longer, training.curriculum, random)
        return text, [(pairs, partial(text.batch, bos=bos)) for pairs in plan]
    # The shapes must be the same in each epoch, whichever pairs it reverses.
    lengths = np.concatenate([store.lengths, store.lengths[:, ::-1]]) if two_way else store.lengths
    rows = epoch_rows(text.lengths, row_widths(lengths, training.batch_tokens), *how)
    return text, [(pairs, partial(packed_batch, text, widths, bos)) for pairs, widths in rows]


def prefetched(items: Iterator[T]) -> Generator[T, None, None]:
    with ThreadPoolExecutor(1, "amt-feed") as pool:
        coming = pool.submit(next, items)
        while True:
            item, coming = coming.result(), pool.submit(next, items)
            yield item
