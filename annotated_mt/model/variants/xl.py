"""Transformer-XL (Dai et al., 2019): segments with a memory, and relative positions.

A segment attends to itself and to the layer's inputs for the segments before, which are a
memory: gradients do not flow back into them. Each layer so reaches further back. Scores
depend on the distance i - j, through its sinusoid R and two learned vectors u and v:

    score(i, j) = ((q_i + u) . k_j + (q_i + v) . W_R R[i - j]) / sqrt(d_k)

The paper runs one segment at a time. A layer's memory comes from the layer below, so we
can run all segments of a layer at once, with the same result. The paper has no encoder:
ours also remembers the segments that follow. `model.positions = "none"` takes the absolute
positions out of the embeddings, as the paper does.
"""

from typing import Any

import torch
from torch import Tensor, nn

from annotated_mt.model.attention import split_heads
from annotated_mt.model.dropout import dropout
from annotated_mt.model.positions import sinusoids
from annotated_mt.model.variants.blocks import Band, BlockAttention, from_blocks, hide


class XLAttention(BlockAttention):
    def __init__(self, *shape: Any, window: int, memory: int, **role: Any) -> None:
        """`shape` and `role` are the arguments of `SelfAttention`. A segment has `window`
        positions, and remembers `memory` other segments."""
        super().__init__(*shape, **role)
        self.segment, self.memory = window, memory
        self.d_model = self.w_q.in_features
        width = self.heads * self.d_k
        self.w_r = nn.Linear(self.d_model, width, bias=False)
        self.content_bias = nn.Parameter(torch.zeros(width))  # u
        self.position_bias = nn.Parameter(torch.zeros(width))  # v

    def in_blocks(self, x: Tensor, q: Tensor, k: Tensor, v: Tensor, real: Tensor) -> Tensor:
        """The heads' outputs, (B, H, T, d_k), where each segment attends to itself and to the
        segments that it remembers. `real` is False at padding."""
        band = Band.of(x.size(1), self.segment, self.memory, self.causal)
        keys, values = band.keys(k), band.keys(v)  # (B, H, segments, width, d_k)
        distances = band.distances(x.device)
        allowed = band.keys(real).mT
        if self.causal:
            allowed = allowed & (distances >= 0)
        if band.before and x.requires_grad:
            # No gradient may flow into the memory, so its keys and values come from a detached x.
            in_own_segment = ((distances[0] <= 0) & (distances[0] > -band.size)).unsqueeze(1)
            k, v = self.project(x.detach(), self.w_k, self.w_v)
            keys = keys.where(in_own_segment, band.keys(k))
            values = values.where(in_own_segment, band.keys(v))
        scores = self.scores(band.queries(q), keys, band.before * band.size)
        weights = hide(scores, allowed).softmax(-1)
        return from_blocks(dropout(weights, self.p) @ values, x.size(1))

    def for_one_query(self, position: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """The heads' outputs, (B, H, 1, d_k), for the query at `position` in decoding. It sees its
        own segment so far, and the `memory` segments before that."""
        first = max(0, position // self.segment - self.memory) * self.segment
        keys, values = k[:, :, first : position + 1], v[:, :, first : position + 1]
        scores = self.scores(q.unsqueeze(2), keys.unsqueeze(2), position - first).squeeze(2)
        return dropout(scores.softmax(dim=-1), self.p) @ values

    def scores(self, q: Tensor, k: Tensor, offset: int) -> Tensor:
        """Transformer-XL's scores, (B, H, segments, queries, keys), from content and distance:

            score(i, j) = ((q_i + u) . k_j + (q_i + v) . W_R R[i - j]) / sqrt(d_k)

        The first query lies `offset` positions after the first key. Each distance's sinusoid R is
        projected once, and each pair of a query and a key then looks its own up.
        """
        queries, keys = q.size(3), k.size(3)
        device = q.device
        distances = torch.arange(offset - keys + 1, offset + queries, device=device)
        r = split_heads(self.w_r(sinusoids(distances, self.d_model).unsqueeze(0)), self.heads)[0]
        u, v = (b.view(self.heads, 1, 1, -1) for b in (self.content_bias, self.position_bias))
        by_distance = torch.einsum("bhsqd,hnd->bhsqn", q + v, r)
        i, j = torch.arange(queries, device=device), torch.arange(keys, device=device)
        lookup = (i.unsqueeze(1) - j + keys - 1).expand(*q.shape[:3], -1, -1)
        return ((q + u) @ k.mT + by_distance.gather(-1, lookup)) * self.d_k**-0.5
