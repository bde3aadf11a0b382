"""The feed-forward network (section 3.3). `build.py` lists the activations."""

from collections.abc import Callable

from torch import Tensor, nn

from annotated_mt.model.dropout import Dropout


class PositionwiseFeedForward(nn.Module):
    """Equation 2, at each position alone. (B, T, D) -> (B, T, d_ff) -> (B, T, D).

        FFN(x) = max(0, x W1 + b1) W2 + b2

    That `activation` is ReLU. `model.activation` offers smoother ones.
    """

    def __init__(self, d_model: int, d_ff: int, dropout: float, activation: nn.Module) -> None:
        super().__init__()
        self.w_1 = nn.Linear(d_model, d_ff)
        self.w_2 = nn.Linear(d_ff, d_model)
        self.activation = activation
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, 1)  # Else w_1 would give a view, which is slow to change in place.
        return self.w_2(self.dropout(self.activation(self.w_1(rows)))).view_as(x)


def feed_forward_with(activation: Callable[[], nn.Module]) -> Callable[..., nn.Module]:
    """What makes such a network from d_model, d_ff and dropout."""
    return lambda d_model, d_ff, p: PositionwiseFeedForward(d_model, d_ff, p, activation())
