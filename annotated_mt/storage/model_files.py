"""The `model/` folder, which is complete in itself and can be copied anywhere.

model.safetensors   the weights, and the step and validation scores that they come from
settings.json       the format version, and the `ModelSpec`
lexicon.json        which words translate which, if the model has a lexicon
shortlist.json      which pieces a source's translation may have, if the model has a shortlist
tokenizer.model     or source.model and target.model, if the segmenters are separate;
                    tokenizer.json for some public models
"""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch

from annotated_mt.errors import DamagedFile, InputError
from annotated_mt.files import atomic_folder
from annotated_mt.storage.spec import Model
from annotated_mt.storage.spec_files import (
    COPY_AGAIN,
    WEIGHTS,
    find_model,
    is_ctranslate2,
    load_spec,
    save_spec,
)
from annotated_mt.storage.weights import load_weights, read_tensors, weights_of, write_tensors


def save_model(folder: Path, model: Model, scores: Mapping[str, Any]) -> None:
    """Save a model in `folder`, with its validation `scores` in the weights' file.

    A new folder appears only once it is whole. In one that exists, as it does later in the same
    run, the files are replaced one by one.
    """
    with nullcontext(folder) if folder.exists() else atomic_folder(folder) as place:
        save_spec(place, model.spec)
        write_tensors(place / WEIGHTS, weights_of(model.network), scores)


def saved_scores(folder: Path) -> dict[str, Any]:
    """The validation scores stored with the folder's weights, or {} if those are unreadable."""
    try:
        return read_tensors(folder / WEIGHTS)[1]
    except DamagedFile:
        return {}


def load_model(path: Path) -> Model:
    """Load the model of a run or of a model's folder, on the CPU and ready to evaluate. Refuses one
    that is damaged, or that has been converted for CTranslate2."""
    folder = find_model(path)
    if is_ctranslate2(folder):
        raise InputError(f"{path} is a CTranslate2 export. For this, give the run it came from.")
    spec = load_spec(folder)
    try:
        tensors, _ = read_tensors(folder / WEIGHTS)
    except DamagedFile as error:
        raise InputError(f"{error} {COPY_AGAIN}") from error
    with torch.random.fork_rng(devices=[]):  # Leave the caller's random numbers alone.
        network = spec.allocate()
    load_weights(network, tensors, folder / WEIGHTS)
    return Model(spec, network.eval())
