"""From ids to vectors (section 3.4)."""

from torch import Tensor, nn

from annotated_mt.kernels.tensors import arange, lowered
from annotated_mt.model.dropout import Dropout


class Embeddings(nn.Module):
    """What a piece is, plus where it stands. (B, T) ids -> (B, T, D).

        x = dropout(sqrt(d_model) * E[piece] + PE[position])

    E is small because it doubles as the generator, whose softmax gives the next piece. The
    factor, `scale`, brings it to the size of PE. The paper has no `norm` on the sum, and nor
    have we unless `model.embedding_norm` is set.
    """

    def __init__(
        self,
        pieces: nn.Embedding,
        scale: float,
        positions: nn.Module,
        norm: nn.Module,
        dropout: float,
    ) -> None:
        super().__init__()
        self.pieces, self.scale = pieces, scale
        self.positions = positions
        self.norm = norm
        self.dropout = Dropout(dropout)

    def forward(self, ids: Tensor, offset: Tensor | int = 0) -> Tensor:
        """A piece's position is its column plus the `offset`, as when decoding has begun."""
        x = self.pieces(ids) * self.scale
        where = offset + arange(0, ids.size(1), like=ids)
        return self.dropout(lowered(self.norm(x + self.positions(where).to(x.dtype))))
