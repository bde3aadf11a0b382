"""Dropout (section 5.4): in training, zero each value with probability p and scale up the rest."""

from torch import Tensor, nn

from annotated_mt.kernels.dropout import FAST_DROPOUT
from annotated_mt.kernels.twins import fast_twin


class Dropout(nn.Module):
    """The paper has it on the embeddings, and on each sublayer's output before the residual sum."""

    def __init__(self, p: float) -> None:
        super().__init__()
        self.p = p

    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.p) if self.training else x


@fast_twin(FAST_DROPOUT)
def dropout(x: Tensor, p: float) -> Tensor:
    return nn.functional.dropout(x, p) if p else x
