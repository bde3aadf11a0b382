"""The text of a Markdown paragraph, heading or cell: into chunks, and back into Markdown.

Whether a character such as `*` is a mark depends on its neighbours, which a translation changes.
So each translation is parsed again, and is used only if it has the markup of its original.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.helpers import parseLinkLabel
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from annotated_mt.documents.codes import Chunk, Code, Kind, plain_text
from annotated_mt.documents.html.attributes import evaluate_lazy_text
from annotated_mt.documents.html.elements import PassageCollector
from annotated_mt.documents.html.tokens import html_tokens
from annotated_mt.translation.segment import Problem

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
# What starts a paragraph and is not text: a task's box, `[x]`, or an alert's kind, `[!NOTE]`.
PREFIX = re.compile(r"\[[ xX]\] +|\[![A-Za-z]+\]\s*")
# The characters that could be read as marks. A `!` or a `(` could join a link beside the text.
POSSIBLE_MARK = re.compile(r"[\\*_`\[\]<~$|#]|&(?=#?\w+;)|!\Z|\A\(")
# The start of a line, up to a character that could make it a list, a quotation or a heading.
BEFORE_BLOCK_MARK = re.compile(r"(?m)^ *(\d*)(?=(?<=\d)[.)]|(?<!\d)[-+>=:])")
# Text that would change without escapes, though the markup that we compare would stay the same.
ALWAYS_ESCAPED = re.compile(r"\\|&#?\w+;|[#!]\Z")
NOT_MARKDOWN = Problem(
    "tag", "the translation can't be written as Markdown, so the original stands."
)

# One of markdown-it's parsing functions. It is told whether only to look, and says if it matched.
InlineRule = Callable[[StateInline, bool], bool]


class Escaping(NamedTuple):
    """A way to write a translation as Markdown."""

    escapes_marks: bool  # A backslash goes before each character that could be read as a mark.
    emphasis_as_html: bool  # `*` works only beside certain characters, but `<em>` works anywhere.


# From the one that is easiest to read to the one that is safest.
ESCAPINGS = (
    Escaping(escapes_marks=False, emphasis_as_html=False),
    Escaping(escapes_marks=True, emphasis_as_html=False),
    Escaping(escapes_marks=True, emphasis_as_html=True),
)


def recording_source(rule: InlineRule) -> InlineRule:
    """Wrap a markdown-it rule, so that it saves what it read in its last token's `meta["source"]`.

    markdown-it forgets how a link or a formula was written, and the translation must keep that.
    For a link or an image, only what follows its text is kept, as in `](/page "Title")`.
    """

    def recording_rule(state: StateInline, only_looking: bool) -> bool:
        """Apply the rule and say whether it matched. If it made a token, save its source there."""
        start = state.pos
        if not rule(state, only_looking):
            return False
        if not only_looking:
            token = state.tokens[-1]
            source = state.src[start : state.pos]
            if source.startswith(("[", "![")) and token.type in ("link_close", "image"):
                source = link_ending(state, state.src.index("[", start))
            token.meta.setdefault("source", source)
        return True

    return recording_rule


def link_ending(state: StateInline, opening_bracket: int) -> str:
    """The source of the link that has just been parsed, from the `]` after its text onwards."""
    closing_bracket = parseLinkLabel(state, opening_bracket, False)
    ending = state.src[closing_bracket : state.pos]
    # In `[text]` and `[text][]`, the text names the link's definition. As the text will be
    # translated, that name must now be spelled out.
    if ending in ("]", "][]"):
        return f"][{state.src[opening_bracket + 1 : closing_bracket]}]"
    return ending


def make_parser() -> MarkdownIt:
    """A parser of GitHub's Markdown, whose tokens keep the source of all that is not translated."""
    parser = MarkdownIt("gfm-like").use(front_matter_plugin)
    parser.use(footnote_plugin, inline=False, move_to_end=False)
    # With these options, the dollars of "$5 or $6" are not taken for the ends of a formula.
    parser.use(dollarmath_plugin, allow_space=False, allow_digits=False, double_inline=True)
    # By default, a bare address would lose escapes such as `%20`.
    parser.normalizeLinkText = lambda link: link  # type: ignore[method-assign]
    for rule in list(parser.inline.ruler.__rules__):
        if rule.name in ("link", "image", "autolink", "footnote_ref", "math_inline"):
            parser.inline.ruler.at(rule.name, recording_source(rule.fn))
    return parser


MARKDOWN = make_parser()


class InlineText:
    """The text of one paragraph, heading or cell. Making it adds its passage to the collector.

    `starts_line` says whether its first word could be read as the start of a list or the like.
    `definitions` holds the document's link definitions, without which `[text][name]` is no link.
    """

    def __init__(
        self,
        content: str,
        line: int,
        starts_line: bool,
        collector: PassageCollector,
        definitions: dict[str, Any],
    ) -> None:
        """Parse one Markdown paragraph, heading or cell, and add its passage to `collector`."""
        self.starts_line = starts_line
        self.definitions = definitions
        prefix = PREFIX.match(content)
        self.prefix = prefix[0] if prefix else ""
        self.tokens = self.parse(content.removeprefix(self.prefix))
        depth = len(collector.open_elements)
        collect_tokens(self.tokens, collector, line)
        collector.close_from(depth)  # An HTML tag that is left open ends with its paragraph.
        self.passage = collector.end_passage(line)

    def parse(self, text: str) -> list[Token]:
        """The tokens of a text, read as the inside of a paragraph."""
        return MARKDOWN.parseInline(text, self.definitions)[0].children or []

    def write(self) -> str | None:
        """The translation as Markdown, with as few escapes as will keep the original's markup.

        Each way of writing it in `ESCAPINGS` is parsed again, to check that. The result is None if
        the original is to stay, because nothing was translated or, with a warning, no way works.
        """
        has_attributes = any(map(has_translated_attribute, self.passage.source))
        if not self.passage.fragments and not has_attributes:
            return None
        chunks = self.passage.translation
        needs_escapes = ALWAYS_ESCAPED.search(plain_text(chunks)) or PREFIX.match(
            plain_text(chunks)
        )
        for escaping in ESCAPINGS:
            if needs_escapes and not escaping.escapes_marks:
                continue
            text = "".join(written_chunk(chunk, escaping) for chunk in chunks).strip(" ")
            if escaping.escapes_marks and self.starts_line:
                text = BEFORE_BLOCK_MARK.sub(r"\1\\", text)
            expected = markup_counts(self.tokens, escaping.emphasis_as_html)
            keeps_markup = markup_counts(self.parse(text)) == expected
            if keeps_markup and (not self.starts_line or is_one_paragraph(text)):
                return self.prefix + text
        self.passage.problems.append(NOT_MARKDOWN)
        return None


