"""Several sentence pairs in one row, which is how a GPU gets its batches. It is not in the paper.

    source     A   dog </s> Two cats sleep </s>  .
    segments   1   1   1    2   2    2     2     0     Segment 0 is padding.
    offsets    0   0   0   -3  -3   -3    -3     0     A position is its column plus its offset.

The model runs the same code on such rows. Masks keep the pairs apart, and each pair's positions
start again from 0, so a pair gives what it would give alone.
"""

from typing import NamedTuple

from torch import Tensor


class Packing(NamedTuple):
    """The defaults are for one pair in each row."""

    source_segments: Tensor | None = None  # (B, S)
    target_segments: Tensor | None = None  # (B, T)
    source_offsets: Tensor | int = 0  # (B, S)
    target_offsets: Tensor | int = 0  # (B, T)


ONE_PAIR_PER_ROW = Packing()


def within_pairs(mask: Tensor, queries: Tensor | None, keys: Tensor | None) -> Tensor:
    """`mask`, with the keys of other pairs hidden too. `queries` and `keys` are segments."""
    same_pair = pair_mask(queries, keys)
    return mask if same_pair is None else mask & same_pair


def pair_mask(queries: Tensor | None, keys: Tensor | None) -> Tensor | None:
    """(B, 1, queries, keys): a query sees the keys of its own segment. Padding may see any key,
    since a softmax over no keys at all has no value."""
    if queries is None or keys is None:
        return None
    queries, keys = queries.view(len(queries), 1, -1, 1), keys.view(len(keys), 1, 1, -1)
    return (queries == keys) | (queries == 0)
