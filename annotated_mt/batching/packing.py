"""Batches of a few fixed shapes, for a GPU: each row holds several pairs end to end.

`model/packing.py` shows such a row, and how the model keeps its pairs apart.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annotated_mt.batching.batches import Ids, Ints, epoch_order
from annotated_mt.batching.store import EncodedPairs
from annotated_mt.lexicon.sentences import ranges

PAIRS_IN_A_ROW = 5  # Fewer leave more padding, and more make attention cost more.
WINDOW = 64  # The pairs among which a row looks for its next one.
PAIRS_IN_A_LANE = 1000  # `pack` fills one row at a time for each share of this many pairs.
CURRICULUM_STAGES = 16  # A curriculum is packed in up to this many stages,
BATCHES_IN_A_STAGE = 4  # each of at least this many batches.
Widths = tuple[int, int]  # Of a row's source and of its target.


@dataclass(frozen=True)
class PackedBatch:
    source: Ints  # (rows, 3, S): ids, segments and offsets.
    target: Ints  # (rows, 4, T): the same, and the labels. Segment 0 is padding.

    def arrays(self) -> tuple[Ints, Ints]:
        return self.source, self.target

    @property
    def tokens(self) -> int:
        """The number of target tokens without padding, which is what has segment 0."""
        return int(np.count_nonzero(self.target[:, 1]))

    @property
    def size(self) -> int:
        """The number of tokens on the longer side, with padding."""
        return len(self.source) * self.width

    @property
    def width(self) -> int:
        """The number of tokens in one row of the longer side, with padding."""
        return max(self.source.shape[2], self.target.shape[2])

    def split(self, max_size: float) -> Iterator["PackedBatch"]:
        """The same rows, in batches of at most `max_size` padded tokens, or else of one row."""
        rows = max(1, int(min(max_size / self.size, 1) * len(self.source)))
        for at in range(0, len(self.source), rows):
            yield PackedBatch(self.source[at : at + rows], self.target[at : at + rows])


class PackedRows(NamedTuple):
    """Which pairs go into each row of a batch."""

    pairs: Ints  # (rows, most pairs in one): their numbers, and then -1.
    widths: Widths


def row_widths(lengths: NDArray[np.integer], batch_tokens: int) -> list[Widths]:
    """At most three shapes of row for pairs of these (N, 2) lengths, the narrowest first.

    The two widths of each are in the ratio of the two languages, so that both fill up together.
    They are multiples of 8, which tensor cores need.
    """
    mean = lengths.mean(axis=0)
    sizes = (lengths / mean).max(axis=1)  # Each pair's size, where a pair of mean length has 1.
    usual = max(min(PAIRS_IN_A_ROW, batch_tokens / mean.max()), float(np.quantile(sizes, 0.98)))

    def holding(size: float) -> Widths:
        """A row's source and target widths that hold a pair of `size` times the mean lengths. Of
        four candidates, we take the one that best keeps the languages' ratio."""
        sources = 8 * np.ceil(size * mean[0] / 8) + np.arange(0, 32, 8)
        targets = 8 * np.ceil(np.maximum(sources / mean[0] * mean[1] - 4, size * mean[1]) / 8)
        mismatch = np.abs(np.log(sources / mean[0] / (targets / mean[1])))
        best = int((mismatch + 0.05 * sources / sources[0]).argmin())
        return int(sources[best]), int(targets[best])

    widths = [holding(usual)]
    for size in (min(4 * usual, sizes.max()), sizes.max()):
        if (lengths > widths[-1]).any():
            widths.append(holding(size * (1 + 1e-9)))  # Rounding must not make it too narrow.
    return widths


