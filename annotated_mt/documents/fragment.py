"""A fragment is what a document hands the translator: a text, and its inline tags as data.

The translator gives the tags back at their places in the translation. A file must stay valid
whatever the model does, so they are checked against the source before they are used.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import count, pairwise

from annotated_mt.documents.codes import (
    Chunk,
    Code,
    Kind,
    is_a,
    is_element,
    is_space,
    open_pair_counts,
    pair_codes,
    plain_text,
    split_words,
)
from annotated_mt.documents.gaps import (
    put_back_gaps,
    take_out_gaps,
    with_codes_of,
    with_single_spaces,
)
from annotated_mt.translation.segment import InlineTag, Problem, Translated

# Control characters and the like, which most formats can't hold.
UNWRITABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
EMPTY = Problem("empty", "the model gave no words, so the original stands here.")
MISPLACED = Problem(
    "tag", "the translation lost or mixed up its inline codes, so they were placed by position."
)


class Fragment:
    """A run of a passage that is translated as one text. Until then, it is its own translation.

    `source` has no space at its ends, no STOP, and no OPEN or CLOSE without its partner.
    """

    def __init__(self, source: list[Chunk]) -> None:
        """Prepare a run of words and markup for the translator, as `text` and `tags`.

        Markup that lies between words, such as a line's wrap, is set aside in `gaps`.
        """
        self.source = source
        self.translation = source
        self.warnings: list[Problem] = []
        self.is_from_memory = False
        self.confidence = 0.0  # It stays so unless the fragment gets a translation.
        self.sentence, self.gaps = take_out_gaps(source, (Kind.GAP, Kind.BREAK))
        self.text = plain_text(self.sentence)
        self.codes = inline_tags(self.sentence)

    @property
    def tags(self) -> tuple[InlineTag, ...]:
        """The markup inside `text`, as the offsets and roles that the translator takes."""
        return tuple(self.codes)

    @property
    def is_changed(self) -> bool:
        """Whether the translation differs from the source in more than its white space."""
        words = [chunk for chunk in self.translation if not is_space(chunk)]
        return words != [chunk for chunk in self.source if not is_space(chunk)]

    def set_translation(self, result: Translated) -> None:
        """Set `translation` and `warnings` from the translator's result for `text` and `tags`.

        Afterwards `translation` has each markup code of the source once. If the tags did not come
        back in a form that the document can hold, the codes are placed by position, with a warning.
        If the result is blank, the source stays, also with a warning.
        """
        self.warnings = list(result.warnings)
        self.is_from_memory = result.is_from_memory
        text = UNWRITABLE.sub(lambda match: match[0] if match[0] in self.text else " ", result.best)
        if not text.strip():
            self.warnings.append(EMPTY)
            return
        self.confidence = result.confidence
        chunks = with_codes_at(text, result.tags, self.codes)
        if has_same_structure(chunks, self.sentence):
            chunks = with_single_spaces(chunks)
            self.translation = with_elements_after_pairs(put_back_gaps(chunks, self.gaps))
        else:
            self.warnings.append(MISPLACED)
            self.translation = with_codes_of(self.source, text)


def inline_tags(sentence: Sequence[Chunk]) -> dict[InlineTag, Code]:
    """Describe each markup code of a sentence as an `InlineTag`, which the translator takes.

    The result maps each tag to its code, in order. A tag's offset counts only the sentence's text,
    and the two halves of a pair share a number.
    """
    closing_of = pair_codes(sentence)
    numbers = count(1)
    number_of_closing = {}
    codes = {}
    offset = 0
    for chunk in sentence:
        if isinstance(chunk, str):
            offset += len(chunk)
        elif chunk.kind is Kind.OPEN:
            number = next(numbers)
            number_of_closing[closing_of[chunk]] = number
            codes[InlineTag(offset, "opening", number)] = chunk
        elif chunk.kind is Kind.CLOSE:
            codes[InlineTag(offset, "closing", number_of_closing[chunk])] = chunk
        else:
            spelling = chunk.data if isinstance(chunk.data, str) else ""
            codes[InlineTag(offset, "standalone", next(numbers), spelling, chunk.ordered)] = chunk
    return codes


def with_codes_at(
    text: str, tags: Sequence[InlineTag], source_codes: Mapping[InlineTag, Code]
) -> list[Chunk]:
    """Split a translation into words, with the source's markup code at the offset of each tag.

    `tags` come from the translator, and `source_codes` from `inline_tags`.
    """
    codes = {(tag.role, tag.number): code for tag, code in source_codes.items()}
    offsets = [0, *(tag.offset for tag in tags), len(text)]
    texts = [text[start:end] for start, end in pairwise(offsets)]
    texts[0] = texts[0].lstrip()
    texts[-1] = texts[-1].rstrip()
    chunks: list[Chunk] = [texts[0]]
    for tag, following in zip(tags, texts[1:], strict=True):
        chunks += [codes[tag.role, tag.number], following]
    return split_words(chunks)


def has_same_structure(translation: Sequence[Chunk], source: Sequence[Chunk]) -> bool:
    """Whether the translation has each markup code of the source once, with pairs nested as there.

    Only then can it be written into the document. Codes marked `ordered` must also be in the
    source's order, except for placeholders such as `%s`, of which the translator has warned.
    """
    codes = [chunk for chunk in translation if isinstance(chunk, Code)]
    source_codes = {chunk for chunk in source if isinstance(chunk, Code)}
    if len(codes) != len(source_codes) or set(codes) != source_codes:
        return False
    if pair_codes(translation) != pair_codes(source) or nesting(translation) != nesting(source):
        return False
    places = zip(ordered_codes(translation), ordered_codes(source), strict=True)
    return all(code is expected or code.kind is Kind.WORD for code, expected in places)


def nesting(chunks: Sequence[Chunk]) -> dict[Chunk, tuple[Chunk | None, bool]]:
    """Describe how the pairs of markup in a text nest, so that two texts can be compared.

    Each opening code maps to the opening code of the pair around it, or None, and to whether its
    own pair is empty.
    """
    structure: dict[Chunk, tuple[Chunk | None, bool]] = {}
    enclosing: list[Chunk | None] = [None]
    for chunk, following in pairwise(chunk for chunk in chunks if not is_space(chunk)):
        if is_a(chunk, Kind.OPEN):
            structure[chunk] = enclosing[-1], is_a(following, Kind.CLOSE)
            enclosing.append(chunk)
        elif is_a(chunk, Kind.CLOSE):
            enclosing.pop()
    return structure


def ordered_codes(chunks: Sequence[Chunk]) -> list[Code]:
    """The markup codes that must keep their order among themselves, such as `%s` and `%d`."""
    return [chunk for chunk in chunks if isinstance(chunk, Code) and chunk.ordered]


def with_elements_after_pairs(chunks: Sequence[Chunk]) -> list[Chunk]:
    """Move each element, such as an image, that stands inside a pair of tags to after that pair.

    Such elements were put back into a translation by their position. In the source they lay outside
    all pairs, and the document's tree must keep its shape.
    """
    placed: list[Chunk] = []
    waiting: list[Chunk] = []
    for chunk, depth in zip(chunks, open_pair_counts(chunks), strict=True):
        if not depth:
            placed += [chunk, *waiting]
            waiting = []
        elif is_element(chunk):
            waiting.append(chunk)
        else:
            placed.append(chunk)
    return placed
