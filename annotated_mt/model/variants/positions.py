"""Other ways than the sinusoids to tell the model where a piece stands."""

import torch
from torch import Tensor, nn

from annotated_mt.model.positions import sinusoids


class LearnedPositions(nn.Embedding):
    """A trained vector for each position (Gehring et al., 2017; the paper's table 3, row E).

    Positions past the end of the table share its last row.
    """

    def forward(self, positions: Tensor) -> Tensor:
        # Scaled like the pieces, so that both learn at one pace.
        rows = super().forward(positions.clamp(max=self.num_embeddings - 1))
        return rows * self.embedding_dim**0.5


class NoPositions(nn.Module):
    """Adds nothing to the embeddings, for models whose attention knows of positions."""

    def __init__(self, d_model: int) -> None:
        super().__init__()
        self.d_model = d_model

    def forward(self, positions: Tensor) -> Tensor:
        return torch.zeros(*positions.shape, self.d_model, device=positions.device)


def rotate(x: Tensor, start: int) -> Tensor:
    """Rotary positions (Su et al., 2021), for (B, H, T, d_k) queries or keys from `start` on.

    Dimensions i and i + d_k / 2 are a point in a plane, which position m turns by the angle
    m / 10000^(2i / d_k). Turning both a query and a key leaves in their dot product only
    the difference of their angles, so attention sees distances and not places.
    """
    positions = torch.arange(start, start + x.size(2), device=x.device)
    sin, cos = sinusoids(positions, x.size(3)).to(x.dtype).chunk(2, dim=-1)
    # (a, b) -> (a cos - b sin, b cos + a sin)
    return x * cos.repeat(1, 2) + x.roll(x.size(3) // 2, dims=3) * torch.cat([-sin, sin], dim=1)
