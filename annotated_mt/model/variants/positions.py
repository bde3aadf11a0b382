"""Other ways than the sinusoids to tell the model where a piece stands."""

import math

import torch
from torch import Tensor, nn

from annotated_mt.kernels.tensors import arange
from annotated_mt.model.positions import SinusoidalPositions, sinusoids


class LearnedPositions(nn.Embedding):
    """A trained vector for each position (Gehring et al., 2017; the paper's table 3, row E).

    Positions past the end of the table share its last row.
    """

    def __init__(self, rows: int, d_model: int, scale: float) -> None:
        super().__init__(rows, d_model)
        self.scale = scale  # That of the pieces, so that both learn at one pace.

    def forward(self, positions: Tensor) -> Tensor:
        """The trained vector of each position. Those past the table's end share its last row."""
        return super().forward(positions.clamp(max=self.num_embeddings - 1)) * self.scale


class FairseqPositions(SinusoidalPositions):
    """The sinusoids of M2M-100 and NLLB. They count from 2, which follows the id of the padding,
    and their longest wave is 10000 * 2 pi exactly."""

    def forward(self, positions: Tensor) -> Tensor:
        """(...) -> (..., D): each position's sines and then its cosines, as fairseq has them. It
        counts positions from 2, which follows the id of its padding."""
        half = self.d_model // 2
        rates = (arange(0, half, like=positions) * -(math.log(10000) / (half - 1))).exp()
        angles = (positions + 2).unsqueeze(-1) * rates
        return torch.cat([angles.sin(), angles.cos()], dim=-1)


class NoPositions(nn.Module):
    """Adds nothing to the embeddings, for models whose attention knows of positions."""

    def __init__(self, d_model: int) -> None:
        super().__init__()
        self.d_model = d_model

    def forward(self, positions: Tensor) -> Tensor:
        """A vector of zeros for each position, so that the embeddings stay as they are."""
        return torch.zeros(*positions.shape, self.d_model, device=positions.device)


def rotate(x: Tensor, start: int) -> Tensor:
    """Turn (B, H, T, d_k) queries or keys by angles that grow with their positions, the first of
    which is `start`. These are rotary positions (Su et al., 2021).

    Dimensions i and i + d_k / 2 are a point in a plane, which position m turns by the angle
    m / 10000^(2i / d_k). Turning both a query and a key leaves in their dot product only
    the difference of their angles, so attention sees distances and not places.
    """
    positions = torch.arange(start, start + x.size(2), device=x.device)
    sin, cos = sinusoids(positions, x.size(3)).to(x.dtype).chunk(2, dim=-1)
    # (a, b) -> (a cos - b sin, b cos + a sin)
    return x * cos.repeat(1, 2) + x.roll(x.size(3) // 2, dims=3) * torch.cat([-sin, sin], dim=1)
