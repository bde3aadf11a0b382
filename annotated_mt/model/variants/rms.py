"""RMSNorm (Zhang and Sennrich, 2019): LayerNorm without the mean and the bias."""

from torch import Tensor, nn

from annotated_mt.kernels.norm import FUSED_RMS_NORM
from annotated_mt.kernels.twins import fast_twin


class RMSNorm(nn.RMSNorm):
    def forward(self, x: Tensor) -> Tensor:
        # Unlike LayerNorm, torch's RMSNorm warns if its input and its gains differ in precision.
        return rms_norm(x.to(self.weight.dtype), self.weight, self.eps).to(x.dtype)


@fast_twin(FUSED_RMS_NORM)
def rms_norm(x: Tensor, weight: Tensor, epsilon: float | None) -> Tensor:
    """weight * x / sqrt(mean(x^2) + epsilon), over the last axis."""
    return nn.functional.rms_norm(x, weight.shape, weight, epsilon)
