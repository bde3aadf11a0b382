"""From each format version to the next. Old files are changed in memory, and never on disk."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from annotated_mt.vocabulary.vocabulary import Vocabularies

Record = dict[str, Any]


def model_1_to_2(settings: Record, folder: Path) -> Record:
    """Version 1 held the whole config of its run, and left the vocabularies to their files."""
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
            {"segmenter": name, "special": own.special._asdict()}
            for name, own in zip(vocabularies.file_names, vocabularies, strict=True)
        ],
    }


# A model's `settings.json`. The first takes version 1, and the last gives today's.
MODEL_MIGRATIONS: list[Callable[[Record, Path], Record]] = [model_1_to_2]
