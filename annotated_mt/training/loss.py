"""Cross-entropy with label smoothing (section 5.4)."""

import torch
from torch import Tensor, nn

from annotated_mt.kernels.loss import FUSED_LOSS, factors
from annotated_mt.kernels.tensors import arange
from annotated_mt.kernels.twins import fast_twin
from annotated_mt.model.masks import padding_mask
from annotated_mt.model.transformer import Transformer


@fast_twin(FUSED_LOSS)
def smoothed_cross_entropy(
    hidden: Tensor, weight: Tensor, labels: Tensor, smoothing: float
) -> Tensor:
    """The true piece keeps 1 - smoothing of the probability, and the rest is spread over all V:

        q(piece) = (1 - smoothing) * [piece is the label] + smoothing / V
        loss     = -sum over pieces of q(piece) * log p(piece)

    The model learns to be less sure, which costs perplexity and gains BLEU. The loss is summed
    over N tokens: `hidden` is (N, D), the generator's `weight` (V, D), and `labels` (N,).
    """
    log_p = (hidden @ weight.T).log_softmax(dim=-1, dtype=weight.dtype)
    q = torch.full_like(log_p, smoothing / len(weight))
    q = q + (1 - smoothing) * (labels.unsqueeze(1) == arange(0, len(weight), like=labels))
    return -(q * log_p).sum()


class LabelSmoothing(nn.Module):
    """The criterion of the paper, which has a `smoothing` of 0.1. With 0, it is cross-entropy."""

    def __init__(self, smoothing: float) -> None:
        super().__init__()
        self.smoothing = smoothing

    def forward(self, hidden: Tensor, weight: Tensor, labels: Tensor) -> Tensor:
        return smoothed_cross_entropy(hidden, weight, labels, self.smoothing)


def batch_loss(
    model: Transformer,
    criterion: LabelSmoothing,
    source: Tensor,
    source_lengths: Tensor,
    target: Tensor,
    real: Tensor,
    labels: Tensor,
) -> Tensor:
    """The loss of the tensors of a `Batch`, summed over its target tokens.

    The decoder reads the true target, so one pass predicts all positions at once.
    Only the `real` ones, and none of the padding, go on to the generator.
    """
    hidden = model(source, padding_mask(source_lengths, source.size(1)), target)
    return criterion(*factors(hidden.flatten(0, 1).index_select(0, real), model.generator), labels)
