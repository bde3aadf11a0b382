"""`shortlist.json`, which has a model's `Shortlist`. A model that has none has no such file."""

from itertools import chain
from pathlib import Path

from pydantic import TypeAdapter

from annotated_mt.errors import InputError
from annotated_mt.files import write_bytes
from annotated_mt.lexicon.shortlist import Shortlist
from annotated_mt.vocabulary.vocabulary import Vocabularies

SHORTLIST = "shortlist.json"
LAYOUT = TypeAdapter(Shortlist)


def save_shortlist(folder: Path, shortlist: Shortlist | None) -> None:
    if shortlist:
        write_bytes(folder / SHORTLIST, LAYOUT.dump_json(shortlist))


def load_shortlist(folder: Path, vocabularies: Vocabularies) -> Shortlist:
    """The shortlist in a folder. One that does not fit the model's `vocabularies` is refused."""
    path = folder / SHORTLIST
    source, target = vocabularies
    try:
        shortlist = LAYOUT.validate_json(path.read_bytes())
        pieces = set(chain(shortlist.common, *shortlist.by_source))
        has_markers = {target.special.bos, target.special.eos} <= set(shortlist.common)
        is_in_range = pieces <= set(range(len(target))) and len(shortlist.by_source) == len(source)
        if not (has_markers and is_in_range):
            raise ValueError("it is another vocabulary's")
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} is missing or damaged. Copy the model folder again from its run, or set "
            '"has_shortlist": false in its settings.json.'
        ) from error
    return shortlist
