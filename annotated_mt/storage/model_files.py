"""The `model/` folder, which is complete in itself and can be copied anywhere.

model.safetensors   the weights, and the step and validation scores that they come from
settings.json       the format version, the languages, and the settings without any path
tokenizer.model     or source.model and target.model, if the vocabularies are separate
"""

import json
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from annotated_mt.config import Config
from annotated_mt.data.tokenizer import Tokenizers
from annotated_mt.errors import InputError
from annotated_mt.files import atomic_folder, write_bytes, write_json
from annotated_mt.model.build import build_model
from annotated_mt.model.transformer import Transformer
from annotated_mt.settings import check_shape
from annotated_mt.storage.weights import (
    DamagedFile,
    check_version,
    load_weights,
    read_tensors,
    weights_of,
    write_tensors,
)

MODEL_VERSION = 1
WEIGHTS, SETTINGS = "model.safetensors", "settings.json"
COPY_AGAIN = "Copy the model folder again from its run."


@dataclass(frozen=True)
class ModelInfo:
    """All of a model but its weights."""

    tokenizers: Tokenizers
    config: Config
    corpus: Mapping[str, Any]  # Figures about its training data.

    @property
    def max_source(self) -> int:
        """The most pieces that are ever translated at once. Time grows with their square."""
        return max(1024, self.corpus["longest_source"])

    @property
    def max_positions(self) -> int:
        """The rows that an export needs in its table of positions."""
        return max(self.max_source, self.length_limit(self.max_source)) + 1

    def length_limit(self, source_length: int) -> int:
        """The most pieces in a translation, which bounds a model that repeats itself."""
        return int(self.config.decoding.max_length_ratio * source_length) + 10


@dataclass(frozen=True)
class TranslationModel(ModelInfo):
    network: Transformer


def save_model(folder: Path, model: TranslationModel, scores: Mapping[str, Any]) -> None:
    """Write the folder whole or, later in the same run, replace its files one by one."""
    with nullcontext(folder) if folder.exists() else atomic_folder(folder) as place:
        save_info(place, model)
        write_tensors(place / WEIGHTS, weights_of(model.network), scores)


def save_info(folder: Path, info: ModelInfo) -> None:
    paths = {"tokenizer": {"model", "target_model"}, "data": {"train", "valid", "test", "store"}}
    config = info.config.model_dump(exclude=paths | {"training": {"init"}})
    for name, content in info.tokenizers.files().items():
        write_bytes(folder / name, content)
    settings = {"format_version": MODEL_VERSION, "config": config, "corpus": info.corpus}
    write_json(folder / SETTINGS, settings)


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


def load_info(folder: Path) -> ModelInfo:
    path = folder / SETTINGS
    try:
        settings = json.loads(path.read_bytes())
        check_version(settings, MODEL_VERSION, path)
        config, corpus = Config.model_validate(settings["config"]), settings["corpus"]
        corpus |= {name: int(corpus[name]) for name in ("long_source", "longest_source")}
    except InputError:
        raise
    except (OSError, ValueError, KeyError, AttributeError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). {COPY_AGAIN}") from error
    check_shape(config.model)
    return ModelInfo(Tokenizers.from_folder(folder), config, corpus)


def is_ctranslate2(folder: Path) -> bool:
    return (folder / "model.bin").exists() and not (folder / WEIGHTS).exists()


def load_model(path: Path) -> TranslationModel:
    folder = find_model(path)
    if is_ctranslate2(folder):
        raise InputError(f"{path} is a CTranslate2 export. For this, give the run it came from.")
    info = load_info(folder)
    try:
        tensors, _ = read_tensors(folder / WEIGHTS)
    except DamagedFile as error:
        raise InputError(f"{error} {COPY_AGAIN}") from error
    with torch.random.fork_rng(devices=[]):  # Leave the caller's random numbers alone.
        network = build_model(info.config.model, *info.tokenizers.sizes)
    load_weights(network, tensors, folder / WEIGHTS)
    return TranslationModel(info.tokenizers, info.config, info.corpus, network.eval())
