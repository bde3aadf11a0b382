"""The layers of the two stacks, and the residual connections in them (section 3.1)."""

from collections.abc import Callable

from torch import Tensor, nn

from annotated_mt.kernels.tensors import lowered
from annotated_mt.model.attention import SelfAttention, SourceAttention
from annotated_mt.model.cache import Cache
from annotated_mt.model.dropout import Dropout


class EncoderLayer(nn.Module):
    """Each position gathers from the whole sentence, and then is transformed on its own."""

    def __init__(
        self, self_attention: SelfAttention, feed_forward: nn.Module, residuals: list["Residual"]
    ) -> None:
        super().__init__()
        self.self_attention = self_attention
        self.feed_forward = feed_forward
        self.self_residual, self.ff_residual = residuals

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = self.self_residual(x, lambda x: self.self_attention(x, mask))
        return self.ff_residual(x, self.feed_forward)


class DecoderLayer(nn.Module):
    """Like an encoder layer, with attention to the source between its two sublayers."""

    def __init__(
        self,
        self_attention: SelfAttention,
        source_attention: SourceAttention,
        feed_forward: nn.Module,
        residuals: list["Residual"],
    ) -> None:
        super().__init__()
        self.self_attention = self_attention
        self.source_attention = source_attention
        self.feed_forward = feed_forward
        self.self_residual, self.source_residual, self.ff_residual = residuals

    def forward(
        self,
        x: Tensor,
        memory: Tensor,
        source_mask: Tensor,
        cache: Cache | None,
        target_mask: Tensor | None = None,
    ) -> Tensor:
        x = self.self_residual(x, lambda x: self.self_attention(x, target_mask, cache))
        x = self.source_residual(x, lambda x: self.source_attention(x, memory, source_mask, cache))
        return self.ff_residual(x, self.feed_forward)


class Residual(nn.Module):
    """The connection around a sublayer, as in the paper (`model.norm = "post"`).

    LayerNorm(x + dropout(sublayer(x)))
    """

    def __init__(self, norm: nn.Module, dropout: float) -> None:
        super().__init__()
        self.norm = norm
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        return lowered(self.norm(x + self.dropout(sublayer(x))))


class PreNormResidual(Residual):
    """Our default, which differs from the paper (`model.norm = "pre"`).

        x + dropout(sublayer(LayerNorm(x)))

    Gradients reach the first layer through sums alone, so training bears a short
    warm-up and a high rate. The stack then needs one more norm at its end.
    """

    def forward(self, x: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        return x + self.dropout(sublayer(self.norm(x)))
