"""Which HTML elements are open, and so what a tag or a text is to the sentence around it."""

import html
import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from babel import Locale, UnknownLocaleError

from annotated_mt.documents.codes import Code, Kind, Piece, plain
from annotated_mt.documents.html_tokens import RAW_TEXT, Attribute, Token, attributes
from annotated_mt.documents.passage import Job, Passage, laid_out
from annotated_mt.languages import language_code


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


CODE = names("code kbd samp var tt pre svg math rt rp") | {*RAW_TEXT} - {"title"}
INLINE = names(
    "a abbr acronym b bdi bdo big br cite code data del dfn em font i img ins kbd mark math nobr q "
    "rp rt ruby s samp small span strike strong sub sup svg time tt u var wbr"
)
VOID = names("area base br col embed hr img input link meta param source track wbr")
# The start tags that end an element whose end tag may be left out.
ENDED_BY = {
    "p": names(
        "address article aside blockquote dd details div dl dt fieldset figure footer form h1 h2 "
        "h3 h4 h5 h6 header hr li main menu nav ol p pre section table td th tr ul"
    ),
    "li": names("li"),
    "option": names("option optgroup"),
    "tr": names("tr tbody tfoot"),
    "head": names("body"),
    **dict.fromkeys(("dt", "dd"), names("dt dd")),
    **dict.fromkeys(("td", "th"), names("td th tr tbody tfoot")),
}
SHOWN = ("alt", "title", "placeholder", "aria-label", "label")
DESCRIPTIONS = names("description og:title og:description twitter:title twitter:description")
# A code's data is its source. A part of that which is translated too is a function that gives it.
Source = list[str | Callable[[], str]]


class Element(NamedTuple):
    name: str
    translate: bool
    is_foreign: bool  # Its `lang` is not the source language.
    is_code: bool
    block: int  # The depth of the nearest element that is not inline, which may be itself.

    @property
    def is_frozen(self) -> bool:
        return self.is_code or self.is_foreign or not self.translate


