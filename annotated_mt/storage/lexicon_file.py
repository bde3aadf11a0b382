"""`lexicon.json`, which has a model's `Lexicon` for each of its directions. A run keeps one beside
its checkpoints too. A model that has no lexicon has no such file."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import TypeAdapter

from annotated_mt.config import Languages
from annotated_mt.errors import InputError
from annotated_mt.files import write_bytes
from annotated_mt.lexicon.lexicon import Lexicon

LEXICON = "lexicon.json"
LAYOUT = TypeAdapter(list[tuple[Languages, Lexicon]])


def save_lexicons(folder: Path, lexicons: Mapping[Languages, Lexicon]) -> None:
    if lexicons:
        write_bytes(folder / LEXICON, LAYOUT.dump_json(list(lexicons.items())))


def load_lexicons(folder: Path) -> dict[Languages, Lexicon]:
    """The lexicons in a folder, by their source and target language."""
    path = folder / LEXICON
    try:
        return dict(LAYOUT.validate_json(path.read_bytes()))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} is missing or damaged. Copy it again from the run's checkpoints folder, or "
            "from its model folder."
        ) from error
