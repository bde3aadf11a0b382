"""CTranslate2 models. The folder also gets our tokeniser and settings, so that amt can run it."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from annotated_mt.convert.expressible import check_expressible
from annotated_mt.errors import InputError
from annotated_mt.extras import require
from annotated_mt.storage.model_files import save_spec
from annotated_mt.storage.spec import Model

CONVERTER_VERSION = 1  # Raise it when the output changes, so that cached conversions are remade.
ACTIVATIONS = {
    "relu": "RELU",
    "gelu": "GELU",
    "swish": "SWISH",
    "swiglu": "SWISH",
    "geglu": "GELUTanh",
}


def write_ctranslate2(model: Model, folder: Path, quantize: str | None = None) -> None:
    shape, network, (source, target) = model.spec.shape, model.network, model.spec.vocabularies
    check_expressible(
        shape,
        "CTranslate2",
        positions=("sinusoidal", "fairseq", "learned", "relative", "rotary", "none"),
        activation=tuple(ACTIVATIONS),
        norm_type=("layer", "rms"),
    )
    specs = require("ctranslate2").specs
    blocks = {
        "pre_norm": shape.norm == "pre",
        "activation": getattr(specs.Activation, ACTIVATIONS[shape.activation]),
        "ffn_glu": shape.activation.endswith("glu"),
        "relative_attention_bias": shape.positions == "relative",
        "rms_norm": shape.norm_type == "rms",
        "layernorm_embedding": shape.embedding_norm,
    }
    if shape.positions == "rotary":
        blocks |= {"rotary_dim": shape.d_k, "rotary_interleave": False}
    spec = specs.TransformerSpec(
        specs.TransformerEncoderSpec(shape.encoder_layers, shape.heads, **blocks),
        specs.TransformerDecoderSpec(shape.decoder_layers, shape.heads, **blocks),
    )
    positions = torch.arange(model.spec.max_positions)
    stacks: list[tuple[Any, Any, Any]] = [
        (spec.encoder, spec.encoder.embeddings[0], network.encoder),
        (spec.decoder, spec.decoder.embeddings, network.decoder),
    ]
    for stack_spec, embeddings_spec, stack in stacks:
        embeddings_spec.weight = stack.embed.pieces.weight.detach().numpy()
        stack_spec.scale_embeddings = shape.scale_embeddings
        if hasattr(stack_spec, "position_encodings"):
            table = stack.embed.positions(positions)
            stack_spec.position_encodings.encodings = table.detach().numpy()
        if shape.embedding_norm:
            set_norm(stack_spec.layernorm_embedding, stack.embed.norm)
        if shape.norm == "pre":
            set_norm(stack_spec.layer_norm, stack.norm)
        for layer_spec, layer in zip(stack_spec.layer, stack.layers, strict=True):
            set_layer(layer_spec, layer)
    generator = network.generator.weight.detach().numpy()
    spec.decoder.projection.weight = generator
    if shape.generator_bias:
        spec.decoder.projection.bias = network.generator.bias.detach().numpy()
    if quantize:
        # What all rows share does not change the softmax, and would only use up their range.
        spec.decoder.projection.weight = generator - generator.mean(axis=0)
        to_int8(spec)

    spec.register_source_vocabulary(source.table)
    spec.register_target_vocabulary(target.table)
    config = spec.config
    config.unk_token, config.eos_token = (
        target.table[target.special.unk],
        target.table[target.special.eos],
    )
    config.bos_token = config.decoder_start_token = target.table[target.special.bos]
    config.add_source_eos = not source.suffix  # mBART's tag follows its end marker.
    config.layer_norm_epsilon = shape.norm_epsilon
    config.add_attribute("length_penalty", model.spec.search.length_penalty)  # For its callers.
    for name, own in (("source_prefix", source), ("target_prefix", target)):
        config.add_attribute(name, [own.table[index] for index in own.prefix])
    if source.table[source.special.eos] != config.eos_token:
        raise InputError(
            "CTranslate2 has one end marker for both languages, but tokenizer.model and "
            "tokenizer.target_model name theirs differently. Use --engine torch."
        )
    spec.validate()
    spec.optimize()
    spec.save(str(folder))
    save_spec(folder, model.spec)


def to_int8(spec: Any) -> None:
    """Round every matrix under `spec` to integers, with a scale for each row.

    We use only -63 to 63. CPUs without VNNI add int8 products in 16 bits, where
    CTranslate2's own range of 127 overflows, and that costs more than the lost bit.
    """
    if hasattr(spec, "weight_scale"):
        spec.weight_scale = 63 / np.abs(spec.weight).max(axis=1).clip(min=1e-12)
        spec.weight = np.rint(spec.weight * spec.weight_scale[:, None]).astype(np.int8)
    elif isinstance(spec, list | require("ctranslate2").specs.LayerSpec):
        for part in spec if isinstance(spec, list) else vars(spec).values():
            to_int8(part)


def set_layer(spec: Any, layer: Any) -> None:
    own = layer.self_attention
    set_norm(spec.self_attention.layer_norm, layer.self_residual.norm)
    set_linear(spec.self_attention.linear[0], own.w_q, own.w_k, own.w_v)
    set_linear(spec.self_attention.linear[1], own.w_o)
    set_heads(spec.self_attention, own)
    if cross := getattr(layer, "source_attention", None):
        set_heads(spec.attention, cross)
        set_norm(spec.attention.layer_norm, layer.source_residual.norm)
        set_linear(spec.attention.linear[0], cross.w_q)
        set_linear(spec.attention.linear[1], cross.w_k, cross.w_v)
        set_linear(spec.attention.linear[2], cross.w_o)
    set_norm(spec.ffn.layer_norm, layer.ff_residual.norm)
    set_linear(spec.ffn.linear_0, layer.feed_forward.w_1)
    set_linear(spec.ffn.linear_1, layer.feed_forward.w_2)
    if hasattr(layer.feed_forward, "w_3"):
        set_linear(spec.ffn.linear_0_noact, layer.feed_forward.w_3)


def set_heads(spec: Any, attention: Any) -> None:
    spec.queries_scale = np.float32(attention.d_k**-0.5)
    if distances := getattr(attention, "distances", None):
        spec.relative_attention_bias = distances.bias[0].T.detach().contiguous().numpy()
        spec.relative_attention_max_distance = np.int32(distances.reach)


def set_linear(spec: Any, *parts: torch.nn.Linear) -> None:
    spec.weight = torch.cat([part.weight for part in parts]).detach().numpy()
    if parts[0].bias is not None:
        spec.bias = torch.cat([part.bias for part in parts]).detach().numpy()


def set_norm(spec: Any, norm: Any) -> None:
    spec.gamma = norm.weight.detach().numpy()
    if hasattr(norm, "bias"):
        spec.beta = norm.bias.detach().numpy()
