"""RMSNorm (Zhang and Sennrich, 2019): LayerNorm that neither centres nor shifts."""

import torch
from torch import Tensor, nn

EPSILON = 1e-5


class RMSNorm(nn.Module):
    """y = gain * x / sqrt(mean(x^2)), computed in the gain's precision, as LayerNorm is."""

    def __init__(self, d_model: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(d_model))

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)
        return self.weight * x * (x.square().mean(dim=-1, keepdim=True) + EPSILON).rsqrt()
