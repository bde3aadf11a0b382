"""The `model/` folder, which is complete in itself and can be copied anywhere.

model.safetensors   the weights, and the step and validation scores that they come from
settings.json       the format version, the languages, and the settings without any path
tokenizer.model     or source.model and target.model, if the vocabularies are separate
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from annotated_mt.config import Config
from annotated_mt.data.tokenizer import Tokenizers
from annotated_mt.errors import InputError
from annotated_mt.files import atomic_folder, write_bytes, write_json
from annotated_mt.model.build import build_model
from annotated_mt.model.transformer import Transformer
from annotated_mt.run.weights import (
    DamagedFile,
    check_version,
    load_weights,
    read_tensors,
    weights_of,
    write_tensors,
)
from annotated_mt.settings import check_shape

MODEL_VERSION = 1
WEIGHTS, SETTINGS = "model.safetensors", "settings.json"


@dataclass(frozen=True)
class TranslationModel:
    network: Transformer
    tokenizers: Tokenizers
    config: Config
    corpus: Mapping[str, Any] = field(default_factory=dict)  # Figures about its training data.


def save_model(folder: Path, model: TranslationModel, scores: Mapping[str, Any]) -> None:
    """Write the folder whole or, later in the same run, replace its files one by one."""
    if not folder.exists():
        with atomic_folder(folder) as partial:
            save_model(partial, model, scores)
        return
    paths = {"tokenizer": {"model", "target_model"}, "data": {"train", "valid", "test", "store"}}
    config = model.config.model_dump(exclude=paths)
    for name, content in model.tokenizers.files().items():
        write_bytes(folder / name, content)
    settings = {"format_version": MODEL_VERSION, "config": config, "corpus": model.corpus}
    write_json(folder / SETTINGS, settings)
    write_tensors(folder / WEIGHTS, weights_of(model.network), scores)


def find_model(path: Path) -> Path:
    """The model folder that `path` is, or holds."""
    for folder in (path / "model", path):
        if (folder / SETTINGS).is_file():
            return folder
    if (path / "run.json").is_file():
        problem = "holds no model yet. A run saves one at its first validation; let it train on"
    elif path.exists():
        problem = "holds no model. Give the --out folder of `amt train`, or the model/ inside it"
    else:
        problem = "does not exist. Give the --out folder of `amt train`, or the model/ inside it"
    raise InputError(f"{path} {problem}.")


def load_model(path: Path) -> TranslationModel:
    folder = find_model(path)
    try:
        try:
            settings = json.loads((folder / SETTINGS).read_bytes())
            check_version(settings, MODEL_VERSION, folder / SETTINGS)
            config, corpus = Config.model_validate(settings["config"]), dict(settings["corpus"])
        except InputError:
            raise
        except (OSError, ValueError, KeyError, AttributeError, TypeError) as error:
            raise DamagedFile(f"{folder / SETTINGS} is damaged ({error}).") from error
        tensors, _ = read_tensors(folder / WEIGHTS)
    except DamagedFile as error:
        raise InputError(f"{error} Copy the model folder again from its run.") from error
    check_shape(config.model)
    tokenizers = Tokenizers.from_folder(folder)
    with torch.random.fork_rng(
        devices=[]
    ):  # Loading should not use up the caller's random numbers.
        network = build_model(config.model, *tokenizers.sizes)
    load_weights(network, tensors, folder / WEIGHTS)
    return TranslationModel(network.eval(), tokenizers, config, corpus)
