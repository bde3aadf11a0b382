"""What every reader yields, and the limits that all of them keep."""

from typing import NamedTuple

from annotated_mt.errors import InputError

# Far above real use. They turn a wrong or hostile file into a message, not into a full memory.
MAX_TEXT = 1_000_000  # Characters in a line or a cell.
MAX_SCORED_TEXT = 50_000  # Characters in a side of a validation or test pair.
MAX_JSON_VALUE = 256_000_000  # Characters in a JSON value that can't be streamed.
MAX_XML_RECORD = 10_000_000  # Characters from the end of one XML record to that of the next.
MAX_WHOLE_FILE = 50_000_000  # Characters in a file of a form that is read all at once.
MAX_WORKBOOK = 1 << 30  # Bytes in a workbook, decompressed.
MAX_DEPTH = 100  # Levels of JSON or XML.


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


def too_long(name: str, line: int) -> InputError:
    return InputError(
        f"{name}, line {line:,}: this text is over the limit of {MAX_TEXT:,} characters. "
        "Put one sentence in each line or cell."
    )


def too_deep(name: str, line: int) -> InputError:
    return InputError(
        f"{name}, line {line:,}: this is nested over the limit of {MAX_DEPTH} levels. "
        "Save the pairs as flat records."
    )
