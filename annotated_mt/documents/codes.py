"""A document's text is a list of pieces: strings, and codes that stand for its markup.

"Inline code" is XLIFF's word for any markup within a text. `A <b>red</b> dog` has five pieces:
"A ", an OPEN code, "red", a CLOSE code and " dog". These are not the pieces of a vocabulary.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import accumulate
from typing import Any

import regex

CJK = r"\p{Han}\p{Hiragana}\p{Katakana}"
# White space, or the empty place before a character of Chinese or Japanese where a line may wrap.
BETWEEN_WORDS = regex.compile(rf"(\s+|(?<=[{CJK}、。，！？；：])(?=[{CJK}]))")
NO_BREAK_SPACES = ("\u00a0", "\u2007", "\u202f")


class Kind(Enum):
    """What a code is to the sentence around it."""

    OPEN = auto()  # With the CLOSE of the same name, it goes around words: bold text, a link.
    CLOSE = auto()
    WORD = auto()  # It is a part of the sentence: a placeholder, inline code.
    GAP = auto()  # It lies between two words, and is no part of the sentence: a line's wrap.
    BREAK = auto()  # A line break. It is a GAP where the sentence goes on, and otherwise a STOP.
    STOP = auto()  # No sentence goes on past it.


@dataclass(eq=False)
class Code:
    """One piece of markup. Each is equal only to itself, so two `<b>` can be told apart."""

    kind: Kind
    data: Any  # Whatever its format needs to write it again.
    name: str = ""  # Of its element, such as "b". An OPEN and its CLOSE have the same.
    ordered: bool = False  # Such codes keep their order among themselves, as `%s` and `%d` must.
    role: str = ""  # What it does, for a format that may have to write it in another way.


Piece = str | Code


def is_a(piece: Piece, *kinds: Kind) -> bool:
    """Whether the piece is a code of one of these kinds."""
    return isinstance(piece, Code) and piece.kind in kinds


def is_space(piece: Piece) -> bool:
    """Whether a line may be wrapped at this piece. In Chinese, such a space is an empty string."""
    return isinstance(piece, str) and not piece.strip() and piece not in NO_BREAK_SPACES


def words(pieces: Iterable[Piece]) -> list[Piece]:
    """The same pieces, with each word and each space a string of its own."""
    split: list[Piece] = []
    for piece in joined(pieces):
        if isinstance(piece, Code):
            split.append(piece)
            continue
        for index, part in enumerate(BETWEEN_WORDS.split(piece)):
            is_between_words = index % 2 == 1  # Such a part is kept even if it is empty.
            if part or is_between_words:
                split.append(part)
    return split


def joined(pieces: Iterable[Piece]) -> list[Piece]:
    """The inverse of `words`: neighbouring strings become one, and empty ones are dropped."""
    merged: list[Piece] = []
    strings: list[str] = []
    for piece in pieces:
        if isinstance(piece, str):
            strings.append(piece)
        else:
            merged += ["".join(strings), piece]
            strings = []
    return [piece for piece in (*merged, "".join(strings)) if piece]


def plain(pieces: Iterable[Piece]) -> str:
    """The text of the pieces, without their codes."""
    return "".join(piece for piece in pieces if isinstance(piece, str))


def has_letters(pieces: Iterable[Piece]) -> bool:
    return any(map(str.isalpha, plain(pieces)))


def with_codes(text: str, pattern: regex.Pattern[str], kind: Kind) -> list[Piece]:
    """The pieces of a text in which each match of the pattern becomes a code of this kind."""
    pieces: list[Piece] = []
    end = 0
    for match in pattern.finditer(text):
        pieces += [text[end : match.start()], Code(kind, match[0])]
        end = match.end()
    return joined([*pieces, text[end:]])


def pairs(pieces: Sequence[Piece]) -> dict[Code, Code]:
    """The CLOSE of each OPEN. Codes that overlap, or have a STOP between them, are no pair."""
    closing_of: dict[Code, Code] = {}
    unclosed: list[Code] = []
    for code in (piece for piece in pieces if isinstance(piece, Code)):
        if code.kind is Kind.OPEN:
            unclosed.append(code)
        elif code.kind is Kind.CLOSE and unclosed and unclosed[-1].name == code.name:
            closing_of[unclosed.pop()] = code
        elif code.kind in (Kind.CLOSE, Kind.STOP):
            unclosed.clear()
    return closing_of


def depths(pieces: Iterable[Piece]) -> list[int]:
    """How many pairs are open after each piece."""
    return list(accumulate(is_a(piece, Kind.OPEN) - is_a(piece, Kind.CLOSE) for piece in pieces))


def is_element(piece: Piece) -> bool:
    """Whether the piece is a gap in the document's tree, as `<img>` is and a line's wrap is not."""
    return isinstance(piece, Code) and piece.kind in (Kind.GAP, Kind.BREAK) and bool(piece.name)
