"""Markdown: CommonMark, with tables, footnotes, maths and what generators of sites add.

The text of each paragraph, heading and cell is replaced where it stands, so the marks around it
stay as they were written.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any, NamedTuple

from markdown_it.token import Token

from annotated_mt.documents.html.attributes import evaluate_lazy_text
from annotated_mt.documents.html.elements import PassageCollector
from annotated_mt.documents.html.page import collect_html
from annotated_mt.documents.markdown.anchors import (
    anchors_of_headings,
    is_for_sphinx,
    linked_ids,
    myst_targets,
    with_anchors,
)
from annotated_mt.documents.markdown.inline import InlineText
from annotated_mt.documents.markdown.inline_syntax import CODE_IN_HTML_BLOCK
from annotated_mt.documents.markdown.parser import MARKDOWN, MDX
from annotated_mt.documents.markdown.structure import same_structure
from annotated_mt.documents.passage import Document, Job, Passage, copied_passage
from annotated_mt.documents.templates import COMMENT
from annotated_mt.documents.unread import is_prose
from annotated_mt.errors import InputError
from annotated_mt.formats.text import ending_of

# The types of the tokens whose lines are translated, or are known to hold no prose.
UNDERSTOOD_BLOCKS = ("inline", "html_block", "fence", "math_block", "math_block_label")
CODE_SIGNS = re.compile(r"[=(){};$<>#/]")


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
    collector = PassageCollector(job, code_in_text=CODE_IN_HTML_BLOCK)
    definitions: dict[str, Any] = {}  # markdown-it gathers those of links and footnotes here.
    parser = MDX if ending_of(Path(job.name)) == ".mdx" else MARKDOWN
    tokens = parser.parse(text, definitions)
    anchors = anchors_of_headings(tokens, text, linked_ids(text, job))
    uses_targets = is_for_sphinx(text, job)
    replacements: list[Replacement] = []
    for index, token in enumerate(tokens):
        if token.type not in ("inline", "html_block") or not token.content.strip():
            continue
        line = first_line_of(token) + 1
        if token.type == "html_block":
            replacements += html_replacements(token, lines, collector)
            continue
        container = tokens[index - 1]  # This opens the paragraph, the heading or the cell.
        is_cell = container.type in ("th_open", "td_open")
        is_title = container.type == "copied" or container.markup.startswith("#")
        inline = InlineText(
            token.content, line, not (is_cell or is_title), collector, parser, definitions
        )
        if is_cell:
            place = cell_place(token, lines, replacements[-1].place if replacements else None)
            replacements.append(Replacement(place, partial(write_cell, inline)))
            continue
        ids = anchors.get(index, [])
        if ids and uses_targets and container.level == 0:
            line_start = TextPlace(line - 1, 0, line - 1, 0, margin="")
            replacements.append(Replacement(line_start, partial(write_targets, inline, ids)))
            ids = []
        write = partial(write_with_anchors, inline, ids)
        replacements.append(Replacement(block_place(token, lines), write))
    passages = collector.passages + prose_left_out(tokens, lines)
    write_all = partial(with_replacements, text, replacements)
    return Document(passages, write_all, partial(same_structure, parser=parser))


def html_replacements(
    block: Token, lines: Sequence[str], collector: PassageCollector
) -> list[Replacement]:
    """Add the texts of a block of HTML to the collector, and return its replacement if it has one.

    A block that is no whole HTML is copied. It is valid all the same, since a tag may go on in a
    later block.
    """
    line = first_line_of(block) + 1
    try:
        output = collect_html(block.content.strip(), collector, line)
    except InputError:
        collector.take_chunks()
        collector.passages.append(copied_passage(block.content, line))
        return []

    def write() -> str | None:
        """The block's translation, or None if it is the same as the original."""
        html = evaluate_lazy_text(output)
        return None if html == block.content.strip() else html

    return [Replacement(block_place(block, lines), write)]


def prose_left_out(tokens: Sequence[Token], lines: Sequence[str]) -> list[Passage]:
    """A passage with a warning for each run of lines that has prose, and that no token translates.

    Those are front matter and markers, and whatever the parser skipped. They also include indented
    code that starts like a sentence, since a dialect that we don't know may show that as prose.
    """
    understood: set[int] = set()
    for token in tokens:
        first_line = token.content.partition("\n")[0]
        is_code = token.type == "code_block" and (
            CODE_SIGNS.search(first_line) or not is_prose(first_line.lstrip("-+ "))
        )
        if token.map and (is_code or token.type in UNDERSTOOD_BLOCKS or COMMENT.match(first_line)):
            understood.update([token.map[0], *range(*token.map)])
    has_prose = [
        index not in understood and is_prose(line.lstrip("-+ ")) for index, line in enumerate(lines)
    ]
    runs = groupby(range(len(lines)), has_prose.__getitem__)
    starts = [next(run) for is_left_out, run in runs if is_left_out]
    return [copied_passage(lines[start].lstrip("-+ "), start + 1) for start in starts]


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


def write_with_anchors(inline: InlineText, ids: Sequence[str]) -> str | None:
    """A text's translation as Markdown, with an anchor for each id, or None if it has none."""
    text = inline.write()
    return text and with_anchors(text, ids)


def write_targets(heading: InlineText, ids: Sequence[str]) -> str | None:
    """The lines that keep a heading's ids in Sphinx, or None if it has no translation."""
    return heading.write() and myst_targets(ids)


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
