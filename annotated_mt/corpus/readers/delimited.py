"""TSV and CSV, as programs and as spreadsheets write them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.readers.columns import (
    HEAD,
    Row,
    filled_rows,
    find_header,
    first_credit,
    table_pairs,
)
from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn
from annotated_mt.formats.limits import MAX_TEXT
from annotated_mt.formats.text import read_lines

ANY_CELL = r'(?:"((?:[^"]++|"")*+)"|([^"\t\n]*+))'
CELL, ROW = re.compile(rf"{ANY_CELL}\t"), re.compile(rf"{ANY_CELL}(?:\t{ANY_CELL})*")
LONE_CR = "\ud800"  # Stands in for a CR while `csv` reads. No decoded text holds it.


def read_csv(path: Path, config: DataConfig, report: Report, usual: str = ",") -> Iterator[Pair]:
    lines = read_lines(path, config.encoding)
    head = list(islice(lines, HEAD))
    if head and (hint := re.fullmatch(r'"?sep=(.)"?[,;\t]*', head[0])):  # Excel's convention.
        delimiter, head[0] = config.delimiter or hint[1], ""
    else:
        delimiter = config.delimiter or find_delimiter(head, str(path), usual, config)
    quoted = config.quotes != "text"
    if delimiter == "\t" and config.quotes == "auto":
        quoted = is_quoted(read_lines(path, config.encoding), str(path), report)
    rows = split_rows(chain(head, lines), delimiter, quoted, str(path))
    return table_pairs(rows, str(path), config, report)


def read_tsv(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    return read_csv(path, config, report, usual="\t")


def split_rows(lines: Iterable[str], delimiter: str, quoted: bool, name: str) -> Iterator[Row]:
    if not quoted:
        yield from enumerate((line.split(delimiter) for line in lines), start=1)
        return
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT))
    protected = (line.replace("\r", LONE_CR) + "\n" for line in lines)
    reader = csv.reader(protected, delimiter=delimiter, strict=True, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            yield start, [cell.replace(LONE_CR, "\r") for cell in cells]
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name}, line {start:,}: a quoted cell that starts in this row does not end properly "
            f"({error}). Close it and double the quotes inside it, or if quotes are plain text "
            "in this file, use --set data.quotes=text."
        ) from error


def find_delimiter(head: list[str], name: str, usual: str, config: DataConfig) -> str:
    """The one that reveals a header or Tatoeba's credits, or else cuts the most rows alike."""
    fits = {}
    for delimiter in dict.fromkeys([usual, "\t", ",", ";", "|"]):
        rows: list[Row] = []
        with suppress(InputError):  # A wrong delimiter, or the end of `head`, may break a quote.
            rows.extend(filled_rows(split_rows(head, delimiter, True, name)))
        if delimiter == "\t" and len(rows) < len(head) / 2:
            rows = list(filled_rows(split_rows(head, delimiter, False, name)))
        if find_header(rows, config) is not None or first_credit(rows, config) is not None:
            return delimiter
        widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
        for width, count in widths.most_common(1):
            fits[delimiter] = (count, width == 2)
    # Prose has commas, so a .tsv file keeps to tabs unless something else cuts every row in two.
    everywhere = (sum(bool(line.strip()) for line in head), True)
    if usual == "\t" and (usual in fits or not (config.columns or everywhere in fits.values())):
        return usual
    best = [delimiter for delimiter, fit in fits.items() if fit == max(fits.values())] or [usual]
    if len(best) > 1 and "\t" not in best:
        raise InputError(
            f"{name}, line 1: the cells may be separated by {best[0]!r} or by {best[1]!r}. "
            f"Say which, as in --set 'data.delimiter={best[1]}'."
        )
    return "\t" if "\t" in best else best[0]


def is_quoted(lines: Iterable[str], name: str, report: Report) -> bool:
    """Whether a spreadsheet wrote this TSV, wrapping cells in quotes.

    In most TSV files a quote is just text. We say yes only if every quote in the file
    fits the spreadsheet's rules, and something shows that those rules were at work.
    """
    seen: set[str] = set()
    first_wrapped = 0
    for number, row in balanced_rows(lines):
        if '"' not in row:
            seen |= {"bare"} if "\t" in row.strip() else set()
            seen |= {"bare comma"} if "," in row else set()
            continue
        if not ROW.fullmatch(row):
            return False
        first_wrapped = first_wrapped or number
        cells = CELL.findall(row + "\t")
        tabs = {line.count("\t") for line in row.split("\n")}
        if "\n" in row and tabs == {len(cells) - 1} != {0}:
            return False  # Each line is a whole row, so these are two stray quotes.
        for wrapped, bare in cells:
            seen |= {"escaped"} if re.search('["\t\n]', wrapped) else set()
            seen |= {"needless"} if wrapped and "," not in wrapped else set()
            seen |= {"bare"} if bare and not bare.isdigit() else set()
            seen |= {"bare comma"} if "," in bare else set()
    if not first_wrapped:
        return False
    # Some programs wrap every cell, and Excel wraps exactly those that hold a comma.
    if "escaped" in seen or "bare" not in seen or not seen & {"needless", "bare comma"}:
        return True
    report(
        Warn(
            f"{name}, line {first_wrapped:,}: the quotes around a cell are kept as text. If a "
            "spreadsheet put them there, use --set data.quotes=csv."
        )
    )
    return False


def balanced_rows(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Each row's first line number and text, joining lines while a quote is open."""
    row: list[str] = []
    quotes = size = number = 0
    for number, line in enumerate(lines, start=1):
        row.append(line)
        quotes, size = quotes + line.count('"'), size + len(line) + 1
        if quotes % 2 == 0 or size > MAX_TEXT:
            yield number + 1 - len(row), "\n".join(row)
            row, quotes, size = [], 0, 0
    if row:
        yield number + 1 - len(row), "\n".join(row)
