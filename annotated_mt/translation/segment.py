"""A stretch of text on its way through the translator.

Each stage is a plain function. Most have an inverse, which runs after the search: `protect` has
`restore`, and `split` has `join`.
"""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

FIRST_STAND_IN, MOST_SPANS = 0xF0000, 65_000  # Unicode keeps these characters for private use.
STAND_IN = re.compile("[\U000f0000-\U000fffff]")


class Translation(NamedTuple):
    text: str
    score: float


class Span(NamedTuple):
    """Text that must come through. In a segment, one character stands in for it, so that no other
    stage can cut or recase it."""

    kind: str
    text: str
    targets: tuple[str, ...] = ()  # Of a term: what it may become, the preferred first,
    term: str = ""  # and how the glossary spells it.
    partner: str = ""  # Of a tag or a bracket: the stand-in of the other one,
    opens: bool = False  # and whether this is the first of them.

    @property
    def readable(self) -> str:
        return self.term if self.term and self.text.isupper() else self.text


class Problem(NamedTuple):
    """A warning as data, so that each caller can show it in its own way."""

    kind: str
    message: str


Spans = dict[str, Span]  # By their stand-ins.


@dataclass(frozen=True)
class Segment:
    text: str
    line: int  # Where it came from,
    cell: int = 0  # which of that line's separate texts it is in,
    part: int = 0  # and its number among the sentences of that.
    spans: Spans | None = None
    translations: tuple[Translation, ...] = ()  # The best first.
    warnings: tuple[Problem, ...] = ()

    def warn(self, *problems: Problem) -> "Segment":
        if not problems:
            return self
        return replace(self, warnings=tuple(dict.fromkeys(self.warnings + problems)))

    @property
    def key(self) -> tuple[int, ...]:
        """What seeds its samples."""
        return (self.line, self.part, self.cell) if self.cell else (self.line, self.part)
