"""From each format version to the next. This is the only file that knows of earlier releases.

Versions are numbered across all kinds of file, so one kind may skip a number. A migration changes
what was read, in memory. A run that goes on then writes its files in today's version.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from annotated_mt.config import PRESETS, Config
from annotated_mt.corpus.survey import PairMask, Survey
from annotated_mt.errors import DamagedFile, InputError
from annotated_mt.settings import flatten
from annotated_mt.vocabulary.public import PublicVocabulary
from annotated_mt.vocabulary.vocabulary import Vocabularies

JsonObject = dict[str, Any]

# A run's `config.toml` may still have these keys, which no longer mean anything.
RETIRED_KEYS = ("cleaning.legacy_reading",)
FILTER_KEYS = ("cleaning.language", "cleaning.mismatch")
# Version 1 of `run.json` did not count these values as chosen, since they were fixed defaults.
FIXED_DEFAULTS_OF_VERSION_1: dict[str, tuple[Any, ...]] = {
    "training.weight_decay": (0.05, 0.2),
    "model.positions": ("sinusoidal",),
    "model.norm_type": ("layer",),
    "model.biases": (True,),
}


def check_version(facts: Mapping[str, Any], known: int, path: Path) -> None:
    """Refuse a file with no format version, or with one above the newest that is `known`."""
    version = facts.get("format_version")
    if not isinstance(version, int) or version < 1:
        raise DamagedFile(f"{path} has no format version, so amt did not write it.")
    if version > known:
        raise InputError(
            f"{path} has format version {version}, and this amt reads up to {known}. Upgrade amt."
        )


def migrate_model(settings: JsonObject, folder: Path) -> JsonObject:
    """The `settings.json` of the model in `folder`, in today's version."""
    version = settings["format_version"]
    if version < 2:
        settings = model_1_to_2(settings, folder)
    if version < 4:  # Such a model has no record of its training text.
        settings = settings | {
            "has_lexicon": False,
            "has_shortlist": False,
            "usages": [],
            "calibrations": [],
        }
    return settings


def model_1_to_2(settings: JsonObject, folder: Path) -> JsonObject:
    """Turn the `settings.json` of the model in `folder` from version 1 into version 2.

    Version 1 held the whole config of its run, and left the vocabularies to their files.
    """
    config, corpus = settings["config"], settings["corpus"]
    vocabularies = Vocabularies.from_folder(folder)
    return {
        "src": config["data"]["src"],
        "tgt": config["data"]["tgt"],
        "shape": config["model"],
        "search": config["decoding"],
        "long_source": corpus["long_source"],
        "longest_source": corpus["longest_source"],
        "joint": vocabularies.joint,
        "vocabularies": [
            {"segmenter": name, "special": vocabulary.special._asdict()}
            for name, vocabulary in zip(vocabularies.file_names, vocabularies, strict=True)
        ],
    }


def migrate_run(record: JsonObject, vocabularies: Callable[[], Vocabularies]) -> JsonObject:
    """A `run.json` in today's version. `vocabularies` loads those of the run."""
    if record["format_version"] < 3:
        record = run_1_to_3(record, vocabularies)
    if record["format_version"] < 4:  # The run began without the filter, and goes on without it.
        record = record | {
            "settings": record["settings"] | dict.fromkeys(FILTER_KEYS, False),
            "chosen": [*record["chosen"], *FILTER_KEYS],
        }
    # A key that is newer than the run gets its default, which is to do nothing new. It counts as
    # chosen, so the command that began the run still matches it.
    defaults = flatten(Config().model_dump())
    newer = [name for name in defaults if name not in record["settings"]]
    return record | {"settings": defaults | record["settings"], "chosen": record["chosen"] + newer}


def run_1_to_3(record: JsonObject, vocabularies: Callable[[], Vocabularies]) -> JsonObject:
    """Turn a `run.json` from version 1 into version 3. `vocabularies` loads those of the run.

    Version 1 had no preset. Nor did it name its token store, but derived the name each time.
    """
    settings = dict(record["settings"])
    try:
        store = store_name_of_version_1(settings, record["digests"], vocabularies())
    except (InputError, OSError):  # Without its vocabularies, a run has no use for its store.
        store = ""
    chosen = [*record["chosen"], "model.preset"]
    chosen += [
        name for name, values in FIXED_DEFAULTS_OF_VERSION_1.items() if settings.get(name) in values
    ]
    if settings.pop("cleaning.legacy_reading", True):  # The run began before short copies stayed.
        settings.setdefault("cleaning.short_copies", 0)
        chosen.append("cleaning.short_copies")
    is_t5 = all(settings.get(f"model.{key}") == value for key, value in PRESETS["t5"].items())
    settings["model.preset"] = "t5" if is_t5 else "paper"
    return record | {"settings": settings, "chosen": chosen, "store": store}


def store_name_of_version_1(
    settings: JsonObject, digests: dict[str, list[str]], vocabularies: Vocabularies
) -> str:
    """The name of the folder in which a run of version 1 keeps its tokenised text. It is a digest
    of the run's data and settings, and must be computed exactly as that version did."""
    reading = ["src", "tgt", "columns", "encoding", "delimiter", "quotes", "sheet"]
    cleaning = {
        name.removeprefix("cleaning."): value
        for name, value in settings.items()
        if name.startswith("cleaning.")
    }
    if cleaning.get("legacy_reading") and not cleaning["short_copies"]:  # These two came later.
        del cleaning["legacy_reading"], cleaning["short_copies"]
    ingredients = [
        1,
        digests["data.train"],
        bool(settings["data.valid"]),
        {key: settings[f"data.{key}"] for key in reading},
        cleaning,
        [hashlib.sha256(side.segmenter.proto).hexdigest() for side in vocabularies],
        *digests.get("replayed", []),
        *digests.get("data.synthetic", []),
    ]
    if "," in settings["data.src"] + settings["data.tgt"]:
        ingredients += digests.get("data.valid", [])
    if isinstance(vocabularies.source, PublicVocabulary):
        ingredients += [[side.table, side.encode([""])] for side in vocabularies]
    return hashlib.sha256(json.dumps(ingredients).encode()).hexdigest()[:16]


def held_out_before_version_4(survey: Survey, candidates: PairMask) -> PairMask:
    """The pairs that an earlier run held out of one direction's `candidates`. It did not record
    them, but drew a twentieth with a fixed seed."""
    return survey.draw(min(max(int(candidates.sum()) // 20, 1), 1000), candidates)


def migrate_summary(summary: JsonObject) -> JsonObject:
    """A `summary.json` in today's version. Before version 3 it had no total of seconds, and the
    run's clock counted only training and validation."""
    seconds = summary["train_seconds"] + summary["valid_seconds"]
    if "seconds" in summary:
        return summary
    return summary | {"seconds": seconds, "setup_seconds": 0.0}
