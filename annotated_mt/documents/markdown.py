"""Markdown: CommonMark, with tables, footnotes, maths and front matter. Each paragraph, heading
and cell is replaced where it stands, so the marks around it stay as they were written."""

import re
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from annotated_mt.documents.html import read_markup
from annotated_mt.documents.html_elements import Elements, written
from annotated_mt.documents.markdown_inline import PARSER, Inline
from annotated_mt.documents.passage import Document, Job
from annotated_mt.errors import InputError


class Block(NamedTuple):
    """Where a text stands, from a column of its first line to one of its last."""

    first: int
    start: int
    last: int
    end: int
    margin: str  # What goes before each further line.
    write: Callable[[], str | None]


def read_markdown(text: str, job: Job) -> Document:
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise job.error(
            line, "this is not text: it has a NUL byte. Check that it is the right file."
        )
    lines, elements, environment = text.split("\n"), Elements(job), dict[str, Any]()
    blocks: list[Block] = []
    tokens: list[Any] = [None, *PARSER.parse(text, environment)]
    for before, token in pairwise(tokens):
        if token.type not in ("inline", "html_block") or not token.content.strip():
            continue
        first, contents = token.map[0], token.content.rstrip().split("\n")
        write: Callable[[], str | None]
        if token.type == "html_block":
            try:
                source = read_markup("\n".join(contents).lstrip(), elements, first + 1)
            except InputError:  # Valid Markdown all the same: a tag may go on in a later block.
                continue
            write = partial(written, source)
        else:
            is_cell = before.type in ("th_open", "td_open")
            starts_line = not is_cell and not before.markup.startswith("#")
            write = Inline(token, elements, environment, first + 1, starts_line).write
            if is_cell:
                content = token.content.replace("|", "\\|")
                column = blocks[-1].end if blocks and blocks[-1].first == first else 0
                start = lines[first].index(content, column)
                blocks.append(
                    Block(first, start, first, start + len(content), "", partial(cell, write))
                )
                continue
        last, opening, closing = (
            first + len(contents) - 1,
            contents[0].strip(),
            contents[-1].strip(),
        )
        start, end = lines[first].rindex(opening), lines[last].rindex(closing) + len(closing)
        indent = len(contents[0]) - len(contents[0].lstrip())
        margin = re.sub(r"[^>\s]", " ", lines[first][: max(start - indent, 0)])
        blocks.append(Block(first, start, last, end, margin, write))
    return Document(elements.passages, partial(rewritten, lines, blocks))


def rewritten(lines: list[str], blocks: list[Block]) -> str:
    starts, text = [0, *accumulate(len(line) + 1 for line in lines)], "\n".join(lines)
    parts, done = [], 0
    for block in blocks:
        if (new := block.write()) is not None:
            parts += [
                text[done : starts[block.first] + block.start],
                new.replace("\n", "\n" + block.margin),
            ]
            done = starts[block.last] + block.end
    return "".join([*parts, text[done:]])


def cell(write: Callable[[], str | None]) -> str | None:
    text = write()
    return text and re.sub(r"(?<!\\)((?:\\\\)*)\|", r"\1\\|", text)
