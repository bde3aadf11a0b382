"""Hugging Face folders, which load without our package or any remote code.

Our pre-norm model is exactly transformers' Pegasus, and our post-norm model its Marian.
"""

import re
from pathlib import Path

from annotated_mt.convert.family import renamed
from annotated_mt.convert.hub import Repository
from annotated_mt.convert.huggingface_tokenizer import convert_tokenizer
from annotated_mt.convert.layout import RENAMES
from annotated_mt.convert.limits import check_expressible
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


def write_huggingface(model: Model, folder: Path) -> None:
    spec = model.spec
    check_expressible(
        spec.shape,
        "transformers",
        positions=("sinusoidal",),
        activation=("relu", "gelu", "swish"),
        norm_type=("layer",),
        embedding_norm=(False,),
        head_size=(0, spec.shape.d_model / spec.shape.heads),
        scale_embeddings=(True,),
        norm_epsilon=(1e-5,),
        biases=(True,),
        generator_bias=(False,),
    )
    transformers = require("transformers")
    transformers.logging.disable_progress_bar()
    if not spec.vocabularies.joint:
        raise InputError(
            "A Hugging Face folder has one tokeniser, so it can't express tokenizer.joint = false. "
            "Export to ctranslate2, or train with a joint vocabulary."
        )
    shape, ours = spec.shape, spec.vocabularies.target
    tokenizer = convert_tokenizer(spec.vocabularies.source, transformers, spec.max_source)
    ids = {
        "pad_token_id": tokenizer.pad_token_id,
        "eos_token_id": ours.special.eos,
        "decoder_start_token_id": ours.special.bos,
    }
    config = transformers.AutoConfig.for_model(
        "pegasus" if shape.norm == "pre" else "marian",
        vocab_size=len(ours),
        max_position_embeddings=spec.max_positions,
        d_model=shape.d_model,
        encoder_layers=shape.encoder_layers,
        decoder_layers=shape.decoder_layers,
        encoder_ffn_dim=shape.d_ff,
        decoder_ffn_dim=shape.d_ff,
        encoder_attention_heads=shape.heads,
        decoder_attention_heads=shape.heads,
        activation_function=shape.activation,
        dropout=shape.dropout,
        attention_dropout=shape.attention_dropout,
        activation_dropout=shape.ff_dropout,
        scale_embedding=True,
        tie_word_embeddings=shape.tie_embeddings,
        forced_eos_token_id=None,
        **ids,
    )
    theirs = transformers.AutoModelForSeq2SeqLM.from_config(config)
    weights = {rename(name): weight for name, weight in model.network.state_dict().items()}
    weights["model.shared.weight"] = weights["model.decoder.embed_tokens.weight"]
    own = re.compile("embed_positions|final_logits_bias")  # They compute these as we do, or as 0.
    weights |= {name: value for name, value in theirs.state_dict().items() if own.search(name)}
    theirs.load_state_dict(weights)
    theirs.generation_config = transformers.GenerationConfig(
        num_beams=spec.search.beam,
        # transformers refuses to save one beside a beam of 1.
        length_penalty=spec.search.length_penalty if spec.search.beam > 1 else None,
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


def is_export(repository: Repository) -> bool:
    """Of a model that we trained. It may have been put on the hub since."""
    is_possible = repository.json("config.json").get("model_type") in ("pegasus", "marian")
    return is_possible and repository.find(f"{OURS}/{SETTINGS}") is not None


def read_huggingface(repository: Repository) -> Model:
    """An export of ours, with whatever weights it has now. This needs no transformers."""
    repository.need(f"{OURS}/tokenizer.model")
    spec, theirs = load_spec(repository.folder / OURS), repository.weights()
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
    return renamed(name, RENAMES)
