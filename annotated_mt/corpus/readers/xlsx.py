"""Excel workbooks."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.readers.columns import HEAD, Row, filled_rows, find_header, table_pairs
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, Warn
from annotated_mt.formats.limits import MAX_WORKBOOK


def read_xlsx(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    try:
        import openpyxl
    except ImportError as error:
        raise InputError(
            f"Reading {path} needs openpyxl. Run `pip install openpyxl defusedxml`, or save the "
            "sheet as CSV."
        ) from error
    try:
        with zipfile.ZipFile(path) as archive:  # No member unpacks to more than it declares.
            if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK:
                raise InputError(
                    f"{path} unpacks to over the limit of {MAX_WORKBOOK >> 20:,} MiB. Save the "
                    "sheet as CSV, which has no such limit."
                )
        with warnings.catch_warnings(action="ignore"):  # They concern styles.
            workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with closing(workbook):
            sheet = choose_sheet(workbook.worksheets, str(path), config, report)
            yield from table_pairs(sheet_rows(sheet, str(path), report), str(path), config, report)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        raise InputError(
            f"{path} is not a workbook, or is damaged or has a password ({error}). Save it again "
            "as .xlsx or CSV."
        ) from error


def choose_sheet(sheets: list[Any], name: str, config: DataConfig, report: Report) -> Any:
    if config.sheet:
        chosen = [sheet for sheet in sheets if sheet.title == config.sheet]
    else:
        heads = {s: list(islice(filled_rows(sheet_rows(s, name, None)), HEAD)) for s in sheets}
        chosen = [sheet for sheet in sheets if find_header(heads[sheet], config) is not None]
        chosen = chosen or [sheet for sheet in sheets if heads[sheet]] or sheets[:1]
    if len(chosen) != 1:
        raise InputError(
            f"{name}: can't tell which sheet holds the pairs. Choose one of "
            f"{', '.join(repr(sheet.title) for sheet in sheets)}, with --set data.sheet=NAME."
        )
    if len(sheets) > 1:
        report(Note(f"{name}: reading the sheet {chosen[0].title!r}."))
    return chosen[0]


def sheet_rows(sheet: Any, name: str, report: Report | None) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs declare too few rows.
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        if report and any(cell.data_type == "e" for cell in cells):
            report(Warn(f"{name}, row {number:,}: a cell with a formula's error is read as empty."))
        yield number, [cell_text(cell) for cell in cells]


def cell_text(cell: Any) -> str:
    """What the cell shows, as far as its value and format tell."""
    value = cell.value
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, str):  # Excel spells control characters like `_x000D_`.
        return re.sub("_x(00[01][0-9A-F])_", lambda code: chr(int(code[1], 16)), value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, int | float):
        if shape := re.fullmatch(r"(0+)(?:\.(0+))?(%?)", cell.number_format or ""):
            digits, decimals = len(shape[0].rstrip("%")), len(shape[2] or "")
            return f"{value * (100 if shape[3] else 1):0{digits}.{decimals}f}{shape[3]}"
        return f"{value:.15g}"
    return str(value)
