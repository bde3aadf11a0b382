"""Attention is blind to order, so each embedding is told its position (section 3.5)."""

import torch
from torch import Tensor, nn

from annotated_mt.kernels.tensors import arange


class SinusoidalPositions(nn.Module):
    """(T,) positions -> (T, D), from waves whose lengths run from 2 pi to 10000 * 2 pi.

        PE[pos, i]         = sin(pos / 10000^(2i / D))
        PE[pos, D / 2 + i] = cos(pos / 10000^(2i / D))

    A shift by k positions rotates each pair by a fixed angle, which attention can learn.

    The paper interleaves sines and cosines. Putting the sines first only renumbers the
    model's dimensions, and is the one layout that Hugging Face's translation classes know.
    """

    def __init__(self, d_model: int) -> None:
        super().__init__()
        self.d_model = d_model

    def forward(self, positions: Tensor) -> Tensor:
        return sinusoids(positions, self.d_model)


def sinusoids(positions: Tensor, width: int) -> Tensor:
    two_i = 2 * arange(0, width // 2, like=positions)
    angles = positions.unsqueeze(-1) / 10000 ** (two_i / width)
    return torch.cat([angles.sin(), angles.cos()], dim=-1)
