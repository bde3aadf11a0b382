"""Starting from another model: its shape, its tokeniser and its weights, and nothing else."""

from pathlib import Path

import torch

from annotated_mt.config import Config
from annotated_mt.convert.huggingface import is_huggingface, read_huggingface
from annotated_mt.data.vocabulary import spellings
from annotated_mt.errors import InputError
from annotated_mt.settings import Settings, flatten
from annotated_mt.storage.model_files import TranslationModel, load_model
from annotated_mt.storage.weights import weights_of

# What a run takes from the model unless it is given, besides the shape and the tokeniser.
DEFAULTS = ("data.src", "data.tgt", "decoding.beam", "decoding.length_penalty", "decoding.split")
DROPOUTS = ("model.dropout", "model.attention_dropout", "model.ff_dropout")


def load_base(name: str) -> TranslationModel:
    path = Path(name)
    return read_huggingface(path) if is_huggingface(path) else load_model(path)


def inherited_settings(base: TranslationModel, given: Settings) -> Settings:
    """The base's settings that are not `given`. One that its weights can't bear is refused."""
    theirs = flatten(base.config.model_dump())
    fixed = {name: theirs[name] for name in theirs if name.startswith("model.")}
    fixed = {name: value for name, value in fixed.items() if name not in DROPOUTS}
    fixed |= {
        "tokenizer.vocab_size": base.tokenizers.target.size,
        "tokenizer.algorithm": base.config.tokenizer.algorithm,
        "tokenizer.joint": base.tokenizers.joint,
        "tokenizer.model": "",
        "tokenizer.target_model": "",
    }
    differences = [
        f"{name}: the model has {value or 'its own' if value == '' else repr(value)}, but this "
        f"run asks for {given[name]!r}"
        for name, value in fixed.items()
        if given.get(name, value) not in (value, theirs[name])
    ]
    if differences:
        raise InputError(
            f"{given['training.init']} has another shape:\n  " + "\n  ".join(differences) + "\n"
            "Leave these settings out, since --init supplies them. To add pieces to the "
            "vocabulary, set tokenizer.extend."
        )
    defaults = {name: theirs[name] for name in DEFAULTS}
    return {name: value for name, value in (fixed | defaults).items() if name not in given}


def check_needs_init(config: Config) -> None:
    if config.tokenizer.extend and not config.training.init:
        raise InputError(
            "tokenizer.extend adds to the vocabulary of --init MODEL. For a new model, set "
            "tokenizer.vocab_size."
        )


@torch.no_grad()
def copy_weights(base: TranslationModel, model: TranslationModel) -> None:
    """A new piece starts as the mean of the old pieces that spell it."""
    old, new = weights_of(base.network), weights_of(model.network)
    for name, weight in new.items():
        start = old.get(name)
        if start is not None and name.endswith(("pieces.weight", "generator.weight")):
            side = 0 if name.startswith("encoder.") else 1
            if model.tokenizers[side].names != base.tokenizers[side].names:
                rows = spellings(model.tokenizers[side], base.tokenizers[side])
                start = torch.stack([start[ids].mean(dim=0) for ids in rows])
        if start is None or start.shape != weight.shape:
            raise InputError(
                f"{model.config.training.init} has changed since this run began, and no longer "
                f"fits it in {name}. Start again with another --out."
            )
        weight.copy_(start)
