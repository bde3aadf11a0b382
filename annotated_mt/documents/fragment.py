"""A fragment is what a document hands the translator: a text, and its inline tags as data.

The translator gives the tags back at their places in the translation. A file must stay valid
whatever the model does, so they are checked against the source before they are used.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import count, pairwise

from annotated_mt.documents.codes import (
    Code,
    Kind,
    Piece,
    depths,
    is_a,
    is_element,
    is_space,
    pairs,
    plain,
    words,
)
from annotated_mt.documents.gaps import put_back, take_out, with_codes_of, with_single_spaces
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

    def __init__(self, source: list[Piece]) -> None:
        self.source = source
        self.translation = source
        self.warnings: list[Problem] = []
        self.sentence, self.gaps = take_out(source, (Kind.GAP, Kind.BREAK))
        self.text = plain(self.sentence)
        self.codes = inline_tags(self.sentence)

    @property
    def tags(self) -> tuple[InlineTag, ...]:
        return tuple(self.codes)

    def set_translation(self, result: Translated) -> None:
        """Take the translator's result for `text` and `tags`.

        Afterwards `translation` has each code of the source once. If the tags did not come back
        in a form that the document can hold, the codes are placed by position.
        """
        self.warnings = list(result.warnings)
        text = UNWRITABLE.sub(lambda match: match[0] if match[0] in self.text else " ", result.best)
        if not text.strip():
            self.warnings.append(EMPTY)
            return
        pieces = with_codes_at(text, result.tags, self.codes)
        if has_same_structure(pieces, self.sentence):
            pieces = with_single_spaces(with_ordered_codes_in_order(pieces, self.sentence))
            self.translation = with_elements_after_pairs(put_back(pieces, self.gaps))
        else:
            self.warnings.append(MISPLACED)
            self.translation = with_codes_of(self.source, text)


def inline_tags(sentence: Sequence[Piece]) -> dict[InlineTag, Code]:
    """Each code of a sentence, in order, under the tag that describes it to the translator."""
    closing_of = pairs(sentence)
    numbers = count(1)
    number_of_closing = {}
    codes = {}
    offset = 0
    for piece in sentence:
        if isinstance(piece, str):
            offset += len(piece)
        elif piece.kind is Kind.OPEN:
            number = next(numbers)
            number_of_closing[closing_of[piece]] = number
            codes[InlineTag(offset, "opening", number)] = piece
        elif piece.kind is Kind.CLOSE:
            codes[InlineTag(offset, "closing", number_of_closing[piece])] = piece
        else:
            codes[InlineTag(offset, "standalone", next(numbers))] = piece
    return codes


def with_codes_at(
    text: str, tags: Sequence[InlineTag], source_codes: Mapping[InlineTag, Code]
) -> list[Piece]:
    """The inverse of `inline_tags`: a translation's words, with the source's code at each tag."""
    codes = {(tag.role, tag.number): code for tag, code in source_codes.items()}
    offsets = [0, *(tag.offset for tag in tags), len(text)]
    texts = [text[start:end] for start, end in pairwise(offsets)]
    texts[0] = texts[0].lstrip()
    texts[-1] = texts[-1].rstrip()
    pieces: list[Piece] = [texts[0]]
    for tag, following in zip(tags, texts[1:], strict=True):
        pieces += [codes[tag.role, tag.number], following]
    return words(pieces)


def has_same_structure(translation: Sequence[Piece], source: Sequence[Piece]) -> bool:
    """Whether the translation has each code of the source once, with the pairs nested as there.

    Ordered codes that are words may have changed places, since they can be swapped back. Other
    ordered codes may not.
    """
    codes = [piece for piece in translation if isinstance(piece, Code)]
    source_codes = {piece for piece in source if isinstance(piece, Code)}
    if len(codes) != len(source_codes) or set(codes) != source_codes:
        return False
    if pairs(translation) != pairs(source) or nesting(translation) != nesting(source):
        return False
    places = zip(ordered_codes(translation), ordered_codes(source), strict=True)
    return all(code is expected or code.kind is Kind.WORD for code, expected in places)


def nesting(pieces: Sequence[Piece]) -> dict[Piece, tuple[Piece | None, bool]]:
    """For the OPEN of each pair: the OPEN of the pair around it, and whether the pair is empty."""
    structure: dict[Piece, tuple[Piece | None, bool]] = {}
    enclosing: list[Piece | None] = [None]
    for piece, following in pairwise(piece for piece in pieces if not is_space(piece)):
        if is_a(piece, Kind.OPEN):
            structure[piece] = enclosing[-1], is_a(following, Kind.CLOSE)
            enclosing.append(piece)
        elif is_a(piece, Kind.CLOSE):
            enclosing.pop()
    return structure


def ordered_codes(pieces: Sequence[Piece]) -> list[Code]:
    return [piece for piece in pieces if isinstance(piece, Code) and piece.ordered]


def with_ordered_codes_in_order(
    translation: Sequence[Piece], source: Sequence[Piece]
) -> list[Piece]:
    """Swap codes such as `%s` and `%d` back into the source's order, in which they get values."""
    in_order = iter(ordered_codes(source))
    return [
        next(in_order) if isinstance(piece, Code) and piece.ordered else piece
        for piece in translation
    ]


def with_elements_after_pairs(pieces: Sequence[Piece]) -> list[Piece]:
    """Move each element, such as an image, that was put back inside a pair to after that pair.

    In the source it lay outside all pairs, and the document's tree must keep its shape.
    """
    placed: list[Piece] = []
    waiting: list[Piece] = []
    for piece, depth in zip(pieces, depths(pieces), strict=True):
        if not depth:
            placed += [piece, *waiting]
            waiting = []
        elif is_element(piece):
            waiting.append(piece)
        else:
            placed.append(piece)
    return placed