def collect_tokens(tokens: Sequence[Token], collector: PassageCollector, line: int) -> None:
    """Add a Markdown paragraph's tokens to the collector's passage: text as it is, markup as codes.

    Each code keeps its Markdown source, so that it can be written again around the translation.
    """

    def add_code(kind: Kind, source: str, name: str = "", role: str = "") -> None:
        collector.add(Code(kind, [source], name, role=role), [source])

    remaining = iter(tokens)
    for token in remaining:
        if token.type in TEXT_TOKENS:
            text = " " if token.type == "softbreak" else token.content
            collector.add(text, [escape_marks(text)])
        elif token.type == "hardbreak":
            add_code(Kind.BREAK, "\\\n")
        elif token.type == "html_inline":
            for tag in html_tokens(token.content, collector.job, line, may_end_in_raw_text=True):
                collector.add_markup(tag)
        elif token.type in EMPHASIS_TAGS:
            # The star in the name keeps this code from pairing with one for an HTML tag.
            kind = Kind.OPEN if token.type.endswith("_open") else Kind.CLOSE
            add_code(kind, token.markup, name=f"*{token.tag}", role=token.type)
        elif token.markup in ("autolink", "linkify"):
            # An address that is its own link has three tokens, and becomes one code.
            address = next(remaining).content
            link_close = next(remaining)
            add_code(Kind.WORD, link_close.meta.get("source", address))
        elif token.type == "code_inline":
            add_code(Kind.WORD, code_span_source(token))
        elif token.type == "link_open":
            add_code(Kind.OPEN, "[", name="[")
        elif token.type == "link_close":
            add_code(Kind.CLOSE, token.meta["source"], name="[")
        elif token.type == "image" and token.children:  # Its description is translated.
            add_code(Kind.OPEN, "![", name="[")
            collect_tokens(token.children, collector, line)
            add_code(Kind.CLOSE, token.meta["source"], name="[")
        elif token.type == "image":
            add_code(Kind.WORD, "![" + token.meta["source"])
        else:  # This is a formula or a reference to a footnote.
            add_code(Kind.WORD, token.meta["source"])


def code_span_source(token: Token) -> str:
    """Inline code with its backticks, and with a space inside each if the parser took one away."""
    needs_padding = re.search(r"\A`|`\Z|\A .*[^ ].* \Z", token.content)
    code = f" {token.content} " if needs_padding else token.content
    return token.markup + code + token.markup


def has_translated_attribute(chunk: Chunk) -> bool:
    """Whether a chunk is an HTML tag with an attribute to translate, such as an `alt`.

    The value of such an attribute is a function among the parts of the tag's HTML.
    """
    return isinstance(chunk, Code) and any(map(callable, chunk.data))


def escape_marks(text: str) -> str:
    """Text as Markdown in which nothing can be read as a mark or as the end of a line."""
    return POSSIBLE_MARK.sub(r"\\\g<0>", text).replace("\n", "&#10;")


def written_chunk(chunk: Chunk, escaping: Escaping) -> str:
    """Write a chunk of a translation as Markdown: its text, or the markup that it stands for.

    `escaping` says whether to put a backslash before characters such as `*` in text, and whether
    to write emphasis as HTML.
    """
    if isinstance(chunk, str):
        return escape_marks(chunk) if escaping.escapes_marks else chunk
    if escaping.emphasis_as_html and chunk.role in EMPHASIS_TAGS:
        return EMPHASIS_TAGS[chunk.role]
    return evaluate_lazy_text(chunk.data)


def markup_counts(
    tokens: Sequence[Token], emphasis_as_html: bool = False
) -> Counter[tuple[str, str]]:
    """Count the markup in parsed Markdown, to check that a translation has that of its original.

    The keys are a token's type with its link target, code or formula. With `emphasis_as_html`,
    emphasis is counted as the HTML tags that would stand for it. A bare address counts as text,
    though it is shown as a link.
    """
    counts = Counter[tuple[str, str]]()
    for token in tokens:
        if emphasis_as_html and token.type in EMPHASIS_TAGS:
            counts["html_inline", ""] += 1
        elif token.type in ("code_inline", "math_inline"):
            counts[token.type, token.content] += 1
        elif token.type not in TEXT_TOKENS and token.markup != "linkify":
            counts[token.type, str(token.attrs.get("href", token.attrs.get("src", "")))] += 1
        counts.update(markup_counts(token.children or [], emphasis_as_html))
    return counts


def is_one_paragraph(text: str) -> bool:
    """Whether a text that starts a line is read as one paragraph, and not as a list or a rule."""
    tokens = MARKDOWN.parse("\n" + text)  # On the first line, `---` could start front matter.
    return [token.type for token in tokens] == ["paragraph_open", "inline", "paragraph_close"]
