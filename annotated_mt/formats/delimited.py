"""The rows of text whose cells stand between delimiters: CSV, TSV and `source ||| target`."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice, tee
from typing import Any

from annotated_mt.errors import UnclearTable
from annotated_mt.events import Report, Warn
from annotated_mt.formats.limits import MAX_TEXT

TableRow = tuple[int, list[str]]  # The number of the line on which a row starts, and its cells.

TRIPLE_BAR = re.compile(r"(?<!\|)\|\|\|(?!\|)")
# `csv` takes a lone CR for the end of a row, so this stands in for it. No decoded text holds it.
CR_STAND_IN = "\ud800"


def triple_bar_rows(lines: Iterable[str]) -> Iterator[TableRow]:
    """The rows of lines such as `source ||| target`, which word aligners read."""
    return enumerate(map(TRIPLE_BAR.split, lines), start=1)


def plain_rows(lines: Iterable[str], delimiter: str) -> Iterator[TableRow]:
    """The rows of a table in which quotes are text, so that each line is one row."""
    return enumerate((line.split(delimiter) for line in lines), start=1)


def quoted_rows(lines: Iterable[str], delimiter: str, file_name: str) -> Iterator[TableRow]:
    """The numbered rows of a table in which quotes wrap cells, so a cell may hold line breaks.

    A broken quote is refused, with an error that calls the file `file_name`.
    """
    reader = csv_reader(lines, delimiter, skip_spaces=True)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.replace(CR_STAND_IN, "\r") for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise UnclearTable(
            f"{file_name}, line {line:,}: a quoted cell that starts in this row does not end "
            f"properly ({error}). Close it and double the quotes inside it.",
            "If quotes are plain text in this file, use --set data.quotes=text.",
        ) from error


def csv_reader(lines: Iterable[str], delimiter: str, *, skip_spaces: bool) -> Any:
    """A strict `csv.reader` over lines without their ends, which raises an error at a broken quote.

    It would take a lone carriage return for the end of a row, so its cells have `CR_STAND_IN` for
    each, which the caller must change back.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT))
    lines_with_ends = (line.replace("\r", CR_STAND_IN) + "\n" for line in lines)
    return csv.reader(
        lines_with_ends, delimiter=delimiter, strict=True, skipinitialspace=skip_spaces
    )


def declared_delimiter(first_line: str) -> str:
    """The delimiter that a first line such as `sep=;` declares for Excel, or else ""."""
    declaration = re.fullmatch(r'"?sep=(.)"?[,;\t]*', first_line)
    return declaration[1] if declaration else ""


def tsv_quotes_wrap_cells(lines: Iterable[str], file_name: str, report: Report) -> bool:
    """Whether the quotes in a TSV file wrap cells, as a spreadsheet's do, or are part of the text.

    Most TSV corpora are written without quoting, and a sentence in them may well start with a
    quote. So quotes wrap cells only if all of them follow the rules of CSV, and a program had a
    reason to write them. If they follow the rules without such a reason, the user is warned.
    """
    first_quoted_line = 0
    needed_quotes = False  # A quoted cell holds a quote, a tab or a line break.
    quotes_all_text = True  # Some programs quote every cell that is not a number.
    quotes_only_commas = True  # Excel quotes exactly the cells that hold a comma.
    try:
        for line, cells in cells_with_quoting(lines):
            for cell, is_quoted in cells:
                if is_quoted:
                    first_quoted_line = first_quoted_line or line
                    needed_quotes |= any(character in cell for character in '"\t\n')
                elif cell and not cell.isdigit() and len(cells) > 1:  # A title does not count.
                    quotes_all_text = False
                if cell and is_quoted != ("," in cell):
                    quotes_only_commas = False
    except csv.Error:
        return False
    if not first_quoted_line:
        return False
    if needed_quotes or quotes_all_text or quotes_only_commas:
        return True
    report(
        Warn(
            f"{file_name}, line {first_quoted_line:,}: the quotes around a cell are kept as text. "
            "If a spreadsheet put them there, save the file as CSV or as a workbook. In "
            "`amt train` and `amt data`, --set data.quotes=csv will do too."
        )
    )
    return False


def cells_with_quoting(lines: Iterable[str]) -> Iterator[tuple[int, list[tuple[str, bool]]]]:
    """Read TSV by the rules of CSV. Each row is its line and its cells, as (text, is quoted).

    A `csv.Error` is raised at the first quote that does not wrap a cell.
    """
    lines_to_parse, raw_lines = tee(lines)
    reader = csv_reader(lines_to_parse, "\t", skip_spaces=False)
    line = 1
    for cells in reader:
        row_lines = list(islice(raw_lines, reader.line_num + 1 - line))
        row_text = "\n".join(row_lines).replace("\r", CR_STAND_IN)
        # If each of several lines has the tabs of a whole row, two stray quotes have joined them.
        if len(row_lines) > 1 and len(cells) > 1:
            tab_counts = {text.count("\t") for text in row_lines}
            if tab_counts == {len(cells) - 1}:
                raise csv.Error("stray quotes")
        quoting = [(cell, '"' + cell.replace('"', '""') + '"' in row_text) for cell in cells]
        if any('"' in cell and not is_quoted for cell, is_quoted in quoting):
            raise csv.Error("a quote inside an unquoted cell")
        yield line, quoting
        line = reader.line_num + 1
