"""R-Drop (Liang et al., 2021): two passes under different dropout should predict the same.

Dropout trains many thinned models, and translation uses the whole one. The less the thinned
ones differ, the better it stands for them. To the two passes' losses we add

    alpha / 2 * (KL(p || p') + KL(p' || p))
"""

from torch import Tensor

from annotated_mt.kernels.loss import FUSED_RDROP_LOSS
from annotated_mt.kernels.twins import fast_twin
from annotated_mt.training.loss import LabelSmoothing, smoothed_cross_entropy


class RDrop(LabelSmoothing):
    """For a batch that holds all its pairs twice: the mean of the two passes' losses."""

    def __init__(self, smoothing: float, alpha: float) -> None:
        super().__init__(smoothing)
        self.alpha = alpha

    def forward(self, hidden: Tensor, weight: Tensor, labels: Tensor) -> Tensor:
        """The mean of the two passes' losses. The rows hold the first pass, and then the second."""
        return rdrop_loss(hidden, weight, labels, self.smoothing, self.alpha) / 2


@fast_twin(FUSED_RDROP_LOSS)
def rdrop_loss(
    hidden: Tensor, weight: Tensor, labels: Tensor, smoothing: float, alpha: float
) -> Tensor:
    """The sum of two passes' smoothed cross-entropies, plus alpha / 2 times their disagreement. The
    2N rows of `hidden` and `labels` hold the first pass, and then the second."""
    cross_entropy = smoothed_cross_entropy(hidden, weight, labels, smoothing)
    logits = (hidden @ weight.T).to(weight.dtype)
    return cross_entropy + alpha / 2 * disagreement(logits.unflatten(0, (2, -1)))


def disagreement(z: Tensor) -> Tensor:
    """KL(p || p') + KL(p' || p), summed over N tokens, from both passes' logits (2, N, V)."""
    log_p, log_other = z.log_softmax(dim=-1)
    return (log_p.exp() * (log_p - log_other) + log_other.exp() * (log_other - log_p)).sum()
