"""From settings to a model. Every choice is made here, so that no `forward` has to make one."""

from typing import Any

from torch import nn

from annotated_mt.config import ModelConfig
from annotated_mt.model.attention import SelfAttention, SourceAttention
from annotated_mt.model.layers import (
    DecoderLayer,
    EncoderLayer,
    PositionwiseFeedForward,
    PreNormResidual,
    Residual,
)
from annotated_mt.model.positions import SinusoidalPositions
from annotated_mt.model.transformer import Decoder, Embeddings, Encoder, Transformer
from annotated_mt.model.variants.linear import LinearAttention
from annotated_mt.model.variants.lsh import LSHAttention
from annotated_mt.model.variants.performer import PerformerAttention
from annotated_mt.model.variants.positions import LearnedPositions, NoPositions, rotate
from annotated_mt.model.variants.rms_norm import RMSNorm
from annotated_mt.model.variants.sparse import SparseAttention
from annotated_mt.model.variants.swiglu import SwiGLU
from annotated_mt.model.variants.xl import XLAttention


def build_model(config: ModelConfig, source_size: int, target_size: int | None) -> Transformer:
    """A fresh model for vocabularies of these sizes. With no `target_size`, there is only one."""
    d_model, pre_norm = config.d_model, config.norm == "pre"

    def norm(wanted: bool = True) -> nn.Module:
        kind = RMSNorm if config.norm_type == "rms" else nn.LayerNorm
        return kind(d_model) if wanted else nn.Identity()

    def embeddings(size: int) -> Embeddings:
        pieces = nn.Embedding(size, d_model)
        return Embeddings(pieces, positions(config), norm(config.embedding_norm), config.dropout)

    def residuals(count: int) -> list[Residual]:
        residual = PreNormResidual if pre_norm else Residual
        return [residual(norm(), config.dropout) for _ in range(count)]

    encoder_layers = [
        EncoderLayer(self_attention(config, causal=False), feed_forward(config), residuals(2))
        for _ in range(config.encoder_layers)
    ]
    decoder_layers = [
        DecoderLayer(
            self_attention(config, causal=True),
            SourceAttention(d_model, config.heads, config.d_k, config.attention_dropout),
            feed_forward(config),
            residuals(3),
        )
        for _ in range(config.decoder_layers)
    ]
    model = Transformer(
        Encoder(embeddings(source_size), encoder_layers, norm(pre_norm)),
        Decoder(embeddings(target_size or source_size), decoder_layers, norm(pre_norm)),
        generator=nn.Linear(d_model, target_size or source_size, bias=False),
    )
    if config.tie_embeddings:  # Section 3.4.
        model.generator.weight = model.decoder.embed.pieces.weight
        if target_size is None:
            model.encoder.embed.pieces.weight = model.decoder.embed.pieces.weight
    initialize(model)
    return model


def self_attention(config: ModelConfig, causal: bool) -> SelfAttention:
    window = config.window
    kinds: dict[str, tuple[type[SelfAttention], dict[str, Any]]] = {
        "softmax": (SelfAttention, {}),
        "linear": (LinearAttention, {}),
        "performer": (PerformerAttention, {"features": config.features}),
        "sparse": (SparseAttention, {"stride": window}),
        "lsh": (
            LSHAttention,
            {"window": window, "buckets": config.buckets, "rounds": config.hash_rounds},
        ),
        "xl": (XLAttention, {"segment": window, "memory": config.memory}),
    }
    kind, settings = kinds[config.attention]
    if config.positions == "rotary":
        settings["rotate"] = rotate
    shape = config.d_model, config.heads, config.d_k, config.attention_dropout
    return kind(*shape, causal=causal, **settings)


def feed_forward(config: ModelConfig) -> PositionwiseFeedForward:
    shape = config.d_model, config.d_ff, config.ff_dropout
    if config.activation == "swiglu":
        return SwiGLU(*shape)
    activation = nn.GELU() if config.activation == "gelu" else nn.ReLU(inplace=True)
    return PositionwiseFeedForward(*shape, activation)


def positions(config: ModelConfig) -> nn.Module:
    if config.positions == "learned":
        return LearnedPositions(config.learned_positions, config.d_model)
    kind = SinusoidalPositions if config.positions == "sinusoidal" else NoPositions
    return kind(config.d_model)


def initialize(model: nn.Module) -> None:
    """Xavier initialisation: variance 2 / (inputs + outputs) keeps signals and gradients level.

    Each sublayer's last matrix starts at zero, so that a fresh layer passes its input on
    rather than drown it in noise. The paper does not say how its weights began.
    """
    for name, parameter in model.named_parameters():
        if parameter.dim() == 2:
            nn.init.xavier_uniform_(parameter)
        if name.endswith(("bias", "w_o.weight", "w_2.weight")):
            nn.init.zeros_(parameter)


def count_parameters(model: nn.Module) -> int:
    return sum(parameter.numel() for parameter in model.parameters())
