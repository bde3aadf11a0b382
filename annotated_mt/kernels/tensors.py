"""Small things that depend on where a tensor lives."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor


def arange(start: int, stop: int, like: Tensor | None) -> Tensor:
    """start, start + 1, ..., stop - 1, beside the tensor `like`."""
    return torch.arange(start, stop, device=None if like is None else like.device)


def for_products(x: Tensor) -> Tensor:
    """A CPU's matrix products want a transposed tensor copied first. A GPU's don't."""
    return x.contiguous() if x.is_cpu else x


def product_dtype(x: Tensor) -> torch.dtype:
    """The precision in which a product with `x` runs now."""
    kind = x.device.type
    is_on = kind != "meta" and torch.is_autocast_enabled(kind)
    return torch.get_autocast_dtype(kind) if is_on else x.dtype


def lowered(x: Tensor) -> Tensor:
    """In the precision of products, so that half precision lasts from layer to layer."""
    return x.to(product_dtype(x))


def no_autocast(x: Tensor) -> AbstractContextManager[Any]:
    kind = x.device.type
    return nullcontext() if kind == "meta" else torch.autocast(kind, enabled=False)


def stack_size(same: list[Tensor]) -> int:
    """How many matrices of one shape to work on at once. A CPU wants them to fit in its cache."""
    return max(2, (1 << 18) // same[0].numel()) if same[0].is_cpu else len(same)
