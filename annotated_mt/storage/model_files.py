"""The `model/` folder, which is complete in itself and can be copied anywhere.

model.safetensors   the weights, and the step and validation scores that they come from
settings.json       the format version, and the `ModelSpec`
lexicon.json        which words translate which, if the model has a lexicon
tokenizer.model     or source.model and target.model, if the segmenters are separate;
                    tokenizer.json for some public models
"""

import hashlib
import json
from collections.abc import Mapping
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import torch

from annotated_mt.config import DecodingConfig, ModelConfig
from annotated_mt.errors import InputError
from annotated_mt.files import atomic_folder, check_utf8, write_bytes, write_json
from annotated_mt.storage.calibration import Calibration
from annotated_mt.storage.lexicon_file import load_lexicons, save_lexicons
from annotated_mt.storage.migrations import JsonObject, migrate_model
from annotated_mt.storage.spec import DirectionSet, Model, ModelSpec
from annotated_mt.storage.usage import Usage
from annotated_mt.storage.weights import (
    DamagedFile,
    check_version,
    load_weights,
    read_tensors,
    weights_of,
    write_tensors,
)
from annotated_mt.vocabulary.public import Conventions, PublicVocabulary
from annotated_mt.vocabulary.tokenizer import Segmenter
from annotated_mt.vocabulary.tokenizer_json import JsonSegmenter
from annotated_mt.vocabulary.vocabulary import SpecialIds, Vocabularies, Vocabulary

MODEL_VERSION = 4
WEIGHTS = "model.safetensors"
SETTINGS = "settings.json"
COPY_AGAIN = "Copy the model folder again from its run."


def save_model(folder: Path, model: Model, scores: Mapping[str, Any]) -> None:
    """Save a model in `folder`, with its validation `scores` in the weights' file.

    A new folder appears only once it is whole. In one that exists, as it does later in the same
    run, the files are replaced one by one.
    """
    with nullcontext(folder) if folder.exists() else atomic_folder(folder) as place:
        save_spec(place, model.spec)
        write_tensors(place / WEIGHTS, weights_of(model.network), scores)


def save_spec(folder: Path, spec: ModelSpec) -> None:
    """Write all of a model but its weights: its tokeniser, its lexicon and `settings.json`."""
    vocabularies = spec.vocabularies
    for name, content in vocabularies.files().items():
        write_bytes(folder / name, content)
    save_lexicons(folder, spec.lexicons)
    settings = {
        "format_version": MODEL_VERSION,
        "family": spec.family,
        "src": spec.src,
        "tgt": spec.tgt,
        "offers": () if spec.family else spec.direction_sets,
        "shape": spec.shape.model_dump(exclude={"preset"}),  # The blocks themselves say it all.
        "search": spec.search.model_dump(),
        "long_source": spec.long_source,
        "longest_source": spec.longest_source,
        "usages": [usage.model_dump() for usage in spec.usages],
        "has_lexicon": bool(spec.lexicons),
        "calibrations": [
            {"src": src, "tgt": tgt, **calibration.model_dump()}
            for (src, tgt), calibration in spec.calibrations.items()
        ],
        "joint": vocabularies.joint,
        "vocabularies": list(map(vocabulary_record, vocabularies.file_names, vocabularies)),
    }
    write_json(folder / SETTINGS, settings)


def vocabulary_record(name: str, vocabulary: Vocabulary) -> JsonObject:
    """What `settings.json` says of a vocabulary, whose segmenter is in the file `name`. The table
    of ids is left out if it is simply the segmenter's list of pieces."""
    record = {
        "segmenter": name,
        "sha256": hashlib.sha256(vocabulary.segmenter.proto).hexdigest(),
        "special": vocabulary.special._asdict(),
    }
    if isinstance(vocabulary, PublicVocabulary):
        record["conventions"] = vocabulary.conventions._asdict()
    segmenter = vocabulary.segmenter
    is_implied = (
        isinstance(segmenter, Segmenter) and vocabulary.table == Vocabulary.of(segmenter).table
    )
    return record if is_implied else record | {"table": vocabulary.table}


