"""Cutting a sequence into blocks, so that a query meets only the keys of nearby blocks."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from annotated_mt.model.attention import SelfAttention
from annotated_mt.model.cache import Cache


class BlockAttention(SelfAttention, ABC):
    """A pattern of attention: in blocks for a whole sequence, and query by query in decoding."""

    def forward(self, x: Tensor, mask: Tensor | None, cache: Cache | None = None) -> Tensor:
        """(B, T, D) -> (B, T, D): self-attention in which each query meets only some of the keys. A
        sequence that starts here is done in blocks, and one that continues a `cache` query by
        query."""
        start = cache.length if cache else 0
        q, k, v = self.qkv(x, start)
        if cache:
            k, v = cache.append(self, k, v)
        if not start:
            return self.join_heads(self.in_blocks(x, q, k, v, real_positions(x, mask)))
        queries = enumerate(q.split(1, dim=2), start)
        outputs = [self.for_one_query(position, query, k, v) for position, query in queries]
        return self.join_heads(torch.cat(outputs, dim=2))

    @abstractmethod
    def in_blocks(self, x: Tensor, q: Tensor, k: Tensor, v: Tensor, real: Tensor) -> Tensor:
        """The heads' outputs, (B, H, T, d_k), for a whole sequence x and its projections. `real` is
        (B or 1, 1, T, 1), and is False at padding."""

    @abstractmethod
    def for_one_query(self, position: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """The heads' outputs, (B, H, 1, d_k), for the one query at `position` in decoding, from the
        keys and values so far."""


def to_blocks(x: Tensor, size: int) -> Tensor:
    """(..., T, d) -> (..., blocks, size, d), with zeros to fill the last block."""
    missing = -x.size(-2) % size
    return (pad(x, (0, 0, 0, missing)) if missing else x).unflatten(-2, (-1, size))


def from_blocks(x: Tensor, length: int) -> Tensor:
    """(..., blocks, size, d) -> (..., length, d): the inverse of `to_blocks`."""
    return x.flatten(-3, -2).narrow(-2, 0, length)


class Band(NamedTuple):
    """Blocks of `size` positions, each of which sees itself and so many `before` and `after`."""

    size: int
    before: int
    after: int

    @classmethod
    def of(cls, length: int, size: int, reach: int, causal: bool) -> "Band":
        """The band for a sequence of this `length`, whose blocks of `size` positions see `reach`
        blocks before them and, unless it is `causal`, as many after them.

        A short sequence is one block, and pays nothing for neighbours that it does not have.
        """
        reach = min(reach, (length - 1) // size)
        return cls(min(size, length), reach, 0 if causal else reach)

    def queries(self, x: Tensor) -> Tensor:
        """(..., T, d) -> (..., blocks, size, d): the positions of each block itself."""
        return to_blocks(x, self.size)

    def keys(self, x: Tensor) -> Tensor:
        """(..., T, d) -> (..., blocks, width, d): the positions that each block sees, which are its
        own and those of its neighbours. Zeros stand for those outside the sequence."""
        blocks = to_blocks(x, self.size)
        if not self.before:
            return blocks
        count = blocks.size(-3)
        padded = pad(blocks, (0, 0, 0, 0, self.before, self.after))
        shifts = range(self.before + 1 + self.after)
        return torch.cat([padded.narrow(-3, shift, count) for shift in shifts], dim=-2)

    def distances(self, device: torch.device) -> Tensor:
        """(size, width): how far each query of a block lies after each key that it sees."""
        keys = torch.arange(-self.before * self.size, (1 + self.after) * self.size, device=device)
        return torch.arange(self.size, device=device).unsqueeze(1) - keys


def real_positions(x: Tensor, mask: Tensor | None) -> Tensor:
    """(B or 1, 1, T, 1): True where x is not padding. This is the padding mask laid out like keys,
    so that it can be cut into blocks as they are."""
    return x.new_ones(1, 1, x.size(1), 1, dtype=torch.bool) if mask is None else mask.mT


def hide(scores: Tensor, allowed: Tensor) -> Tensor:
    """The scores, with the lowest finite number wherever attention is not `allowed`.

    We don't use -inf, since a padded query may have no key at all, and its NaN would spread.
    """
    return scores.masked_fill(~allowed, torch.finfo(scores.dtype).min)