def epoch_rows(
    lengths: NDArray[np.integer],
    widths: Sequence[Widths],
    batch_tokens: int,
    seed: int,
    epoch: int,
    corpora: Sequence[tuple[int, float]] = (),
    left_out: Ids = (),
) -> list[PackedRows]:
    """The packed batches of an epoch, shuffled: a pure function of the seed and the epoch.

    `lengths` has both sides of each pair, and `widths` the shapes that a row may have. `corpora`
    and `left_out` are as for `epoch_order`.
    """
    random = np.random.default_rng([seed, epoch])
    order = epoch_order(len(lengths), random, corpora, left_out)
    return shuffled_rows(order, lengths, widths, batch_tokens, random)


def curriculum_rows(
    curriculum: Sequence[Ints],
    share: float,
    lengths: NDArray[np.integer],
    widths: Sequence[Widths],
    batch_tokens: int,
    random: np.random.Generator,
) -> list[PackedRows]:
    """Packed batches that follow a `curriculum` of padded ones, whose first `share` is ordered.

    Rows fill well only from pairs of mixed lengths. So we cut the ordered part into stages, and
    shuffle the pairs within each stage, and within the rest.
    """
    ordered = math.ceil(share * len(curriculum))
    stage_size = max(BATCHES_IN_A_STAGE, ordered // CURRICULUM_STAGES)
    starts = [*range(0, min(ordered + stage_size, len(curriculum)), stage_size), len(curriculum)]
    batches = []
    for start, end in pairwise(starts):
        stage = random.permutation(np.concatenate(curriculum[start:end]))
        batches += shuffled_rows(stage, lengths, widths, batch_tokens, random)
    return batches


def shuffled_rows(
    pairs: Ints,
    lengths: NDArray[np.integer],
    widths: Sequence[Widths],
    batch_tokens: int,
    random: np.random.Generator,
) -> list[PackedRows]:
    """Batches in a random order that hold all these shuffled `pairs`. A pair that is too long
    for the narrowest shape goes into the first shape that holds it."""
    batches = []
    for shape in reversed(range(len(widths))):
        if shape:
            is_chosen = (lengths[pairs] > widths[shape - 1]).any(axis=1)
        else:  # The narrowest shape takes all that are left.
            is_chosen = np.ones(len(pairs), dtype=bool)
        if not is_chosen.any():
            continue
        rows_in_batch = max(1, batch_tokens // max(widths[shape]))
        # Long pairs leave gaps, so short ones come along: as many tokens again, and enough to
        # fill the last batch.
        tokens = lengths[pairs].sum(axis=1)
        room = rows_in_batch * sum(widths[shape])
        long_tokens = tokens[is_chosen].sum()
        short_tokens = np.ceil(2 * long_tokens / room) * room * 0.95 - long_tokens
        is_chosen |= np.where(is_chosen, 0, tokens).cumsum() <= short_tokens
        chosen = random.permutation(pairs[is_chosen])
        pairs = pairs[~is_chosen]
        rows = pack(lengths[chosen], widths[shape])
        rows = random.permutation(np.where(rows < 0, -1, chosen[rows]))
        # All batches of a shape have as many rows. The empty ones are spread over them all.
        rows = np.pad(rows, ((0, -len(rows) % rows_in_batch), (0, 0)), constant_values=-1)
        groups = rows.reshape(rows_in_batch, -1, rows.shape[1]).swapaxes(0, 1)
        batches += [PackedRows(group, widths[shape]) for group in groups]
    return [batches[index] for index in random.permutation(len(batches))]


def pack(lengths: NDArray[np.integer], widths: Widths) -> Ints:
    """Pack pairs of these (N, 2) lengths into few rows of these source and target `widths`. Each
    row of the result has its pairs' indices in `lengths`, and then -1.

    A row takes, of a window of waiting pairs, the one that leaves it fullest and most level,
    until none fits. So that NumPy does the work, many *lanes* do this at once. Each has an open
    row and a window of its own, which it refills from the pairs that no lane has seen yet.
    """
    total = len(lengths)
    lanes = np.arange(max(1, total // PAIRS_IN_A_LANE))
    # (2, total + 1): lengths as shares of a row. The last entry means no pair, and fits nowhere.
    sizes = np.append(lengths / widths, [[2, 2]], axis=0).T.astype(np.float32)
    window = np.minimum(np.arange(len(lanes) * WINDOW), total).reshape(WINDOW, -1).T.copy()
    window_sizes = np.ascontiguousarray(sizes[:, window])  # (2, lanes, WINDOW)
    filled = np.zeros((2, len(lanes), 1), np.float32)  # Both sides of each lane's open row.
    open_row = lanes.copy()  # The number of each lane's open row.
    row_of_pair = np.empty(total, np.int64)
    next_pair = window.size
    next_row = len(lanes)
    placed = 0
    while placed < total:
        source, target = filled + window_sizes
        fuller, emptier = np.maximum(source, target), np.minimum(source, target)
        merit = (2 + 2 * emptier - fuller) * (fuller <= np.float32(1 + 1e-6))
        best = merit.argmax(axis=1)
        fits = merit[lanes, best] > 0

        # A lane in which a pair fits takes it, and refills that slot of its window.
        taking, slots = lanes[fits], best[fits]
        row_of_pair[window[taking, slots]] = open_row[taking]
        filled[:, taking, 0] += window_sizes[:, taking, slots]
        refills = np.minimum(next_pair + np.arange(len(taking)), total)
        window[taking, slots] = refills
        window_sizes[:, taking, slots] = sizes[:, refills]
        next_pair += len(taking)
        placed += len(taking)

        # Any other lane closes its row, and opens a new one.
        closing = lanes[~fits]
        filled[:, closing] = 0
        open_row[closing] = next_row + np.arange(len(closing))
        next_row += len(closing)
    counts = np.bincount(row_of_pair)
    counts = counts[counts > 0]
    rows = np.full((len(counts), counts.max()), -1)
    rows[np.arange(counts.max()) < counts[:, None]] = row_of_pair.argsort(kind="stable")
    return rows


def packed_batch(text: EncodedPairs, widths: Widths, bos: int, rows: Ints) -> PackedBatch:
    """Build the batch in which each row holds several pairs of `text` end to end. Each of `rows`
    has the numbers of its pairs, and then -1. `bos` is the id of the start marker."""
    source, target = (packed_side(text, side, widths[side], rows) for side in (0, 1))
    labels, segments, offsets = target
    # The decoder reads each target shifted by one, as in `Batch`.
    is_first = offsets + np.arange(widths[1]) == 0
    shifted = np.where(is_first, bos, np.roll(labels, 1, axis=1))
    return PackedBatch(np.stack(source, axis=1), np.stack([shifted, segments, offsets, labels], 1))


def packed_side(text: EncodedPairs, side: int, width: int, rows: Ints) -> list[Ints]:
    """The ids, segments and offsets of a packed batch's sources (side 0) or targets (side 1).

    Each is (rows, width). `rows` has the numbers of each row's pairs, and then -1. A token's
    segment says which sentence of its row it is in, from 1, or is 0 for padding. Its offset plus
    its column is its position in that sentence.
    """
    is_pair = rows >= 0
    slot_lengths = np.where(is_pair, text.lengths[rows, side], 0).astype(np.int64)
    pairs, lengths = rows[is_pair], slot_lengths[is_pair]
    first_columns = (slot_lengths.cumsum(axis=1) - slot_lengths)[is_pair]
    segments = np.nonzero(is_pair)[1] + 1

    places = ranges(text.ends[pairs, side] - lengths, lengths)
    array_numbers = text.array_numbers()[pairs, side].repeat(lengths)
    ids = np.empty_like(places)
    for number, array in enumerate(text.ids):
        in_array = np.flatnonzero(array_numbers == number)
        ids[in_array] = array[places[in_array]]

    is_token = np.arange(width) < slot_lengths.sum(axis=1, keepdims=True)
    tables = [np.zeros(is_token.shape, np.int64) for _ in range(3)]
    tables[0][is_token] = ids
    tables[1][is_token] = segments.repeat(lengths)
    tables[2][is_token] = -first_columns.repeat(lengths)
    return tables
