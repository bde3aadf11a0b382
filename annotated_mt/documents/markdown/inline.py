"""The text of a Markdown paragraph, heading or cell: into chunks, and back into Markdown.

Whether a character such as `*` is a mark depends on its neighbours, which a translation changes.
So each translation is parsed again, and is written in the plainest way that keeps its markup.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from annotated_mt.documents.codes import Chunk, Code, Kind, plain_text
from annotated_mt.documents.html.attributes import evaluate_lazy_text
from annotated_mt.documents.html.elements import PassageCollector
from annotated_mt.documents.html.names import CODE_ELEMENTS
from annotated_mt.documents.html.tokens import html_tokens
from annotated_mt.documents.markdown.structure import (
    EMPHASIS_TAGS,
    TEXT_TOKENS,
    block_types,
    markup_counts,
)
from annotated_mt.errors import InputError

# What starts a paragraph and is not text: a task's box, `[x]`, or an alert's kind, `[!NOTE]`.
PREFIX = re.compile(r"\[[ xX]\] +|(?P<alert>\[![A-Za-z]+\])[+-]?\s*")
# The characters that could be read as marks. A `!` or a `(` could join a link beside the text.
POSSIBLE_MARK = re.compile(
    r"[\\*_`\[\]<~$|#{}^]|&(?=#?\w+;)|!\Z|\A\(|=(?==)|\+(?=\+)|:(?=[\w+-]+:)"
)
# The start of a line, up to a character that could make it a list, a quotation or a marker.
BEFORE_BLOCK_MARK = re.compile(r"\A *(\d*)(?=(?<=\d)[.)]|(?<!\d)[-+>=:%;@/!?&](?!#?\w+;))")
# Text that would change without escapes, though the markup that we compare would stay the same.
ALWAYS_ESCAPED = re.compile(r"\\(?![ \w])|&#?\w+;|[#!]\Z")
# MDX refuses these characters in text, and not every dialect lets a backslash escape a `<`.
SAFE_SPELLINGS = {"<": "&lt;", "{": "\\{", "}": "\\}", "\n": "&#10;"}
COMPONENT = re.compile(r"<(?P<end>/?)(?P<name>[A-Z]+[a-z][\w.]*).*?(?P<empty>/?)>", re.DOTALL)
ATTRIBUTE_LIST = re.compile(r"\{[^{%]")  # As in `{.button}`, which styles the markup before it.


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
        parser: MarkdownIt,
        definitions: dict[str, Any],
    ) -> None:
        """Parse one Markdown paragraph, heading or cell, and add its passage to `collector`."""
        self.starts_line = starts_line
        self.parser = parser
        self.definitions = definitions
        prefix = PREFIX.match(content)
        self.prefix = prefix[0] if prefix else ""
        tokens = self.parse(content.removeprefix(self.prefix))
        self.markup = markup_counts(tokens)
        self.spellings = spellings_in(tokens)
        if prefix and prefix["alert"] and "\n" not in self.prefix:
            keep_first_line_end(tokens)  # The rest of an alert's first line is its title.
        depth = len(collector.open_elements)
        passage_count = len(collector.passages)
        collect_tokens(tokens, collector, line)
        collector.close_from(depth)  # An HTML tag that is left open ends with its paragraph.
        self.passage = collector.end_passage(line)
        self.passages = collector.passages[passage_count:]  # With those of attributes, as `alt`.

    def parse(self, text: str) -> list[Token]:
        """The tokens of a text, read as the inside of a paragraph."""
        return self.parser.parseInline(text, self.definitions)[0].children or []

    def write(self) -> str | None:
        """The translation as Markdown, with as few escapes as will keep the original's markup.

        Each way of writing it in `ESCAPINGS` is parsed again, to check that. The result is None if
        the original is to stay, because nothing was translated or because no way works. In that
        case the passage is rejected.
        """
        if self.passage.is_rejected or not any(passage.is_changed for passage in self.passages):
            return None
        chunks = self.passage.translation
        unspelled = plain_text(chunks).translate(dict.fromkeys(map(ord, self.spellings)))
        needs_escapes = ALWAYS_ESCAPED.search(unspelled) or PREFIX.match(unspelled)
        for escaping in ESCAPINGS:
            if needs_escapes and not escaping.escapes_marks:
                continue
            text = self.written(chunks, escaping)
            keeps_markup = markup_counts(self.parse(text)) == self.markup
            if keeps_markup and (not self.starts_line or is_one_paragraph(text, self.parser)):
                return self.prefix + text
        self.passage.is_rejected = True
        return None

    def written(self, chunks: Sequence[Chunk], escaping: Escaping) -> str:
        """A translation's text and the markup that its codes stand for, as Markdown."""
        parts = []
        is_at_line_start = self.starts_line
        for chunk in chunks:
            if isinstance(chunk, Code):
                as_html = escaping.emphasis_as_html and chunk.role in EMPHASIS_TAGS
                part = EMPHASIS_TAGS[chunk.role] if as_html else evaluate_lazy_text(chunk.data)
            elif escaping.escapes_marks:
                part = escape_marks(chunk, self.spellings)
                if is_at_line_start:
                    part = BEFORE_BLOCK_MARK.sub(r"\1\\", part)
            else:
                part = chunk.translate(str.maketrans(self.spellings))
            parts.append(part)
            is_at_line_start = part.endswith("\n")
        return "".join(parts).strip(" ")


