"""What Marian, M2M-100, BART and mBART share in transformers: config keys and weight names.

Pegasus shares them too, which is the class that the paper's model is exported as.
"""

from typing import Any

from annotated_mt.config import ModelConfig
from annotated_mt.convert.family import TransformersConfig, WeightMapping, renamed
from annotated_mt.errors import InputError
from annotated_mt.storage.spec import ModelSpec

# From our name for a weight to transformers', by these regular expressions in this order.
RENAMES = {
    r"^(en|de)coder": r"model.\1coder",
    r"^generator\.bias": "final_logits_bias",
    r"^generator": "lm_head",
    r"embed\.pieces": "embed_tokens",
    r"embed\.positions": "embed_positions",
    r"embed\.norm": "layernorm_embedding",
    r"coder\.norm": "coder.layer_norm",
    r"self_attention": "self_attn",
    r"source_attention": "encoder_attn",
    r"self_residual\.norm": "self_attn_layer_norm",
    r"source_residual\.norm": "encoder_attn_layer_norm",
    r"ff_residual\.norm": "final_layer_norm",
    r"feed_forward\.w_(\d)": r"fc\1",
    r"w_([qkv])": r"\1_proj",
    r"w_o": "out_proj",
}
# Our name for each of transformers' activations.
ACTIVATIONS = {"relu": "relu", "gelu": "gelu", "swish": "swish", "silu": "swish"}


def read_shape(
    config: TransformersConfig,
    tied: bool,
    default_activation: str = "gelu",
    default_scaled: bool = False,
) -> dict[str, Any]:
    """The keys of our `[model]` that Marian, M2M-100 and BART all have in their config.json.

    `tied` says whether the output matrix is the embeddings. The two defaults apply where the config
    does not say; `default_scaled` is whether embeddings are multiplied by sqrt(d_model). A config
    that our model can't follow raises an error.
    """
    for key in ("ffn_dim", "attention_heads"):
        if config[f"encoder_{key}"] != config[f"decoder_{key}"]:
            raise InputError(f"Its encoder_{key} and decoder_{key} differ, and ours can't.")
    activation = config.get("activation_function", default_activation)
    if activation not in ACTIVATIONS:
        raise InputError(f"Its activation is {activation}, and we have {', '.join(ACTIVATIONS)}.")
    return {
        "d_model": config["d_model"],
        "d_ff": config["encoder_ffn_dim"],
        "heads": config["encoder_attention_heads"],
        "encoder_layers": config["encoder_layers"],
        "decoder_layers": config["decoder_layers"],
        "activation": ACTIVATIONS[activation],
        "scale_embeddings": config.get("scale_embedding", default_scaled),
        "tie_embeddings": tied,
        "dropout": config.get("dropout", 0.1),
    }


def config_of(spec: ModelSpec) -> TransformersConfig:
    """A model's sizes and dropouts, under the config.json keys of Marian, M2M-100 and BART."""
    shape = spec.shape
    return {
        "vocab_size": len(spec.vocabularies.source),
        "max_position_embeddings": spec.max_source,
        "d_model": shape.d_model,
        "encoder_layers": shape.encoder_layers,
        "decoder_layers": shape.decoder_layers,
        "encoder_ffn_dim": shape.d_ff,
        "decoder_ffn_dim": shape.d_ff,
        "encoder_attention_heads": shape.heads,
        "decoder_attention_heads": shape.heads,
        "activation_function": shape.activation,
        "dropout": shape.dropout,
        "attention_dropout": shape.attention_dropout,
        "activation_dropout": shape.ff_dropout,
        "scale_embedding": shape.scale_embeddings,
        "tie_word_embeddings": shape.tie_embeddings,
    }


def map_weight(name: str, shape: ModelConfig) -> WeightMapping:
    """Where Marian, M2M-100 and BART keep the weight that has this name in our model.

    Learned positions need converting. BART's start at row 2. And our model multiplies them by the
    embeddings' scale, which BART does not, so ours are stored divided by it.
    """
    if ".positions." in name:
        return WeightMapping(renamed(name, RENAMES), 1 / shape.embedding_scale, skipped_rows=2)
    return WeightMapping(renamed(name, RENAMES))
