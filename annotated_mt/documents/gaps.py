"""Codes that the model does not see are taken out, and put back as far into the translation as
they were into the source. So a sentence is translated whole, and still fills its lines or cues."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from annotated_mt.documents.codes import Code, Kind, Piece, is_a, is_space

CLAUSE_ENDS = (*",;:.!?…–—", *"、。，！？；：")
PULL = 12  # How many characters a gap may move to stay at the end of a clause.


class Gap(NamedTuple):
    share: float  # Of the text, before it.
    ends_clause: bool
    pieces: list[Piece]  # Its codes, and the space around them.


def take_out(words: Sequence[Piece], kinds: Sequence[Kind]) -> tuple[list[Piece], list[Gap]]:
    """The words with single spaces, and without the codes of these kinds."""
    kept: list[Piece] = []
    places: list[tuple[int, list[Piece]]] = []
    for is_between, group in groupby(words, lambda word: is_space(word) or is_a(word, *kinds)):
        run = list(group)
        if not is_between:
            kept += run
            continue
        if any(isinstance(piece, Code) for piece in run):
            places.append((len(kept), run))
        is_wide = any(is_a(piece, Kind.BREAK) or (is_space(piece) and piece) for piece in run)
        kept.append(" " if is_wide else "")
    offsets = offsets_of(kept)
    return kept, [Gap(offsets[at] / offsets[-1], ends_clause(kept, at), run) for at, run in places]


def put_back(words: Sequence[Piece], gaps: Sequence[Gap]) -> list[Piece]:
    """Each gap takes the place of a space, in order. Those that find none go at the end."""
    offsets = offsets_of(words)
    spaces = [at for at, word in enumerate(words) if is_space(word)]
    filled: dict[int, list[Piece]] = {}
    first = 0
    for number, gap in enumerate(gaps[: len(spaces)]):
        last = max(first, len(spaces) - len(gaps) + number)  # The others need a space too.
        wanted = gap.share * offsets[-1]
        near = bisect_left(spaces, wanted, first, last, key=offsets.__getitem__)
        costs = {
            index: abs(offsets[spaces[index]] - wanted)
            - PULL * (gap.ends_clause and ends_clause(words, spaces[index]))
            for index in range(max(first, near - PULL), min(last, near + PULL) + 1)
        }
        best = min(costs, key=costs.__getitem__)
        filled[spaces[best]], first = gap.pieces, best + 1
    placed = [piece for at, word in enumerate(words) for piece in filled.get(at, [word])]
    return placed + [piece for gap in gaps[len(spaces) :] for piece in gap.pieces]


def offsets_of(words: Sequence[Piece]) -> list[int]:
    widths = (len(word) if isinstance(word, str) else 4 * is_a(word, Kind.WORD) for word in words)
    return [0, *accumulate(widths)]


def ends_clause(words: Sequence[Piece], at: int) -> bool:
    before = words[at - 1] if at else ""
    return isinstance(before, str) and before.endswith(CLAUSE_ENDS)
