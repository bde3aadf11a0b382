"""What translated Markdown must share with its source."""

import re
from collections import Counter
from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token

from annotated_mt.documents.markdown.anchors import ANCHOR
from annotated_mt.documents.markdown.parser import PLAIN_MARKDOWN

# The types of markdown-it's tokens that are plain text. A soft break is a paragraph's line end.
TEXT_TOKENS = ("text", "text_special", "softbreak")
# The types of the tokens of emphasis, each with the HTML tag that means the same.
EMPHASIS_TAGS = {
    "em_open": "<em>",
    "em_close": "</em>",
    "strong_open": "<strong>",
    "strong_close": "</strong>",
    "s_open": "<del>",
    "s_close": "</del>",
}
TAG_START = re.compile(r"</?[A-Za-z][\w.-]*")


def same_structure(source: str, output: str, parser: MarkdownIt) -> bool:
    """Whether two documents have the same blocks, with the same markup in each.

    We don't know which dialect the document's generator reads. So this must hold with all the
    dialects that `parser` knows, and the blocks must also be the same with none of them.
    """
    source = ANCHOR.sub("", source)
    output = ANCHOR.sub("", output)
    if outline(source, parser) != outline(output, parser):
        return False
    return block_types(source, PLAIN_MARKDOWN) == block_types(output, PLAIN_MARKDOWN)


def outline(text: str, parser: MarkdownIt) -> list[tuple[str, object]]:
    """Each block's type, with the markup in it if it is translated, and otherwise its content."""
    blocks: list[tuple[str, object]] = []
    for token in parser.parse(text):
        content: object = token.content
        if token.type == "inline":
            content = markup_counts(token.children or [])
        elif token.type == "html_block":
            content = Counter(TAG_START.findall(token.content))
        blocks.append((token.type + token.tag, content))
    return blocks


def block_types(text: str, parser: MarkdownIt) -> list[str]:
    """The types of a document's blocks, in order. Their texts are not parsed."""
    tokens: list[Token] = []
    parser.block.parse(text, parser, {}, tokens)
    return [token.type for token in tokens]


def markup_counts(tokens: Sequence[Token]) -> Counter[tuple[str, str]]:
    """Count the markup in parsed Markdown, to check that a translation has that of its original.

    The keys are a token's type with its link target, code or formula. Emphasis counts as the HTML
    tag that may stand for it. A bare address counts as text, though it is shown as a link.
    """
    counts = Counter[tuple[str, str]]()
    for token in tokens:
        if token.type in EMPHASIS_TAGS or token.type == "html_inline":
            tag = TAG_START.match(EMPHASIS_TAGS.get(token.type, token.content))
            counts["tag", tag[0] if tag else ""] += 1
        elif token.type in ("code_inline", "math_inline", "copied", "span"):
            counts[token.type, " ".join(token.meta["source"].split())] += 1
        elif token.type not in TEXT_TOKENS and token.markup != "linkify":
            counts[token.type, str(token.attrs.get("href", token.attrs.get("src", "")))] += 1
        counts.update(markup_counts(token.children or []))
    return counts
