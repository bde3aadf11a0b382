"""The sentence pair, which every reader yields."""

from typing import NamedTuple

from annotated_mt.formats.limits import MAX_TEXT, too_long


class Pair(NamedTuple):
    source: str
    target: str
    line: int  # Or the row, in a file that has no lines.
    malformed: bool = False  # The row has too many cells, so we can't tell which are the pair.
    file: str = ""  # Where a corpus is a folder, the line alone does not say where the pair is.
    languages: tuple[str, ...] = ()  # Its direction, in a run that has several.
    is_synthetic: bool = False  # Its source was back-translated.


def trim(text: str) -> str:
    """Without the white space around it, or a byte-order mark left by joining files."""
    return text.lstrip("\ufeff").strip()


def cell_pair(source: str, target: str, name: str, line: int, malformed: bool = False) -> Pair:
    """A pair from two cells, which unlike lines may hold line breaks."""
    if len(source) > MAX_TEXT or len(target) > MAX_TEXT:
        raise too_long(name, line)
    source, target = (trim(cell).replace("\r\n", "\n") for cell in (source, target))
    return Pair(source, target, line, malformed)
