"""Words with tags inside them, which the model must see whole or not at all.

un<em>fair</em>   grand<wbr>mother   The tags move to the word's edges, and it is translated.
CO<sub>2</sub>    get<wbr>Name       The word is a formula or a name, and is copied.
garden<sup>1</sup>                   The word is translated, and the footnote's mark is copied.
"""

from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise, takewhile
from typing import NamedTuple

import regex

from annotated_mt.documents.codes import (
    CJK,
    Chunk,
    Code,
    Group,
    Kind,
    is_a,
    merge_strings,
    pair_codes,
    plain_text,
)

# Letters and digits, in the scripts that put spaces between words.
WORD_PART = regex.compile(
    rf"((?:(?![{CJK}ー\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}])[\p{{L}}\p{{M}}\p{{N}}])+)"
)
ORDINARY_WORD = regex.compile(r"\p{L}[\p{Ll}\p{Lo}\p{M}]+")
SYLLABLE = regex.compile(r"[\p{Ll}\p{Lo}]{3}")  # A formula or a unit has no such run of letters.
SCRIPTS = ("sub", "sup")  # The names of the codes for subscripts and superscripts.
LINKS = ("a", "[")  # Those for links, in HTML and in Markdown.


class MendedWord(NamedTuple):
    """A word whose tags were moved out of it."""

    original: list[Chunk]
    mended: list[Chunk]


def with_whole_words(chunks: Sequence[Chunk]) -> tuple[list[Chunk], list[MendedWord]]:
    """Change a text so that no tag is inside a word to translate, and list the changed words."""
    if not any(map(is_tag, chunks)):
        return list(chunks), []
    parts: list[Chunk] = []
    for chunk in with_scripts_grouped(chunks):
        parts += filter(None, WORD_PART.split(chunk)) if isinstance(chunk, str) else [chunk]
    text: list[Chunk] = []
    mended_words = []
    for is_word, group in groupby(parts, is_part_of_word):
        run = list(group)
        mended = whole_word(run) if is_word else run
        text += mended
        if mended != run and plain_text(mended):
            mended_words.append(MendedWord(run, mended))
    return merge_strings(text), mended_words


def is_tag(chunk: Chunk) -> bool:
    """Whether a chunk is markup that takes no room, and so does not part the letters around it."""
    if isinstance(chunk, str) or chunk.ordered:
        return False
    return is_a(chunk, Kind.OPEN, Kind.CLOSE) or chunk.name == "wbr"


def is_script(chunk: Chunk) -> bool:
    return isinstance(chunk, Code) and chunk.kind is Kind.WORD and chunk.name in SCRIPTS


def is_part_of_word(chunk: Chunk) -> bool:
    if isinstance(chunk, str):
        return bool(WORD_PART.match(chunk))
    return is_tag(chunk) or is_script(chunk)


def with_scripts_grouped(chunks: Sequence[Chunk]) -> list[Chunk]:
    """The chunks, with one group for each subscript or superscript that holds no word."""
    opening_of = {closing: opening for opening, closing in pair_codes(chunks).items()}
    grouped: list[Chunk] = []
    index_of: dict[Chunk, int] = {}
    for chunk in chunks:
        index_of[chunk] = len(grouped)
        grouped.append(chunk)
        if isinstance(chunk, Code) and chunk.name in SCRIPTS and chunk in opening_of:
            start = index_of[opening_of[chunk]]
            if not regex.search(r"\p{L}{4}", plain_text(grouped[start:])):
                grouped[start:] = [Group(Kind.WORD, grouped[start:], chunk.name)]
    return grouped


def whole_word(run: list[Chunk]) -> list[Chunk]:
    """Mend one word, which is a run of letters, digits and tags, if it has tags inside it."""
    shown = [index for index, chunk in enumerate(run) if not is_tag(chunk)]
    if len(shown) < 2:
        return run
    start = shown[0]
    end = shown[-1] + 1
    letters = plain_text(run)
    inner = [chunk for chunk in run[start:end] if isinstance(chunk, Code)]
    if sum(tag.name in LINKS for tag in run if isinstance(tag, Code)) > 2:
        return run  # These are the words of two links.
    if ORDINARY_WORD.fullmatch(letters) and not any(map(is_script, inner)):
        before = list(takewhile(lambda tag: tag.kind is not Kind.CLOSE, inner))
        return [*run[:start], *before, letters, *inner[len(before) :], *run[end:]]
    if SYLLABLE.search(letters) and not any(tag.name in ("sub", "wbr") for tag in inner):
        return run
    # The word is copied with the pairs of tags that lie within it, unless one reaches beyond it.
    pairs = pair_codes(run)
    paired = [index for index, chunk in enumerate(run) if chunk in (*pairs, *pairs.values())]
    start = min(shown + paired)
    end = max(shown + paired) + 1
    if sum(is_a(chunk, Kind.OPEN, Kind.CLOSE) for chunk in run[start:end]) > len(paired):
        return run
    return [*run[:start], Group(Kind.WORD, run[start:end]), *run[end:]]


def with_tags_moved_back(translation: Sequence[Chunk], words: Sequence[MendedWord]) -> list[Chunk]:
    """Put the tags of mended words back inside their translations, where they still have a place.

    They have one in a word that kept its length, as a name does, and after a first letter, as in a
    drop cap. Otherwise they stay around the whole word.
    """
    chunks = merge_strings(translation)
    for original, mended in words:
        if isinstance(mended[0], str) or isinstance(mended[-1], str) or mended[0] not in chunks:
            continue
        start = chunks.index(mended[0])
        translated = chunks[start : start + len(mended)]
        if without_words(translated) != without_words(mended):
            continue
        letters = plain_text(translated)
        lengths = [len(chunk) for chunk in original if isinstance(chunk, str)]
        if len(letters) == sum(lengths) or (lengths[0] == 1 and len(lengths) == 2):
            bounds = pairwise([0, *accumulate(lengths[:-1]), len(letters)])
            chunks[start : start + len(mended)] = [
                letters[slice(*next(bounds))] if isinstance(chunk, str) else chunk
                for chunk in original
            ]
    return merge_strings(chunks)


def without_words(chunks: Sequence[Chunk]) -> list[Code | None]:
    """The codes of a marked-up text in their places, with None for each string."""
    return [chunk if isinstance(chunk, Code) else None for chunk in chunks]
