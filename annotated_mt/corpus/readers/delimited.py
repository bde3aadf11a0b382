"""Pairs from TSV, CSV and lines of `source ||| target`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.readers.tables import (
    HEAD_ROWS,
    filled_rows,
    find_header,
    first_tatoeba_row,
    table_pairs,
)
from annotated_mt.errors import InputError, UnclearTable
from annotated_mt.events import Report
from annotated_mt.formats.delimited import (
    TableRow,
    declared_delimiter,
    plain_rows,
    quoted_rows,
    triple_bar_rows,
    tsv_quotes_wrap_cells,
)
from annotated_mt.formats.text import read_lines

DELIMITERS = ("\t", ",", ";", "|")


def read_csv(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    return read_delimited(path, config, report, is_tsv=False)


def read_tsv(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    return read_delimited(path, config, report, is_tsv=True)


def read_triple_bars(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    """The pairs in lines of `source ||| target`, which are read like the rows of a table."""
    rows = triple_bar_rows(read_lines(path, config.encoding))
    return table_pairs(rows, str(path), config, report)


def read_delimited(
    path: Path, config: DataConfig, report: Report, *, is_tsv: bool
) -> Iterator[Pair]:
    """Stream the pairs of a TSV or CSV file.

    The delimiter and the meaning of quotes come from the settings, or else from the file's content.
    """
    name = str(path)
    rest = read_lines(path, config.encoding)
    head = list(islice(rest, HEAD_ROWS))
    declared = declared_delimiter(head[0]) if head else ""
    if declared:
        head[0] = ""  # The declaration is no row, but the lines after it keep their numbers.
    delimiter = config.delimiter or declared or choose_delimiter(head, name, config, is_tsv)

    if delimiter == "\t" and config.quotes == "auto":
        is_quoted = tsv_quotes_wrap_cells(read_lines(path, config.encoding), name, report)
    else:
        is_quoted = config.quotes != "text"
    lines = chain(head, rest)
    rows = quoted_rows(lines, delimiter, name) if is_quoted else plain_rows(lines, delimiter)
    return table_pairs(rows, name, config, report)


def choose_delimiter(head: Sequence[str], name: str, config: DataConfig, is_tsv: bool) -> str:
    """The delimiter under which a file's first lines show the two languages' columns.

    Without a header, a TSV file has tabs, and a CSV file has the delimiter that cuts the most rows
    alike. Sentences hold commas too, so if two delimiters do equally well, the user must choose.
    """
    tables = {delimiter: trial_rows(head, delimiter) for delimiter in DELIMITERS}
    for delimiter, rows in tables.items():
        if find_header(rows, config) is not None or first_tatoeba_row(rows, config) is not None:
            return delimiter
    counts = {delimiter: count_rows_cut_alike(rows) for delimiter, rows in tables.items()}
    best = [delimiter for delimiter in DELIMITERS if counts[delimiter] == max(counts.values())]
    if is_tsv or "\t" in best:
        return "\t"
    if len(best) > 1:
        raise UnclearTable(
            f"{name}, line 1: the cells may be separated by {best[0]!r} or by {best[1]!r}.",
            f"Say which, as in --set 'data.delimiter={best[1]}'.",
        )
    return best[0]


def trial_rows(head: Sequence[str], delimiter: str) -> list[TableRow]:
    """Parse a file's first lines with one delimiter, to see if it fits. Empty rows are left out.

    A wrong delimiter, or the end of these lines, may break a quoted cell. The rows before it are
    given then. With tabs, a broken quote early on shows instead that quotes are text.
    """
    rows: list[TableRow] = []
    with suppress(InputError):
        rows.extend(filled_rows(quoted_rows(head, delimiter, file_name="")))
    if delimiter == "\t" and len(rows) < len(head) / 2:
        return list(filled_rows(plain_rows(head, delimiter)))
    return rows


def count_rows_cut_alike(rows: Sequence[TableRow]) -> int:
    """How many rows have the commonest number of cells above one, or 0 if that is not most rows.

    This scores a delimiter. One that cuts only a few rows is just the punctuation of their
    sentences.
    """
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    count = max(widths.values(), default=0)
    return count if count > len(rows) / 2 else 0
