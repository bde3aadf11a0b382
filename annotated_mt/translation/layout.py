"""A line may hold several separate texts, as a menu or a row of a table does.

Each of them, a cell, is translated by itself. The separators between them are copied: Markdown's
marks, bars, tabs, a written `\\n`, block tags and the syntax of ICU messages.
"""

from collections.abc import Sequence
from functools import partial

import regex

from annotated_mt.decoding.options import Search
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.protect.patterns import MARKDOWN_MARKS, SEPARATOR
from annotated_mt.translation.protect.spans import has_words
from annotated_mt.translation.segment import (
    STAND_IN,
    STAND_INS,
    Segment,
    Span,
    Spans,
    StageOutput,
    Translated,
    Translation,
    all_from_memory,
    joint_confidence,
    pass_on,
)
from annotated_mt.vocabulary.tokenizer import LINE_BREAKS

LIST_NUMBER = regex.compile(r"[ \t]*+\d{1,3}[.)][ \t]++(?=[\p{Lu}\W_])")
MARKDOWN_BLOCK = regex.compile(rf"{MARKDOWN_MARKS}|{LIST_NUMBER.pattern}")
# An ICU message chooses among branches: {n, plural, one {a dog} other {some dogs}}
ICU_START = regex.compile(r"\{\w+, *(?:plural|select|selectordinal),(?: *offset:\d+)? *=?\w+ *\{")
ICU_SYNTAX = regex.compile(rf"({ICU_START.pattern}|\}} *=?\w+ *\{{|\}} *\}})")
TEXT_SEPARATOR = regex.compile(SEPARATOR)
BLOCK_TAG = regex.compile(
    r"(?i)</?(?:p|br|hr|div|li|[uod]l|d[dt]|t[dhr]|table|h[1-6]|title|blockquote)[\s/>]"
)
SPAN_AFTER_SENTENCE = regex.compile(rf"(?<=[.!?。！？] ?)[{STAND_INS}]")
DIRECTION_MARKS_AT_START = regex.compile(r"\A\p{Bidi_Control}++")
MENU_ARROWS = "▸►→⇒"  # As in "File ▸ Open".


def split_branches(segment: Segment, spec: ModelSpec, search: Search) -> StageOutput:
    """The pipeline stage that trims a line, takes off a list's number, and splits an ICU message.

    Each branch of `{n, plural, one {a dog} other {some dogs}}` becomes a part, and `join_parts`
    puts the syntax back. This comes before `protect_spans`, which would take a branch of one word,
    such as `{dog}`, for a placeholder, and a list's number for a part of the sentence. Every stage
    gets `spec` and `search`, and this one needs neither.
    """
    line = trim_unless_indented(segment.text)
    numbered = LIST_NUMBER.match(line)
    list_number = numbered[0] if numbered else ""
    text = line.removeprefix(list_number)
    is_icu_message = "{" in text and ICU_START.search(text)
    # Texts are at the even indices, and the syntax between them is at the odd ones.
    texts_and_syntax = ICU_SYNTAX.split(text) if is_icu_message else [text]
    separators = [list_number, *texts_and_syntax[1::2], ""]
    branches = []
    cell = 0
    for branch in texts_and_syntax[::2]:
        branches.append(segment._replace(text=branch, cell=cell))
        if has_words(branch, segment.spans):
            cell += 1
    return StageOutput(branches, partial(join_parts, separators))


def trim_unless_indented(text: str) -> str:
    """The text on one line with no space at its ends, except for the indentation of Markdown.

    Before a list item, a heading or a quotation, indentation shows the level, and so must stay.
    """
    line = LINE_BREAKS.sub(" ", text.lstrip("\ufeff")).rstrip()
    if has_words(line, {}):  # Direction marks would hide the line's layout from the patterns.
        line = DIRECTION_MARKS_AT_START.sub("", line)
    return line if MARKDOWN_BLOCK.match(line) else line.lstrip()


def split_cells(segment: Segment, spec: ModelSpec, search: Search) -> StageOutput:
    """The pipeline stage that splits a line into cells: separate texts, as in a row of a table.

    Bars, tabs and block tags separate them, and `join_parts` puts those back. This comes after
    `protect_spans`, so that a bar inside a piece of code separates nothing. Every stage gets `spec`
    and `search`, and this one needs neither.
    """
    separators, texts = find_cells(segment.text, segment.spans)
    if texts == [segment.text]:
        return pass_on(segment)
    cells = [
        segment._replace(text=text, cell=cell) for cell, text in enumerate(texts, segment.cell)
    ]
    return StageOutput(cells, partial(join_parts, separators))


def join_parts(separators: Sequence[str], results: list[Translated]) -> Translated:
    """Join the translations of a line's parts, with a separator before and after each.

    This undoes `split_branches` and `split_cells`. The n-th best translation of the whole has the
    n-th best of each part, or the last that the part has. Its score is the mean over the parts that
    were not just copied.
    """
    if len(results) == 1 and not any(separators):
        return results[0]
    translations = []
    for rank in range(max((len(result.translations) for result in results), default=1)):
        pieces = [separators[0]]
        translated_parts = []
        for result, separator in zip(results, separators[1:], strict=True):
            part = result.translations[min(rank, len(result.translations) - 1)]
            pieces += [part.text, separator]
            if result.warnings or not result.is_copy:
                translated_parts.append(part)
        scores = [part.score for part in translated_parts]
        mean_score = sum(scores) / len(scores) if scores else 0.0
        confidence = joint_confidence(translated_parts)
        exchanges = tuple(exchange for part in translated_parts for exchange in part.exchanges)
        translations.append(Translation("".join(pieces), mean_score, confidence, exchanges))
    warnings = (problem for result in results for problem in result.warnings)
    return Translated(tuple(translations), is_from_memory=all_from_memory(results)).warn(*warnings)


def find_cells(text: str, spans: Spans) -> tuple[list[str], list[str]]:
    """Split a line such as `Open | Save` into its separators and its cells, the texts between.

    A cell has words, and no space at its ends. Everything else goes to the separators. There is one
    before and after each cell, which may be empty.
    """
    separators = []
    cells = []
    copied_to = 0
    start = 0
    for end, next_start in [*separator_ranges(text, spans), (len(text), len(text))]:
        candidate = text[start:end]
        if has_words(candidate, spans):
            cell_start = end - len(candidate.lstrip())
            separators.append(text[copied_to:cell_start])
            cells.append(candidate.strip())
            copied_to = cell_start + len(cells[-1])
        start = next_start
    return [*separators, text[copied_to:]], cells


def separator_ranges(text: str, spans: Spans) -> list[tuple[int, int]]:
    """The start and end of everything that parts two texts in a line, such as a bar, in order.

    The text has a stand-in character for each of its `spans`, and some of those separate too: a
    `<p>`, for example, or an emoji after a sentence.
    """
    matches = list(TEXT_SEPARATOR.finditer(text))
    if spans:
        matches += [match for match in STAND_IN.finditer(text) if is_separator(spans[match[0]])]
        matches += [
            match for match in SPAN_AFTER_SENTENCE.finditer(text) if spans[match[0]].kind == "emoji"
        ]
    return sorted(match.span() for match in matches)


def is_separator(span: Span) -> bool:
    """Whether no sentence goes on across this span: a menu's arrow, a written `\\n` or a `<p>`."""
    is_arrow = span.kind == "unknown" and span.text in MENU_ARROWS
    return is_arrow or span.kind == "escape" or bool(BLOCK_TAG.match(span.text))
