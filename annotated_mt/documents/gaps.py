"""A gap is a space between two words together with the codes in it, such as a line's wrap.

Gaps are taken out of a sentence, and put back into its translation by `place_by_position`. So a
sentence is translated whole, and still fills its lines or its subtitle cues.

These functions work on pieces as `split_words` gives them, with each space a piece of its own.
"""

from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from annotated_mt.documents.codes import Code, Kind, Piece, is_a, is_space, plain_text, split_words
from annotated_mt.translation.protect.by_position import Anchor, WordBoundary, place_by_position

CLAUSE_ENDS = (*",;:.!?…–—", *"、。，！？；：")
WORD_CODE_WIDTH = 4  # A placeholder counts as a word of this many characters.


class Gap(NamedTuple):
    anchor: Anchor
    pieces: list[Piece]  # Its codes, and the space around them.


def take_out_gaps(pieces: Sequence[Piece], kinds: Sequence[Kind]) -> tuple[list[Piece], list[Gap]]:
    """Take markup of these kinds, such as line wraps, out of a sentence, to translate it whole.

    Each run of such codes and spaces becomes one space. The result is that sentence, and a `Gap`
    for each run that had a code, with its pieces and how far into the sentence it was.
    """
    sentence: list[Piece] = []
    removed: dict[int, list[Piece]] = {}  # By the index of the space that took their place.
    for is_gap, group in groupby(pieces, lambda piece: is_space(piece) or is_a(piece, *kinds)):
        run = list(group)
        if not is_gap:
            sentence += run
            continue
        if any(isinstance(piece, Code) for piece in run):
            removed[len(sentence)] = run
        # Between two Chinese characters the space is empty, and stays so.
        has_width = plain_text(run) or any(is_a(piece, Kind.BREAK) for piece in run)
        sentence.append(" " if has_width else "")
    offsets = offsets_of(sentence)
    gaps = [
        Gap(Anchor(offsets[index] / offsets[-1], follows_clause(sentence, index)), run)
        for index, run in removed.items()
    ]
    return sentence, gaps


def put_back_gaps(translation: Sequence[Piece], gaps: Sequence[Gap]) -> list[Piece]:
    """Put the markup that `take_out_gaps` removed from a source into its translation.

    Each gap replaces the space that is about as far into the translation as the gap was into the
    source. Those that find no space go at the end.
    """
    offsets = offsets_of(translation)
    spaces = [index for index, piece in enumerate(translation) if is_space(piece)]
    boundaries = [WordBoundary(offsets[i], follows_clause(translation, i)) for i in spaces]
    chosen = place_by_position([gap.anchor for gap in gaps], boundaries, offsets[-1])
    gap_at = {spaces[boundary]: gap for boundary, gap in zip(chosen, gaps, strict=False)}
    pieces: list[Piece] = []
    for index, piece in enumerate(translation):
        pieces += gap_at[index].pieces if index in gap_at else [piece]
    return pieces + [piece for gap in gaps[len(chosen) :] for piece in gap.pieces]


def with_single_spaces(pieces: Sequence[Piece]) -> list[Piece]:
    """The words and markup of a text, with each run of white space reduced to one space."""
    sentence, _ = take_out_gaps(pieces, kinds=())
    return sentence


def with_codes_of(source: Sequence[Piece], translation: str) -> list[Piece]:
    """A plain translation with all the markup codes of its source, placed by their position.

    This is the fallback for when the translator lost or mixed up the tags.
    """
    _, gaps = take_out_gaps(source, list(Kind))
    # An empty space at each end lets a code go before the first word, or after the last.
    pieces = ["", *with_single_spaces(split_words([translation.strip()])), ""]
    pieces = put_back_gaps(pieces, [with_outer_space(gap) for gap in gaps])
    not_spaces = [index for index, piece in enumerate(pieces) if not is_space(piece)]
    return pieces[not_spaces[0] : not_spaces[-1] + 1]


def with_outer_space(gap: Gap) -> Gap:
    """The gap, a run of markup between two words, with a space outside its tags: ` <b>`, `</b> `.

    It will replace a space of the translation, though in the source its codes may have touched the
    words.
    """
    before = " " if is_a(gap.pieces[0], Kind.OPEN, Kind.WORD) else ""
    has_space = before or plain_text(gap.pieces)
    after = " " if is_a(gap.pieces[-1], Kind.CLOSE, Kind.WORD) or not has_space else ""
    return gap._replace(pieces=[before, *gap.pieces, after])


def offsets_of(pieces: Sequence[Piece]) -> list[int]:
    """The offset in characters at which each piece of a marked-up text starts, and then its length.

    A placeholder counts as a short word, and any other markup as nothing.
    """

    def width(piece: Piece) -> int:
        if isinstance(piece, str):
            return len(piece)
        return WORD_CODE_WIDTH if piece.kind is Kind.WORD else 0

    return [0, *accumulate(map(width, pieces))]


def follows_clause(pieces: Sequence[Piece], index: int) -> bool:
    """Whether the piece before `pieces[index]` is text that ends in a comma, a stop or the like."""
    before = pieces[index - 1] if index else ""
    return isinstance(before, str) and before.endswith(CLAUSE_ENDS)
