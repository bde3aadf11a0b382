"""The twins of attention, of its projections and of its cache."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, scaled_dot_product_attention

from annotated_mt.kernels.tensors import for_products

SPARE_ROOM = 3  # Positions by which a cache grows ahead of need.


def fused_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    p: float = 0.0,
    causal: bool = False,
) -> Tensor | None:
    """torch's kernel, which never holds all the weights at once."""
    queries, keys = q.size(-2), k.size(-2)
    if q.is_cpu and queries <= (128 if q.requires_grad else 16):
        return None  # For short sentences in training, or few queries, plain products are faster.
    causal = causal and queries > 1  # The last position has no future to hide.
    if isinstance(p, Tensor) or (causal and queries < keys):
        return None  # The kernel takes a fixed dropout, and its own mask knows of no past.
    if causal and mask is not None:
        mask, causal = mask.expand(*mask.shape[:-2], queries, keys).tril(), False
    return scaled_dot_product_attention(q, k, v, mask, p, is_causal=causal)


def fused_biased_attention(
    q: Tensor, k: Tensor, v: Tensor, bias: Tensor, p: float
) -> Tensor | None:
    """The kernel takes a bias where it takes a mask."""
    return fused_attention(q, k, v, bias, p)


def fused_projection(attention: Any, x: Tensor, *linears: nn.Module) -> list[Tensor] | None:
    """Queries, keys and values from one product. The weights stay apart, as in the paper and in
    every saved model, and joining them costs little beside the product."""
    if len(linears) == 1 or any(type(w) is not nn.Linear or w._forward_hooks for w in linears):
        return None
    weight, bias = getattr(attention, "joined", None) or join(linears)
    if len(weight) != len(linears) * attention.heads * attention.d_k:
        return None  # It is not these that `prepare_for_search` has joined.
    heads = linear(x, weight, bias).unflatten(-1, (len(linears), attention.heads, attention.d_k))
    return list(for_products(heads.permute(2, 0, 3, 1, 4)).unbind())


def join(linears: Sequence[Any]) -> tuple[Tensor, Tensor | None]:
    bias = None if linears[0].bias is None else torch.cat([w.bias for w in linears])
    return torch.cat([w.weight for w in linears]), bias


def extend_in_place(past: Tensor, length: int, new: Tensor) -> Tensor | None:
    """Grow by a little more than is needed, so that most steps of a search copy nothing."""
    if new.requires_grad:
        return None
    if past.size(2) < length + new.size(2):
        roomier = past.new_empty(*past.shape[:2], length + new.size(2) + SPARE_ROOM, past.size(3))
        roomier.narrow(2, 0, past.size(2)).copy_(past)
        past = roomier
    past.narrow(2, length, new.size(2)).copy_(new)
    return past
