"""The Reformer's attention by locality-sensitive hashing (Kitaev et al., 2020).

Softmax gives most weight to the keys that point a query's way. Those can be found by
hashing, since a random rotation R seldom parts two vectors at a small angle:

    bucket(x) = argmax [x R, -x R]

Keys are the queries at unit length, so each position has one bucket. Sorting by bucket
brings a bucket's positions together, and attention then needs only a band of that order.
Several rounds, each with its own R, make it less likely that a close key is missed.

The paper cuts the sorted order into chunks. Where the cuts fall depends on later pieces
and on padding, so we count instead: a query sees the last `window` earlier positions of
its bucket and, in the encoder, as many later ones. R is drawn once and saved with the
model. As in the paper, a position attends to itself only if it sees nothing else.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from annotated_mt.model.dropout import dropout
from annotated_mt.model.variants.blocks import Band, BlockAttention, from_blocks, hide

LAST_RESORT = -1e4  # The score of a position for itself.


class LSHAttention(BlockAttention):
    rotations: Tensor

    def __init__(
        self, *shape: Any, window: int, buckets: int, hash_rounds: int, **role: Any
    ) -> None:
        super().__init__(*shape, **role)
        del self.w_k
        self.window, self.buckets = window, buckets
        rotations = torch.randn(hash_rounds, self.heads, self.d_k, buckets // 2)
        self.register_buffer("rotations", rotations)

    def qkv(self, x: Tensor, start: int) -> tuple[Tensor, Tensor, Tensor]:
        q, v = self.project(x, self.w_q, self.w_v)
        q = self.rotate(q, start)
        # At unit length, the keys have had their 1 / sqrt(d_k).
        return q, normalize(q, dim=-1).to(q.dtype), v

    def hash(self, k: Tensor) -> Tensor:
        """(B, H, T, d_k) -> (rounds, B, H, T) buckets."""
        turned = k.detach() @ self.rotations.unsqueeze(1)
        return torch.cat([turned, -turned], dim=-1).argmax(dim=-1)

    def in_blocks(self, x: Tensor, q: Tensor, k: Tensor, v: Tensor, real: Tensor) -> Tensor:
        length, band = q.size(2), Band.of(q.size(2), self.window, 1, self.causal)
        buckets = self.hash(k).masked_fill(~real.squeeze(-1), self.buckets)  # Padding's own.
        orders = buckets.argsort(dim=-1, stable=True)
        ranks = orders.argsort(dim=-1)
        # With gaps between the buckets, two positions meet exactly when their places are near.
        # The gap before the first keeps it from the zeros that lie outside the sequence.
        places = (ranks + (1 + buckets) * (self.window + 1)).int().movedim(0, -1)
        itself = band.distances(q.device) == 0

        outputs, log_totals = [], []
        for number, (order, rank) in enumerate(zip(orders, ranks, strict=True)):
            sorted_places = take(places, order)
            ours, theirs = band.queries(sorted_places), band.keys(sorted_places)
            meet = [
                self.near(ours[..., r, None] - theirs[..., None, :, r]) for r in range(number + 1)
            ]
            allowed = meet.pop()
            for earlier in meet:  # A pair counts once, in the first round that finds it.
                allowed = allowed & ~earlier
            scores = (band.queries(take(q, order)) @ band.keys(take(k, order)).mT).float()
            scores = hide(scores, allowed).masked_fill(itself, LAST_RESORT)
            heads = dropout(scores.softmax(dim=-1), self.p).to(v.dtype) @ band.keys(take(v, order))
            outputs.append(take(from_blocks(heads, length), rank))
            log_totals.append(take(from_blocks(scores.logsumexp(-1, keepdim=True), length), rank))
        # Weighing each round by its softmax's denominator makes one softmax over them all.
        return (
            (torch.stack(log_totals).softmax(dim=0) * torch.stack(outputs)).sum(dim=0).to(v.dtype)
        )

    def near(self, distances: Tensor) -> Tensor:
        return (distances <= self.window) & (distances >= (0 if self.causal else -self.window))

    def for_one_query(self, position: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """In decoding, a query counts back through its buckets. There is nothing to sort."""
        keys, values = (each.narrow(2, 0, position + 1) for each in (k, v))
        buckets = self.hash(keys)
        same = buckets == buckets[..., -1:]
        later = same.sum(dim=-1, keepdim=True) - same.cumsum(dim=-1)
        scores = hide((q @ keys.mT).float(), (same & self.near(later)).any(dim=0).unsqueeze(2))
        scores[..., -1] = LAST_RESORT
        return dropout(scores.softmax(dim=-1), self.p).to(values.dtype) @ values


def take(x: Tensor, order: Tensor) -> Tensor:
    """The positions of (B, H, T, d) in the order (B, H, T)."""
    return x.gather(2, order.unsqueeze(-1).expand_as(x))
