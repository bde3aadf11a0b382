"""The twins of attention, of its projections and of its cache."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, scaled_dot_product_attention

from annotated_mt.kernels.tensors import for_products
from annotated_mt.kernels.twins import Arguments, Twin, example_tensor

# On a CPU, plain products beat torch's kernel up to these numbers of queries.
PLAIN_QUERIES_IN_TRAINING = 128
PLAIN_QUERIES_IN_SEARCH = 16
SPARE_ROOM = 3  # Positions by which a cache grows ahead of need.


def fused_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    p: float = 0.0,
    causal: bool = False,
    bias: Tensor | None = None,
) -> Tensor:
    """What the plain `attention` returns, from torch's kernel, which never holds all the attention
    weights at once. The mask is True where a key is visible, and `p` is the dropout rate."""
    queries, keys = q.size(-2), k.size(-2)
    causal = causal and queries > 1  # The last position has no future to hide.
    # The kernel's own causal mask can't be combined with another, and knows of no cached past.
    if causal and (mask is not None or bias is not None or queries < keys):
        visible = q.new_ones(queries, keys, dtype=torch.bool).tril(keys - queries)
        mask = visible if mask is None else mask & visible
        causal = False
    if bias is not None:  # The kernel takes either a mask, or numbers to add to the scores.
        mask = bias if mask is None else bias.where(mask, -math.inf)
    return scaled_dot_product_attention(q, k, v, mask, p, is_causal=causal)


def prefers_fused_attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Any = None, p: Any = 0.0, *_: Any, **__: Any
) -> bool:
    """Whether to use `fused_attention` in place of the plain `attention`, whose arguments it gets.

    With a dropout rate `p` we never do, since the kernel draws its own random mask and so could not
    be checked. On a CPU, the kernel is faster only for many queries.
    """
    if isinstance(p, Tensor) or p:
        return False
    most_plain = PLAIN_QUERIES_IN_TRAINING if q.requires_grad else PLAIN_QUERIES_IN_SEARCH
    return not q.is_cpu or q.size(-2) > most_plain


def attention_examples() -> Iterator[Arguments]:
    """Arguments on which `fused_attention` is checked against `attention`, for each way in which
    the model calls it. Some scores are large, to show up an edit that caps them."""
    padding = torch.arange(7) < torch.tensor([7, 3]).view(2, 1, 1, 1)
    for queries, size in (7, 1.0), (2, 40.0):
        q = size * example_tensor(2, 3, queries, 6, seed=1)
        k, v = example_tensor(2, 2, 3, 7, 6, seed=2)
        bias = example_tensor(1, 3, queries, 7, seed=3)
        for mask, causal in (padding, False), (None, True), (padding, True):
            yield q, k, v, mask, 0.0, causal, None
            yield q, k, v, mask, 0.0, causal, bias
    # A long sentence shows an edit that affects only far keys, such as a local window.
    q, k, v = example_tensor(3, 1, 1, 300, 2, seed=4)
    yield q, k, v, None, 0.0, False, None
    yield q[:, :, -1:], k, v, None, 0.0, True, None


FUSED_ATTENTION = Twin(fused_attention, prefers_fused_attention, attention_examples)


def fused_projection(x: Tensor, heads: int, *linears: nn.Linear) -> list[Tensor]:
    """(B, T, D) -> (B, H, T, d_k) by each linear layer, as in `project_heads`, but in one product.

    The layers' weights stay apart, as in the paper and in every saved model. To join them costs
    little beside the product, and for search `prepare_for_search` has done it in advance.
    """
    weight, bias = getattr(linears[0], "joined_weights", None) or join_weights(linears)
    projected = linear(x, weight, bias).unflatten(-1, (len(linears), heads, -1))
    by_layer = projected.permute(2, 0, 3, 1, 4)  # (layers, B, H, T, d_k)
    return list(for_products(by_layer).unbind())


def prefers_fused_projection(x: Tensor, heads: int, *linears: nn.Linear) -> bool:
    """Whether to use `fused_projection` in place of `project_heads`, whose arguments it gets.

    There must be several layers, and all must be plain. One with LoRA or with a hook does more than
    multiply, so it must be called itself.
    """
    if len(linears) == 1:
        return False
    joined_weights = getattr(linears[0], "joined_weights", None)  # A matrix and a bias.
    if joined_weights and len(joined_weights[0]) != sum(layer.out_features for layer in linears):
        return False  # `prepare_for_search` has joined another set of layers than these.
    return all(type(layer) is nn.Linear and not layer._forward_hooks for layer in linears)


def projection_examples() -> Iterator[Arguments]:
    """Arguments on which `fused_projection` is checked against `project_heads`."""
    linears = [nn.Linear(4, 6, device="meta") for _ in range(3)]
    for seed, layer in enumerate(linears):
        layer.weight = nn.Parameter(example_tensor(6, 4, seed=seed))
        layer.bias = nn.Parameter(example_tensor(6, seed=seed))
    yield example_tensor(2, 5, 4, seed=3), 2, *linears


def join_weights(linears: Sequence[nn.Linear]) -> tuple[Tensor, Tensor | None]:
    """The weight and the bias of one linear layer that gives all these layers' outputs."""
    bias = None if linears[0].bias is None else torch.cat([layer.bias for layer in linears])
    return torch.cat([layer.weight for layer in linears]), bias


FUSED_PROJECTION = Twin(fused_projection, prefers_fused_projection, projection_examples)


def extend_in_place(past: Tensor, length: int, new: Tensor) -> Tensor:
    """Write the `new` keys or values into the (B, H, room, d_k) cache `past`, after its first
    `length` positions, and return the cache.

    A full cache is copied into one with a few positions to spare, so that most steps of a search
    copy nothing. Those positions hold arbitrary values.
    """
    if past.size(2) < length + new.size(2):
        roomier = past.new_empty(*past.shape[:2], length + new.size(2) + SPARE_ROOM, past.size(3))
        roomier.narrow(2, 0, past.size(2)).copy_(past)
        past = roomier
    past.narrow(2, length, new.size(2)).copy_(new)
    return past


def extension_examples() -> Iterator[Arguments]:
    """Arguments on which `extend_in_place` is checked: a full cache, and one with room to spare."""
    for room in (3, 6):
        past, new = example_tensor(2, 2, room, 4, seed=1), example_tensor(2, 2, 1, 4, seed=2)
        yield past.detach(), 3, new.detach()


def filled_positions(extend: Callable[..., Tensor], arguments: Arguments) -> list[Tensor]:
    """Extend a cache, and return it without its spare room, which may hold anything. This is what
    the plain and the fast `extend` are compared by."""
    _, length, new = arguments
    return [extend(*arguments).narrow(2, 0, length + new.size(2))]


EXTEND_IN_PLACE = Twin(
    extend_in_place,
    is_faster=lambda past, length, new: not new.requires_grad,
    examples=extension_examples,
    observe=filled_positions,
)
