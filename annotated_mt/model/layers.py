"""The layers of the two stacks (section 3.1), and the parts that they share."""

from torch import Tensor, nn

from annotated_mt.model.attention import Past, SelfAttention, SourceAttention
from annotated_mt.model.dropout import Dropout
from annotated_mt.model.memory import Memory


class EncoderLayer(nn.Module):
    """Each position gathers from the whole sentence, and then is transformed on its own."""

    def __init__(
        self,
        self_attention: SelfAttention,
        feed_forward: "PositionwiseFeedForward",
        residuals: list["Residual"],
    ) -> None:
        super().__init__()
        self.self_attention = self_attention
        self.feed_forward = feed_forward
        self.self_residual, self.ff_residual = residuals

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        y, _ = self.self_attention(self.self_residual.enter(x), mask)
        x = self.self_residual(x, y)
        y = self.feed_forward(self.ff_residual.enter(x))
        return self.ff_residual(x, y)


class DecoderLayer(nn.Module):
    """Like an encoder layer, with attention to the source between its two sublayers."""

    def __init__(
        self,
        self_attention: SelfAttention,
        source_attention: SourceAttention,
        feed_forward: "PositionwiseFeedForward",
        residuals: list["Residual"],
    ) -> None:
        super().__init__()
        self.self_attention = self_attention
        self.source_attention = source_attention
        self.feed_forward = feed_forward
        self.self_residual, self.source_residual, self.ff_residual = residuals

    def forward(self, x: Tensor, past: Past | None, memory: Memory) -> tuple[Tensor, Past]:
        y, seen = self.self_attention(self.self_residual.enter(x), None, past)
        x = self.self_residual(x, y)
        y = self.source_attention(self.source_residual.enter(x), memory)
        x = self.source_residual(x, y)
        y = self.feed_forward(self.ff_residual.enter(x))
        return self.ff_residual(x, y), seen


class Residual(nn.Module):
    """The connection around a sublayer, as in the paper (`model.norm = "post"`).

        LayerNorm(x + dropout(sublayer(x)))

    `enter(x)` gives the sublayer's input, and `forward(x, y)` takes its output y.
    """

    def __init__(self, norm: nn.Module, dropout: float) -> None:
        super().__init__()
        self.norm = norm
        self.dropout = Dropout(dropout)

    def enter(self, x: Tensor) -> Tensor:
        return x

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return self.norm(x + self.dropout(y))


class PreNormResidual(Residual):
    """Our default, which differs from the paper (`model.norm = "pre"`).

        x + dropout(sublayer(LayerNorm(x)))

    Gradients reach the first layer through sums alone, so training bears a short
    warm-up and a high rate. The stack then needs one more norm at its end.
    """

    def enter(self, x: Tensor) -> Tensor:
        return self.norm(x)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return x + self.dropout(y)


class PositionwiseFeedForward(nn.Module):
    """Section 3.3, equation 2. (B, T, D) -> (B, T, d_ff) -> (B, T, D).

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
        # Of (B, T, D), w_1 would return a view, which is slow to change in place.
        rows = x.flatten(0, 1)
        return self.w_2(self.dropout(self.activation(self.w_1(rows)))).view_as(x)
