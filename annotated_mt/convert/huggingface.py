"""Hugging Face folders, which load without our package or any remote code.

With relative positions, RMSNorm and no biases, our model is exactly transformers' T5. With the
paper's blocks it is Pegasus or, with post-norm, Marian. No class there has rotary positions and
our other blocks.
"""

import re
from pathlib import Path
from typing import Any

from annotated_mt.convert import bart_layout as layout
from annotated_mt.convert import t5
from annotated_mt.convert.expressible import check_expressible
from annotated_mt.convert.family import renamed
from annotated_mt.convert.hub import Repository
from annotated_mt.convert.huggingface_tokenizer import convert_tokenizer
from annotated_mt.convert.public_models import network_of, their_weights
from annotated_mt.errors import InputError
from annotated_mt.extras import require
from annotated_mt.storage.model_files import (
    SETTINGS,
    WEIGHTS,
    load_spec,
    save_spec,
)
from annotated_mt.storage.spec import Model
from annotated_mt.storage.weights import load_weights, weights_of

OURS = "amt"  # The folder inside an export that has our settings and tokeniser, for --init.
COMMON = {"embedding_norm": (False,), "scale_embeddings": (True,), "generator_bias": (False,)}
T5_TAKES = {
    "activation": tuple(t5.ACTIVATIONS.values()),
    "norm": ("pre",),
    "norm_type": ("rms",),
    "biases": (False,),
    "tie_embeddings": (True,),
}
PEGASUS_TAKES = {
    "positions": ("sinusoidal",),
    "activation": ("relu", "gelu", "swish"),
    "norm_type": ("layer",),
    "norm_epsilon": (1e-5,),
    "biases": (True,),
}


def write_huggingface(model: Model, folder: Path) -> None:
    spec, shape = model.spec, model.spec.shape
    if is_t5 := shape.positions == "relative":
        check_expressible(shape, "transformers' T5", **COMMON, **T5_TAKES)
    else:
        whole = (0, shape.d_model / shape.heads)
        check_expressible(shape, "transformers", **COMMON, **PEGASUS_TAKES, head_size=whole)
    transformers = require("transformers")
    transformers.logging.disable_progress_bar()
    if not spec.vocabularies.joint:
        raise InputError(
            "A Hugging Face folder has one tokeniser, so it can't express tokenizer.joint = false. "
            "Export to ctranslate2, or train with a joint vocabulary."
        )
    ours = spec.vocabularies.target
    tokenizer = convert_tokenizer(spec.vocabularies.source, transformers, spec.max_source)
    ids = {
        "pad_token_id": tokenizer.pad_token_id,
        "eos_token_id": ours.special.eos,
        "decoder_start_token_id": ours.special.bos,
    }
    theirs = (as_t5 if is_t5 else as_pegasus)(model, transformers, ids)
    theirs.generation_config = transformers.GenerationConfig(
        num_beams=spec.search.beam,
        # transformers refuses to save one beside a beam of 1.
        length_penalty=spec.search.length_penalty if spec.search.beam > 1 else None,
        # Under a strong penalty, its beam would otherwise go on to ever longer hypotheses.
        early_stopping=spec.search.beam > 1 and spec.search.length_penalty > 1,
        max_length=spec.length_limit(spec.longest_source) + 1,
        min_new_tokens=spec.search.min_length or None,
        no_repeat_ngram_size=spec.search.no_repeat or None,
        suppress_tokens=ours.banned_ids(),
        begin_suppress_tokens=[ours.special.eos],
        **ids,
    )
    theirs.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    (folder / OURS).mkdir()
    save_spec(folder / OURS, spec)


def as_t5(model: Model, transformers: Any, ids: dict[str, int]) -> Any:
    config = transformers.T5Config(**t5.config_of(model.spec), **ids, exported_by=OURS)
    theirs, weights = transformers.T5ForConditionalGeneration(config), their_weights(model, t5.T5)
    tied = ("shared.weight", "decoder.embed_tokens.weight", "lm_head.weight")
    theirs.load_state_dict(weights | dict.fromkeys(tied, weights["encoder.embed_tokens.weight"]))
    return theirs


def as_pegasus(model: Model, transformers: Any, ids: dict[str, int]) -> Any:
    """Or as Marian."""
    settings = layout.config_of(model.spec) | {"max_position_embeddings": model.spec.max_positions}
    kind = "pegasus" if model.spec.shape.norm == "pre" else "marian"
    config = transformers.AutoConfig.for_model(kind, **settings, **ids, forced_eos_token_id=None)
    theirs = transformers.AutoModelForSeq2SeqLM.from_config(config)
    weights = {rename(name): weight for name, weight in model.network.state_dict().items()}
    weights["model.shared.weight"] = weights["model.decoder.embed_tokens.weight"]
    own = re.compile("embed_positions|final_logits_bias")  # They compute these as we do, or as 0.
    weights |= {name: value for name, value in theirs.state_dict().items() if own.search(name)}
    theirs.load_state_dict(weights)
    return theirs


def is_export(repository: Repository) -> bool:
    """Of a model that we trained. It may have been put on the hub since."""
    config = repository.json("config.json")
    if config.get("exported_by") == OURS:  # So that a public T5 is not asked for files of ours.
        return True
    is_possible = config.get("model_type") in ("pegasus", "marian")
    return is_possible and repository.find(f"{OURS}/{SETTINGS}") is not None


def read_huggingface(repository: Repository) -> Model:
    """An export of ours, with whatever weights it has now. This needs no transformers."""
    repository.need(f"{OURS}/tokenizer.model")
    spec, theirs = load_spec(repository.folder / OURS), repository.weights()
    if spec.shape.positions == "relative":
        return Model(spec, network_of(spec, t5.T5, theirs, repository.name))
    network = spec.allocate()
    # transformers saves a tied matrix once, under a name of its own.
    shared = theirs.get("model.shared.weight")
    found = {
        name: theirs.get(rename(name), shared if name.endswith("pieces.weight") else None)
        for name in weights_of(network)
    }
    load_weights(
        network, {n: w for n, w in found.items() if w is not None}, repository.folder / WEIGHTS
    )
    return Model(spec, network.eval())


def rename(name: str) -> str:
    return renamed(name, layout.RENAMES)
