"""Small things that depend on where a tensor lives."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

CACHED_VALUES = 1 << 18  # About this many numbers stay in a CPU core's cache.


def arange(start: int, stop: int, like: Tensor | None) -> Tensor:
    """start, start + 1, ..., stop - 1, on the device of the tensor `like`."""
    return torch.arange(start, stop, device=None if like is None else like.device)


def for_products(x: Tensor) -> Tensor:
    """`x`, laid out in memory as its device's matrix products want it. A CPU's are faster if a
    transposed tensor is copied first, and a GPU's are not."""
    return x.contiguous() if x.is_cpu else x


def product_dtype(x: Tensor) -> torch.dtype:
    """The precision of a matrix product with `x`: autocast's if that is on, or else x's own."""
    kind = x.device.type
    is_on = kind != "meta" and torch.is_autocast_enabled(kind)
    return torch.get_autocast_dtype(kind) if is_on else x.dtype


def lowered(x: Tensor) -> Tensor:
    """`x` in autocast's precision if that is on, so that half precision lasts between layers."""
    return x.to(product_dtype(x))


def no_autocast(x: Tensor) -> AbstractContextManager[Any]:
    """A context that turns autocast off on x's device. The meta device has none to turn off."""
    kind = x.device.type
    return nullcontext() if kind == "meta" else torch.autocast(kind, enabled=False)


def stack_size(matrices: list[Tensor]) -> int:
    """How many of these `matrices`, which have one shape, Muon should stack and work on at once. A
    GPU takes them all, and a CPU as many as fit in its cache."""
    if not matrices[0].is_cpu:
        return len(matrices)
    return max(2, CACHED_VALUES // matrices[0].numel())
