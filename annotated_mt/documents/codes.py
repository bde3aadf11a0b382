"""A document's text is a list of pieces: strings, and codes that stand for its markup."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import accumulate
from typing import Any

import regex

CJK = r"\p{Han}\p{Hiragana}\p{Katakana}"
BETWEEN_WORDS = regex.compile(rf"(\s+|(?<=[{CJK}、。，！？；：])(?=[{CJK}]))")
NO_BREAK = ("\u00a0", "\u2007", "\u202f")


class Kind(Enum):
    OPEN = auto()  # With the CLOSE of the same name, it goes around words: bold text, a link.
    CLOSE = auto()
    WORD = auto()  # It is a part of the sentence: a placeholder, inline code.
    GAP = auto()  # It lies between two words, and is no part of the sentence: a line's wrap.
    BREAK = auto()  # A line break. It is a GAP where the sentence goes on, and otherwise a STOP.
    STOP = auto()  # No sentence goes on past it.


@dataclass(eq=False)
class Code:
    kind: Kind
    data: Any  # Whatever its format needs to write it again.
    name: str = ""
    ordered: bool = False  # Such codes keep their order among themselves, as `%s` and `%d` must.
    role: str = ""  # What it does, for a format that may have to write it in another way.


Piece = str | Code


def is_a(piece: Piece, *kinds: Kind) -> bool:
    return isinstance(piece, Code) and piece.kind in kinds


def is_space(piece: Piece) -> bool:
    """True of the places where a line may be wrapped, which in Chinese are empty."""
    return isinstance(piece, str) and not piece.strip() and piece not in NO_BREAK


def words(pieces: Iterable[Piece]) -> list[Piece]:
    """The same pieces, with each word and each space a string of its own."""
    found: list[Piece] = []
    for piece in joined(pieces):
        if isinstance(piece, Code):
            found.append(piece)
        else:
            found += [part for n, part in enumerate(BETWEEN_WORDS.split(piece)) if part or n % 2]
    return found


def joined(pieces: Iterable[Piece]) -> list[Piece]:
    """The inverse of `words`."""
    found: list[Piece] = []
    text: list[str] = []
    for piece in pieces:
        if isinstance(piece, str):
            text.append(piece)
        else:
            found += ["".join(text), piece]
            text = []
    return [piece for piece in (*found, "".join(text)) if piece]


def plain(pieces: Iterable[Piece]) -> str:
    return "".join(piece for piece in pieces if isinstance(piece, str))


def has_letters(pieces: Iterable[Piece]) -> bool:
    return any(map(str.isalpha, plain(pieces)))


def with_codes(text: str, pattern: regex.Pattern[str], kind: Kind) -> list[Piece]:
    """A text in which each match of the pattern is a code that holds it."""
    pieces: list[Piece] = []
    end = 0
    for found in pattern.finditer(text):
        pieces += [text[end : found.start()], Code(kind, found[0])]
        end = found.end()
    return joined([*pieces, text[end:]])


def pairs(pieces: Sequence[Piece]) -> dict[Code, Code]:
    """The CLOSE of each OPEN. Codes that overlap, or have a STOP between them, are no pair."""
    found: dict[Code, Code] = {}
    opened: list[Code] = []
    for code in (piece for piece in pieces if isinstance(piece, Code)):
        if code.kind is Kind.OPEN:
            opened.append(code)
        elif code.kind is Kind.CLOSE and opened and opened[-1].name == code.name:
            found[opened.pop()] = code
        elif code.kind in (Kind.CLOSE, Kind.STOP):
            opened.clear()
    return found


def depths(pieces: Iterable[Piece]) -> list[int]:
    """How many pairs are open after each piece."""
    return list(accumulate(is_a(piece, Kind.OPEN) - is_a(piece, Kind.CLOSE) for piece in pieces))


def is_element(piece: Piece) -> bool:
    """A gap that is a part of the document's structure, as a line's wrap is not."""
    return isinstance(piece, Code) and piece.kind in (Kind.GAP, Kind.BREAK) and bool(piece.name)
