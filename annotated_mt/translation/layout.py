"""A line may hold several separate texts, as a menu or a table's row does. What lies between
them is copied: Markdown's marks, bars, tabs, a written `\\n`, block tags and ICU's syntax."""

from dataclasses import replace
from typing import NamedTuple

import regex

from annotated_mt.corpus.glossary import Glossary
from annotated_mt.translation.protect.patterns import MARKS, WALL
from annotated_mt.translation.protect.spans import protect, restore
from annotated_mt.translation.segment import STAND_IN, Problem, Segment, Span, Spans, Translation
from annotated_mt.vocabulary.tokenizer import LINE_BREAKS
from annotated_mt.vocabulary.vocabulary import Vocabulary

NUMBERED = regex.compile(r"[ \t]*+\d{1,3}[.)][ \t]++(?=[\p{Lu}\W_])")
ICU = r"\{\w+, *(?:plural|select|selectordinal),(?: *offset:\d+)? *=?\w+ *\{"
ICU_WALL = regex.compile(rf"{ICU}|\}} *=?\w+ *\{{|\}} *\}}")
INDENTED = regex.compile(rf"{MARKS}|{NUMBERED.pattern}")
FOREIGN = Problem("unknown", "the model does not know this script, so the text was copied.")
PLAIN_WALL = regex.compile(WALL)
BLOCK_TAG = regex.compile(
    r"(?i)</?(?:p|br|hr|div|li|[uod]l|d[dt]|t[dhr]|table|h[1-6]|title|blockquote)[\s/>]"
)
AFTER_SENTENCE = regex.compile(r"(?<=[.!?。！？] ?)[\U000f0000-\U000fffff]")


class Line(NamedTuple):
    segment: Segment
    walls: list[str]  # Before each cell, and after the last.
    cells: list[Segment]


def take_apart(segment: Segment, vocabulary: Vocabulary | None, glossary: Glossary | None) -> Line:
    text = LINE_BREAKS.sub(" ", segment.text.lstrip("\ufeff")).rstrip()
    text = text if INDENTED.match(text) else text.lstrip()
    walls, found = [""], list[Segment]()
    for n, branch in enumerate(branches(text)):
        parts, spans = [branch], Spans()
        if n % 2 and (glossary or any(map(str.isalpha, branch))):
            protected = protect(replace(segment, text=branch), vocabulary, glossary)
            spans = protected.spans or spans
            parts = cells(protected.text, spans)
            if len(parts) == 1:
                is_foreign = any(s.kind == "unknown" and s.text.isalpha() for s in spans.values())
                parts, spans, segment = [branch], {}, segment.warn(*[FOREIGN] * is_foreign)
        walls[-1] += restore(parts[0], spans)
        for cell, wall in zip(parts[1::2], parts[2::2], strict=True):
            found.append(Segment(cell, segment.line, len(found), spans=spans))
            walls.append(restore(wall, spans))
    return Line(segment, walls, found)


def put_together(line: Line, cells: list[Segment]) -> Segment:
    """The inverse. A line's n-th best translation has the n-th best of each cell."""
    translations = []
    for n in range(max((len(cell.translations) for cell in cells), default=1)):
        chosen = [cell.translations[min(n, len(cell.translations) - 1)] for cell in cells]
        texts = (
            restore(each.text, cell.spans or {}) for each, cell in zip(chosen, cells, strict=True)
        )
        text = line.walls[0] + "".join(a + b for a, b in zip(texts, line.walls[1:], strict=True))
        translations.append(
            Translation(text, sum(each.score for each in chosen) / (len(cells) or 1))
        )
    segment = line.segment.warn(*(problem for cell in cells for problem in cell.warnings))
    return replace(segment, translations=tuple(translations))


def branches(line: str) -> list[str]:
    """Walls and texts by turns, starting with a wall. This runs before spans are protected, which
    would take a branch of one word for a placeholder, and a list's number for part of the text."""
    start = found.end() if (found := NUMBERED.match(line)) else 0
    if "{" not in line or not regex.search(ICU, line):
        return [line[:start], line[start:], ""]
    parts = regex.split(f"({ICU_WALL.pattern})", line[start:])
    return [line[:start], *parts, ""]


def cells(text: str, spans: Spans) -> list[str]:
    """Of protected text: walls and texts by turns, starting and ending with a wall. They join to
    the text again. Each text has a letter or a term, and no space at its ends."""
    walls = [found.span() for found in PLAIN_WALL.finditer(text)]
    if spans:
        blocks = (m for m in STAND_IN.finditer(text) if is_wall(spans[m[0]]))
        emoji = (m for m in AFTER_SENTENCE.finditer(text) if spans[m[0]].kind == "emoji")
        walls = sorted(walls + [found.span() for found in (*blocks, *emoji)])
    parts, done, start = [], 0, 0
    for end, following in [*walls, (len(text), 0)]:
        if has_words(cell := text[start:end], spans):
            first = start + len(cell) - len(cell.lstrip())
            parts += [text[done:first], cell.strip()]
            done = first + len(cell.strip())
        start = following
    return [*parts, text[done:]]


def is_wall(span: Span) -> bool:
    is_arrow = span.kind == "unknown" and span.text in "▸►→⇒"  # As in a path through menus.
    return is_arrow or span.kind == "escape" or bool(BLOCK_TAG.match(span.text))


def has_words(text: str, spans: Spans) -> bool:
    return any(c.isalpha() or (c in spans and spans[c].kind == "term") for c in text)
