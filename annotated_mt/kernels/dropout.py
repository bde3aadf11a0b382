"""The twins of dropout."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import torch
from torch import Tensor, nn

STRIP = 1 << 22


def fast_dropout(x: Tensor, p: float | Tensor) -> Tensor | None:
    """A CPU is slow to draw random numbers. So we draw one long mask, and each call cuts its own
    from a random place in it. Each value still meets a fair coin, and no two the same one."""
    if isinstance(p, Tensor):
        return x * (torch.rand(x.shape, device=x.device) >= p) / (1 - p)
    if not p or not x.is_cpu or torch.compiler.is_compiling() or x.numel() > STRIP // 2:
        return None
    start = int(torch.randint(STRIP - x.numel(), ()))
    return x * mask_strip(p, x.dtype)[start : start + x.numel()].view(x.shape)


@lru_cache(maxsize=6)
def mask_strip(p: float, dtype: torch.dtype) -> Tensor:
    keep = torch.rand(STRIP, generator=torch.Generator().manual_seed(0)) >= p
    return keep.to(dtype) / (1 - p)


@contextmanager
def adjustable_dropout(model: nn.Module, factor: Tensor) -> Iterator[None]:
    """Each of the model's rates is multiplied by a tensor. The very program that trains can then
    be run without dropout too, and compared with another."""
    rates = [
        (part, name, p)
        for part in model.modules()
        for name, p in vars(part).items()
        if name in ("p", "dropout") and p
    ]
    try:
        for part, name, p in rates:
            setattr(part, name, p * factor)
        yield
    finally:
        for part, name, p in rates:
            setattr(part, name, p)
