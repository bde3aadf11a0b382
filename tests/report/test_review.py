import csv

import pytest

from annotated_mt.cli.translate import check_review_file
from annotated_mt.documents.passage import Job
from annotated_mt.documents.reading import parse
from annotated_mt.documents.translating import translate_document
from annotated_mt.errors import InputError
from annotated_mt.events import silent
from annotated_mt.report.review import ReviewQueue, ReviewRow
from annotated_mt.translation.segment import Problem
from tests.translation.answering import answering

LOST = Problem("number", "the model lost “7”.")


def written(queue):
    queue.write()
    assert queue.path.read_bytes().startswith(b"\xef\xbb\xbf")
    with queue.path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_any_text_stays_text_in_its_cell(tmp_path):
    formulas = ["=1+1", "+49 30", "- item", "@SUM(A1)", " =A1", "\t=A1", "＝A1"]
    others = ['He said "no", twice;', "a\nb", "größer", "1 = 1"]
    queue = ReviewQueue(tmp_path / "review.csv", 0.5)
    for text in formulas + others:
        queue.add(ReviewRow(text, text, text, 0.5, [LOST]))
    header, *rows = written(queue)
    assert header == ["place", "source", "translation", "confidence", "warnings"]
    cells = [f"'{text}" for text in formulas] + others
    assert rows == [[cell, cell, cell, "0.500", "number: the model lost “7”."] for cell in cells]


def test_each_unit_of_a_document_has_a_row_with_its_place(tmp_path):
    page = "# A title\n\n```\ncode\n```\n\nRun `ls` in the **red**\nfolder.\n"
    document = parse(page, "markdown", Job("page.md", "en", "de"))
    translate_document(document, answering(str.upper), silent)
    queue = ReviewQueue(tmp_path / "review.csv", 0.5)
    queue.add_document(document, "page.md")
    assert [row[:3] for row in written(queue)[1:]] == [
        ["page.md, line 1", "A title", "A TITLE"],
        ["page.md, line 7", "Run `ls` in the red folder.", "RUN `ls` IN THE RED FOLDER."],
    ]


@pytest.mark.parametrize(("unfamiliar", "is_unlike"), [(5, False), (7, True)])
def test_the_summary_counts_warnings_and_low_confidences(unfamiliar, is_unlike):
    queue = ReviewQueue(None, low_confidence=0.6)
    confidences = [0.1] + [0.5] * (unfamiliar - 1) + [0.9] * (11 - unfamiliar)
    for confidence in confidences:
        queue.add(ReviewRow("1", "Text", "Text", confidence, []))
    queue.add(ReviewRow("1", "Text", "Text", 0.9, [LOST]))
    queue.add(ReviewRow("1", "", "", 1.0, []))
    assert queue.summary().startswith("2 of 12 translations need a look.")
    assert ("unlike" in queue.summary()) == is_unlike
    assert not queue.rows


def test_the_queue_never_takes_the_place_of_the_translation(tmp_path):
    with pytest.raises(InputError, match="two files"):
        check_review_file(tmp_path / "out", tmp_path / "sub/../out")
