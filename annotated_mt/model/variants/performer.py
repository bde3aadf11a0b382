"""The Performer (Choromanski et al., 2021): linear attention that estimates softmax.

For w drawn from a standard normal distribution,

    exp(q . k) = E[ exp(w . q - |q|^2 / 2) * exp(w . k - |k|^2 / 2) ]

so a mean over random w gives positive features whose dot product is softmax's weight.
That is FAVOR+. We draw the w once and save them with the model, where the paper draws
them again during training. So a sentence always gets the same translation.
"""

from typing import Any

import torch
from torch import Tensor

from annotated_mt.model.variants.linear import LinearAttention

FLOOR = 1e-6  # Under each feature, so that a query's weights can't all underflow.


class PerformerAttention(LinearAttention):
    directions: Tensor

    def __init__(self, *shape: Any, features: int, **role: Any) -> None:
        super().__init__(*shape, **role)
        self.register_buffer("directions", orthogonal_normals(features, self.d_k))

    def phi(self, q: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
        """The queries and keys as positive random features, whose dot product estimates softmax's
        weight exp(q . k / sqrt(d_k)), up to a factor for each query."""
        q, k = q * self.d_k**-0.25, k * self.d_k**-0.25  # Together, softmax's 1 / sqrt(d_k).
        # A factor on all of a query's features cancels, so they may as well add up to 1.
        # The keys get no such help: a factor shared by them would depend on the future.
        query_features = (q @ self.directions.T).softmax(dim=-1)
        key_features = (k @ self.directions.T - k.square().sum(dim=-1, keepdim=True) / 2).exp()
        return query_features + FLOOR / len(self.directions), key_features + FLOOR


def orthogonal_normals(count: int, size: int) -> Tensor:
    """(count, size) random vectors. Each alone is standard normal, but each `size` of them are at
    right angles, which covers the directions more evenly and so lowers an estimate's variance."""
    blocks = [torch.nn.init.orthogonal_(torch.empty(size, size)) for _ in range(0, count, size)]
    return torch.cat(blocks)[:count] * torch.randn(count, size).norm(dim=1, keepdim=True)
