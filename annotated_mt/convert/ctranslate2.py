"""Writing a model for CTranslate2.

That library describes a model as a tree of "spec" objects, one for each layer, into which the
weights are copied. They have nothing to do with our own `ModelSpec`, and are called `*_spec` here.

A change to what is written must raise the engine's `CONVERTER_VERSION`.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from annotated_mt.config import ModelConfig
from annotated_mt.convert.expressible import check_expressible
from annotated_mt.errors import InputError
from annotated_mt.extras import require
from annotated_mt.files import write_lines
from annotated_mt.lexicon.shortlist import Shortlist
from annotated_mt.storage.spec import Model, ModelSpec
from annotated_mt.storage.spec_files import save_spec
from annotated_mt.vocabulary.vocabulary import Vocabularies

# CTranslate2's name for each of our activations. Whether one is gated is a setting of its own.
ACTIVATIONS = {
    "relu": "RELU",
    "gelu": "GELU",
    "swish": "SWISH",
    "swiglu": "SWISH",
    "geglu": "GELUTanh",
}
# The values of `[model]` that CTranslate2 can express.
CTRANSLATE2_TAKES = {
    "positions": ("sinusoidal", "fairseq", "learned", "relative", "rotary", "none"),
    "activation": tuple(ACTIVATIONS),
    "norm_type": ("layer", "rms"),
}
# Quantised weights lie between -63 and 63. CPUs without VNNI add int8 products in 16 bits, where
# CTranslate2's own range of 127 overflows, and that costs more quality than the lost bit.
INT8_RANGE = 63
WHITE_SPACE = frozenset(" \t\r\n")
FORBIDDING_BIAS = -1e4  # It makes a piece's probability 0, and still fits in fp16.


def write_ctranslate2(
    model: Model, folder: Path, quantize: str | None = None, has_start_marker: bool = True
) -> None:
    """Save a model in CTranslate2's format, in int8 if `quantize` is given.

    The folder also gets our tokeniser and settings, so that amt can translate with it. A model with
    blocks that CTranslate2 lacks raises an error. Without `has_start_marker`, the caller must put
    that marker before each target. One conversion then serves all directions even of mBART, whose
    start marker is the target's language.
    """
    shape = model.spec.shape
    network = model.network
    check_expressible(shape, "CTranslate2", CTRANSLATE2_TAKES)
    transformer_spec = empty_transformer_spec(shape)
    encoder_spec = transformer_spec.encoder
    decoder_spec = transformer_spec.decoder
    set_stack(encoder_spec, encoder_spec.embeddings[0], network.encoder, model.spec)
    set_stack(decoder_spec, decoder_spec.embeddings, network.decoder, model.spec)
    generator = network.generator.weight.detach().numpy()
    decoder_spec.projection.weight = generator
    if shape.generator_bias:
        decoder_spec.projection.bias = network.generator.bias.detach().numpy()
    if model.spec.has_foreign_pad:
        # We can't remove its row, since the decoder starts from that embedding.
        bias = np.zeros(len(generator), np.float32)
        if shape.generator_bias:
            bias += decoder_spec.projection.bias
        bias[model.spec.vocabularies.target.special.pad] = FORBIDDING_BIAS
        decoder_spec.projection.bias = bias
    if quantize:
        # What all rows share adds the same to every logit, which does not change the softmax. It
        # would only use up the range of the integers.
        decoder_spec.projection.weight = generator - generator.mean(axis=0)
        quantize_to_int8(transformer_spec)
    set_vocabularies(transformer_spec, model.spec)
    if not has_start_marker:
        transformer_spec.config.decoder_start_token = None
    transformer_spec.config.layer_norm_epsilon = shape.norm_epsilon
    # CTranslate2 does not read this. It is there for whoever calls CTranslate2 with this model.
    transformer_spec.config.add_attribute("length_penalty", model.spec.search.length_penalty)
    transformer_spec.validate()
    transformer_spec.optimize()
    transformer_spec.save(str(folder))
    save_spec(folder, model.spec)
    if model.spec.shortlist:
        write_vocabulary_map(folder / "vmap.txt", model.spec.shortlist, model.spec.vocabularies)


def write_vocabulary_map(path: Path, shortlist: Shortlist, vocabularies: Vocabularies) -> None:
    """Write the shortlist as CTranslate2 reads it, for a search with `use_vmap=True`.

    Each line has a source piece, a tab, and the target pieces that it allows, with spaces between
    them. The common pieces follow an empty source. A piece with white space can't be written so.
    """
    source, target = (
        [piece if WHITE_SPACE.isdisjoint(piece) else None for piece in vocabulary.table]
        for vocabulary in vocabularies
    )
    rules = zip(["", *source], [shortlist.common, *shortlist.by_source], strict=True)
    lines = (
        f"{piece}\t{' '.join(filter(None, map(target.__getitem__, allowed)))}"
        for piece, allowed in rules
        if piece is not None and allowed
    )
    write_lines(path, lines)


def empty_transformer_spec(shape: ModelConfig) -> Any:
    """CTranslate2's description of a Transformer with these blocks, still without its weights."""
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
    return specs.TransformerSpec(
        specs.TransformerEncoderSpec(shape.encoder_layers, shape.heads, **blocks),
        specs.TransformerDecoderSpec(shape.decoder_layers, shape.heads, **blocks),
    )


