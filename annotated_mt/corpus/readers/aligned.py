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


def read_aligned(paths: Sequence[Path], config: DataConfig, report: Report) -> Iterator[Pair]:
    for line, (source, target) in enumerate(zip_lines(paths, config.encoding), start=1):
        yield Pair(source, target, line)


def zip_lines(paths: Sequence[Path], encoding: str) -> Iterator[list[str]]:
    """Line by line through all the files at once. Blank lines at the end don't count."""
    blanks = 0
    rows = zip_longest(*(read_lines(path, encoding) for path in paths))
    for number, row in enumerate(rows):
        texts = [trim(line or "") for line in row]
        if not any(texts):
            blanks += 1
            continue
        if None in row:
            longer = next(path for path, text in zip(paths, texts, strict=True) if text)
            rest = (any(trim(line or "") for line in later) for later in rows)
            extra = max((n for n, filled in enumerate(rest, start=1) if filled), default=0)
            raise unequal(longer, paths[row.index(None)], number, number + 1 + extra, encoding)
        for _ in range(blanks):
            yield [""] * len(paths)
        blanks = 0
        yield texts


def unequal(longer: Path, shorter: Path, reached: int, total: int, encoding: str) -> InputError:
    counts, hint = (total, reached), "Look for a missing or split line."
    if longer.is_file() and shorter.is_file():  # A pipe can't be read again.
        long, short = (
            array("I", (len(trim(line)) for line in read_lines(path, encoding)))
            for path in (longer, shorter)
        )
        while not long[-1]:
            long.pop()
        counts = (len(long), len(short))
        if slips := find_slips(long, short, {*SHIFTS, len(short) - len(long)}, doubt=3):
            hint = (
                f"The lengths stop matching near line {slips[0].start + 1:,}; look there for a "
                "missing or split line."
            )
        else:
            hint = f"Look for a missing or split line, or check whether {shorter} was cut short."
    return InputError(
        f"{longer} has {plural(counts[0], 'line')} but {shorter} has {counts[1]:,}, so they "
        f"can't be paired.\n{hint}"
    )
