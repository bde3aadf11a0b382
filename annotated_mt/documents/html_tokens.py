"""HTML as tags and text, each with its source, so that all else can be written as it was.

lxml would add elements and rewrite links, and could not read the scraps of HTML in Markdown.
"""

import html
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import accumulate, pairwise
from typing import Any, Literal, NamedTuple

from annotated_mt.documents.passage import Job

RAW_TEXT = ("script", "style", "textarea", "title", "xmp", "iframe", "noembed", "noframes")
ATTRIBUTE = re.compile(r"""[\s/]([^\s/>=]++)(?:\s*=\s*("[^"]*"|'[^']*'|[^\s>]*))?""")


class Token(NamedTuple):
    kind: Literal["start", "end", "text", "other"]
    name: str
    source: str
    line: int


class Attribute(NamedTuple):
    value: str
    start: int  # Of the value with its quotes, in the tag's source.
    end: int


class Tokenizer(HTMLParser):
    CDATA_CONTENT_ELEMENTS = RAW_TEXT  # type: ignore[misc]

    def __init__(self) -> None:
        super().__init__()
        self.found: list[tuple[Any, str, tuple[int, int]]] = []

    def note(self, kind: str, name: str = "") -> None:
        if kind != "text" or not self.found or self.found[-1][0] != "text":
            self.found.append((kind, name, self.getpos()))

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self.note("start", tag)

    handle_startendtag = handle_starttag

    def handle_endtag(self, tag: str) -> None:
        self.note("end", tag)

    def handle_data(self, data: str) -> None:
        self.note("text")

    def handle_comment(self, data: str) -> None:
        self.note("other")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]

    def parse_marked_section(self, i: int, report: Any = True) -> int:
        return self.parse_bogus_comment(i)  # As browsers do. Older Pythons raise an error.


def tokens(text: str, job: Job, first_line: int = 1, may_be_open: bool = False) -> Iterator[Token]:
    # `close` would take an unfinished tag for text, in a time that grows with its square.
    tokenizer = Tokenizer()
    tokenizer.feed(text)
    if (tokenizer.cdata_elem and not may_be_open) or re.match("<[a-zA-Z/!?]", tokenizer.rawdata):
        what = f"<{tokenizer.cdata_elem}>" if tokenizer.cdata_elem else "tag or comment"
        line = first_line + tokenizer.getpos()[0] - 1
        raise job.error(line, f"this {what} never ends. Close it, or write a mere < as &lt;.")
    if tokenizer.rawdata:
        tokenizer.note("text")
    lines = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    starts = [lines[line - 1] + column for _, _, (line, column) in tokenizer.found]
    spans = pairwise([0, *starts[1:], len(text)])
    for (kind, name, (line, _)), (start, end) in zip(tokenizer.found, spans, strict=False):
        yield Token(kind, name, text[start:end], first_line + line - 1)


def attributes(tag: Token) -> dict[str, Attribute]:
    found: dict[str, Attribute] = {}
    for each in ATTRIBUTE.finditer(tag.source):
        if value := each[2]:
            text = html.unescape(value[1:-1] if value[0] in "\"'" else value)
            found.setdefault(each[1].lower(), Attribute(text, *each.span(2)))
    return found
