"""The sentence pair, which every reader yields."""

from typing import NamedTuple

from annotated_mt.formats.limits import MAX_TEXT, too_long


class Pair(NamedTuple):
    source: str
    target: str
    line: int  # The line on which the pair starts, or its row in a file that has no lines.
    malformed: bool = False  # Its row has too many cells, so we can't tell which are the pair.
    file: str = ""  # Where a corpus is a folder, the line alone does not say where the pair is.
    languages: tuple[str, ...] = ()  # Its source and target language, in a run that has several.
    is_synthetic: bool = False  # Its source was back-translated from its target.


def trim(text: str) -> str:
    """A text without the white space around it, or the byte-order mark left by joining files."""
    return text.lstrip("\ufeff").strip()


def cell_pair(source: str, target: str, file_name: str, line: int, malformed: bool = False) -> Pair:
    """A pair from two cells of a table or record, trimmed. A cell that is too long is refused.

    Unlike lines, cells may hold line breaks. Those become LF, whichever system saved the file.
    `malformed` marks a row with too many cells.
    """
    if len(source) > MAX_TEXT or len(target) > MAX_TEXT:
        raise too_long(file_name, line)
    source, target = (trim(cell).replace("\r\n", "\n") for cell in (source, target))
    return Pair(source, target, line, malformed)
