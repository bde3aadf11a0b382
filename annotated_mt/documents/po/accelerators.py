"""Accelerators: the mark before a label's keyboard shortcut.

It is `&File` in Qt, `_File` in GTK and `~File` in LibreOffice. The model gets the label without
the mark, and the mark then goes before a letter of the translation.
"""

from collections.abc import Sequence
from typing import NamedTuple

import regex

from annotated_mt.documents.codes import Chunk

MAX_LABEL_LENGTH = 100  # A longer text is prose, not the label of a menu item or a button.
# A word with a mark before one of its letters. The ends rule out entities (`&amp;`), addresses,
# file names, and names with several underscores.
MARKED_WORD = regex.compile(
    r"(?<![^\s(\"'“‘>/-])(?P<before>[\p{L}\d]*)(?P<mark>[&_~])(?P<after>[\p{L}\d]+)"
    r"(?![\w;=@]|[./]\w)"
)
# A marked word with a capital and then a small letter, as in `_File` or `E_xit`.
CAPITALISED = regex.compile(r".?\p{Lu}.?\p{Ll}")
# A word that can take a mark, which a part of an address, a file name or an identifier can't.
MARKABLE_WORD = regex.compile(r"(?<![^\s(\"'„“‚«])[\p{L}\p{M}\d-]++(?![_=@]|[./]\w)")
FINAL_PUNCTUATION = regex.compile(r"[\s:.…：]*+\Z")


class Accelerator(NamedTuple):
    mark: str
    key: str  # The letter after the mark.
    occurrence: int  # How often that letter comes earlier in the label.


class Letter(NamedTuple):
    """A character of a translation, and where it is."""

    character: str
    chunk: int  # The index of its chunk.
    offset: int  # Its index in that chunk.


class Accelerators:
    """Finds the accelerators in a catalogue's originals.

    `AT&T` and `file_name` look as if they had one. The catalogue as a whole helps to tell: it
    shows which marks the program uses, and which words exist without a mark in them.
    """

    def __init__(self, originals: Sequence[str], declared_marks: str) -> None:
        """Learn from all of a catalogue's originals which marks, such as `&`, show a shortcut key.

        `declared_marks` are those that its header names, which are used instead if there are any.
        """
        self.known_words = {
            word for original in originals for word in regex.findall(r"\w+", original.lower())
        }
        marked_words = filter(None, map(only_marked_word, originals))
        used_marks = {word["mark"] for word in marked_words if CAPITALISED.match(word[0])}
        self.marks = set(declared_marks) or used_marks or {"&"}

    def take_out(self, text: str) -> tuple[str, Accelerator | None]:
        """A label without the mark for its shortcut key, as `File` for `&File`, and that shortcut.

        A text that has none comes back as it is, with None.
        """
        marked = only_marked_word(text)
        if not marked or marked["mark"] not in self.marks:
            return text, None
        # A mark inside a word counts only if the word makes sense without it, as `E_xit` does.
        word = marked["before"] + marked["after"]
        if marked["before"] and not (word.istitle() or word.lower() in self.known_words):
            return text, None
        before_mark = text[: marked.start("mark")]
        after_mark = text[marked.end("mark") :]
        key = after_mark[0]
        return before_mark + after_mark, Accelerator(marked["mark"], key, before_mark.count(key))


def only_marked_word(text: str) -> regex.Match[str] | None:
    """The match of the one word with a shortcut's mark, as in `&File`, if the text may be a label.

    It is None if the text is long, or has no such word or several.
    """
    if len(text) > MAX_LABEL_LENGTH:
        return None
    marked_words = list(MARKED_WORD.finditer(text))
    return marked_words[0] if len(marked_words) == 1 else None


def with_accelerator(translation: Sequence[Chunk], accelerator: Accelerator) -> list[Chunk]:
    """The translation of a label, with the mark for its shortcut key before one of its letters.

    Text with no Latin letters gets the key in brackets at its end, as in `文件(&F)`.
    """
    # A model that was trained on catalogues writes marks too, and a label may have only one.
    models_mark = regex.compile(rf"(?<!\S){regex.escape(accelerator.mark)}(?=\p{{L}})")
    chunks = [
        models_mark.sub("", chunk) if isinstance(chunk, str) else chunk for chunk in translation
    ]
    letter = choose_letter(markable_letters(chunks), accelerator)
    if letter:
        index = letter.chunk
        offset = letter.offset
        insertion = accelerator.mark
    else:
        if not isinstance(chunks[-1], str):
            chunks.append("")
        index = len(chunks) - 1
        offset = FINAL_PUNCTUATION.search(chunks[index]).start()
        insertion = f"({accelerator.mark}{accelerator.key.upper()})"
    text = str(chunks[index])
    chunks[index] = text[:offset] + insertion + text[offset:]
    return chunks


def markable_letters(chunks: Sequence[Chunk]) -> list[Letter]:
    """The characters of a translated label that may become its shortcut key, with their places.

    They are those of plain words outside tags, where a mark such as `&` would break nothing.
    """
    letters = []
    for index, chunk in enumerate(chunks):
        if isinstance(chunk, str):
            tags_blanked = regex.sub(r"<[^<>]*>", lambda tag: " " * len(tag[0]), chunk)
            for word in MARKABLE_WORD.finditer(tags_blanked):
                letters += [Letter(chunk[offset], index, offset) for offset in range(*word.span())]
    return letters


def choose_letter(letters: Sequence[Letter], accelerator: Accelerator) -> Letter | None:
    """The letter of a translated label to make its shortcut key, or None if none will do.

    The original's key is preferred, so that the shortcut stays the same, and then any Latin letter.
    """
    same_key = [letter for letter in letters if letter.character == accelerator.key]
    in_any_case = [
        letter for letter in letters if letter.character.lower() == accelerator.key.lower()
    ]
    latin = [letter for letter in letters if regex.fullmatch("[A-Za-z]", letter.character)]
    choices = [*same_key[accelerator.occurrence :], *in_any_case, *latin]
    return choices[0] if choices else None
