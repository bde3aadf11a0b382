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
        length, band = q.size(2), Band.of(q.size(2), self.stride, 1, self.causal)
        q = band.queries(q * self.d_k**-0.5)  # (B, H, rows, l, d_k)

        def columns(x: Tensor) -> Tensor:
            return band.queries(x).transpose(2, 3)  # (B, H, l, rows, d_k)

        distances = band.distances(q.device)
        near = (distances < self.stride) & (distances > (-1 if self.causal else -self.stride))
        local = hide(q @ band.keys(k).mT, near & band.keys(real).mT)

        rows = torch.arange(q.size(2), device=q.device)  # Its own row is in the local pattern.
        others = rows < rows.unsqueeze(1) if self.causal else rows != rows.unsqueeze(1)
        strided = hide(q.transpose(2, 3) @ columns(k).mT, others & columns(real).mT)

        weights = torch.cat([local, strided.transpose(2, 3)], dim=-1).softmax(dim=-1)
        local, strided = dropout(weights, self.p).split([local.size(-1), len(rows)], dim=-1)
        heads = local @ band.keys(v) + (strided.transpose(2, 3) @ columns(v)).transpose(2, 3)
        return from_blocks(heads, length)

    def for_one_query(self, position: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """In decoding, a query fetches just the keys of its two patterns."""
        column = range(position % self.stride, position, self.stride)
        local = range(max(0, position - self.stride + 1), position + 1)
        chosen = torch.tensor([*column, *local], device=q.device)
        keys, values = (each.index_select(2, chosen) for each in (k, v))
        scores = q * self.d_k**-0.5 @ keys.mT
        return dropout(scores.softmax(dim=-1), self.p) @ values
