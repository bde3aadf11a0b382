"""From settings to a model. Every choice is made here, so that no `forward` has to make one."""

from torch import nn

from annotated_mt.config import ModelConfig
from annotated_mt.model.attention import MultiHeadedAttention, SelfAttention
from annotated_mt.model.layers import (
    DecoderLayer,
    EncoderLayer,
    PositionwiseFeedForward,
    PreNormResidual,
    Residual,
)
from annotated_mt.model.positions import SinusoidalPositions
from annotated_mt.model.transformer import Decoder, Embeddings, Encoder, Transformer


def build_model(config: ModelConfig, source_size: int, target_size: int | None) -> Transformer:
    """A fresh model for vocabularies of these sizes. With no `target_size`, there is only one."""
    d_model, pre_norm = config.d_model, config.norm == "pre"
    attention = (d_model, config.heads, config.attention_dropout)

    def embeddings(size: int) -> Embeddings:
        return Embeddings(nn.Embedding(size, d_model), SinusoidalPositions(d_model), config.dropout)

    def feed_forward() -> PositionwiseFeedForward:
        return PositionwiseFeedForward(d_model, config.d_ff, config.ff_dropout)

    def residuals(count: int) -> list[Residual]:
        residual = PreNormResidual if pre_norm else Residual
        return [residual(nn.LayerNorm(d_model), config.dropout) for _ in range(count)]

    def final_norm() -> nn.Module:
        return nn.LayerNorm(d_model) if pre_norm else nn.Identity()

    encoder_layers = [
        EncoderLayer(SelfAttention(*attention), feed_forward(), residuals(2))
        for _ in range(config.encoder_layers)
    ]
    decoder_layers = [
        DecoderLayer(
            SelfAttention(*attention),
            MultiHeadedAttention(*attention),
            feed_forward(),
            residuals(3),
        )
        for _ in range(config.decoder_layers)
    ]
    model = Transformer(
        Encoder(embeddings(source_size), encoder_layers, final_norm()),
        Decoder(embeddings(target_size or source_size), decoder_layers, final_norm()),
        generator=nn.Linear(d_model, target_size or source_size, bias=False),
    )
    if config.tie_embeddings:  # Section 3.4.
        model.generator.weight = model.decoder.embed.pieces.weight
        if target_size is None:
            model.encoder.embed.pieces.weight = model.decoder.embed.pieces.weight
    initialize(model)
    return model


def initialize(model: nn.Module) -> None:
    """Xavier initialisation: variance 2 / (inputs + outputs) keeps signals and gradients level."""
    for name, parameter in model.named_parameters():
        if parameter.dim() == 2:
            nn.init.xavier_uniform_(parameter)
        elif name.endswith("bias"):
            nn.init.zeros_(parameter)


def count_parameters(model: nn.Module) -> int:
    return sum(parameter.numel() for parameter in model.parameters())
