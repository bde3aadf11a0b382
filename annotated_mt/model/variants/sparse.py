"""Strided sparse attention (Child et al., 2019). Write the sequence in rows of l positions:

    . . . x . .       A query q sees the l positions up to its own (the local pattern),
    . . . x . .       and every l-th one before (the strided pattern: its column).
    . . . x x x       So any position reaches any later one within two layers,
    x x x q . .       at a cost of l + T / l keys for each query.

Every head has both patterns, as in the paper's merged head. The encoder has them in both
directions. The paper takes l near sqrt(T). Ours is fixed, so that a sentence's result
can't depend on the longest one in its batch.
"""

from typing import Any

import torch
from torch import Tensor

from annotated_mt.model.dropout import dropout
from annotated_mt.model.variants.blocks import Band, BlockAttention, from_blocks, hide


class SparseAttention(BlockAttention):
    def __init__(self, *shape: Any, window: int, **role: Any) -> None:
        super().__init__(*shape, **role)
        self.stride = window

    def in_blocks(self, x: Tensor, q: Tensor, k: Tensor, v: Tensor, real: Tensor) -> Tensor:
        """The heads' outputs, (B, H, T, d_k), with the sequence written in rows of l = `stride`.

        A query sees the keys fewer than l positions away, and those of its column, under one
        softmax. `real` is False at padding. The projections are all that we need of x.
        """
        length = q.size(2)
        band = Band.of(length, self.stride, 1, self.causal)
        q = band.queries(q * self.d_k**-0.5)  # (B, H, rows, l, d_k)

        def columns(x: Tensor) -> Tensor:
            return band.queries(x).transpose(2, 3)  # (B, H, l, rows, d_k)

        distances = band.distances(q.device)
        near = (distances < self.stride) & (distances > (-1 if self.causal else -self.stride))
        local_scores = hide(q @ band.keys(k).mT, near & band.keys(real).mT)

        rows = torch.arange(q.size(2), device=q.device)
        # A query's own row is in the local pattern already.
        other_rows = rows < rows.unsqueeze(1) if self.causal else rows != rows.unsqueeze(1)
        column_scores = hide(q.transpose(2, 3) @ columns(k).mT, other_rows & columns(real).mT)

        scores = torch.cat([local_scores, column_scores.transpose(2, 3)], dim=-1)
        weights = dropout(scores.softmax(dim=-1), self.p)
        local_weights, column_weights = weights.split([local_scores.size(-1), len(rows)], dim=-1)
        from_local = local_weights @ band.keys(v)
        from_column = (column_weights.transpose(2, 3) @ columns(v)).transpose(2, 3)
        return from_blocks(from_local + from_column, length)

    def for_one_query(self, position: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """The heads' outputs, (B, H, 1, d_k), for the query at `position` in decoding. It fetches
        just the last `stride` keys, and every `stride`-th one before them."""
        column = range(position % self.stride, position, self.stride)
        local = range(max(0, position - self.stride + 1), position + 1)
        chosen = torch.tensor([*column, *local], device=q.device)
        keys, values = k.index_select(2, chosen), v.index_select(2, chosen)
        scores = q * self.d_k**-0.5 @ keys.mT
        return dropout(scores.softmax(dim=-1), self.p) @ values
