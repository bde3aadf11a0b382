"""A document's text is a list of chunks: strings, and codes that stand for its markup.

"Inline code" is XLIFF's word for any markup within a text. `A <b>red</b> dog` has five chunks:
"A ", an OPEN code, "red", a CLOSE code and " dog".
"""

from collections.abc import Callable, Iterable, Sequence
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
    """One chunk of markup. Each is equal only to itself, so two `<b>` can be told apart."""

    kind: Kind
    data: Any  # Whatever its format needs to write it again.
    name: str = ""  # Of its element, such as "b". An OPEN and its CLOSE have the same.
    ordered: bool = False  # Such codes keep their order among themselves, as `%s` and `%d` must.
    role: str = ""  # What it does, for a format that may have to write it in another way.
    unread: str = ""  # The text in it that its reader did not understand, and that is copied.


class Group(Code):
    """Chunks that are kept from the model, and copied as one. Its data is the list of them.

    Only a passage makes groups, and its format never sees them.
    """


Chunk = str | Code


def is_a(chunk: Chunk, *kinds: Kind) -> bool:
    """Whether a chunk of a document is markup of one of these kinds. A string never is."""
    return isinstance(chunk, Code) and chunk.kind in kinds


def is_space(chunk: Chunk) -> bool:
    """Whether a chunk of a document's text is white space at which a line may be wrapped.

    An empty string counts, since it marks such a place between two Chinese characters.
    """
    return isinstance(chunk, str) and not chunk.strip() and chunk not in NO_BREAK_SPACES


def split_words(chunks: Iterable[Chunk]) -> list[Chunk]:
    """Split the strings of a marked-up text, so that each word and each space is a chunk.

    The codes, which stand for markup, stay where they are. In Chinese and Japanese, an empty string
    marks each place between characters where a line may wrap.
    """
    split: list[Chunk] = []
    for chunk in merge_strings(chunks):
        if isinstance(chunk, Code):
            split.append(chunk)
            continue
        for index, part in enumerate(BETWEEN_WORDS.split(chunk)):
            is_between_words = index % 2 == 1  # Such a part is kept even if it is empty.
            if part or is_between_words:
                split.append(part)
    return split


def merge_strings(chunks: Iterable[Chunk]) -> list[Chunk]:
    """The chunks of a marked-up text, with neighbouring strings merged and empty ones dropped.

    This undoes `split_words`. The codes, which stand for markup, stay where they are.
    """
    merged: list[Chunk] = []
    strings: list[str] = []
    for chunk in chunks:
        if isinstance(chunk, str):
            strings.append(chunk)
        else:
            merged += ["".join(strings), chunk]
            strings = []
    return [chunk for chunk in (*merged, "".join(strings)) if chunk]


def ungrouped(chunks: Iterable[Chunk]) -> list[Chunk]:
    """The chunks of a marked-up text, with each group replaced by the chunks in it."""
    flat: list[Chunk] = []
    for chunk in chunks:
        flat += ungrouped(chunk.data) if isinstance(chunk, Group) else [chunk]
    return flat


def plain_text(chunks: Iterable[Chunk]) -> str:
    """The text of a list of strings and markup codes, without the markup."""
    return "".join(chunk for chunk in chunks if isinstance(chunk, str))


def has_letters(chunks: Iterable[Chunk]) -> bool:
    return any(map(str.isalpha, plain_text(chunks)))


def with_codes(text: str, pattern: regex.Pattern[str], kind: Kind) -> list[Chunk]:
    """Split a text into strings and codes, with a code of this kind for each match of the pattern.

    A code stands for markup, which the model does not translate. Its data is the matched text.
    """
    chunks: list[Chunk] = []
    end = 0
    for match in pattern.finditer(text):
        chunks += [text[end : match.start()], Code(kind, match[0])]
        end = match.end()
    return merge_strings([*chunks, text[end:]])


def split_strings(chunks: Iterable[Chunk], split: Callable[[str], list[Chunk]]) -> list[Chunk]:
    """Split each string of a marked-up text further, with a function that finds more codes."""
    parts: list[Chunk] = []
    for chunk in chunks:
        parts += split(chunk) if isinstance(chunk, str) else [chunk]
    return parts


def pair_codes(chunks: Sequence[Chunk]) -> dict[Code, Code]:
    """Map each code that opens markup, such as `<b>`, to the code that closes it.

    Codes that overlap another pair, or have a STOP (the end of a sentence) between them, are left
    out.
    """
    closing_of: dict[Code, Code] = {}
    unclosed: list[Code] = []
    for code in (chunk for chunk in chunks if isinstance(chunk, Code)):
        if code.kind is Kind.OPEN:
            unclosed.append(code)
        elif code.kind is Kind.CLOSE and unclosed and unclosed[-1].name == code.name:
            closing_of[unclosed.pop()] = code
        elif code.kind in (Kind.CLOSE, Kind.STOP):
            unclosed.clear()
    return closing_of


def open_pair_counts(chunks: Iterable[Chunk]) -> list[int]:
    """For each chunk of a marked-up text, how many pairs such as `<b>…</b>` are open after it."""
    counts = []
    open_pairs = 0
    for chunk in chunks:
        if is_a(chunk, Kind.OPEN):
            open_pairs += 1
        elif is_a(chunk, Kind.CLOSE):
            open_pairs -= 1
        counts.append(open_pairs)
    return counts


def is_element(chunk: Chunk) -> bool:
    """Whether a chunk is markup between words that is an element, such as `<img>` or `<br>`.

    Unlike a line's wrap, which has no name, an element must keep its place in the document's tree.
    """
    return isinstance(chunk, Code) and chunk.kind in (Kind.GAP, Kind.BREAK) and bool(chunk.name)
