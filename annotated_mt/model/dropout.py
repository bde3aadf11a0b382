"""Dropout (section 5.4): in training, zero each value with probability p and scale up the rest."""

import torch
from torch import Tensor, nn


class Dropout(nn.Module):
    def __init__(self, p: float) -> None:
        super().__init__()
        self.p = p

    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.p) if self.training else x


def dropout(x: Tensor, p: float) -> Tensor:
    if p == 0:
        return x
    if x.device.type == "cpu" and 0 < round(256 * p) < 256:
        return byte_dropout(x, p)
    return nn.functional.dropout(x, p)


def byte_dropout(x: Tensor, p: float) -> Tensor:
    """Dropout that spends one random byte on each value, where torch's CPU kernel spends eight.

    So p is rounded to a multiple of 1/256. The scale uses the rounded p, which keeps the mean.
    """
    threshold = round(256 * p)
    words = torch.empty((x.numel() + 7) // 8, dtype=torch.int64).random_(-(2**63), None)
    keep = words.view(torch.uint8)[: x.numel()].view(x.shape).ge_(threshold)
    return x * keep.to(x.dtype).mul_(256 / (256 - threshold))
