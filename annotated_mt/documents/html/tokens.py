"""HTML as a sequence of tags and texts, each spelled exactly as it is in the file.

So all that is not translated can be written again as it was. lxml would add elements and rewrite
links, and could not read the snippets of HTML that occur in Markdown.
"""

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import accumulate
from typing import Any, Literal, NamedTuple

from annotated_mt.documents.html.text import masked
from annotated_mt.documents.passage import Job

# The elements in which a `<` starts no tag, other than their own end tag.
RAW_TEXT_ELEMENTS = ("script", "style", "textarea", "title", "xmp", "iframe", "noembed", "noframes")

# A start tag, an end tag, text, or something that is not shown: a comment or a declaration.
TokenKind = Literal["start", "end", "text", "other"]


class HtmlToken(NamedTuple):
    kind: TokenKind
    name: str  # A tag's name in lower case. It is empty for the other kinds.
    source: str  # As it is written in the file.
    line: int


class TokenStart(NamedTuple):
    kind: TokenKind
    name: str
    line: int  # Counted from 1.
    column: int  # Counted from 0.


class TokenFinder(HTMLParser):
    """Python's HTML parser, made to record only where each token starts and what kind it is."""

    CDATA_CONTENT_ELEMENTS = RAW_TEXT_ELEMENTS  # type: ignore[misc]

    def __init__(self) -> None:
        super().__init__()
        self.starts: list[TokenStart] = []

    def record(self, kind: TokenKind, name: str = "") -> None:
        """Note that a token starts at the parser's position. Text that follows text joins it."""
        continues_text = kind == "text" and self.starts and self.starts[-1].kind == "text"
        if not continues_text:
            self.starts.append(TokenStart(kind, name, *self.getpos()))

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        """Record where a start tag begins. `StartTag` parses `attrs` again, with their offsets."""
        self.record("start", tag)

    handle_startendtag = handle_starttag

    def handle_endtag(self, tag: str) -> None:
        self.record("end", tag)

    def handle_data(self, data: str) -> None:
        """Record where a text begins. `data` is ignored, since it has lost its escapes."""
        self.record("text")

    def handle_comment(self, data: str) -> None:
        """Record where a comment or a declaration begins. Its text is cut from the source later."""
        self.record("other")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]

    def parse_marked_section(self, i: int, report: Any = True) -> int:
        """Take `<![…]>` for a comment, as browsers do. Older Pythons raise an error for it."""
        return self.parse_bogus_comment(i)


def html_tokens(
    text: str, job: Job, first_line: int = 1, may_end_in_raw_text: bool = False
) -> Iterator[HtmlToken]:
    """Split HTML into its tags, texts and comments, each spelled exactly as in the source.

    The text starts on `first_line` of its file. A tag or a comment that never ends is refused. So
    is an element such as `<script>`, unless `may_end_in_raw_text` says that the text is only a
    snippet, after which it may yet end. Template code is a part of the token in which it stands.
    """
    finder = TokenFinder()
    # We don't call `close`, which would take an unfinished tag for text, and in quadratic time.
    finder.feed(masked(text))
    unparsed = finder.rawdata
    open_element = finder.cdata_elem
    if (open_element and not may_end_in_raw_text) or re.match("<[a-zA-Z/!?]", unparsed):
        unfinished = f"<{open_element}>" if open_element else "tag or comment"
        line = first_line + finder.getpos()[0] - 1
        raise job.error(line, f"this {unfinished} never ends. Close it, or write a mere < as &lt;.")
    if unparsed:
        finder.record("text")

    # Each token reaches from the end of the one before it to the start of the next.
    line_offsets = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    offsets = [line_offsets[start.line - 1] + start.column for start in finder.starts]
    bounds = [0, *offsets[1:], len(text)]
    for index, start in enumerate(finder.starts):
        source = text[bounds[index] : bounds[index + 1]]
        yield HtmlToken(start.kind, start.name, source, first_line + start.line - 1)
