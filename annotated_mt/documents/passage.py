"""What the formats have in common: a document is passages to translate, and a way to write it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import regex

from annotated_mt.documents.codes import (
    Code,
    Kind,
    Piece,
    depths,
    has_letters,
    is_a,
    is_element,
    is_space,
    joined,
    pairs,
    plain,
    with_codes,
    words,
)
from annotated_mt.documents.markers import Stretch
from annotated_mt.errors import InputError
from annotated_mt.languages import fits_language
from annotated_mt.translation.segment import Problem

LINE_END = regex.compile(r"\r?\n|\r")
COLUMN = regex.compile(r"(?<=\S)(?:[ \t]{2,}+|\t)(?=\S)")
BETWEEN = (Kind.GAP, Kind.BREAK)


class Passage:
    """A paragraph, an entry or a unit. Until it is translated, its translation is its source."""

    def __init__(self, pieces: Iterable[Piece], line: int, label: str = "") -> None:
        self.source, self.line, self.label = joined(pieces), line, label
        self.parts = list(cut(words(self.source)))
        self.stretches = [part for part in self.parts if isinstance(part, Stretch)]
        self.problems: list[Problem] = []  # Those that its format finds in writing it.

    @property
    def translation(self) -> list[Piece]:
        each = (part.translation if isinstance(part, Stretch) else [part] for part in self.parts)
        return joined(piece for pieces in each for piece in pieces)

    @property
    def warnings(self) -> list[Problem]:
        found = [problem for stretch in self.stretches for problem in stretch.warnings]
        return list(dict.fromkeys(found + self.problems))


class Document(NamedTuple):
    passages: list[Passage]
    write: Callable[[], str]
    left_alone: int = 0  # Entries that have a translation already, or must not get one.


class Job(NamedTuple):
    """A document's name for messages, and the model's languages."""

    name: str
    src: str
    tgt: str

    def error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.name}, line {line:,}: {message}")

    def is_source(self, label: str) -> bool:
        return fits_language(label, self.src, self.tgt)

    def check_languages(self, line: int, source: str = "", target: str = "") -> None:
        """Refuse a document that names other languages than the model's."""
        if source and not self.is_source(source):
            wrong = f"is in {source}"
        elif target and not fits_language(target, self.tgt, self.src):
            wrong = f"is for a translation into {target}"
        else:
            return
        raise self.error(
            line,
            f"this document {wrong}, but the model translates {self.src} to {self.tgt}. Use a "
            "model of its languages, or correct the language that it names.",
        )


def laid_out(text: str) -> list[Piece]:
    """The pieces of a text whose line breaks and columns matter, as in a program's messages."""
    return [
        part
        for piece in with_codes(text, LINE_END, Kind.BREAK)
        for part in (with_codes(piece, COLUMN, Kind.STOP) if isinstance(piece, str) else [piece])
    ]


def cut(pieces: list[Piece]) -> Iterator[Piece | Stretch]:
    """Stretches for the translator, and the pieces between them."""
    settle_breaks(pieces)
    partners = pairs(pieces)
    paired = {*partners, *partners.values()}

    def is_stop(piece: Piece) -> bool:
        is_alone = is_a(piece, Kind.OPEN, Kind.CLOSE) and piece not in paired
        return is_alone or is_a(piece, Kind.STOP)

    for _, group in groupby(pieces, is_stop):
        run = list(group)
        if not has_letters(run):
            yield from run
            continue
        start, end = without_edges(run, partners)
        settle_gaps(inner := run[start:end])
        yield from (*run[:start], Stretch(inner), *run[end:])


def without_edges(run: Sequence[Piece], partners: dict[Code, Code]) -> tuple[int, int]:
    """The model need not see the space at the ends, nor a pair around everything."""
    start, end = 0, len(run)
    while True:
        first, last = run[start], run[end - 1]
        if is_a(first, *BETWEEN) or (isinstance(first, str) and not first.strip()):
            start += 1
        elif is_a(last, *BETWEEN) or (isinstance(last, str) and not last.strip()):
            end -= 1
        elif isinstance(first, Code) and partners.get(first) is last:
            start, end = start + 1, end - 1
        else:
            return start, end


def settle_breaks(pieces: Sequence[Piece]) -> None:
    """Turn each line break into a STOP, unless it only wraps a sentence."""
    lines: list[list[Piece]] = [[]]
    breaks: list[Code] = []
    for piece in pieces:
        if isinstance(piece, Code) and piece.kind in (Kind.BREAK, Kind.STOP):
            breaks.append(piece)
            lines.append([])
        else:
            lines[-1].append("*" if is_a(piece, Kind.WORD) else piece)
    texts = [plain(line).strip() for line in lines]
    for code, before, after in zip(breaks, texts, texts[1:], strict=False):
        if not is_wrapped(before, after):
            code.kind = Kind.STOP


def is_wrapped(before: str, after: str) -> bool:
    """Lists and addresses have short lines, or start each with a capital."""
    if not after or not before or before[-1] in ".!?:;…。！？：":
        return False
    if after[0].islower():
        return before.count(" ") >= 2
    return len(before) >= 60 and (after[0].isalnum() or after[0] in "*(\"'“")


def settle_gaps(pieces: Sequence[Piece]) -> None:
    """A GAP stands for a space. Where it has none beside it, it goes along as a WORD. So
    does an element such as an image that lies in a pair, since it must stay in there."""
    for piece, depth in zip(pieces, depths(pieces), strict=True):
        if depth and is_element(piece):
            assert isinstance(piece, Code)
            piece.kind = Kind.WORD
    for _, group in groupby(pieces, lambda piece: is_space(piece) or is_a(piece, *BETWEEN)):
        run = list(group)
        if all(is_a(piece, Kind.GAP) for piece in run):
            for code in run:
                assert isinstance(code, Code)
                code.kind = Kind.WORD