def find_model(path: Path) -> Path:
    """The model's folder, given either that folder or its run. Raises if `path` holds no model."""
    check_utf8(path)
    for folder in (path / "model", path):
        if (folder / SETTINGS).is_file():
            return folder
    if (path / "run.json").is_file() or (path / "stages.json").is_file():
        problem = "holds no model yet. A run saves one at its first validation; let it train on"
    elif path.exists():
        problem = "holds no model. Give the --out folder of `amt train`, or the model/ inside it"
    else:
        problem = "does not exist. Give the --out folder of `amt train`, or the model/ inside it"
    raise InputError(f"{path} {problem}.")


def load_spec(folder: Path) -> ModelSpec:
    """Read all of a model but its weights: its `settings.json`, of any format version, and its
    tokeniser. Raises an `InputError` if they are damaged."""
    path = folder / SETTINGS
    try:
        settings = json.loads(path.read_bytes())
        check_version(settings, MODEL_VERSION, path)
        settings = migrate_model(settings, folder)
        spec = ModelSpec(
            ModelConfig.model_validate(settings["shape"]).complete(),
            read_vocabularies(settings, folder).for_direction(str(settings["tgt"])),
            str(settings["src"]),
            str(settings["tgt"]),
            int(settings["long_source"]),
            int(settings["longest_source"]),
            DecodingConfig.model_validate(settings["search"]),
            str(settings.get("family", "")),
            tuple(
                DirectionSet([*map(str, sources)], [*map(str, targets)])
                for sources, targets in settings.get("offers", ())
            ),
            lexicons=load_lexicons(folder) if settings["has_lexicon"] else {},
            calibrations={
                (str(record["src"]), str(record["tgt"])): Calibration.model_validate(record)
                for record in settings["calibrations"]
            },
        )
        return spec.with_usages([*map(Usage.model_validate, settings["usages"])])
    except InputError:
        raise
    except (OSError, ValueError, KeyError, AttributeError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). {COPY_AGAIN}") from error


def read_vocabularies(settings: JsonObject, folder: Path) -> Vocabularies:
    """Load the source and target vocabularies that a model's `settings.json` describes, and refuse
    a tokeniser's file that does not match its checksum. Two that name one file share it."""

    @cache
    def load(path: Path) -> Any:
        if path.suffix == JsonSegmenter.ending:
            return JsonSegmenter.load(path)
        return Segmenter.load(path)

    sides: list[Vocabulary] = []
    for record in settings["vocabularies"]:
        path = folder / Path(record["segmenter"]).name
        segmenter = load(path)
        special = SpecialIds(**record["special"])
        if record.get("sha256") not in (None, hashlib.sha256(segmenter.proto).hexdigest()):
            raise InputError(f"{path} is damaged, or is another model's tokeniser. {COPY_AGAIN}")
        table = record.get("table") or Vocabulary.of(segmenter).table
        if not all(index in range(len(table)) for index in special):
            raise ValueError("a special id is not in the table")
        if sides and settings["joint"]:  # The target shares the source's table.
            table = sides[0].table
        if "conventions" in record:
            conventions = Conventions(**record["conventions"])
            sides.append(PublicVocabulary(segmenter, table, special, conventions))
        else:
            sides.append(Vocabulary(segmenter, table, special))
    return Vocabularies(*sides)


def saved_scores(folder: Path) -> dict[str, Any]:
    """The validation scores stored with the folder's weights, or {} if those are unreadable."""
    try:
        return read_tensors(folder / WEIGHTS)[1]
    except DamagedFile:
        return {}


def is_ctranslate2(folder: Path) -> bool:
    """Whether the model's folder has weights in CTranslate2's format, and none in ours."""
    return (folder / "model.bin").exists() and not (folder / WEIGHTS).exists()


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