def all_tokens(tokens: Sequence[Token]) -> Iterator[Token]:
    """The tokens of a paragraph, with those within its images and spans."""
    for token in tokens:
        yield token
        yield from all_tokens(token.children or [])


def spellings_in(tokens: Sequence[Token]) -> dict[str, str]:
    """The characters that a paragraph's translation must escape, each with the way to write it.

    Those are the ones that its source never leaves bare, since its dialect may give them a meaning.
    """
    spellings = dict(SAFE_SPELLINGS)
    bare = set(" ")
    for token in all_tokens(tokens):
        if token.type == "text":
            bare.update(token.content)
        elif token.type == "text_special" and len(token.content) == 1 and token.markup != "\\":
            spellings[token.content] = token.markup
    return {character: text for character, text in spellings.items() if character not in bare}


def keep_first_line_end(tokens: Sequence[Token]) -> None:
    """Change a paragraph's first line end, which would become a space, to a copied token."""
    for token in tokens:
        if token.type == "softbreak":
            token.type = "copied"
            token.tag = ""
            token.meta = {"source": "\n", "kind": Kind.STOP}
            return


def collect_tokens(tokens: Sequence[Token], collector: PassageCollector, line: int) -> None:
    """Add a Markdown paragraph's tokens to the collector's passage: text as it is, markup as codes.

    Each code keeps its Markdown source, so that it can be written again around the translation.
    """

    def add_code(kind: Kind, source: str, name: str = "", role: str = "", unread: str = "") -> None:
        collector.add(Code(kind, [source], name, role=role, unread=unread), [source])

    remaining = iter(tokens)
    for token in remaining:
        source = token.meta.get("source", "")
        last = collector.chunks[-1] if collector.chunks else ""
        if token.type in TEXT_TOKENS:
            text = " " if token.type == "softbreak" else token.content
            if text:
                collector.add(text, [token.markup or text])
        elif token.type == "hardbreak":  # It is written with a backslash, or else with two spaces.
            add_code(Kind.BREAK, "\\\n" if source else "  \n")
        elif component := component_tag(token):
            kind = Kind.CLOSE if component["end"] else Kind.OPEN
            if component["empty"]:
                kind = Kind.WORD
            add_code(kind, token.content, component["name"], unread=token.content)
        elif token.type == "html_inline":
            collect_tag(token.content, collector, line)
        elif token.type in EMPHASIS_TAGS:
            # The star in the name keeps this code from pairing with one for an HTML tag.
            kind = Kind.OPEN if token.type.endswith("_open") else Kind.CLOSE
            add_code(kind, token.markup, name=f"*{token.tag}", role=token.type)
        elif token.markup in ("autolink", "linkify"):
            # An address that is its own link has three tokens, and becomes one code.
            address = next(remaining).content
            link_close = next(remaining)
            add_code(Kind.WORD, link_close.meta.get("source", address))
        elif token.type == "link_open":
            add_code(Kind.OPEN, "[", name="[")
        elif token.type == "link_close":
            add_code(Kind.CLOSE, source, name="[", unread=source)  # It may have a title.
        elif token.type in ("image", "span") and token.children:
            add_code(Kind.OPEN, token.markup or "![", name="[")
            collect_tokens(token.children, collector, line)
            add_code(Kind.CLOSE, source, name="[", unread=source)
        elif token.type == "image":
            add_code(Kind.WORD, "![" + source)
        elif token.type != "copied":  # This is code, a formula or a reference to a footnote.
            add_code(Kind.WORD, source)
        elif ATTRIBUTE_LIST.match(source) and "`" not in source and isinstance(last, Code):
            last.data.append(source)
        else:
            add_code(token.meta["kind"], source, token.tag, unread=token.content)


def component_tag(token: Token) -> re.Match[str] | None:
    """The parts of a component's tag, such as MDX's `<Link to="/">`, or None for another token."""
    tag = COMPONENT.fullmatch(token.content) if token.type in ("html_inline", "copied") else None
    return tag if tag and tag["name"].lower() not in CODE_ELEMENTS else None


def collect_tag(tag: str, collector: PassageCollector, line: int) -> None:
    """Add a tag or a comment of HTML within a Markdown paragraph to the collector's passage."""
    try:
        tokens = list(html_tokens(tag, collector.job, line, may_end_in_raw_text=True))
    except InputError:  # CommonMark and Python's parser differ on odd comments, such as `<!-->`.
        tokens = []
    if len(tokens) == 1 and tokens[0].kind != "text":
        collector.add_markup(tokens[0])
    else:
        collector.add(Code(Kind.STOP, [tag], unread=tag), [tag])


def escape_marks(text: str, spellings: Mapping[str, str]) -> str:
    """Text as Markdown in which nothing can be read as a mark or as the end of a line."""
    marks = {mark.start() for mark in POSSIBLE_MARK.finditer(text)}
    spellings = {**SAFE_SPELLINGS, **spellings}
    return "".join(
        spellings.get(character, f"\\{character}" if index in marks else character)
        for index, character in enumerate(text)
    )


def is_one_paragraph(text: str, parser: MarkdownIt) -> bool:
    """Whether a text that starts a line is read as one paragraph, and not as a list or a rule."""
    types = block_types("\n" + text, parser)  # On the first line, it could be front matter.
    return types == ["paragraph_open", "inline", "paragraph_close"]
