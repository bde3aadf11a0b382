"""T5's relative positions (Raffel et al., 2020): each head adds to a score a learned number that
depends on how far the key is from the query. All the layers of a stack share those numbers."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from annotated_mt.kernels.tensors import arange
from annotated_mt.model.attention import SelfAttention


class Distances(nn.Module):
    """A learned bias for each head and each bucket of distances between a query and a key.

    Near distances have a bucket each. Far ones share buckets that grow up to the `reach`.

    The encoder gives half of its buckets to the keys after the query.
    """

    def __init__(self, heads: int, buckets: int, reach: int, causal: bool) -> None:
        super().__init__()
        self.bias = nn.Parameter(nearness(heads, buckets, reach, causal).unsqueeze(0))
        self.reach, self.causal = reach, causal

    def forward(self, queries: int, keys: int) -> Tensor:
        """(1, H, queries, keys): the bias of each score, by the key's distance from the query. The
        arguments are counts, and the queries are the last of the keys' positions."""
        positions = arange(0, keys, like=self.bias)
        ahead = positions - positions.narrow(0, keys - queries, queries).unsqueeze(1)
        distance = ahead.abs()
        one_way = self.bias.size(2) // (1 if self.causal else 2)  # The buckets for one side.
        near = one_way // 2  # Distances below this have a bucket each.
        # The other buckets divide the distances from there to the reach, on a logarithmic scale.
        share = (distance.clamp(min=near) / near).log() / math.log(self.reach / near)
        far_bucket = (near + (share * (one_way - near)).long()).clamp(max=one_way - 1)
        bucket = distance.where(distance < near, far_bucket)
        if not self.causal:  # Keys after the query have the second half of the buckets.
            bucket = bucket.where(ahead <= 0, bucket + one_way)
        return self.bias.index_select(2, bucket.flatten()).unflatten(2, (queries, keys))


def nearness(heads: int, buckets: int, reach: int, causal: bool) -> Tensor:
    """The (H, buckets) biases of a fresh model, so that it need not learn to look nearby.

    A key's weight falls with a power of its distance, steeply in the first head and gently in
    the last. In the encoder, the first head also prefers to look back, and the second ahead.
    """
    one_way = buckets // (1 if causal else 2)  # The buckets for the keys on one side.
    near = one_way // 2  # Distances below this have a bucket each.
    bucket = torch.arange(buckets) % one_way
    far = near * ((bucket - near) / (one_way - near) * math.log(reach / near)).exp()
    distance = far.where(bucket > near, bucket)  # The shortest in each bucket.
    # Not torch.linspace, which can ignore the default device once transformers has loaded a model.
    powers = 2 - 1.75 * torch.arange(heads) / max(heads - 1, 1)
    bias = -powers.unsqueeze(1) * distance.log1p()
    if not causal:
        bias[:1, one_way:] -= 2
        bias[1:2, 1:one_way] -= 2
    return bias


class RelativeAttention(SelfAttention):
    """Self-attention whose scores get the bias of each query's distance from each key."""

    def __init__(self, *shape: Any, causal: bool, distances: Distances) -> None:
        super().__init__(*shape, causal=causal)
        self.distances = distances

    def bias(self, q: Tensor, k: Tensor) -> Tensor:
        """(1, H, queries, keys): what is added to each score, for its key's distance."""
        return self.distances(q.size(2), k.size(2)).to(q.dtype)
