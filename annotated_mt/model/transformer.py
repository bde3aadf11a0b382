"""The whole model: an encoder, a decoder and a generator (Vaswani et al., 2017, figure 1).

    source -> embed -> Encoder ---- memory ----+
                                               v
    target so far -> embed ---------------> Decoder -> generator -> next piece

Shapes use B for sentences, S for source positions, T for target positions,
D for d_model and V for the size of the target vocabulary.
"""

from torch import Tensor, nn

from annotated_mt.model.cache import Cache
from annotated_mt.model.embeddings import Embeddings
from annotated_mt.model.layers import DecoderLayer, EncoderLayer
from annotated_mt.model.masks import check_padding_mask
from annotated_mt.model.packing import ONE_PAIR_PER_ROW, Packing, pair_mask, within_pairs


class Transformer(nn.Module):
    """Section 3. The encoder reads the source once. The decoder then writes the
    target one piece at a time, from the encoder's output and its own earlier pieces."""

    def __init__(self, encoder: "Encoder", decoder: "Decoder", generator: nn.Linear) -> None:
        super().__init__()
        self.encoder = encoder
        self.decoder = decoder
        self.generator = generator

    def forward(
        self,
        source: Tensor,
        source_mask: Tensor,
        target: Tensor,
        packing: Packing = ONE_PAIR_PER_ROW,
    ) -> Tensor:
        """(B, S) and (B, T) ids -> (B, T, D): a vector that predicts what follows each target id.

        The generator, which turns those vectors into V logits, is left to the
        caller: the loss skips the padding, and search needs only the last position.
        On a first reading, ignore `packing`. It matters only if a row holds several pairs.
        """
        memory = self.encode(source, source_mask, packing)
        return self.decode(memory, source_mask, target, packing=packing)

    def encode(
        self, source: Tensor, source_mask: Tensor, packing: Packing = ONE_PAIR_PER_ROW
    ) -> Tensor:
        """(B, S) ids -> (B, S, D), the memory."""
        check_padding_mask(source_mask, source.shape)
        mask = within_pairs(source_mask, packing.source_segments, packing.source_segments)
        return self.encoder(source, mask, packing.source_offsets)

    def decode(
        self,
        memory: Tensor,
        source_mask: Tensor,
        target: Tensor,
        cache: Cache | None = None,
        packing: Packing = ONE_PAIR_PER_ROW,
    ) -> Tensor:
        """(B, T) ids -> (B, T, D). With a `cache`, they follow the ids that it has seen."""
        check_padding_mask(source_mask, memory.shape[:-1])
        source_mask = within_pairs(source_mask, packing.target_segments, packing.source_segments)
        target_mask = pair_mask(packing.target_segments, packing.target_segments)
        offset = cache.length if cache else packing.target_offsets
        return self.decoder(target, memory, source_mask, cache, target_mask, offset)


class Encoder(nn.Module):
    """Section 3.1: a stack of identical layers."""

    def __init__(self, embed: Embeddings, layers: list[EncoderLayer], norm: nn.Module) -> None:
        super().__init__()
        self.embed = embed
        self.layers = nn.ModuleList(layers)
        self.norm = norm

    def forward(self, source: Tensor, mask: Tensor, offset: Tensor | int = 0) -> Tensor:
        x = self.embed(source, offset)
        for layer in self.layers:
            x = layer(x, mask)
        return self.norm(x)


class Decoder(nn.Module):
    """Section 3.1: a second stack, which also attends to the memory.

    Training passes the whole target at once, and translating one position at a time.
    Both run this code, and the subsequent mask makes their results the same.
    """

    def __init__(self, embed: Embeddings, layers: list[DecoderLayer], norm: nn.Module) -> None:
        super().__init__()
        self.embed = embed
        self.layers = nn.ModuleList(layers)
        self.norm = norm

    def forward(
        self,
        target: Tensor,
        memory: Tensor,
        source_mask: Tensor,
        cache: Cache | None,
        target_mask: Tensor | None,
        offset: Tensor | int,
    ) -> Tensor:
        x = self.embed(target, offset)
        for layer in self.layers:
            x = layer(x, memory, source_mask, cache, target_mask)
        if cache:
            cache.length += target.size(1)
        return self.norm(x)
