"""HTML pages and fragments. A sentence is translated whole, across its inline tags."""

import html
import re
from collections.abc import Sequence
from functools import partial

from annotated_mt.documents.codes import Code, Kind, Piece, has_letters
from annotated_mt.documents.html_elements import INLINE, Elements, Source, written
from annotated_mt.documents.html_tokens import tokens
from annotated_mt.documents.passage import Document, Job, Passage


def read_html(text: str, job: Job) -> Document:
    elements = Elements(job)
    elements.is_ascii = bool(re.search(r"(?i)<(html|head|!doctype)[\s>]", text))
    text = re.sub(r"""\A(<\?xml[^>]*encoding=["'])(?!(?i:utf-8))[\w-]+""", r"\1UTF-8", text)
    source = read_markup(text, elements, 1)
    return Document(elements.passages, partial(written, source))


def read_markup(text: str, elements: Elements, first_line: int) -> Source:
    """Each run of text and inline tags becomes one of the `elements.passages`."""
    source: Source = []
    run: list[str] = []
    line = 0  # Where the words of this run start.

    def end_run() -> None:
        nonlocal line
        part_links(elements.pieces)
        if line:
            source.append(partial(translation, elements.take(line), elements))
        else:  # With no words in it, it keeps its own spelling of references.
            texts = iter(run)
            source.extend(
                x
                for p in elements.pieces
                for x in (p.data if isinstance(p, Code) else [next(texts)])
            )
            elements.pieces, elements.frozen = [], None
        run.clear()
        line = 0

    for token in tokens(text, elements.job, first_line):
        if token.kind != "text":
            elements.tag(token)
            if token.kind != "other" and token.name not in INLINE and not elements.frozen:
                end_run()
            continue
        elements.add(words := html.unescape(token.source), [token.source])
        if not elements.frozen:
            run.append(token.source)
            if not line and has_letters([words]):
                indent = len(token.source) - len(token.source.lstrip())
                line = token.line + token.source.count("\n", 0, indent)
    end_run()
    return source


def part_links(pieces: Sequence[Piece]) -> None:
    """Links with no words between them are a menu, and not a sentence."""
    links, depth = [], 0
    for piece in pieces:
        if isinstance(piece, Code) and piece.name == "a" and piece.kind in (Kind.OPEN, Kind.CLOSE):
            links.append(piece)
            depth += 1 if piece.kind is Kind.OPEN else -1
        elif not depth and has_letters([piece]):
            return
    for link in links:
        link.kind = Kind.STOP


def translation(passage: Passage, elements: Elements) -> str:
    pieces = passage.translation
    return "".join(elements.escape(p) if isinstance(p, str) else written(p.data) for p in pieces)
