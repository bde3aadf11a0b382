"""The whole model: an encoder, a decoder and a generator (Vaswani et al., 2017, figure 1).

    source -> embed -> Encoder ---- memory ----+
                                               v
    target so far -> embed ---------------> Decoder -> generator -> next piece

Shapes use B for sentences, S for source positions, T for target positions,
D for d_model and V for the size of the target vocabulary.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from annotated_mt.model.attention import Past
from annotated_mt.model.dropout import Dropout
from annotated_mt.model.layers import DecoderLayer, EncoderLayer
from annotated_mt.model.memory import Memory, Seats


class Transformer(nn.Module):
    """Section 3. The encoder reads the source once. The decoder then writes the
    target one piece at a time, from the encoder's output and its own earlier pieces."""

    def __init__(self, encoder: "Encoder", decoder: "Decoder", generator: nn.Linear) -> None:
        super().__init__()
        self.encoder = encoder
        self.decoder = decoder
        self.generator = generator

    def forward(self, source: Tensor, source_mask: Tensor, target: Tensor) -> Tensor:
        """(B, S) and (B, T) ids -> (B, T, D): a vector that predicts what follows each target id.

        The generator, which turns those vectors into V logits, is left to the
        caller: the loss applies it in chunks, and search only to the last position.
        """
        output, _ = self.decoder(target, self.encode(source, source_mask))
        return output

    def encode(self, source: Tensor, source_mask: Tensor) -> "DecoderState":
        """Read the source, and return the state in which the decoder starts."""
        return self.decoder.start(self.encoder(source, source_mask), source_mask)


class Encoder(nn.Module):
    """Section 3.1: a stack of identical layers. (B, S) ids -> (B, S, D), the memory."""

    def __init__(self, embed: "Embeddings", layers: list[EncoderLayer], norm: nn.Module) -> None:
        super().__init__()
        self.embed = embed
        self.layers = nn.ModuleList(layers)
        self.norm = norm

    def forward(self, source: Tensor, mask: Tensor) -> Tensor:
        x = self.embed(source)
        for layer in self.layers:
            x = layer(x, mask)
        return self.norm(x)


class DecoderState(NamedTuple):
    """All that the decoder has seen, so that its next step need not compute it again.

    Search holds this, and the modules hold nothing. A sentence may have several
    hypotheses: they are adjacent rows of `past`, and share one row of `memory`.
    """

    memory: list[Memory]  # For each layer, the keys and values of the source.
    past: list[Past | None]  # For each layer, those of the target so far.
    length: int

    def select(self, rows: Tensor, sentences: Tensor | None, seats: Seats | None) -> "DecoderState":
        """Keep the hypotheses `rows` and, if some have left the batch, only these `sentences`."""
        memory = [layer.select(sentences, seats) for layer in self.memory]
        past = [layer.select(rows) if layer else None for layer in self.past]
        return DecoderState(memory, past, self.length)


class Decoder(nn.Module):
    """Section 3.1: a second stack, which also attends to the memory.

    Training passes the whole target at once, and search one position at a time.
    Both run this code, and the subsequent mask makes their results the same.
    """

    def __init__(self, embed: "Embeddings", layers: list[DecoderLayer], norm: nn.Module) -> None:
        super().__init__()
        self.embed = embed
        self.layers = nn.ModuleList(layers)
        self.norm = norm

    def start(self, encoded: Tensor, source_mask: Tensor) -> DecoderState:
        layers = cast(Iterable[DecoderLayer], self.layers)
        memory = [layer.source_attention.remember(encoded, source_mask) for layer in layers]
        return DecoderState(memory, [None] * len(memory), length=0)

    def forward(self, target: Tensor, state: DecoderState) -> tuple[Tensor, DecoderState]:
        """(B, T) ids that follow those in `state` -> (B, T, D), and the state after them."""
        x = self.embed(target, start=state.length)
        pasts = []
        for layer, past, memory in zip(self.layers, state.past, state.memory, strict=True):
            x, past = layer(x, past, memory)
            pasts.append(past)
        return self.norm(x), state._replace(past=pasts, length=state.length + target.size(1))


class Embeddings(nn.Module):
    """Sections 3.4 and 3.5: what a piece is, plus where it stands. (B, T) ids -> (B, T, D).

        x = dropout(sqrt(d_model) * E[piece] + PE[position])

    E is small because it doubles as the generator; the factor brings it to the scale of PE.
    The paper has no `norm` on the sum, and nor have we unless `model.embedding_norm` is set.
    """

    def __init__(
        self, pieces: nn.Embedding, positions: nn.Module, norm: nn.Module, dropout: float
    ) -> None:
        super().__init__()
        self.pieces = pieces
        self.positions = positions
        self.norm = norm
        self.dropout = Dropout(dropout)

    def forward(self, ids: Tensor, start: int = 0) -> Tensor:
        x = self.pieces(ids) * math.sqrt(self.pieces.embedding_dim)
        where = torch.arange(start, start + ids.size(1), device=ids.device)
        return self.dropout(self.norm(x + self.positions(where).to(x.dtype)))
