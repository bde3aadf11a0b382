"""Markdown: CommonMark, with tables, footnotes, maths and front matter.

The text of each paragraph, heading and cell is replaced where it stands, so the marks around it
stay as they were written.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

from markdown_it.token import Token

from annotated_mt.documents.html.attributes import evaluate_lazy_text
from annotated_mt.documents.html.elements import PassageCollector
from annotated_mt.documents.html.page import collect_html
from annotated_mt.documents.markdown.inline import MARKDOWN, InlineText
from annotated_mt.documents.passage import Document, Job
from annotated_mt.errors import InputError


class TextPlace(NamedTuple):
    """Where a text stands in the file. Lines and columns are counted from 0."""

    first_line: int
    start_column: int
    last_line: int
    end_column: int
    margin: str  # What must go before each further line, such as the `> ` of a quotation.


class Replacement(NamedTuple):
    place: TextPlace
    write: Callable[[], str | None]  # Gives the translation, or None if the original is to stay.


def read_markdown(text: str, job: Job) -> Document:
    """Parse Markdown into a document: the passages to translate, and a way to write them back.

    There is a passage for each paragraph, heading and table cell, and for the text in HTML blocks.
    """
    if "\0" in text:  # markdown-it would replace it, and its texts could then not be found again.
        line = text.count("\n", 0, text.index("\0")) + 1
        raise job.error(
            line, "this is not text: it has a NUL byte. Check that it is the right file."
        )
    lines = text.split("\n")
    collector = PassageCollector(job)
    definitions: dict[str, Any] = {}  # markdown-it gathers those of links and footnotes here.
    tokens = MARKDOWN.parse(text, definitions)
    replacements: list[Replacement] = []
    for index, token in enumerate(tokens):
        if token.type not in ("inline", "html_block") or not token.content.strip():
            continue
        line = first_line_of(token) + 1
        if token.type == "html_block":
            try:
                output = collect_html(token.content.strip(), collector, line)
            except InputError:  # This is valid all the same: a tag may go on in a later block.
                continue
            replacements.append(
                Replacement(block_place(token, lines), partial(evaluate_lazy_text, output))
            )
            continue
        container = tokens[index - 1]  # This opens the paragraph, the heading or the cell.
        is_cell = container.type in ("th_open", "td_open")
        starts_line = not is_cell and not container.markup.startswith("#")
        inline = InlineText(token.content, line, starts_line, collector, definitions)
        if is_cell:
            place = cell_place(token, lines, replacements[-1].place if replacements else None)
            replacements.append(Replacement(place, partial(write_cell, inline)))
        else:
            replacements.append(Replacement(block_place(token, lines), inline.write))
    return Document(collector.passages, partial(with_replacements, text, replacements))


def first_line_of(token: Token) -> int:
    """The index of the line on which a block's token starts."""
    assert token.map is not None  # Only the tokens within a paragraph have no lines.
    return token.map[0]


def block_place(token: Token, lines: Sequence[str]) -> TextPlace:
    """Where the text of a paragraph, a heading or a block of HTML stands.

    markdown-it gives lines but no columns, so the text's first and last lines are searched for.
    The search is from the right, because a list's marker on the left could look like the text.
    """
    content = token.content.rstrip().split("\n")
    first_line = first_line_of(token)
    last_line = first_line + len(content) - 1
    start_column = lines[first_line].rindex(content[0].strip())
    ending = content[-1].strip()
    end_column = lines[last_line].rindex(ending) + len(ending)
    # Further lines repeat the `>` of quotations, and have spaces in place of a list's marker.
    indentation = len(content[0]) - len(content[0].lstrip())
    markers = lines[first_line][: max(start_column - indentation, 0)]
    margin = re.sub(r"[^>\s]", " ", markers)
    return TextPlace(first_line, start_column, last_line, end_column, margin)


def cell_place(token: Token, lines: Sequence[str], previous: TextPlace | None) -> TextPlace:
    """Where the text of a Markdown table's cell stands in the file.

    markdown-it gives no columns, so the text is searched for in its line, after the `previous`
    cell.
    """
    line = first_line_of(token)
    source = token.content.replace("|", "\\|")  # markdown-it has removed these backslashes.
    search_from = previous.end_column if previous and previous.first_line == line else 0
    start_column = lines[line].index(source, search_from)
    return TextPlace(line, start_column, line, start_column + len(source), margin="")


def write_cell(inline: InlineText) -> str | None:
    """A table cell's translation as Markdown, or None if the original is to stay.

    Each `|` gets a backslash, since it would otherwise end the cell.
    """
    text = inline.write()
    return text and re.sub(r"(?<!\\)((?:\\\\)*)\|", r"\1\\|", text)


def with_replacements(text: str, replacements: Sequence[Replacement]) -> str:
    """The document with each translation in its place. The replacements are in the file's order."""
    line_offsets = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    parts = []
    copied_to = 0
    for place, write in replacements:
        translation = write()
        if translation is not None:
            parts.append(text[copied_to : line_offsets[place.first_line] + place.start_column])
            parts.append(translation.replace("\n", "\n" + place.margin))
            copied_to = line_offsets[place.last_line] + place.end_column
    return "".join(parts) + text[copied_to:]
