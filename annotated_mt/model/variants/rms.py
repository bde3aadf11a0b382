"""RMSNorm (Zhang and Sennrich, 2019): LayerNorm without the mean and the bias."""

from torch import Tensor, nn

from annotated_mt.kernels.norm import fused_rms_norm
from annotated_mt.kernels.twins import fast_twin


class RMSNorm(nn.RMSNorm):
    @fast_twin(fused_rms_norm)
    def forward(self, x: Tensor) -> Tensor:
        # Unlike LayerNorm, torch's warns of an input in half precision beside its fp32 gains.
        return super().forward(x.to(self.weight.dtype)).to(x.dtype)
