"""The sheets of an Excel workbook, as rows of the text that their cells show."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn
from annotated_mt.formats.delimited import TableRow
from annotated_mt.formats.limits import MAX_WORKBOOK

ERROR_TYPE = "e"  # openpyxl's type for a cell whose formula failed, such as `#DIV/0!`.
ESCAPED_CONTROL = re.compile("_x(00[01][0-9A-F])_")  # Excel writes a CR as `_x000D_`.
FIXED_DIGITS = re.compile(r"0+(?:\.(?P<decimals>0+))?(?P<percent>%?)")  # As in `000` or `0.0%`.


@contextmanager
def open_sheets(path: Path) -> Iterator[list[Any]]:
    """Open an Excel workbook for a `with` block, and give its sheets.

    They are read lazily, so any error inside the block is also reported as a damaged workbook.
    """
    try:
        import openpyxl
    except ImportError as error:
        raise InputError(
            f"Reading {path} needs openpyxl. Run `pip install openpyxl defusedxml`, or save the "
            "sheet as CSV."
        ) from error
    try:
        check_unpacked_size(path)
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of styles that it lacks.
            workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with closing(workbook):
            yield workbook.worksheets
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        raise InputError(
            f"{path} is not a workbook, or is damaged or has a password ({error}). Save it again "
            "as .xlsx or CSV."
        ) from error


def check_unpacked_size(path: Path) -> None:
    """Refuse a workbook, which is a ZIP archive, if unpacking it could fill the memory.

    The declared sizes can be trusted, because `zipfile` unpacks no more than a member declares.
    """
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > MAX_WORKBOOK:
        raise InputError(
            f"{path} unpacks to over the limit of {MAX_WORKBOOK >> 20:,} MiB. Save the sheet as "
            "CSV, which has no such limit."
        )


def sheet_rows(sheet: Any, name: str, report: Report) -> Iterator[TableRow]:
    """Stream the numbered rows of a sheet of the workbook `name`, with each cell as text.

    A cell whose formula failed is read as empty, with a warning.
    """
    sheet.reset_dimensions()  # Some programs declare fewer rows than the sheet has.
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        if any(cell.data_type == ERROR_TYPE for cell in cells):
            report(Warn(f"{name}, row {number:,}: a cell with a formula's error is read as empty."))
        yield number, [cell_text(cell) for cell in cells]


def cell_text(cell: Any) -> str:
    """The text that Excel shows in a cell, as far as its value and its number format tell."""
    value = cell.value
    if value is None or cell.data_type == ERROR_TYPE:
        return ""
    if isinstance(value, str):
        return ESCAPED_CONTROL.sub(lambda escape: chr(int(escape[1], 16)), value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, int | float):
        return number_text(value, cell.number_format or "")
    return str(value)


def number_text(number: float, number_format: str) -> str:
    """A number as Excel shows it: 7 in the format `000` is `007`, and 0.25 in `0%` is `25%`.

    Under any format other than fixed digits, it gets the 15 significant digits that Excel keeps.
    """
    fixed = FIXED_DIGITS.fullmatch(number_format)
    if not fixed:
        return f"{number:.15g}"
    width = len(number_format.removesuffix("%"))
    decimals = len(fixed["decimals"] or "")
    if fixed["percent"]:
        number *= 100
    return f"{number:0{width}.{decimals}f}{fixed['percent']}"
