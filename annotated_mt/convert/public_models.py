"""A public model, into our Transformer and out again. Its family's file knows the particulars."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from annotated_mt.config import DecodingConfig, ModelConfig
from annotated_mt.convert.bart import BART, MBART
from annotated_mt.convert.family import Family, Record, Text
from annotated_mt.convert.hub import AGAIN, Repository
from annotated_mt.convert.language_names import DirectionRequest
from annotated_mt.convert.m2m import M2M
from annotated_mt.convert.marian import MARIAN
from annotated_mt.convert.t5 import T5, scales_output
from annotated_mt.errors import InputError
from annotated_mt.events import Warn
from annotated_mt.files import write_json
from annotated_mt.model.transformer import Transformer
from annotated_mt.runtime import explain_memory_errors, host_memory
from annotated_mt.storage.spec import Model, ModelSpec
from annotated_mt.storage.weights import weights_of

# By `model_type` in config.json, and by the `family` of a spec.
TYPES = {"marian": MARIAN, "m2m_100": M2M, "bart": BART, "mbart": MBART, "t5": T5, "mt5": T5}
FAMILIES = {"Marian": MARIAN, "M2M100": M2M, "Nllb": M2M, "Bart": BART, "T5": T5, "MT5": T5}
FAMILIES |= {"MBart": MBART, "MBart50": MBART}
KNOWN = "Marian (OPUS-MT), M2M-100, NLLB, BART, mBART, T5, Flan-T5, mT5 and MADLAD"
LONG_SOURCE = 64  # Pieces. These models learned from sentences, and skip parts of a paragraph.
# What generation_config.json settles alone, if there is one. Older models have it in config.json.
SEARCH = {"num_beams", "max_length", "min_length", "length_penalty", "no_repeat_ngram_size"}
SEARCH |= {"early_stopping", "forced_eos_token_id"}
IGNORED = {"repetition_penalty": 1.0, "do_sample": False, "encoder_no_repeat_ngram_size": 0}


def read_spec(repository: Repository, request: DirectionRequest) -> ModelSpec:
    """All that can be refused is refused here, before the weights are fetched."""
    name, config = repository.name, config_of(repository)
    if not (family := TYPES.get(str(config.get("model_type")))):
        raise InputError(
            f"{name} is a model of the type {config.get('model_type')!r}, and `amt export` did "
            f"not write it. Of other libraries' models, amt runs {KNOWN}."
        )
    if config.get("quantization_config"):
        raise InputError(f"{name} is quantised. Give the model that it was made from.")
    with explaining(name):
        tied = config.get("tie_word_embeddings", True)
        check_room(name, shape_of(family, config, tied), config["vocab_size"])
        return spec_of(family, config, family.text(repository, config, request), tied)


def config_of(repository: Repository) -> Record:
    search = repository.json("generation_config.json")
    given = {key: value for key, value in search.items() if value is not None}
    config = repository.json("config.json", needed=True)
    return {key: value for key, value in config.items() if not (search and key in SEARCH)} | given


def read_public(repository: Repository, request: DirectionRequest) -> Model:
    spec, name, config = read_spec(repository, request), repository.name, config_of(repository)
    family = TYPES[config["model_type"]]
    for key in (key for key, usual in IGNORED.items() if config.get(key, usual) != usual):
        request.report(Warn(f"{name} asks for {key} = {config[key]}, which our search lacks."))
    with explaining(name):
        weights = repository.weights()

    # Configs are not to be trusted on these two.
    output, bias = weights.get("lm_head.weight"), weights.get("final_logits_bias")
    embeddings = find(weights, family.place("decoder.embed.pieces.weight", spec.shape).name)
    tied = output is None or embeddings is None or torch.equal(output, embeddings)
    has_bias = bias is not None and bool(bias.any())
    spec = replace(spec, shape=shape_of(family, config, tied, generator_bias=has_bias))
    if family is T5 and output is not None and not tied and scales_output(config):
        weights["lm_head.weight"] = output.float() * spec.shape.d_model**-0.5
    return Model(spec, network_of(spec, family, weights, name))


@contextmanager
def explaining(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(
            f"The config or the tokeniser of {name} is not as its family's are: {problem}. {AGAIN}"
        ) from error


def shape_of(family: Family, config: Record, tied: bool, **changes: bool) -> ModelConfig:
    try:
        return ModelConfig.parse(family.shape(config, tied) | changes).complete()
    except InputError as error:
        raise InputError(f"amt can't run this {config['model_type']} model. {error}") from error


def check_room(name: str, shape: ModelConfig, pieces: int) -> None:
    attention = 4 * shape.d_model * shape.heads * shape.d_k
    feed_forward = (3 if shape.activation.endswith("glu") else 2) * shape.d_model * shape.d_ff
    count = (shape.encoder_layers + shape.decoder_layers) * (attention + feed_forward)
    count += shape.decoder_layers * attention + (2 - shape.tie_embeddings) * pieces * shape.d_model
    if 5 * count > host_memory():  # Four bytes each, and some room to work in.
        raise InputError(
            f"{name} has {count / 1e9:.1f} billion parameters, which need {5 * count / 2**30:.1f} "
            f"GiB of memory, and this machine has {host_memory() / 2**30:.1f}. Choose a smaller "
            "model of its family."
        )


def spec_of(family: Family, config: Record, text: Text, tied: bool) -> ModelSpec:
    positions = config.get("max_position_embeddings") or config.get("n_positions") or 512
    summarizes = text.family == "Bart" or text.direction.target == "summary"
    search = search_of({**config, **text.search}, positions, summarizes)
    long = positions if summarizes else LONG_SOURCE + len(text.vocabularies.source.prefix)
    languages, lengths = text.direction[:2], (min(long, positions), positions)
    shape = shape_of(family, config, tied)
    offers = tuple(text.direction.offers)
    return ModelSpec(shape, text.vocabularies, *languages, *lengths, search, text.family, offers)


def search_of(theirs: Record, positions: int, summarizes: bool) -> DecodingConfig:
    """transformers' lengths count the start marker, and an end marker that it may force."""
    most = theirs.get("max_new_tokens") or (theirs.get("max_length") or positions + 1) - 1
    most = min(most - (theirs.get("forced_eos_token_id") is not None), positions)
    least = theirs.get("min_new_tokens") or (theirs.get("min_length") or 1) - 1
    settings = {
        "beam": theirs.get("num_beams") or 1,
        "beam_rule": "full-early" if theirs.get("early_stopping") is True else "full",
        "length_penalty": theirs.get("length_penalty", 1.0),
        "no_repeat": theirs.get("no_repeat_ngram_size") or 0,
        "min_length": least,
        "max_length": most,
        "max_length_ratio": float(most) if summarizes else 3.0,
        "split": "never" if summarizes else "auto",
    }
    return DecodingConfig.parse(settings).complete()


