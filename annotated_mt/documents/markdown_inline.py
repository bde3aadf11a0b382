"""The text of a Markdown paragraph, heading or cell: into pieces, and back into Markdown."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.helpers import parseLinkLabel
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from annotated_mt.documents.codes import Code, Kind, Piece, plain
from annotated_mt.documents.html_elements import Elements, written
from annotated_mt.documents.html_tokens import tokens
from annotated_mt.translation.segment import Problem

Rule = Callable[[StateInline, bool], bool]
EMPHASES = {"em": "em", "strong": "strong", "s": "del"}  # With their tags in HTML.
KEPT = re.compile(r"\[[ xX]\] +|\[![A-Za-z]+\]\s*")  # A task's box, or an alert's kind.
SPECIAL = re.compile(r"[\\*_`\[\]<~$|#]|&(?=#?\w+;)|!\Z|\A\(")
STARTS_A_BLOCK = re.compile(r"(?m)^ *(\d*)(?=(?<=\d)[.)]|(?<!\d)[-+>=:])")
UNWRITABLE = Problem("tag", "the translation can't be written as Markdown, so the original stands.")


def with_sources(rule: Rule) -> Rule:
    """markdown-it forgets how a link or a code span was written, and we must not change that."""

    def recording(state: StateInline, silent: bool) -> bool:
        start = state.pos
        is_image = state.src.startswith("![", start)
        if not rule(state, silent):
            return False
        if not silent:
            last, source = state.tokens[-1], state.src[start : state.pos]
            if source.startswith(("[", "![")) and last.type in ("link_close", "image"):
                end = parseLinkLabel(state, start + is_image, False)
                label, source = state.src[start + is_image + 1 : end], state.src[end : state.pos]
                source = (
                    f"][{label}]" if source in ("]", "][]") else source
                )  # The text will change.
            last.meta.setdefault("source", source)
        return True

    return recording


def new_parser() -> MarkdownIt:
    parser = MarkdownIt("gfm-like").use(front_matter_plugin)
    parser.use(footnote_plugin, inline=False, move_to_end=False)
    parser.use(dollarmath_plugin, allow_space=False, allow_digits=False, double_inline=True)
    parser.normalizeLinkText = lambda link: link  # type: ignore[method-assign]
    for rule in list(parser.inline.ruler.__rules__):
        if rule.name in ("link", "image", "autolink", "footnote_ref", "math_inline"):
            parser.inline.ruler.at(rule.name, with_sources(rule.fn))
    return parser


PARSER = new_parser()


class Inline:
    def __init__(
        self, token: Token, elements: Elements, environment: Any, line: int, starts_line: bool
    ) -> None:
        self.elements, self.environment, self.starts_line = elements, environment, starts_line
        self.kept = found[0] if (found := KEPT.match(token.content)) else ""
        children = self.parse(token.content.removeprefix(self.kept))
        self.structure, depth = structure(children), len(elements.open)
        self.read(children, line)
        elements.close(depth)  # An inline tag that is left open ends with its paragraph.
        self.passage = elements.take(line)

    def parse(self, text: str) -> list[Token]:
        return PARSER.parseInline(text, self.environment)[0].children or []

    def read(self, children: Sequence[Token], line: int) -> None:
        def add(kind: Kind, source: str, name: str = "", role: str = "") -> None:
            self.elements.add(Code(kind, [source], name, role=role), [source])

        rest = iter(children)
        for token in rest:
            name, _, end = token.type.partition("_")
            if token.type in ("text", "text_special", "softbreak"):
                text = " " if token.type == "softbreak" else token.content
                self.elements.add(text, [escaped(text)])
            elif token.type == "hardbreak":
                add(Kind.BREAK, "\\\n")
            elif token.type == "html_inline":
                for tag in tokens(token.content, self.elements.job, line, may_be_open=True):
                    self.elements.tag(tag)
            elif name in EMPHASES:
                add(
                    Kind.OPEN if end == "open" else Kind.CLOSE, token.markup, f"*{name}", token.type
                )
            elif token.markup in ("autolink", "linkify"):
                address, closing = next(rest).content, next(rest)
                add(Kind.WORD, closing.meta.get("source", address))
            elif token.type == "code_inline":
                pad = " " * bool(re.search(r"\A`|`\Z|\A .*[^ ].* \Z", token.content))
                add(Kind.WORD, token.markup + pad + token.content + pad + token.markup)
            elif token.type == "link_open":
                add(Kind.OPEN, "[", "[")
            elif token.type == "link_close":
                add(Kind.CLOSE, token.meta["source"], "[")
            elif token.type == "image" and token.children:
                add(Kind.OPEN, "![", "[")
                self.read(token.children, line)
                add(Kind.CLOSE, token.meta["source"], "[")
            else:
                add(Kind.WORD, "![" * (token.type == "image") + token.meta["source"])

    def write(self) -> str | None:
        """The plainest Markdown that the parser reads as we mean it. None leaves the original."""
        if not self.passage.stretches and not any(map(has_attribute, self.passage.source)):
            return None
        pieces = self.passage.translation
        needs_escapes = re.search(r"\\|&#?\w+;|[#!]\Z", plain(pieces)) or KEPT.match(plain(pieces))
        for escape, in_html in [(False, False), (True, False), (True, True)][bool(needs_escapes) :]:
            text = "".join(written_piece(piece, escape, in_html) for piece in pieces).strip(" ")
            text = STARTS_A_BLOCK.sub(r"\1\\", text) if escape and self.starts_line else text
            wanted = in_tags(self.structure) if in_html else self.structure
            if structure(self.parse(text)) == wanted and self.is_one_paragraph(text):
                return self.kept + text
        self.passage.problems.append(UNWRITABLE)
        return None

    def is_one_paragraph(self, text: str) -> bool:
        blocks = PARSER.parse("\n" + text) if self.starts_line else []
        return not self.starts_line or [each.type for each in blocks[::2]] == [
            "paragraph_open",
            "paragraph_close",
        ]


def has_attribute(piece: Piece) -> bool:
    return isinstance(piece, Code) and any(map(callable, piece.data))


def escaped(text: str) -> str:
    return SPECIAL.sub(r"\\\g<0>", text).replace("\n", "&#10;")


def written_piece(piece: Piece, escape: bool, in_html: bool) -> str:
    """Marks of emphasis work only beside certain characters, but tags work anywhere."""
    if isinstance(piece, str):
        return escaped(piece) if escape else piece
    if in_html and piece.role:
        name, _, end = piece.role.partition("_")
        return f"<{'/' * (end == 'close')}{EMPHASES[name]}>"
    return written(piece.data)


def structure(children: Sequence[Token]) -> Counter[tuple[str, str]]:
    """All but the text. An address in the text is text, though it is shown as a link."""

    def parts(children: Sequence[Token]) -> Iterator[tuple[str, str]]:
        for token in children:
            if (
                token.type not in ("text", "text_special", "softbreak")
                and token.markup != "linkify"
            ):
                content = token.content if token.type in ("code_inline", "math_inline") else ""
                yield token.type, str(token.attrs.get("href", token.attrs.get("src", content)))
            yield from parts(token.children or [])

    return Counter(parts(children))


def in_tags(parts: Counter[tuple[str, str]]) -> Counter[tuple[str, str]]:
    is_emphasis = {part: part[0].partition("_")[0] in EMPHASES for part in parts}
    return Counter(("html_inline", "") if is_emphasis[part] else part for part in parts.elements())