class Elements:
    """Gathers `pieces` from tags and text. All that must not be translated becomes one code."""

    def __init__(self, job: Job) -> None:
        self.job, self.open, self.counts = job, [Element("", True, False, False, 0)], Counter[str]()
        self.pieces: list[Piece] = []
        self.passages: list[Passage] = []
        self.frozen: Code | None = None
        self.frozen_depth = 0  # That of the inline element which began it, if one did.
        self.is_ascii = False  # The translation must be, as nothing says that the page is UTF-8.

    def add(self, piece: Piece, source: Source) -> None:
        if not self.open[-1].is_frozen:
            self.frozen = None
            self.pieces.append(piece)
            return
        if self.frozen is None:
            self.frozen, self.frozen_depth = Code(Kind.STOP, []), 0
            self.pieces.append(self.frozen)
        self.frozen.data += source

    def take(self, line: int) -> Passage:
        self.passages.append(passage := Passage(self.pieces, line))
        self.pieces, self.frozen = [], None
        return passage

    def tag(self, token: Token) -> None:
        if token.kind == "start":
            self.start(token)
        elif token.kind == "end" and self.counts[token.name]:
            self.end(token)
        else:
            self.add(
                Code(Kind.GAP if token.kind == "other" else Kind.STOP, [token.source]),
                [token.source],
            )

    def start(self, tag: Token) -> None:
        while tag.name in ENDED_BY.get(self.open[block := self.open[-1].block].name, ()):
            self.close(block)
        parent, found, is_inline = self.open[-1], attributes(tag), tag.name in INLINE
        values = {name: each.value.strip().lower() for name, each in found.items()}
        language = values.get("lang") or values.get("xml:lang", "")
        if tag.name == "html":
            self.job.check_languages(tag.line, language)
        said = "no" if "notranslate" in values.get("class", "").split() else values.get("translate")
        element = Element(
            tag.name,
            parent.translate if said is None else said != "no",
            not self.job.is_source(language) if language else parent.is_foreign,
            parent.is_code,
            parent.block if is_inline else len(self.open),
        )
        source = self.rewritten(tag, found, element)
        self.open.append(element._replace(is_code=element.is_code or tag.name in CODE))
        self.counts[tag.name] += 1
        is_empty = tag.name in VOID or tag.source.endswith(
            ("'/>", '"/>', " /", f"{tag.name}/>", " />")
        )
        kind = Kind.OPEN if not is_empty else Kind.BREAK if tag.name == "br" else Kind.GAP
        if not parent.is_frozen:
            self.frozen = None
        self.add(
            Code(kind if is_inline and not parent.is_frozen else Kind.STOP, source, tag.name),
            source,
        )
        if self.frozen and is_inline and not parent.is_frozen:
            self.frozen_depth = len(self.open) - 1
        if is_empty:
            self.close(len(self.open) - 1)

    def end(self, tag: Token) -> None:
        depth = next(n for n in reversed(range(len(self.open))) if self.open[n].name == tag.name)
        kind = (
            Kind.CLOSE if tag.name in INLINE and not self.open[depth - 1].is_frozen else Kind.STOP
        )
        self.add(Code(kind, [tag.source], tag.name), [tag.source])
        if len(self.pieces) > 1 and kind is Kind.CLOSE and not self.frozen:
            before = self.pieces[-2]
            if isinstance(before, Code) and (before.kind, before.name) == (Kind.OPEN, tag.name):
                self.pieces[-2:] = [
                    Code(Kind.GAP, [*before.data, tag.source], tag.name)
                ]  # An icon, say.
        self.close(depth, is_explicit=True)

    def close(self, depth: int, is_explicit: bool = False) -> None:
        """Only a whole inline element can move within its sentence."""
        is_whole = is_explicit or depth == len(self.open) - 1
        if self.frozen and depth == self.frozen_depth and is_whole:
            self.frozen.kind = Kind.GAP if self.open[depth].name == "svg" else Kind.WORD
        self.counts.subtract(element.name for element in self.open[depth:])
        del self.open[depth:]

    def rewritten(self, tag: Token, found: dict[str, Attribute], element: Element) -> Source:
        """A start tag, with the attributes that change."""
        values = {name: each.value.lower() for name, each in found.items()}
        new: dict[str, str | Callable[[], str]] = {}
        if not element.is_frozen:
            shown = [*SHOWN]
            if tag.name == "input" and values.get("type") in ("button", "reset", "submit"):
                shown += ["value"] * ("name" not in values)  # With a name, it is sent as data.
            if tag.name == "meta" and values.get("name", values.get("property")) in DESCRIPTIONS:
                shown.append("content")
            for name in filter(found.__contains__, shown):
                self.passages.append(
                    passage := Passage(laid_out(found[name].value), tag.line, name)
                )
                if passage.stretches:
                    new[name] = partial(self.attribute, passage)
            tgt = f'"{html.escape(self.job.tgt.replace("_", "-"))}"'
            new |= {name: tgt for name in ("lang", "xml:lang") if name in found}
            if tag.name == "html":
                new["lang"] = tgt
                if direction(self.job.tgt) != values.get("dir", "ltr"):
                    new["dir"] = f'"{direction(self.job.tgt)}"'
        if tag.name == "meta":
            for name, value in values.items():
                if name == "charset" or (name == "content" and re.search(r";\s*charset=", value)):
                    self.is_ascii = False
                    if not value.endswith("utf-8"):
                        new[name] = '"utf-8"' if name == "charset" else '"text/html; charset=utf-8"'
        end = len(tag.name) + 1
        source: Source = [
            tag.source[:end],
            *(f" {name}={new[name]}" for name in new if name not in found),
        ]
        for name in filter(new.__contains__, found):
            source += [tag.source[end : found[name].start], new[name]]
            end = found[name].end
        return [*source, tag.source[end:]]

    def attribute(self, passage: Passage) -> str:
        text = plain(p if isinstance(p, str) else p.data for p in passage.translation)
        return '"' + self.escape(text).replace('"', "&quot;") + '"'

    def escape(self, text: str) -> str:
        text = html.escape(text, quote=False).replace("\u00a0", "&nbsp;")
        return text.encode("ascii", "xmlcharrefreplace").decode() if self.is_ascii else text


def written(source: Iterable[str | Callable[[], str]]) -> str:
    return "".join(part if isinstance(part, str) else part() for part in source)


def direction(language: str) -> str:
    try:
        return Locale.parse(language_code(language)).text_direction
    except (ValueError, UnknownLocaleError):
        return "ltr"
