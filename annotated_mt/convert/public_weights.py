"""A public model's weights, into our Transformer and out again."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from annotated_mt.convert.family import Family, TransformersConfig
from annotated_mt.convert.hub import FETCH_AGAIN, Repository
from annotated_mt.convert.language_names import DirectionRequest
from annotated_mt.convert.public_models import (
    FAMILY_BY_MODEL_TYPE,
    FAMILY_BY_NAME,
    UNSUPPORTED_SEARCH,
    checked_shape,
    explain_odd_files,
    read_config,
    read_spec,
)
from annotated_mt.convert.t5 import T5, scales_output
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Warn
from annotated_mt.files import write_json
from annotated_mt.model.transformer import Transformer
from annotated_mt.runtime import explain_memory_errors
from annotated_mt.storage.spec import Model, ModelSpec
from annotated_mt.storage.weights import weights_of


def read_public(repository: Repository, request: DirectionRequest) -> Model:
    """Load a public model into our Transformer, for the direction that is asked for.

    It warns of each setting of the model's search that ours lacks.
    """
    name = repository.name
    spec = read_spec(repository, request)
    config = read_config(repository)
    family = FAMILY_BY_MODEL_TYPE[config["model_type"]]
    for key, neutral in UNSUPPORTED_SEARCH.items():
        if config.get(key, neutral) != neutral:
            request.report(Warn(f"{name} asks for {key} = {config[key]}, which our search lacks."))
    with explain_odd_files(name):
        weights = repository.weights()

    output_matrix = weights.get("lm_head.weight")
    embeddings_name = family.map_weight("decoder.embed.pieces.weight", spec.shape).name
    embeddings = find_weight(weights, embeddings_name)
    tied = output_matrix is None or embeddings is None or torch.equal(output_matrix, embeddings)
    # Some OPUS-MT checkpoints hold a stale output matrix, which their config's tie overrules. The
    # config of a T5 can't do so, since transformers 5 writes a tie into every one.
    if not tied and family is not T5 and config.get("tie_word_embeddings", True):
        tied = True
        request.report(
            Note(
                f"{name} ties its output matrix to its embeddings, so its lm_head.weight is not "
                'used. To use it, set "tie_word_embeddings": false in its config.json.'
            )
        )
    bias = weights.get("final_logits_bias")
    has_bias = bias is not None and bool(bias.any())
    spec = replace(spec, shape=checked_shape(family, config, tied, generator_bias=has_bias))
    if family is T5 and output_matrix is not None and not tied and scales_output(config):
        # Our model does not scale the decoder's output, so T5's factor goes into this matrix.
        weights["lm_head.weight"] = output_matrix.float() * spec.shape.d_model**-0.5
    return Model(spec, network_from_weights(spec, family, weights, name))


def find_weight(weights: Mapping[str, Tensor], name: str) -> Tensor | None:
    """The weight that transformers calls `name`, under whichever name it was saved, or None.

    A model that was saved without its output layer has no `model.` in its names. And tied
    embeddings are saved only once, under any of their names.
    """
    candidates = [name, name.removeprefix("model.")]
    if name.endswith("embed_tokens.weight"):
        candidates += [
            "model.shared.weight",
            "shared.weight",
            name.replace("decoder", "encoder"),
            name.replace("encoder", "decoder"),
            "lm_head.weight",
        ]
    return next((weights[candidate] for candidate in candidates if candidate in weights), None)


def network_from_weights(
    spec: ModelSpec, family: Family, saved: Mapping[str, Tensor], model_name: str
) -> Transformer:
    """Our Transformer of this spec, filled with the weights that transformers `saved`.

    A weight that is missing or has the wrong shape raises an error that names `model_name`.
    """
    with explain_memory_errors(f"{model_name} does not fit in memory. Choose a smaller model."):
        network = spec.allocate()
    for name, weight in weights_of(network).items():
        mapping = family.map_weight(name, spec.shape)
        values = find_weight(saved, mapping.name)
        if values is None:
            raise InputError(f"The weight {mapping.name} of {model_name} is missing. {FETCH_AGAIN}")
        if name.endswith("distances.bias"):
            values = values.T.unsqueeze(0)  # (buckets, H) -> (1, H, buckets)
        elif name == "generator.bias":
            values = values.flatten()  # (1, V) -> (V,)
        else:
            values = values[mapping.skipped_rows :]
        if values.shape != weight.shape or not values.is_floating_point():
            raise InputError(
                f"The weight {mapping.name} of {model_name} does not fit its config.json. "
                f"{FETCH_AGAIN}"
            )
        weight.copy_(values)
        weight *= mapping.factor  # After the copy, so that half-precision values scale in float32.
    return network.eval()


def weights_for_transformers(model: Model, family: Family) -> dict[str, Tensor]:
    """Our model's weights with transformers' names, shapes and scales for this family.

    This is the inverse of `network_from_weights`. A tied matrix comes only once.
    """
    weights = {}
    for name, weight in weights_of(model.network).items():
        mapping = family.map_weight(name, model.spec.shape)
        if name.endswith("distances.bias"):
            values = weight[0].T  # (1, H, buckets) -> (buckets, H)
        elif name == "generator.bias":
            values = weight.unsqueeze(0)  # (V,) -> (1, V)
        else:
            unused_rows = weight.new_zeros(mapping.skipped_rows, *weight.shape[1:])
            values = torch.cat([unused_rows, weight])
        weights[mapping.name] = (values / mapping.factor).contiguous()
    return weights


def write_public(model: Model, folder: Path) -> None:
    """Save a public model, or one fine-tuned from it, for transformers' classes of its family."""
    spec = model.spec
    family = FAMILY_BY_NAME[spec.family]
    config = family.export_tokenizer_and_config(spec, folder)
    weights = weights_for_transformers(model, family)
    if spec.vocabularies.joint:
        encoder_name = family.map_weight("encoder.embed.pieces.weight", spec.shape).name
        decoder_name = family.map_weight("decoder.embed.pieces.weight", spec.shape).name
        shared_name = encoder_name.replace("encoder.embed_tokens", "shared")
        if config["tie_word_embeddings"]:
            weights[shared_name] = weights.pop(encoder_name)
        else:  # transformers then ties nothing, and looks for each matrix under its own name.
            for name in (shared_name, decoder_name, "lm_head.weight"):
                weights.setdefault(name, weights[encoder_name].clone())
    safetensors.torch.save_file(weights, folder / "model.safetensors", {"format": "pt"})
    special = spec.vocabularies.target.special
    marker_ids = {
        "decoder_start_token_id": special.bos,
        "eos_token_id": special.eos,
        "pad_token_id": special.pad,
    }
    write_json(folder / "config.json", config | marker_ids | {"is_encoder_decoder": True})
    write_json(folder / "generation_config.json", generation_config(spec) | marker_ids)


def generation_config(spec: ModelSpec) -> TransformersConfig:
    """The content of generation_config.json: a public model's search, in transformers' terms.

    Its `min_length` and `max_length` count the start marker, so they are one more than ours.
    """
    search = spec.search
    target = spec.vocabularies.target
    settings: TransformersConfig = {
        "forced_bos_token_id": target.prefix[0] if target.prefix else None,
        "num_beams": search.beam,
        "max_length": spec.length_limit(spec.max_source) + 1,
        "min_length": search.min_length + 1,
        "no_repeat_ngram_size": search.no_repeat,
        "renormalize_logits": search.renormalize,
        "suppress_tokens": [index for index in target.banned_ids() if index not in target.prefix],
    }
    if search.beam > 1:  # transformers objects to these two beside a beam of 1.
        settings["early_stopping"] = search.beam_rule == "full-early"
        settings["length_penalty"] = search.length_penalty
    return settings
