"""Starting from another model: its shape, its tokeniser and its weights, and nothing else."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from annotated_mt.config import Config
from annotated_mt.convert.huggingface import is_huggingface, read_huggingface
from annotated_mt.data.vocabulary_extension import algorithm, spellings
from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn
from annotated_mt.settings import flatten
from annotated_mt.storage.model_files import load_model
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.storage.spec import Model, ModelSpec
from annotated_mt.storage.weights import weights_of

DROPOUTS = {"dropout", "attention_dropout", "ff_dropout"}


def load_base(name: str) -> Model:
    path = Path(name)
    return read_huggingface(path) if is_huggingface(path) else load_model(path)


def inherit(config: Config, base: ModelSpec, report: Report) -> Config:
    """`config`, with the base's settings where it has none. One that clashes is refused."""
    target = base.vocabularies.target
    learned = {"vocab_size": len(target), "algorithm": algorithm(target)}
    fixed: dict[str, dict[str, Any]] = {
        "model": base.shape.model_dump(exclude=DROPOUTS),
        "tokenizer": learned | {"joint": base.vocabularies.joint, "model": "", "target_model": ""},
    }
    plan, differences = RunFolder.around(Path(config.training.init)).read_record(), []
    for name, value in flatten(fixed).items():
        # A vocabulary may not have come out as its run asked, and the same config must serve again.
        asked = plan.config[name] if plan and value != "" else value
        if config.gives(name) and config[name] not in (value, asked):
            has = "its own" if value == "" else repr(value)
            difference = f"{name}: the model has {has}, but this run asks for {config[name]!r}"
            if not plan and name.removeprefix("tokenizer.") in learned:
                report(Warn(f"{difference}. It stays as it is; tokenizer.extend adds pieces."))
            else:
                differences.append(difference)
    if differences:
        raise InputError(
            f"{config.training.init} has another shape:\n  " + "\n  ".join(differences) + "\n"
            "Leave these settings out, since --init supplies them. To add pieces to the "
            "vocabulary, set tokenizer.extend."
        )
    config = config.with_defaults(**fixed, data={"src": base.src, "tgt": base.tgt})
    is_same_pair = (config.data.src, config.data.tgt) == (base.src, base.tgt)
    search = base.search.model_dump(exclude=set() if is_same_pair else {"max_length_ratio"})
    return config.with_defaults(decoding=search)


def with_known_lengths(model: Model, base_lengths: list[int]) -> Model:
    """Fine-tuning on short strings does not make a model forget how to read a sentence."""
    spec, (long, longest) = model.spec, base_lengths or (0, 0)
    long, longest = max(long, spec.long_source), max(longest, spec.longest_source)
    return model._replace(spec=replace(spec, long_source=long, longest_source=longest))


@torch.no_grad()
def copy_weights(init: str, model: Model) -> ModelSpec:
    """Returns the base's spec. A new piece starts as the mean of the old pieces that spell it."""
    base = load_base(init)
    old, new = weights_of(base.network), weights_of(model.network)
    for name, weight in new.items():
        start = old.get(name)
        if start is not None and name.endswith(("pieces.weight", "generator.weight")):
            side = 0 if name.startswith("encoder.") else 1
            ours, theirs = model.spec.vocabularies[side], base.spec.vocabularies[side]
            if ours.table != theirs.table:
                start = torch.stack([start[ids].mean(dim=0) for ids in spellings(ours, theirs)])
        if start is None or start.shape != weight.shape:
            raise InputError(
                f"{init} has changed since this run began, and no longer "
                f"fits it in {name}. Start again with another --out."
            )
        weight.copy_(start)
    return base.spec
