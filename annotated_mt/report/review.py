"""The review queue: which translations a person should look at first."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from annotated_mt.documents.codes import Chunk, Kind
from annotated_mt.documents.passage import Document
from annotated_mt.documents.translating import place_of
from annotated_mt.events import plural
from annotated_mt.files import write_bytes
from annotated_mt.translation.segment import Problem

DOUBTFUL = 0.4  # A translation with less confidence than this needs a look, even with no warning.
FEWEST_TO_COMPARE = 10  # Of fewer translations, most may have a low confidence by chance.
# A spreadsheet takes a cell that starts like this for a formula, also in the full-width forms.
FORMULA_START = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")


class ReviewRow(NamedTuple):
    """A translated line, or a translated unit of a document. The fields are the file's columns."""

    place: str
    source: str
    translation: str
    confidence: float
    warnings: Sequence[Problem]


class ReviewQueue:
    """It is given each translation of a command, and in the end says which need a look."""

    def __init__(self, path: Path | None, low_confidence: float) -> None:
        """Start an empty queue, which `write` will save to `path`.

        With no path only counts are kept, so that a file of any size fits in memory.
        `low_confidence` is one that few of the model's translations of familiar text fall below.
        """
        self.path = path
        self.low_confidence = low_confidence
        self.rows: list[ReviewRow] = []
        self.total = 0
        self.needing_a_look = 0
        self.unfamiliar = 0

    def add(self, row: ReviewRow) -> None:
        if self.path:
            self.rows.append(row)
        if row.source.strip():
            self.total += 1
            self.needing_a_look += bool(row.warnings) or row.confidence < DOUBTFUL
            self.unfamiliar += row.confidence < self.low_confidence

    def add_document(self, document: Document, name: str = "") -> None:
        """Add each unit of a translated document. `name` tells the documents of a folder apart."""
        for row in document_rows(document):
            self.add(row._replace(place=f"{name}, {row.place}") if name else row)

    def write(self) -> None:
        """Write the rows as CSV, the least trusted first, if the queue has a path.

        The byte-order mark is for Excel, which does not read a file as UTF-8 without it.
        """
        if not self.path:
            return
        table = io.StringIO()
        writer = csv.writer(table, quoting=csv.QUOTE_ALL)
        writer.writerow(ReviewRow._fields)
        writer.writerows(map(cells_of, sorted(self.rows, key=lambda row: row.confidence)))
        write_bytes(self.path, table.getvalue().encode("utf-8-sig"))

    def summary(self) -> str:
        """One line on how many translations need a look, and whether the text suits the model."""
        verb = "needs" if self.needing_a_look == 1 else "need"
        line = f"{self.needing_a_look:,} of {plural(self.total, 'translation')} {verb} a look."
        if self.total >= FEWEST_TO_COMPARE and self.unfamiliar > self.total / 2:
            line += " Most of this text is unlike what the model learned, so check all of it."
        if self.path:
            return f"{line} {self.path} has the least trusted first."
        return f"{line} --review FILE.csv lists them." if self.needing_a_look else line


def cells_of(row: ReviewRow) -> list[str]:
    """A row as the cells of a spreadsheet. An apostrophe keeps text from running as a formula."""
    warnings = " ".join(f"{problem.kind}: {problem.message}" for problem in row.warnings)
    cells = [row.place, row.source, row.translation, f"{row.confidence:.3f}", warnings]
    return [f"'{cell}" if FORMULA_START.match(cell) else cell for cell in cells]


def document_rows(document: Document) -> Iterator[ReviewRow]:
    """A row for each passage of a translated document that has text or a warning, in order."""
    for passage in sorted(document.passages, key=lambda passage: passage.line):
        if passage.fragments or passage.is_from_memory or passage.warnings:
            source, translation = legible(passage.source), legible(passage.translation)
            confidence = passage.confidence
            yield ReviewRow(place_of(passage), source, translation, confidence, passage.warnings)


def legible(chunks: Sequence[Chunk]) -> str:
    """A passage as one line of text, with its placeholders and inline code but no other markup."""
    texts = []
    for chunk in chunks:
        if isinstance(chunk, str):
            texts.append(chunk)
        elif chunk.kind is Kind.WORD:
            parts = chunk.data if isinstance(chunk.data, list) else [chunk.data]
            # An element of XLIFF is held as a tree, and has no text to show.
            texts += [part if isinstance(part, str) else "<x/>" for part in parts]
        elif chunk.kind not in (Kind.OPEN, Kind.CLOSE):
            texts.append(" ")
    return " ".join("".join(texts).split())
