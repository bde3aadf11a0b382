"""Pairs from one sheet of an Excel workbook."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.readers.tables import HEAD_ROWS, filled_rows, find_header, table_pairs
from annotated_mt.errors import UnclearTable
from annotated_mt.events import Note, Report, silent
from annotated_mt.formats.xlsx import open_sheets, sheet_rows


def read_xlsx(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    """The pairs in the one sheet of a workbook that holds them, which is read as a table."""
    name = str(path)
    with open_sheets(path) as sheets:
        sheet = choose_sheet(sheets, name, config)
        if len(sheets) > 1:
            report(Note(f"{name}: reading the sheet {sheet.title!r}."))
        yield from table_pairs(sheet_rows(sheet, name, report), name, config, report)


def choose_sheet(sheets: list[Any], name: str, config: DataConfig) -> Any:
    """The sheet of the workbook `name` that holds the pairs.

    That is the one that the user named, or else the only one with a header for the two languages,
    or else the only one that is not empty.
    """
    if config.sheet:
        candidates = [sheet for sheet in sheets if sheet.title == config.sheet]
    else:
        heads = {
            sheet: list(islice(filled_rows(sheet_rows(sheet, name, silent)), HEAD_ROWS))
            for sheet in sheets
        }
        with_header = [sheet for sheet in sheets if find_header(heads[sheet], config) is not None]
        with_text = [sheet for sheet in sheets if heads[sheet]]
        candidates = with_header or with_text or sheets[:1]
    if len(candidates) != 1:
        raise UnclearTable(
            f"{name}: can't tell which sheet holds the pairs.",
            "Choose one of "
            f"{', '.join(repr(sheet.title) for sheet in sheets)}, with --set data.sheet=NAME.",
        )
    return candidates[0]
