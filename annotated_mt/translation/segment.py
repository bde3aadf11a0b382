"""A stretch of text on its way through the translator.

Each stage is a plain function from segments to segments. Some have an inverse, which runs after
the search: `split` has `join`.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple


class Translation(NamedTuple):
    text: str
    score: float


class Span(NamedTuple):
    """`text[start:end]` of a segment, and what must stand for it in the translation."""

    start: int
    end: int
    target: str


class Problem(NamedTuple):
    """A warning as data, so that each caller can show it in its own way."""

    kind: str
    message: str


@dataclass(frozen=True)
class Segment:
    text: str
    line: int  # Where it came from,
    part: int = 0  # and its number among the parts of that line.
    protected: tuple[Span, ...] = ()  # These must come through as they are.
    terms: tuple[Span, ...] = ()  # These have a set translation.
    translations: tuple[Translation, ...] = ()  # The best first.
    warnings: tuple[Problem, ...] = ()

    def warn(self, *problems: Problem) -> "Segment":
        warnings = tuple(dict.fromkeys(self.warnings + problems))
        return replace(self, warnings=warnings) if problems else self

    def slice(self, start: int, end: int, part: int) -> "Segment":
        """A part of the text, with the spans that lie in it."""

        def inside(spans: tuple[Span, ...]) -> tuple[Span, ...]:
            return tuple(
                Span(a - start, b - start, target) for a, b, target in spans if start <= a < end
            )

        text, protected, terms = self.text[start:end], inside(self.protected), inside(self.terms)
        return replace(self, text=text, part=part, protected=protected, terms=terms)
