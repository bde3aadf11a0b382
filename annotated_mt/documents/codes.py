"""A document's text is a list of pieces: strings, and codes that stand for its markup.

"Inline code" is XLIFF's word for any markup within a text. `A <b>red</b> dog` has five pieces:
"A ", an OPEN code, "red", a CLOSE code and " dog". These are not the pieces of a vocabulary.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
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
    """Whether a piece of a document is markup of one of these kinds. A string never is."""
    return isinstance(piece, Code) and piece.kind in kinds


def is_space(piece: Piece) -> bool:
    """Whether a piece of a document's text is white space at which a line may be wrapped.

    An empty string counts, since it marks such a place between two Chinese characters.
    """
    return isinstance(piece, str) and not piece.strip() and piece not in NO_BREAK_SPACES


def split_words(pieces: Iterable[Piece]) -> list[Piece]:
    """Split the strings of a marked-up text, so that each word and each space is a piece.

    The codes, which stand for markup, stay where they are. In Chinese and Japanese, an empty string
    marks each place between characters where a line may wrap.
    """
    split: list[Piece] = []
    for piece in merge_strings(pieces):
        if isinstance(piece, Code):
            split.append(piece)
            continue
        for index, part in enumerate(BETWEEN_WORDS.split(piece)):
            is_between_words = index % 2 == 1  # Such a part is kept even if it is empty.
            if part or is_between_words:
                split.append(part)
    return split


def merge_strings(pieces: Iterable[Piece]) -> list[Piece]:
    """The pieces of a marked-up text, with neighbouring strings merged and empty ones dropped.

    This undoes `split_words`. The codes, which stand for markup, stay where they are.
    """
    merged: list[Piece] = []
    strings: list[str] = []
    for piece in pieces:
        if isinstance(piece, str):
            strings.append(piece)
        else:
            merged += ["".join(strings), piece]
            strings = []
    return [piece for piece in (*merged, "".join(strings)) if piece]


def plain_text(pieces: Iterable[Piece]) -> str:
    """The text of a list of strings and markup codes, without the markup."""
    return "".join(piece for piece in pieces if isinstance(piece, str))


def has_letters(pieces: Iterable[Piece]) -> bool:
    return any(map(str.isalpha, plain_text(pieces)))


def with_codes(text: str, pattern: regex.Pattern[str], kind: Kind) -> list[Piece]:
    """Split a text into strings and codes, with a code of this kind for each match of the pattern.

    A code stands for markup, which the model does not translate. Its data is the matched text.
    """
    pieces: list[Piece] = []
    end = 0
    for match in pattern.finditer(text):
        pieces += [text[end : match.start()], Code(kind, match[0])]
        end = match.end()
    return merge_strings([*pieces, text[end:]])


def pair_codes(pieces: Sequence[Piece]) -> dict[Code, Code]:
    """Map each code that opens markup, such as `<b>`, to the code that closes it.

    Codes that overlap another pair, or have a STOP (the end of a sentence) between them, are left
    out.
    """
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


def open_pair_counts(pieces: Iterable[Piece]) -> list[int]:
    """For each piece of a marked-up text, how many pairs such as `<b>…</b>` are open after it."""
    counts = []
    open_pairs = 0
    for piece in pieces:
        if is_a(piece, Kind.OPEN):
            open_pairs += 1
        elif is_a(piece, Kind.CLOSE):
            open_pairs -= 1
        counts.append(open_pairs)
    return counts


def is_element(piece: Piece) -> bool:
    """Whether a piece is markup between words that is an element, such as `<img>` or `<br>`.

    Unlike a line's wrap, which has no name, an element must keep its place in the document's tree.
    """
    return isinstance(piece, Code) and piece.kind in (Kind.GAP, Kind.BREAK) and bool(piece.name)
