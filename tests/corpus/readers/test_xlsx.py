import zipfile

import pytest

from annotated_mt import InputError
from annotated_mt.formats import xlsx
from tests.corpus.readers.writers import PAIRS, workbook, write
from tests.support import read_pairs


def test_a_workbooks_sheet_is_found_or_chosen(tmp_path):
    path, rows = tmp_path / "pairs.xlsx", [("en", "de"), *PAIRS]
    workbook(path, cover=[("Read me",)], pairs=[("Title",), (), *rows], blank=[])
    assert read_pairs(path) == PAIRS
    workbook(path, first=rows[:2], second=rows)
    with pytest.raises(InputError, match=r"'first', 'second'.*data\.sheet"):
        read_pairs(path)
    assert read_pairs(path, sheet="second") == PAIRS


def test_a_workbooks_numbers_read_as_they_are_shown(tmp_path):
    book = workbook(tmp_path / "pairs.xlsx", pairs=[("en", "de"), (7, 1.5), (2024, 0.25)])
    for cell, shape in (("A2", "000"), ("B2", "0.00"), ("B3", "0%")):
        book["pairs"][cell].number_format = shape
    book.save(tmp_path / "pairs.xlsx")
    assert read_pairs(tmp_path / "pairs.xlsx") == [("007", "1.50"), ("2024", "25%")]


def test_a_workbook_that_unpacks_too_large_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "MAX_WORKBOOK", 1 << 20)
    path = write(tmp_path / "pairs.xlsx", PAIRS)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(2 << 20))
    with pytest.raises(InputError, match=r"pairs\.xlsx .*1 MiB.*CSV"):
        read_pairs(path)
