"""Files whose lines correspond: two sides of a corpus, or translations and their references."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from annotated_mt.config import DataConfig
from annotated_mt.corpus.line_shifts import SHIFTS, find_slips
from annotated_mt.corpus.pair import Pair, trim
from annotated_mt.errors import InputError
from annotated_mt.events import Report, plural
from annotated_mt.formats.text import read_lines

# Files of unequal length are known to have a slip, so weaker evidence of its place will do.
KNOWN_SLIP_MARGIN = 3.0


def read_aligned(paths: Sequence[Path], config: DataConfig, report: Report) -> Iterator[Pair]:
    """Stream a pair from each line of a source file and the same line of a target file.

    Files of unequal length are refused. Every reader gets `report`, and this one does not need it.
    """
    for line, (source, target) in enumerate(zip_lines(paths, config.encoding), start=1):
        yield Pair(source, target, line)


def zip_lines(paths: Sequence[Path], encoding: str) -> Iterator[list[str]]:
    """Stream the trimmed lines of several files side by side, and refuse unequal files.

    Blank lines at the end of a file don't count, so a row that is blank in every file is held
    back until a row with text follows it.
    """
    rows = zip_longest(*(read_lines(path, encoding) for path in paths))
    blank_rows = 0
    for number, row in enumerate(rows, start=1):
        texts = [trim(line or "") for line in row]
        if not any(texts):
            blank_rows += 1
            continue
        if None in row:  # One file has ended, and another still has text.
            shorter = paths[row.index(None)]
            longer = next(path for path, text in zip(paths, texts, strict=True) if text)
            last_with_text = number
            for later_number, later_row in enumerate(rows, start=number + 1):
                if any(trim(line or "") for line in later_row):
                    last_with_text = later_number
            raise unequal_lengths(longer, last_with_text, shorter, number - 1, encoding)
        for _ in range(blank_rows):
            yield [""] * len(paths)
        blank_rows = 0
        yield texts


def unequal_lengths(
    longer: Path, longer_count: int, shorter: Path, shorter_count: int, encoding: str
) -> InputError:
    """The error for two files with unequal numbers of lines, with the place where they part.

    Finding that place means reading the files again, so pipes get only their counts.
    """
    advice = "Look for a missing or split line."
    if longer.is_file() and shorter.is_file():
        longer_lengths = line_lengths(longer, encoding)
        shorter_lengths = line_lengths(shorter, encoding)
        while longer_lengths[-1] == 0:
            longer_lengths.pop()
        longer_count = len(longer_lengths)
        shorter_count = len(shorter_lengths)
        shifts = {*SHIFTS, shorter_count - longer_count}
        if slips := find_slips(longer_lengths, shorter_lengths, shifts, KNOWN_SLIP_MARGIN):
            advice = (
                f"The lengths stop matching near line {slips[0].start + 1:,}; look there for a "
                "missing or split line."
            )
        else:
            advice = f"Look for a missing or split line, or check whether {shorter} was cut short."
    return InputError(
        f"{longer} has {plural(longer_count, 'line')} but {shorter} has {shorter_count:,}, so they "
        f"can't be paired.\n{advice}"
    )


def line_lengths(path: Path, encoding: str) -> "array[int]":
    """The number of characters in each trimmed line of a file, at four bytes a line."""
    return array("I", (len(trim(line)) for line in read_lines(path, encoding)))
