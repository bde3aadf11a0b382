"""SwiGLU (Shazeer, 2020): a feed-forward network in which one projection gates another."""

from torch import Tensor, nn

from annotated_mt.model.feed_forward import PositionwiseFeedForward


class SwiGLU(PositionwiseFeedForward):
    """FFN(x) = (swish(x W1) * x W3) W2,   where swish(z) = z sigmoid(z)

    It has three matrices for the paper's two, so two thirds of d_ff gives the same size.
    """

    def __init__(self, d_model: int, d_ff: int, dropout: float) -> None:
        super().__init__(d_model, d_ff, dropout, nn.SiLU())
        self.w_3 = nn.Linear(d_model, d_ff)

    def forward(self, x: Tensor) -> Tensor:
        return self.w_2(self.dropout(self.activation(self.w_1(x)) * self.w_3(x)))


class GEGLU(SwiGLU):
    """SwiGLU with the tanh form of GELU in place of swish, as in Flan-T5, mT5 and MADLAD."""

    def __init__(self, d_model: int, d_ff: int, dropout: float) -> None:
        super().__init__(d_model, d_ff, dropout)
        self.activation = nn.GELU("tanh")
