"""HTML pages and snippets. A sentence is translated whole, across its inline tags."""

import html
import re
from collections.abc import Sequence
from functools import partial

from annotated_mt.documents.codes import Chunk, Code, Kind, has_letters
from annotated_mt.documents.html.attributes import LazyText, evaluate_lazy_text
from annotated_mt.documents.html.elements import INLINE_ELEMENTS, PassageCollector
from annotated_mt.documents.html.tokens import HtmlToken, html_tokens
from annotated_mt.documents.passage import Document, Job, Passage

# Only a whole page has such a tag. A snippet gets its encoding from the page that it goes into.
PAGE_TAG = re.compile(r"(?i)<(html|head|!doctype)[\s>]")
# The XML declaration of an XHTML page, up to the name of an encoding other than UTF-8.
LEGACY_XML_DECLARATION = re.compile(r"""\A(<\?xml[^>]*encoding=["'])(?!(?i:utf-8))[\w-]+""")


def read_html(text: str, job: Job) -> Document:
    """Parse HTML into a document: the passages to translate, and a way to write them back.

    There is a passage for each block of text, and for each attribute that people see, such as
    `alt`.
    """
    collector = PassageCollector(job, ascii_only=bool(PAGE_TAG.search(text)))
    text = LEGACY_XML_DECLARATION.sub(r"\1UTF-8", text)  # The translation is written as UTF-8.
    output = collect_html(text, collector, first_line=1)
    return Document(collector.passages, partial(evaluate_lazy_text, output))


def collect_html(text: str, collector: PassageCollector, first_line: int) -> list[LazyText]:
    """Add the texts of some HTML to the collector as passages, and return the parts of the output.

    A part is a string that is copied, or a function that gives a passage's HTML once it has been
    translated. The text starts on `first_line` of its file.
    """
    output: list[LazyText] = []
    texts: list[HtmlToken] = []  # Those of the current run that are not protected.
    for token in html_tokens(text, collector.job, first_line):
        if token.kind == "text":
            collector.add(html.unescape(token.source), [token.source])
            if not collector.protected:
                texts.append(token)
            continue
        collector.add_markup(token)
        is_block_tag = token.kind != "other" and token.name not in INLINE_ELEMENTS
        if is_block_tag and not collector.protected:
            output += end_run(collector, texts)
            texts = []
    return output + end_run(collector, texts)


def end_run(collector: PassageCollector, texts: Sequence[HtmlToken]) -> list[LazyText]:
    """End the current run of text and inline tags at a block's edge, and return its output parts.

    The run is in `collector.chunks`, and `texts` are the tokens that its strings came from. If it
    has words, it becomes a passage to translate. Otherwise it is copied from the source, so that a
    reference such as `&copy;` keeps its spelling.
    """
    separate_menu_links(collector.chunks)
    for token in texts:
        if has_letters([html.unescape(token.source)]):
            indentation = token.source.removesuffix(token.source.lstrip())
            passage = collector.end_passage(token.line + indentation.count("\n"))
            return [partial(translated_html, passage, collector)]
    output: list[LazyText] = []
    sources = (token.source for token in texts)
    for chunk in collector.take_chunks():
        output += chunk.data if isinstance(chunk, Code) else [next(sources)]
    return output


def separate_menu_links(chunks: Sequence[Chunk]) -> None:
    """If all the words are inside links, change the links' codes so that each ends a sentence.

    Such a run is a menu, whose items must be translated one by one.
    """
    link_tags = []
    depth = 0  # How many links are open.
    for chunk in chunks:
        if isinstance(chunk, Code) and chunk.name == "a" and chunk.kind in (Kind.OPEN, Kind.CLOSE):
            link_tags.append(chunk)
            depth += 1 if chunk.kind is Kind.OPEN else -1
        elif depth == 0 and has_letters([chunk]):
            return
    for tag in link_tags:
        tag.kind = Kind.STOP


def translated_html(passage: Passage, collector: PassageCollector) -> str:
    """A passage's translation as HTML: its text escaped, and its codes as they were written."""
    return "".join(
        collector.escape(chunk) if isinstance(chunk, str) else evaluate_lazy_text(chunk.data)
        for chunk in passage.translation
    )
