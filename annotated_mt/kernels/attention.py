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
    """torch's kernel, which never holds all the weights at once."""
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


def attention_is_faster(
    q: Tensor, k: Tensor, v: Tensor, mask: Any = None, p: Any = 0.0, *_: Any, **__: Any
) -> bool:
    """With dropout the kernel draws its own random mask, so it could not be checked."""
    if isinstance(p, Tensor) or p:
        return False
    most_plain = PLAIN_QUERIES_IN_TRAINING if q.requires_grad else PLAIN_QUERIES_IN_SEARCH
    return not q.is_cpu or q.size(-2) > most_plain


def attention_examples() -> Iterator[Arguments]:
    """Each way in which the model calls attention. Large scores show an edit that caps them."""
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


FUSED_ATTENTION = Twin(fused_attention, attention_is_faster, attention_examples)


def fused_projection(x: Tensor, heads: int, *linears: nn.Linear) -> list[Tensor]:
    """Queries, keys and values from one product. The weights stay apart, as in the paper and in
    every saved model, and joining them costs little beside the product."""
    weight, bias = getattr(linears[0], "joined", None) or join_weights(linears)
    projected = linear(x, weight, bias).unflatten(-1, (len(linears), heads, -1))
    return list(for_products(projected.permute(2, 0, 3, 1, 4)).unbind())


def projection_is_faster(x: Tensor, heads: int, *linears: nn.Linear) -> bool:
    """A layer with LoRA or with a hook does more than multiply, so it must be called itself."""
    if len(linears) == 1:
        return False
    joined = getattr(linears[0], "joined", None)
    if joined and len(joined[0]) != sum(layer.out_features for layer in linears):
        return False  # `prepare_for_search` has joined another set of layers than these.
    return all(type(layer) is nn.Linear and not layer._forward_hooks for layer in linears)


def projection_examples() -> Iterator[Arguments]:
    linears = [nn.Linear(4, 6, device="meta") for _ in range(3)]
    for seed, layer in enumerate(linears):
        layer.weight = nn.Parameter(example_tensor(6, 4, seed=seed))
        layer.bias = nn.Parameter(example_tensor(6, seed=seed))
    yield example_tensor(2, 5, 4, seed=3), 2, *linears


def join_weights(linears: Sequence[nn.Linear]) -> tuple[Tensor, Tensor | None]:
    """The weight and the bias of one linear layer that gives all these layers' outputs."""
    bias = None if linears[0].bias is None else torch.cat([layer.bias for layer in linears])
    return torch.cat([layer.weight for layer in linears]), bias


FUSED_PROJECTION = Twin(fused_projection, projection_is_faster, projection_examples)


def extend_in_place(past: Tensor, length: int, new: Tensor) -> Tensor:
    """Grow by a little more than is needed, so that most steps of a search copy nothing."""
    if past.size(2) < length + new.size(2):
        roomier = past.new_empty(*past.shape[:2], length + new.size(2) + SPARE_ROOM, past.size(3))
        roomier.narrow(2, 0, past.size(2)).copy_(past)
        past = roomier
    past.narrow(2, length, new.size(2)).copy_(new)
    return past


def extension_examples() -> Iterator[Arguments]:
    for room in (3, 6):
        past, new = example_tensor(2, 2, room, 4, seed=1), example_tensor(2, 2, 1, 4, seed=2)
        yield past.detach(), 3, new.detach()


def filled_positions(extend: Callable[..., Tensor], arguments: Arguments) -> list[Tensor]:
    """The extended cache without its spare room, which may hold anything."""
    _, length, new = arguments
    return [extend(*arguments).narrow(2, 0, length + new.size(2))]


EXTEND_IN_PLACE = Twin(
    extend_in_place,
    is_faster=lambda past, length, new: not new.requires_grad,
    examples=extension_examples,
    observe=filled_positions,
)
