"""HTML pages and snippets. A sentence is translated whole, across its inline tags."""

import html
import re
from functools import partial

from annotated_mt.documents.codes import has_letters
from annotated_mt.documents.html.attributes import LazyText, evaluate_lazy_text
from annotated_mt.documents.html.controls import submitted_value
from annotated_mt.documents.html.elements import PassageCollector
from annotated_mt.documents.html.names import is_inline
from annotated_mt.documents.html.structure import same_structure
from annotated_mt.documents.html.tokens import HtmlToken, html_tokens
from annotated_mt.documents.passage import Document, Job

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
    return Document(
        collector.passages, partial(evaluate_lazy_text, output), partial(same_structure, job=job)
    )


def collect_html(text: str, collector: PassageCollector, first_line: int) -> list[LazyText]:
    """Add the texts of some HTML to the collector as passages, and return the parts of the output.

    A part is a string that is copied, or a function that gives a passage's HTML once it has been
    translated. The text starts on `first_line` of its file.
    """
    output: list[LazyText] = []
    tokens = list(html_tokens(text, collector.job, first_line))
    line = 0  # That of the current run's first letter, or 0 if it has had none.
    for index, token in enumerate(tokens):
        if token.kind == "text":
            collector.add_text(token)
            line = line or line_of_first_letter(token)
            continue
        collector.add_markup(
            token, submitted_value(tokens, index) if token.name == "option" else ""
        )
        if token.kind != "other" and not is_inline(token.name) and not collector.protected:
            output += end_run(collector, line)
            line = 0
    return output + end_run(collector, line)


def line_of_first_letter(token: HtmlToken) -> int:
    """The line on which a text has its first letter, or 0 if it has none."""
    for offset, line in enumerate(token.source.split("\n")):
        if has_letters([html.unescape(line)]):
            return token.line + offset
    return 0


def end_run(collector: PassageCollector, line: int) -> list[LazyText]:
    """End the current run of text and inline tags at a block's edge, and return its output parts.

    If it has letters, the first of which is on `line`, it becomes a passage. It is copied from the
    source unless that passage gets a translation.
    """
    sources = collector.sources
    spellings = collector.spellings
    if not line:
        collector.take_chunks()
        return sources
    passage = collector.end_passage(line, may_be_menu=True)
    return [partial(collector.translated_html, passage, sources, spellings)]
