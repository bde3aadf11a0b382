"""The limits on the size of a file's parts.

They are far above real use, and turn a wrong or hostile file into a message instead of a full
memory.
"""

from annotated_mt.errors import InputError

MAX_TEXT = 1_000_000  # Characters in a line or a cell.
MAX_JSON_VALUE = 256_000_000  # Characters in a JSON value that can't be streamed.
MAX_XML_RECORD = 10_000_000  # Characters from the end of one XML record to that of the next.
MAX_WHOLE_FILE = 50_000_000  # Characters in a file of a format that is read all at once.
MAX_WORKBOOK = 1 << 30  # Bytes in a workbook, decompressed.
MAX_DEPTH = 100  # Levels of nesting in JSON or XML.


def too_long(file_name: str, line: int) -> InputError:
    """The error for a line or cell of a file that is longer than `MAX_TEXT`."""
    return InputError(
        f"{file_name}, line {line:,}: this text is over the limit of {MAX_TEXT:,} characters. "
        "Put one sentence in each line or cell."
    )


def too_deep(file_name: str, line: int) -> InputError:
    """The error for JSON or XML in a file that is nested deeper than `MAX_DEPTH`."""
    return InputError(
        f"{file_name}, line {line:,}: this is nested over the limit of {MAX_DEPTH} levels. "
        "Save the pairs as flat records."
    )
