"""Batches of a few fixed shapes, which a GPU can replay: each row holds several pairs end to end.

    source     A   dog </s> Two cats sleep </s>  .
    segments   1   1   1    2   2    2     2     0

A position attends only within its segment, so a pair's loss is what it would be alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annotated_mt.batching.batches import Ints, epoch_order
from annotated_mt.batching.store import EncodedPairs

PAIRS_IN_A_ROW = 5  # Fewer leave more padding, and more make attention cost more.
WINDOW = 64  # The pairs among which a row looks for its next one.
Widths = tuple[int, int]  # Of a row's source and of its target.


@dataclass(frozen=True)
class PackedBatch:
    source: Ints  # (rows, 3, S): ids, segments, and minus the column at which each segment starts.
    target: Ints  # (rows, 4, T): the same, and the labels. Segment 0 is padding.

    def arrays(self) -> tuple[Ints, Ints]:
        return self.source, self.target

    @property
    def tokens(self) -> int:
        return int(np.count_nonzero(self.target[:, 1]))

    @property
    def size(self) -> int:
        """Padded tokens on the longer side."""
        return len(self.source) * max(self.source.shape[2], self.target.shape[2])

    def split(self, max_size: float) -> Iterator["PackedBatch"]:
        """The same rows, in parts no larger than `max_size` or else of one row."""
        rows = max(1, int(min(max_size / self.size, 1) * len(self.source)))
        for at in range(0, len(self.source), rows):
            yield PackedBatch(self.source[at : at + rows], self.target[at : at + rows])


class Rows(NamedTuple):
    """The plan of a batch."""

    pairs: Ints  # (rows, most pairs in one): their numbers, and then -1.
    widths: Widths


def row_widths(lengths: NDArray[np.integer], batch_tokens: int) -> list[Widths]:
    """At most three shapes of row for pairs of these (N, 2) lengths, the narrowest first.

    The two widths of each are in the ratio of the two languages, so that both fill up together.
    They are multiples of 8, which tensor cores need.
    """
    mean = lengths.mean(axis=0)
    sizes = (lengths / mean).max(axis=1)  # In mean pairs.
    usual = max(min(PAIRS_IN_A_ROW, batch_tokens / mean.max()), float(np.quantile(sizes, 0.98)))

    def holding(size: float) -> Widths:
        sources = 8 * np.ceil(size * mean[0] / 8) + np.arange(0, 32, 8)
        targets = 8 * np.ceil(np.maximum(sources / mean[0] * mean[1] - 4, size * mean[1]) / 8)
        mismatch = np.abs(np.log(sources / mean[0] / (targets / mean[1])))
        best = int((mismatch + 0.05 * sources / sources[0]).argmin())
        return int(sources[best]), int(targets[best])

    widths = [holding(usual)]
    for size in (min(4 * usual, sizes.max()), sizes.max()):
        if (lengths > widths[-1]).any():
            widths.append(holding(size * (1 + 1e-9)))
    return widths


def epoch_rows(
    lengths: NDArray[np.integer],
    widths: Sequence[Widths],
    batch_tokens: int,
    seed: int,
    epoch: int,
    corpora: Sequence[tuple[int, float]] = (),
) -> list[Rows]:
    """`epoch_batches` for packing, and like it a pure function of the seed and the epoch."""
    random = np.random.default_rng([seed, epoch])
    order, batches = epoch_order(len(lengths), random, corpora), []
    for index in reversed(range(len(widths))):
        own = (lengths[order] > widths[index - 1]).any(axis=1) if index else order >= 0
        if not own.any():
            continue
        count = max(1, batch_tokens // max(widths[index]))
        # Long pairs leave gaps, so short ones come along: as many tokens again, and enough to
        # fill the last batch.
        tokens, room = lengths[order].sum(axis=1), count * sum(widths[index])
        wanted = np.ceil(2 * tokens[own].sum() / room) * room * 0.95 - tokens[own].sum()
        own |= np.where(own, 0, tokens).cumsum() <= wanted
        chosen, order = random.permutation(order[own]), order[~own]
        rows = pack(lengths[chosen], widths[index])
        rows = random.permutation(np.where(rows < 0, -1, chosen[rows]))
        # All batches of a shape have as many rows. The empty ones are spread over them all.
        rows = np.pad(rows, ((0, -len(rows) % count), (0, 0)), constant_values=-1)
        groups = rows.reshape(count, -1, rows.shape[1]).swapaxes(0, 1)
        batches += [Rows(group, widths[index]) for group in groups]
    return [batches[index] for index in random.permutation(len(batches))]


def pack(lengths: NDArray[np.integer], widths: Widths) -> Ints:
    """Rows of the numbers of these pairs, with -1 after the last of each.

    A row takes, of the next `WINDOW` pairs, the one that leaves the least room on its emptier
    side, until none fits. Many lanes do so at once, each with its own share of the pairs.
    """
    total, full = len(lengths), np.float32(1 + 1e-6)
    lanes = np.arange(max(1, total // (400 * PAIRS_IN_A_ROW)))
    # Lengths as shares of a row. The entry after the last pair fits nowhere.
    source, target = np.append(lengths / widths, [[2, 2]], axis=0).T.astype(np.float32)
    window = np.minimum(np.arange(len(lanes) * WINDOW), total).reshape(WINDOW, -1).T.copy()
    used, row = np.zeros((2, len(lanes), 1), np.float32), lanes.copy()
    rows, coming, opened = np.empty(total + 1, np.int64), window.size, len(lanes)
    while (has_more := window.min(axis=1) < total).any():
        a, b = used[0] + source[window], used[1] + target[window]
        # Among those that fit, the fuller the better, and the more level the better.
        merit = np.where(np.maximum(a, b) <= full, 1 + 2 * np.minimum(a, b) - np.maximum(a, b), -1)
        best = merit.argmax(axis=1)
        fits = merit[lanes, best] >= 0
        taking, closing = lanes[fits], lanes[~fits & has_more]
        rows[window[taking, best[taking]]] = row[taking]
        used[:, taking, 0] = a[taking, best[taking]], b[taking, best[taking]]
        window[taking, best[taking]] = np.minimum(coming + np.arange(len(taking)), total)
        used[:, closing], row[closing] = 0, opened + np.arange(len(closing))
        coming, opened = coming + len(taking), opened + len(closing)
    order, counts = rows[:total].argsort(kind="stable"), np.bincount(rows[:total])
    packed = np.full((len(counts), counts.max()), -1)
    packed[np.arange(counts.max()) < counts[:, None]] = order
    return packed[counts > 0]


def packed_batch(text: EncodedPairs, widths: Widths, bos: int, rows: Ints) -> PackedBatch:
    """The decoder reads each target shifted by one, as in `Batch`."""
    row, slot = np.nonzero(rows >= 0)
    pairs, sides = rows[row, slot], []
    for side, width in enumerate(widths):
        every = np.where(rows >= 0, text.lengths[rows, side], 0).astype(np.int64)
        lengths, starts = every[row, slot], (every.cumsum(axis=1) - every)[row, slot]
        owner = np.repeat(np.arange(len(pairs)), lengths)  # For each token, its pair,
        place = np.arange(len(owner)) - (lengths.cumsum() - lengths)[owner]  # and where in it.
        at, ids = (text.ends[pairs, side] - lengths)[owner] + place, np.empty_like(place)
        arrays = text.sides()[pairs, side][owner]
        for number, array in enumerate(text.ids):
            ids[arrays == number] = array[at[arrays == number]]
        facts = [ids, slot[owner] + 1, -starts[owner]]
        facts = [np.where(place, np.roll(ids, 1), bos), *facts[1:], ids] if side else facts
        sides.append(np.zeros((len(rows), len(facts), width), np.int64))
        sides[side][row[owner], :, starts[owner] + place] = np.stack(facts, axis=1)
    return PackedBatch(*sides)
