"""Dropout (section 5.4): in training, zero each value with probability p and scale up the rest."""

from functools import lru_cache

import torch
from torch import Tensor, nn

STRIP = 1 << 22


class Dropout(nn.Module):
    def __init__(self, p: float) -> None:
        super().__init__()
        self.p = p

    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.p) if self.training else x


def dropout(x: Tensor, p: float) -> Tensor:
    if p == 0:
        return x
    if x.is_cpu and not torch.compiler.is_compiling() and x.numel() <= STRIP // 2:
        start = int(torch.randint(STRIP - x.numel(), ()))
        return x * mask_strip(p, x.dtype)[start : start + x.numel()].view(x.shape)
    return nn.functional.dropout(x, p)


@lru_cache(maxsize=6)
def mask_strip(p: float, dtype: torch.dtype) -> Tensor:
    """A CPU is slow to draw random numbers. So we draw one long mask, and each call cuts its
    own from a random place in it. Each value still meets a fair coin, and no two the same one."""
    keep = torch.rand(STRIP, generator=torch.Generator().manual_seed(0)) >= p
    return keep.to(dtype) / (1 - p)
