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
        """`shape` and `role` are the arguments of `SelfAttention`. Each of the `hash_rounds` gets a
        fixed random rotation, which sorts the keys into so many `buckets`."""
        super().__init__(*shape, **role)
        del self.w_k  # The keys are made from the queries.
        self.window, self.buckets = window, buckets
        rotations = torch.randn(hash_rounds, self.heads, self.d_k, buckets // 2)
        self.register_buffer("rotations", rotations)

    def qkv(self, x: Tensor, start: int) -> tuple[Tensor, Tensor, Tensor]:
        """The queries, keys and values of x, whose first position is `start`. The keys are the
        queries at unit length, so that a position's query and key hash alike."""
        q, v = self.project(x, self.w_q, self.w_v)
        q = self.rotate(q, start)
        # At unit length, the keys have had their 1 / sqrt(d_k).
        return q, normalize(q, dim=-1).to(q.dtype), v

    def hash(self, k: Tensor) -> Tensor:
        """(B, H, T, d_k) -> (rounds, B, H, T): the bucket of each key in each round. Keys at a
        small angle mostly share one."""
        turned = k.detach() @ self.rotations.unsqueeze(1)
        return torch.cat([turned, -turned], dim=-1).argmax(dim=-1)

    def in_blocks(self, x: Tensor, q: Tensor, k: Tensor, v: Tensor, real: Tensor) -> Tensor:
        """The heads' outputs, (B, H, T, d_k), where each query sees nearby keys of its bucket.

        Each round sorts the positions by bucket, attends within a band of that order, and sorts
        the result back. `real` is False at padding. The projections are all that we need of x.
        """
        length = q.size(2)
        band = Band.of(length, self.window, 1, self.causal)
        # Padding gets a bucket of its own, after the others.
        buckets = self.hash(k).masked_fill(~real.squeeze(-1), self.buckets)
        orders = buckets.argsort(dim=-1, stable=True)
        ranks = orders.argsort(dim=-1)
        # With gaps between the buckets, two positions meet exactly when their places are near.
        # The gap before the first keeps it from the zeros that lie outside the sequence.
        places = (ranks + (1 + buckets) * (self.window + 1)).int().movedim(0, -1)
        itself = band.distances(q.device) == 0

        outputs, log_totals = [], []
        for number, (order, rank) in enumerate(zip(orders, ranks, strict=True)):
            allowed = self.first_meetings(band, reorder(places, order), number)
            scores = (band.queries(reorder(q, order)) @ band.keys(reorder(k, order)).mT).float()
            scores = hide(scores, allowed).masked_fill(itself, LAST_RESORT)
            weights = dropout(scores.softmax(dim=-1), self.p).to(v.dtype)
            heads = weights @ band.keys(reorder(v, order))
            outputs.append(reorder(from_blocks(heads, length), rank))
            log_total = scores.logsumexp(-1, keepdim=True)
            log_totals.append(reorder(from_blocks(log_total, length), rank))
        # Weighing each round by its softmax's denominator makes one softmax over them all.
        round_weights = torch.stack(log_totals).softmax(dim=0)
        return (round_weights * torch.stack(outputs)).sum(dim=0).to(v.dtype)

    def first_meetings(self, band: Band, places: Tensor, this_round: int) -> Tensor:
        """(B, H, blocks, size, width): whether each query meets each key in this round of hashing
        and in no earlier one, so that no pair counts twice.

        `places` is (B, H, T, rounds), and says where each position stands in each round's order.
        """
        query_places, key_places = band.queries(places), band.keys(places)

        def meet_in(number: int) -> Tensor:
            return self.near(query_places[..., number, None] - key_places[..., None, :, number])

        allowed = meet_in(this_round)
        for earlier in range(this_round):
            allowed = allowed & ~meet_in(earlier)
        return allowed

    def near(self, distances: Tensor) -> Tensor:
        """Whether a query sees keys that lie these `distances` before it in its bucket. A negative
        distance is a later key, which only the encoder sees."""
        return (distances <= self.window) & (distances >= (0 if self.causal else -self.window))

    def for_one_query(self, position: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """The heads' outputs, (B, H, 1, d_k), for the query at `position` in decoding. It sees the
        last `window` keys of its bucket in each round, which we find by counting back."""
        keys, values = k.narrow(2, 0, position + 1), v.narrow(2, 0, position + 1)
        buckets = self.hash(keys)
        in_bucket = buckets == buckets[..., -1:]  # The last key is the query's own.
        distances = in_bucket.sum(dim=-1, keepdim=True) - in_bucket.cumsum(dim=-1)
        allowed = (in_bucket & self.near(distances)).any(dim=0)
        scores = hide((q @ keys.mT).float(), allowed.unsqueeze(2))
        scores[..., -1] = LAST_RESORT
        return dropout(scores.softmax(dim=-1), self.p).to(values.dtype) @ values


def reorder(x: Tensor, order: Tensor) -> Tensor:
    """The (B, H, T, d) tensor x, with each head's positions put in its `order`, (B, H, T)."""
    return x.gather(2, order.unsqueeze(-1).expand_as(x))
