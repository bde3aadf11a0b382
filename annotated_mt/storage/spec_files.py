"""All the files of a model's folder but its weights. Exports have them too. They need no torch."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

from annotated_mt.config import DecodingConfig, ModelConfig
from annotated_mt.errors import InputError
from annotated_mt.files import check_utf8, write_bytes, write_json
from annotated_mt.storage.calibration import Calibration
from annotated_mt.storage.lexicon_file import load_lexicons, save_lexicons
from annotated_mt.storage.migrations import JsonObject, check_version, migrate_model
from annotated_mt.storage.shortlist_file import load_shortlist, save_shortlist
from annotated_mt.storage.spec import DirectionSet, ModelSpec
from annotated_mt.storage.usage import Usage
from annotated_mt.vocabulary.public import Conventions, PublicVocabulary
from annotated_mt.vocabulary.tokenizer import Segmenter
from annotated_mt.vocabulary.tokenizer_json import JsonSegmenter
from annotated_mt.vocabulary.vocabulary import SpecialIds, Vocabularies, Vocabulary

MODEL_VERSION = 4
WEIGHTS = "model.safetensors"
SETTINGS = "settings.json"
COPY_AGAIN = "Copy the model folder again from its run."


def save_spec(folder: Path, spec: ModelSpec) -> None:
    """Write all of a model but its weights: its tokeniser, lexicon, shortlist and settings."""
    vocabularies = spec.vocabularies
    for name, content in vocabularies.files().items():
        write_bytes(folder / name, content)
    save_lexicons(folder, spec.lexicons)
    save_shortlist(folder, spec.shortlist)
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
        "has_shortlist": bool(spec.shortlist),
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
        vocabularies = read_vocabularies(settings, folder).for_direction(str(settings["tgt"]))
        spec = ModelSpec(
            ModelConfig.model_validate(settings["shape"]).complete(),
            vocabularies,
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
            shortlist=load_shortlist(folder, vocabularies) if settings["has_shortlist"] else None,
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


def is_ctranslate2(folder: Path) -> bool:
    """Whether the model's folder has weights in CTranslate2's format, and none in ours."""
    return (folder / "model.bin").exists() and not (folder / WEIGHTS).exists()
