"""The twin of dropout on a CPU, which is slow to draw random numbers."""

from functools import lru_cache

import torch
from torch import Tensor

STRIP = 1 << 22


def strip_dropout(x: Tensor, p: float) -> Tensor | None:
    """We draw one long mask, and each call cuts its own from a random place in it.

    Each value still meets a fair coin, and no two the same one.
    """
    if not p or not x.is_cpu or torch.compiler.is_compiling() or x.numel() > STRIP // 2:
        return None
    start = int(torch.randint(STRIP - x.numel(), ()))
    return x * mask_strip(p, x.dtype)[start : start + x.numel()].view(x.shape)


@lru_cache(maxsize=6)
def mask_strip(p: float, dtype: torch.dtype) -> Tensor:
    keep = torch.rand(STRIP, generator=torch.Generator().manual_seed(0)) >= p
    return keep.to(dtype) / (1 - p)
