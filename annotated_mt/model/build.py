"""From settings to a model. Every choice is made here, so that no `forward` has to make one.

To add an activation, a norm, positions or a kind of attention, add a line to its table.
The config then takes the new name.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import nn

from annotated_mt.config import ModelConfig
from annotated_mt.errors import InputError
from annotated_mt.model.attention import SelfAttention, SourceAttention
from annotated_mt.model.embeddings import Embeddings
from annotated_mt.model.feed_forward import feed_forward_with
from annotated_mt.model.layers import DecoderLayer, EncoderLayer, PreNormResidual, Residual
from annotated_mt.model.positions import SinusoidalPositions
from annotated_mt.model.transformer import Decoder, Encoder, Transformer
from annotated_mt.model.variants.linear import LinearAttention
from annotated_mt.model.variants.lsh import LSHAttention
from annotated_mt.model.variants.performer import PerformerAttention
from annotated_mt.model.variants.positions import (
    FairseqPositions,
    LearnedPositions,
    NoPositions,
    rotate,
)
from annotated_mt.model.variants.relative import Distances, RelativeAttention
from annotated_mt.model.variants.rms import RMSNorm
from annotated_mt.model.variants.sparse import SparseAttention
from annotated_mt.model.variants.swiglu import GEGLU, SwiGLU
from annotated_mt.model.variants.xl import XLAttention

# The first of each table is the paper's.
ACTIVATIONS: dict[str, Callable[..., nn.Module]] = {  # From d_model, d_ff and dropout.
    "relu": feed_forward_with(partial(nn.ReLU, inplace=True)),
    "gelu": feed_forward_with(nn.GELU),
    "swish": feed_forward_with(nn.SiLU),
    "swiglu": SwiGLU,
    "geglu": GEGLU,
}
NORMS: dict[str, Callable[..., nn.Module]] = {  # From d_model and eps.
    "layer": nn.LayerNorm,
    "rms": partial(RMSNorm, eps=1e-5),
}
POSITIONS: dict[str, Callable[[ModelConfig], nn.Module]] = {
    "sinusoidal": lambda config: SinusoidalPositions(config.d_model),
    "learned": lambda config: LearnedPositions(
        config.learned_positions, config.d_model, config.embedding_scale
    ),
    "fairseq": lambda config: FairseqPositions(config.d_model),
    "rotary": lambda config: NoPositions(config.d_model),  # Self-attention has them.
    "relative": lambda config: NoPositions(config.d_model),  # Likewise.
    "none": lambda config: NoPositions(config.d_model),
}
ATTENTIONS: dict[str, tuple[type[SelfAttention], list[str]]] = {  # With the keys that each takes.
    "softmax": (SelfAttention, []),
    "linear": (LinearAttention, []),
    "performer": (PerformerAttention, ["features"]),
    "sparse": (SparseAttention, ["window"]),
    "lsh": (LSHAttention, ["window", "buckets", "hash_rounds"]),
    "xl": (XLAttention, ["window", "memory"]),
}
CHOICES: dict[str, dict[str, Any]] = {
    "activation": ACTIVATIONS,
    "norm_type": NORMS,
    "positions": POSITIONS,
    "attention": ATTENTIONS,
}


def make_model(vocab_size: int, target_vocab_size: int | None = None, **shape: Any) -> Transformer:
    """A fresh model from a few numbers, as in `make_model(1000, d_model=64, heads=4)`.

    `shape` takes the keys of the config's `[model]`. The blocks are the paper's, unless it has
    `preset="t5"`.
    """
    return build_model(ModelConfig.parse(shape).complete(), vocab_size, target_vocab_size)


def build_model(config: ModelConfig, source_size: int, target_size: int | None) -> Transformer:
    """A fresh model for vocabularies of these sizes. With no `target_size`, there is only one."""
    for key, table in CHOICES.items():
        if (name := getattr(config, key)) not in table:
            raise InputError(f"model.{key} is {name!r}, but should be one of: {', '.join(table)}.")
    d_model, pre_norm = config.d_model, config.norm == "pre"

    def norm(wanted: bool = True) -> nn.Module:
        if not wanted:
            return nn.Identity()
        return NORMS[config.norm_type](d_model, eps=config.norm_epsilon)

    def embeddings(size: int) -> Embeddings:
        pieces, positions = nn.Embedding(size, d_model), POSITIONS[config.positions](config)
        scale = config.embedding_scale
        return Embeddings(pieces, scale, positions, norm(config.embedding_norm), config.dropout)

    def feed_forward() -> nn.Module:
        return ACTIVATIONS[config.activation](d_model, config.d_ff, config.ff_dropout)

    def residuals(count: int) -> list[Residual]:
        residual = PreNormResidual if pre_norm else Residual
        return [residual(norm(), config.dropout) for _ in range(count)]

    decoder_distances = distances(config, causal=True)
    encoder_distances = distances(config, causal=False)
    encoder_layers = [
        EncoderLayer(self_attention(config, False, encoder_distances), feed_forward(), residuals(2))
        for _ in range(config.encoder_layers)
    ]
    decoder_layers = [
        DecoderLayer(
            self_attention(config, True, decoder_distances),
            SourceAttention(d_model, config.heads, config.d_k, config.attention_dropout),
            feed_forward(),
            residuals(3),
        )
        for _ in range(config.decoder_layers)
    ]
    model = Transformer(
        Encoder(embeddings(source_size), encoder_layers, norm(pre_norm)),
        Decoder(embeddings(target_size or source_size), decoder_layers, norm(pre_norm)),
        generator=nn.Linear(d_model, target_size or source_size, bias=config.generator_bias),
    )
    if not config.biases:
        for part in (*model.encoder.modules(), *model.decoder.modules()):
            if isinstance(part, nn.Linear):
                part.register_parameter("bias", None)
    if config.tie_embeddings:  # Section 3.4.
        model.generator.weight = model.decoder.embed.pieces.weight
        if target_size is None:
            model.encoder.embed.pieces.weight = model.decoder.embed.pieces.weight
    initialize(model)
    return model


def self_attention(
    config: ModelConfig, causal: bool, distances: Distances | None = None
) -> SelfAttention:
    """One layer's self-attention, of the config's kind and with its way of telling positions."""
    shape = config.d_model, config.heads, config.d_k, config.attention_dropout
    if distances is not None:
        return RelativeAttention(*shape, causal=causal, distances=distances)
    kind, keys = ATTENTIONS[config.attention]
    settings = {key: getattr(config, key) for key in keys}
    if config.positions == "rotary":
        settings["rotate"] = rotate
    return kind(*shape, causal=causal, **settings)


def distances(config: ModelConfig, causal: bool) -> Distances | None:
    """With relative positions, the table of biases that all layers of a stack share."""
    if config.positions != "relative":
        return None
    return Distances(config.heads, config.relative_buckets, config.relative_reach, causal)


def initialize(model: nn.Module) -> None:
    """Xavier initialisation: variance 2 / (inputs + outputs) keeps values and gradients level.

    Each sublayer's last matrix starts at zero, so that a fresh layer passes its input on
    rather than drown it in noise. That is worth about a BLEU point in a short run.
    The paper does not say how its weights began.
    """
    for name, parameter in model.named_parameters():
        if parameter.dim() == 2:
            nn.init.xavier_uniform_(parameter)
        if name.endswith(("bias", "w_o.weight", "w_2.weight")) and "distances" not in name:
            nn.init.zeros_(parameter)


def count_parameters(model: nn.Module) -> int:
    return sum(parameter.numel() for parameter in model.parameters())
