"""A stretch of a document as the translator sees it: one line, with `<g1>…</g1>` for each pair of
codes and `<x2/>` for each other code. Nothing that comes back is trusted to have kept them."""

import re
from collections.abc import Iterable, Sequence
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
from annotated_mt.documents.gaps import Gap, put_back, take_out
from annotated_mt.translation.segment import Problem

MARKER = re.compile(r"(</?g\d+>|<x\d+/>)")
UNWRITABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
EMPTY = Problem("empty", "the model gave no words, so the original stands here.")
MISPLACED = Problem(
    "tag", "the translation lost or mixed up its inline codes, so they were placed by position."
)


class Stretch:
    """`source` has no space at its ends, no STOP, and no OPEN or CLOSE without its partner."""

    def __init__(self, source: list[Piece]) -> None:
        self.source = self.translation = source
        self.warnings: list[Problem] = []
        self.kept, self.gaps = take_out(source, (Kind.GAP, Kind.BREAK))
        self.partners = pairs(self.kept)
        # A number that the text itself uses in this way is skipped, so no marker can be its text.
        taken = set(re.findall(r"<\W?[gx](\d+)", plain(self.kept), re.IGNORECASE))
        numbers = (number for number in count(1) if str(number) not in taken)
        markers: dict[Piece, str] = {}
        for piece in self.kept:
            if isinstance(piece, Code) and piece.kind is Kind.OPEN:
                markers[piece] = f"<g{next(numbers)}>"
                markers[self.partners[piece]] = markers[piece].replace("<", "</")
            elif is_a(piece, Kind.WORD):
                markers[piece] = f"<x{next(numbers)}/>"
        self.text = "".join(markers.get(piece) or str(piece) for piece in self.kept)
        self.codes = {marker: code for code, marker in markers.items()}

    def accept(self, text: str, warnings: Iterable[Problem] = ()) -> None:
        """Take the translation of `self.text`. Its codes will be those of the source."""
        self.warnings = list(warnings)
        text = UNWRITABLE.sub(lambda found: found[0] if found[0] in self.text else " ", text)
        found = words(self.codes.get(part, part) for part in MARKER.split(text.strip()))
        if not plain(found).strip():
            self.warnings.append(EMPTY)
        elif (checked := self.checked(found)) is not None:
            self.translation = out_of_pairs(put_back(take_out(checked, ())[0], self.gaps))
        else:
            self.warnings.append(MISPLACED)
            self.translation = by_position(plain(found), self.source)

    def checked(self, found: list[Piece]) -> list[Piece] | None:
        """None, unless each code is there once, and the pairs are nested as they were."""
        codes = [piece for piece in found if isinstance(piece, Code)]
        if len(codes) != len(self.codes) or len(set(codes)) != len(codes):
            return None
        if pairs(found) != self.partners or nesting(found) != nesting(self.kept):
            return None
        order = [piece for piece in self.kept if isinstance(piece, Code) and piece.ordered]
        moved = dict(zip(filter(lambda c: c.ordered, codes), order, strict=True))
        if any(a is not b and a.kind is not Kind.WORD for a, b in moved.items()):
            return None
        return [moved.get(piece, piece) if isinstance(piece, Code) else piece for piece in found]


def out_of_pairs(pieces: list[Piece]) -> list[Piece]:
    """An element that has been put back inside a pair goes after it."""
    placed: list[Piece] = []
    waiting: list[Piece] = []
    for piece, depth in zip(pieces, depths(pieces), strict=True):
        if depth and is_element(piece):
            waiting.append(piece)
        else:
            placed += [piece, *waiting] if not depth else [piece]
            waiting = waiting if depth else []
    return placed


def nesting(pieces: Sequence[Piece]) -> dict[Piece, tuple[Piece, bool]]:
    """For each pair, the one around it, and whether it is empty."""
    found: dict[Piece, tuple[Piece, bool]] = {}
    opened: list[Piece] = [""]
    for piece, following in pairwise(piece for piece in pieces if not is_space(piece)):
        if is_a(piece, Kind.OPEN):
            found[piece] = opened[-1], is_a(following, Kind.CLOSE)
            opened.append(piece)
        elif is_a(piece, Kind.CLOSE):
            opened.pop()
    return found


def by_position(text: str, source: list[Piece]) -> list[Piece]:
    """The text, with all the codes of the source in their order."""
    gaps = [spaced(gap) for gap in take_out(source, list(Kind))[1]]
    placed = put_back(["", *take_out(words([text.strip()]), ())[0], ""], gaps)
    solid = [at for at, piece in enumerate(placed) if not is_space(piece)]
    return placed[solid[0] : solid[-1] + 1]


def spaced(gap: Gap) -> Gap:
    """It will stand for a space, though in the source it may have touched a word."""
    before = is_a(gap.pieces[0], Kind.OPEN, Kind.WORD)
    after = is_a(gap.pieces[-1], Kind.CLOSE, Kind.WORD) or not (before or plain(gap.pieces))
    return gap._replace(pieces=[" " * before, *gap.pieces, " " * after])