def find(weights: Mapping[str, Tensor], name: str) -> Tensor | None:
    """transformers saves a tied matrix once, and a model without its output has no `model.`."""
    names = [name, name.removeprefix("model.")]
    if name.endswith("embed_tokens.weight"):
        names += ["model.shared.weight", "shared.weight", name.replace("decoder", "encoder")]
        names += [name.replace("encoder", "decoder"), "lm_head.weight"]
    return next((weights[each] for each in names if each in weights), None)


def network_of(
    spec: ModelSpec, family: Family, weights: Mapping[str, Tensor], name: str
) -> Transformer:
    with explain_memory_errors(f"{name} does not fit in memory. Choose a smaller model."):
        network = spec.allocate()
    for ours, weight in weights_of(network).items():
        place = family.place(ours, spec.shape)
        found = find(weights, place.name)
        if found is not None:
            found = found.T.unsqueeze(0) if ours.endswith("distances.bias") else found
            found = found.flatten() if ours == "generator.bias" else found[place.skipped :]
        if found is None or found.shape != weight.shape or not found.is_floating_point():
            problem = "is missing" if found is None else "does not fit its config.json"
            raise InputError(f"The weight {place.name} of {name} {problem}. {AGAIN}")
        weight.copy_(found).mul_(place.factor)
    return network.eval()


def their_weights(model: Model, family: Family) -> dict[str, Tensor]:
    """The inverse of `network_of`."""
    weights = {}
    for ours, weight in weights_of(model.network).items():
        place = family.place(ours, model.spec.shape)
        weight = torch.cat([weight.new_zeros(place.skipped, *weight.shape[1:]), weight])
        weight = weight[0].T if ours.endswith("distances.bias") else weight
        weight = weight.unsqueeze(0) if ours == "generator.bias" else weight
        weights[place.name] = (weight / place.factor).contiguous()
    return weights


def write_public(model: Model, folder: Path) -> None:
    """As a model of its own family, which transformers loads with its own classes."""
    spec, family = model.spec, FAMILIES[model.spec.family]
    (_, target), search, weights = spec.vocabularies, spec.search, their_weights(model, family)
    config = family.write(spec, folder)
    stacks = (f"{stack}.embed.pieces.weight" for stack in ("encoder", "decoder"))
    first, second = (family.place(name, spec.shape).name for name in stacks)
    if spec.vocabularies.joint:
        shared = first.replace("encoder.embed_tokens", "shared")
        if config["tie_word_embeddings"]:
            weights[shared] = weights.pop(first)
        else:  # transformers then looks for each under its own name.
            for name in (shared, second, "lm_head.weight"):
                weights.setdefault(name, weights[first].clone())
    safetensors.torch.save_file(weights, folder / "model.safetensors", {"format": "pt"})
    ids = {
        "decoder_start_token_id": target.special.bos,
        "eos_token_id": target.special.eos,
        "pad_token_id": target.special.pad,
    }
    generation: Record = {
        "forced_bos_token_id": target.prefix[0] if target.prefix else None,
        "num_beams": search.beam,
        "max_length": spec.length_limit(spec.max_source) + 1,
        "min_length": search.min_length + 1,
        "no_repeat_ngram_size": search.no_repeat,
        "suppress_tokens": [index for index in target.banned_ids() if index not in target.prefix],
    }
    if search.beam > 1:
        generation["early_stopping"] = search.beam_rule == "full-early"
        generation["length_penalty"] = search.length_penalty
    write_json(folder / "config.json", config | ids | {"is_encoder_decoder": True})
    write_json(folder / "generation_config.json", generation | ids)
