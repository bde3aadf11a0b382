"""A gap is a space between two words together with the codes in it, such as a line's wrap.

Gaps are taken out of a sentence, and put back into its translation by `place_by_position`. So a
sentence is translated whole, and still fills its lines or its subtitle cues.

These functions work on chunks as `split_words` gives them, with each space a chunk of its own.
"""

from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from annotated_mt.documents.codes import Chunk, Code, Kind, is_a, is_space, plain_text, split_words
from annotated_mt.translation.protect.by_position import Anchor, WordBoundary, place_by_position

CLAUSE_ENDS = (*",;:.!?…–—", *"、。，！？；：")
WORD_CODE_WIDTH = 4  # A placeholder counts as a word of this many characters.


class Gap(NamedTuple):
    anchor: Anchor
    chunks: list[Chunk]  # Its codes, and the space around them.


def take_out_gaps(chunks: Sequence[Chunk], kinds: Sequence[Kind]) -> tuple[list[Chunk], list[Gap]]:
    """Take markup of these kinds, such as line wraps, out of a sentence, to translate it whole.

    Each run of such codes and spaces becomes one space. The result is that sentence, and a `Gap`
    for each run that had a code, with its chunks and how far into the sentence it was.
    """
    sentence: list[Chunk] = []
    removed: dict[int, list[Chunk]] = {}  # By the index of the space that took their place.
    for is_gap, group in groupby(chunks, lambda chunk: is_space(chunk) or is_a(chunk, *kinds)):
        run = list(group)
        if not is_gap:
            sentence += run
            continue
        if any(isinstance(chunk, Code) for chunk in run):
            removed[len(sentence)] = run
        # Between two Chinese characters the space is empty, and stays so.
        has_width = plain_text(run) or any(is_a(chunk, Kind.BREAK) for chunk in run)
        sentence.append(" " if has_width else "")
    offsets = offsets_of(sentence)
    gaps = [
        Gap(Anchor(offsets[index] / offsets[-1], follows_clause(sentence, index)), run)
        for index, run in removed.items()
    ]
    return sentence, gaps


def put_back_gaps(
    translation: Sequence[Chunk], gaps: Sequence[Gap], keep_spaces: bool = False
) -> list[Chunk]:
    """Put the markup that `take_out_gaps` removed from a source into its translation.

    Each gap replaces the space that is about as far into the translation as the gap was into the
    source. Those that find no space go at the end. With `keep_spaces`, only a gap's codes are put
    back, before the translation's own space.
    """
    if keep_spaces:
        gaps = [gap._replace(chunks=[c for c in gap.chunks if isinstance(c, Code)]) for gap in gaps]
    offsets = offsets_of(translation)
    spaces = [index for index, chunk in enumerate(translation) if is_space(chunk)]
    boundaries = [WordBoundary(offsets[i], follows_clause(translation, i)) for i in spaces]
    chosen = place_by_position([gap.anchor for gap in gaps], boundaries, offsets[-1])
    gap_at = {spaces[boundary]: gap for boundary, gap in zip(chosen, gaps, strict=False)}
    chunks: list[Chunk] = []
    for index, chunk in enumerate(translation):
        if index in gap_at:
            chunks += gap_at[index].chunks
        if index not in gap_at or keep_spaces:
            chunks.append(chunk)
    return chunks + [chunk for gap in gaps[len(chosen) :] for chunk in gap.chunks]


def with_single_spaces(chunks: Sequence[Chunk]) -> list[Chunk]:
    """The words and markup of a text, with each run of white space reduced to one space."""
    sentence, _ = take_out_gaps(chunks, kinds=())
    return sentence


def with_codes_of(source: Sequence[Chunk], translation: str) -> list[Chunk]:
    """A plain translation with all the markup codes of its source, placed by their position.

    This is the fallback for when the translator lost or mixed up the tags.
    """
    _, gaps = take_out_gaps(source, list(Kind))
    # An empty space at each end lets a code go before the first word, or after the last.
    chunks = ["", *with_single_spaces(split_words([translation.strip()])), ""]
    chunks = put_back_gaps(chunks, [with_outer_space(gap) for gap in gaps])
    not_spaces = [index for index, chunk in enumerate(chunks) if not is_space(chunk)]
    return chunks[not_spaces[0] : not_spaces[-1] + 1]


def with_outer_space(gap: Gap) -> Gap:
    """The gap, a run of markup between two words, with a space outside its tags: ` <b>`, `</b> `.

    It will replace a space of the translation, though in the source its codes may have touched the
    words.
    """
    before = " " if is_a(gap.chunks[0], Kind.OPEN, Kind.WORD) else ""
    has_space = before or plain_text(gap.chunks)
    after = " " if is_a(gap.chunks[-1], Kind.CLOSE, Kind.WORD) or not has_space else ""
    return gap._replace(chunks=[before, *gap.chunks, after])


def offsets_of(chunks: Sequence[Chunk]) -> list[int]:
    """The offset in characters at which each chunk of a marked-up text starts, and then its length.

    A placeholder counts as a short word, and any other markup as nothing.
    """

    def width(chunk: Chunk) -> int:
        if isinstance(chunk, str):
            return len(chunk)
        return WORD_CODE_WIDTH if chunk.kind is Kind.WORD else 0

    return [0, *accumulate(map(width, chunks))]


def follows_clause(chunks: Sequence[Chunk], index: int) -> bool:
    """Whether the chunk before `chunks[index]` is text that ends in a comma, a stop or the like."""
    before = chunks[index - 1] if index else ""
    return isinstance(before, str) and before.endswith(CLAUSE_ENDS)
