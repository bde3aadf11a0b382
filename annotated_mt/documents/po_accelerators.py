"""The mark before a label's keyboard shortcut: `&File` in Qt, `_File` in GTK, `~File` in
LibreOffice. The model gets the label without it, and the mark goes to a letter of the result."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import regex

from annotated_mt.documents.codes import Piece

LONGEST_LABEL = 100
MARKED = regex.compile(r"(?<![^\s(\"'“‘>/-])([\p{L}\d]*)([&_~])([\p{L}\d]+)(?![\w;=@]|[./]\w)")
WORD = regex.compile(r"(?<![^\s(\"'„“‚«])[\p{L}\p{M}\d-]++(?![_=@]|[./]\w)")
ENDING = regex.compile(r"[\s:.…：]*+\Z")


class Accelerator(NamedTuple):
    mark: str
    key: str
    occurrence: int  # How often the key comes before it.


class Accelerators:
    """`AT&T` and `file_name` have none. The rest of the catalogue helps to tell."""

    def __init__(self, originals: Sequence[str], declared: str) -> None:
        self.words = {word for text in originals for word in regex.findall(r"\w+", text.lower())}
        labels = filter(None, map(only_mark, originals))
        plain = Counter(found[2] for found in labels if regex.match(r".?\p{Lu}.?\p{Ll}", found[0]))
        self.marks = declared or "".join(plain) or "&"

    def take_out(self, text: str) -> tuple[str, Accelerator | None]:
        if not (found := only_mark(text)) or found[2] not in self.marks:
            return text, None
        word = found[1] + found[3]
        if found[1] and not (word.istitle() or word.lower() in self.words):
            return text, None
        before, after = text[: found.start(2)], text[found.end(2) :]
        return before + after, Accelerator(found[2], after[0], before.count(after[0]))


def only_mark(text: str) -> regex.Match[str] | None:
    found = list(MARKED.finditer(text)) if len(text) <= LONGEST_LABEL else []
    return found[0] if len(found) == 1 else None


def put_back(pieces: Sequence[Piece], accelerator: Accelerator) -> list[Piece]:
    """On the same key if the translation has it, or else on its first Latin letter. Text in
    other scripts gets the key in brackets, as in `文件(&F)`."""
    mark, key, occurrence = accelerator
    # A model that was trained on catalogues writes marks of its own.
    own = regex.compile(rf"(?<!\S){regex.escape(mark)}(?=\p{{L}})")
    pieces = [own.sub("", piece) if isinstance(piece, str) else piece for piece in pieces]
    letters = [
        (piece[at], index, at)
        for index, piece in enumerate(pieces)
        if isinstance(piece, str)
        for word in WORD.finditer(regex.sub(r"<[^<>]*>", lambda tag: " " * len(tag[0]), piece))
        for at in range(*word.span())
    ]
    choices = [
        *[each for each in letters if each[0] == key][occurrence:],
        *(each for each in letters if each[0].lower() == key.lower()),
        *(each for each in letters if each[0].isascii() and each[0].isalpha()),
    ]
    if choices:
        _, index, at = choices[0]
    else:
        pieces += [""] * (not isinstance(pieces[-1], str))
        index, mark = len(pieces) - 1, f"({mark}{key.upper()})"
        at = ENDING.search(str(pieces[index])).start()
    text = str(pieces[index])
    return [*pieces[:index], text[:at] + mark + text[at:], *pieces[index + 1 :]]