def set_vocabularies(transformer_spec: Any, model_spec: ModelSpec) -> None:
    """Copy our pieces and markers into CTranslate2's description of a model.

    CTranslate2 adds no language tags, so they are listed in its config for its caller to add. It
    has only one end marker, so vocabularies that differ in theirs raise an error.
    """
    source, target = model_spec.vocabularies
    end_marker = target.table[target.special.eos]
    if source.table[source.special.eos] != end_marker:
        raise InputError(
            "CTranslate2 has one end marker for both languages, but tokenizer.model and "
            "tokenizer.target_model name theirs differently. Use --engine torch."
        )
    transformer_spec.register_source_vocabulary(source.table)
    transformer_spec.register_target_vocabulary(target.table)
    config = transformer_spec.config
    config.unk_token = target.table[target.special.unk]
    config.eos_token = end_marker
    config.bos_token = config.decoder_start_token = target.table[target.special.bos]
    # mBART's tag follows the source's end marker, so there the caller has to add both.
    config.add_source_eos = not source.suffix
    config.add_attribute("source_prefix", [source.table[index] for index in source.prefix])
    config.add_attribute("target_prefix", [target.table[index] for index in target.prefix])


def quantize_to_int8(part_spec: Any) -> None:
    """Round every matrix in and below one of CTranslate2's layers to int8, in place.

    Each row gets a scale of its own. `part_spec` may be a list of layers, and anything else is left
    alone.
    """
    if hasattr(part_spec, "weight_scale"):  # It is a linear layer or an embedding.
        scales = INT8_RANGE / np.abs(part_spec.weight).max(axis=1).clip(min=1e-12)
        part_spec.weight_scale = scales
        part_spec.weight = np.rint(part_spec.weight * scales[:, None]).astype(np.int8)
    elif isinstance(part_spec, list):
        for child_spec in part_spec:
            quantize_to_int8(child_spec)
    elif isinstance(part_spec, require("ctranslate2").specs.LayerSpec):
        quantize_to_int8(list(vars(part_spec).values()))


def set_stack(stack_spec: Any, embeddings_spec: Any, stack: Any, model_spec: ModelSpec) -> None:
    """Copy the weights of our encoder or decoder into CTranslate2's."""
    shape = model_spec.shape
    embeddings_spec.weight = stack.embed.pieces.weight.detach().numpy()
    stack_spec.scale_embeddings = shape.scale_embeddings
    if hasattr(stack_spec, "position_encodings"):
        # We give it our own table, so that it does not matter how it would lay out sinusoids.
        table = stack.embed.positions(torch.arange(model_spec.max_positions))
        stack_spec.position_encodings.encodings = table.detach().numpy()
    if shape.embedding_norm:
        set_norm(stack_spec.layernorm_embedding, stack.embed.norm)
    if shape.norm == "pre":
        set_norm(stack_spec.layer_norm, stack.norm)
    for layer_spec, layer in zip(stack_spec.layer, stack.layers, strict=True):
        set_layer(layer_spec, layer)


def set_layer(layer_spec: Any, layer: Any) -> None:
    """Copy the weights of one of our encoder or decoder layers into CTranslate2's.

    CTranslate2 keeps the projections of one input in one matrix: queries, keys and values in
    self-attention, and keys and values in the attention to the source.
    """
    attention = layer.self_attention
    attention_spec = layer_spec.self_attention
    set_norm(attention_spec.layer_norm, layer.self_residual.norm)
    set_linear(attention_spec.linear[0], attention.w_q, attention.w_k, attention.w_v)
    set_linear(attention_spec.linear[1], attention.w_o)
    set_attention_scores(attention_spec, attention)
    if hasattr(layer, "source_attention"):
        attention = layer.source_attention
        attention_spec = layer_spec.attention
        set_norm(attention_spec.layer_norm, layer.source_residual.norm)
        set_linear(attention_spec.linear[0], attention.w_q)
        set_linear(attention_spec.linear[1], attention.w_k, attention.w_v)
        set_linear(attention_spec.linear[2], attention.w_o)
        set_attention_scores(attention_spec, attention)
    set_norm(layer_spec.ffn.layer_norm, layer.ff_residual.norm)
    set_linear(layer_spec.ffn.linear_0, layer.feed_forward.w_1)
    set_linear(layer_spec.ffn.linear_1, layer.feed_forward.w_2)
    if hasattr(layer.feed_forward, "w_3"):  # A gated network has a third matrix.
        set_linear(layer_spec.ffn.linear_0_noact, layer.feed_forward.w_3)


def set_attention_scores(attention_spec: Any, attention: Any) -> None:
    """Tell CTranslate2 how we scale the scores, and give it any bias for relative positions."""
    attention_spec.queries_scale = np.float32(attention.d_k**-0.5)
    if distances := getattr(attention, "distances", None):
        attention_spec.relative_attention_bias = distances.bias[0].T.detach().contiguous().numpy()
        attention_spec.relative_attention_max_distance = np.int32(distances.reach)


def set_linear(linear_spec: Any, *linears: torch.nn.Linear) -> None:
    """Copy linear layers that read the same input into one of CTranslate2's, one under another."""
    linear_spec.weight = torch.cat([linear.weight for linear in linears]).detach().numpy()
    if linears[0].bias is not None:
        linear_spec.bias = torch.cat([linear.bias for linear in linears]).detach().numpy()


def set_norm(norm_spec: Any, norm: Any) -> None:
    """Copy a norm's gain into CTranslate2's, and its bias too, which RMSNorm lacks."""
    norm_spec.gamma = norm.weight.detach().numpy()
    if hasattr(norm, "bias"):
        norm_spec.beta = norm.bias.detach().numpy()
