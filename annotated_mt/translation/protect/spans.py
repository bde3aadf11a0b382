"""Protecting what must survive: each span gives way to one character, and `restore` undoes that."""

import unicodedata
from collections.abc import Callable
from dataclasses import replace

import regex

from annotated_mt.corpus.glossary import Glossary
from annotated_mt.errors import InputError
from annotated_mt.languages import UNSPACED
from annotated_mt.translation.protect import patterns
from annotated_mt.translation.segment import (
    FIRST_STAND_IN,
    MOST_SPANS,
    STAND_IN,
    Segment,
    Span,
    Spans,
)
from annotated_mt.vocabulary.vocabulary import Vocabulary

# Text of only these has no span, apart from terms and characters that the model lacks.
PROSE = regex.compile(r"(?:[\p{L}\p{M} ,;!?'\"。、，]++|[.:-](?![.\w/\\-])|(?<=\p{L})-)*+")
BRACKETS = regex.compile(
    r"(?!(?<=\p{L})\(\p{Ll}{1,3}\))\([^()\[\]]*+\)|\[[^()\[\]]*+\]"
)  # Not file(s)
PUNCTUATION = r"\p{Terminal_Punctuation}\p{Quotation_Mark}\p{Pd}（）…¿¡"
WORD_OR_SIGN = regex.compile(
    rf"(?:{patterns.WALL})(*SKIP)(*FAIL)|{patterns.LETTER}++"
    rf"|(?![{PUNCTUATION}])[^\s\w\U000f0000-\U000fffff]\p{{M}}*+|\p{{No}}",
    regex.V1,
)
TYPEWRITER = dict.fromkeys("“”„«»", '"') | dict.fromkeys("‘’‚‹›", "'") | dict.fromkeys("‐‑–—", "-")
TYPEWRITER["…"] = "..."
PASTED = regex.compile(
    rf"(?P<gone>[\u00ad\u2060\ufeff]|(?<![{UNSPACED}])\u200b|(?<=\p{{Latin}})[\u200c-\u200f])"
    r"|(?P<space>[^\S \t\u3000])|(?P<apostrophe>(?<=\p{Latin})’(?=\p{Latin}))|[\ufb00-\ufb06]"
)


class Protector:
    """Gathers the spans of one line."""

    def __init__(self, line: int) -> None:
        self.line, self.spans = line, Spans()

    def add(self, kind: str, text: str, targets: tuple[str, ...] = (), term: str = "") -> str:
        if len(self.spans) == MOST_SPANS:
            raise InputError(
                f"Line {self.line:,} has over {MOST_SPANS:,} numbers, tags and the like. Split it."
            )
        stand_in = chr(FIRST_STAND_IN + len(self.spans))
        self.spans[stand_in] = Span(kind, restore(text, self.spans), targets, term)
        return stand_in

    def pair(self, opening: str, closing: str, kind: str) -> None:
        self.spans[opening] = self.spans[opening]._replace(kind=kind, partner=closing, opens=True)
        self.spans[closing] = self.spans[closing]._replace(kind=kind, partner=opening)

    def around(self, opening: str, text: str, closing: str, kind: str) -> str:
        first, last = self.add(kind, opening), self.add(kind, closing)
        self.pair(first, last, kind)
        return first + text + last

    def named(self, found: regex.Match[str]) -> str:
        kind = next(name for name, text in found.groupdict().items() if text is not None)
        return self.add(kind, found[0])

    def markup(self, found: regex.Match[str]) -> str:
        if not found["address"]:
            return self.named(found)
        text, after = regex.fullmatch(r"(.*?)(\]\(.*|`.*|)", found[0]).groups()
        for start, end in reversed(patterns.links(text)):
            if not regex.search(r"[/\\%${]$", text[:start]):  # Or else it ends a path.
                text = text[:start] + self.add("link", text[start:end]) + text[end:]
        return text + patterns.MARKUP.sub(lambda m: m[0] if m["address"] else self.named(m), after)

    def pair_tags(self, text: str) -> str:
        """Each tag with its partner. One that has none is like any placeholder."""
        opened: list[tuple[str, str]] = []
        pieces = list(text)
        brackets: list[int] = []
        for at, each in enumerate(pieces):
            span = self.spans.get(each)
            if each == "[":
                brackets.append(at)
            elif span and span.kind == "target" and brackets:  # A link in Markdown.
                start = brackets.pop()
                is_image = pieces[start - 1 : start] == ["!"]
                pieces[start - is_image : start + 1] = [""] * is_image + [
                    self.add("tag", "!" * is_image + "[")
                ]
                self.pair(pieces[start], each, "tag")
            elif (
                span and span.kind == "tag" and (tag := regex.match(r"<(/?)([\w:.-]+)", span.text))
            ):
                names = [name for name, _ in opened[-20:]]
                if tag[1] and tag[2].lower() in names:
                    while (last := opened.pop())[0] != tag[2].lower():
                        pass
                    self.pair(last[1], each, "tag")
                elif not tag[1] and not span.text.endswith("/>"):
                    opened.append((tag[2].lower(), each))
        return "".join(pieces)

    def enclosed(self, found: regex.Match[str], kind: str, inside: str, width: int) -> str:
        """A pair of marks, unless it would overlap another pair."""
        partners = (self.spans[each].partner for each in STAND_IN.findall(inside))
        if any(partner and partner not in inside for partner in partners):
            return found[0]
        return self.around(found[0][:width], inside, found[0][-width:], kind)

    def unknown(self, text: str, lacks: Callable[[str], bool]) -> str:
        """Signs and words that the model can't read, and so can't copy."""

        def one(found: regex.Match[str]) -> str:
            if not lacks(found[0]):
                return found[0]
            is_prefix = not found[0].isalpha() and text[found.end() : found.end() + 1].isalpha()
            return self.add("prefix" if is_prefix and found[0] in "~^\\<{" else "unknown", found[0])

        return WORD_OR_SIGN.sub(one, text)


def protect(
    segment: Segment, vocabulary: Vocabulary | None = None, glossary: Glossary | None = None
) -> Segment:
    """It also cleans the rest of the text."""
    text, own = segment.text, Protector(segment.line)
    if is_marked := not PROSE.fullmatch(text):
        if STAND_IN.search(text):  # The user's own must not be taken for ours.
            theirs = STAND_IN.findall(text)
            text = STAND_IN.sub(lambda _: own.add("unknown", ""), text)
            own.spans = {key: Span("unknown", c) for key, c in zip(own.spans, theirs, strict=True)}
        text = own.pair_tags(patterns.MARKUP.sub(own.markup, text))
        text = patterns.VERBATIM.sub(own.named, text)
        for _ in range(2):  # One may be inside another.
            text = patterns.EMPHASIS.sub(lambda m: own.enclosed(m, "tag", m[2], len(m[1])), text)
    text = text if text.isascii() and text.isprintable() else clean(text)
    for start, end, term, targets in reversed(glossary.find(text) if glossary else []):
        text = text[:start] + own.add("term", text[start:end], targets, term) + text[end:]
    if is_marked:
        text = patterns.NUMERIC.sub(own.named, text)
        text = BRACKETS.sub(lambda m: own.enclosed(m, "bracket", m[0][1:-1], 1), text)
    if vocabulary and not vocabulary.knows_all(text):
        text = own.unknown(text, vocabulary.lacks)
    return replace(segment, text=text, spans=own.spans)


def typewritten(text: str, vocabulary: Vocabulary) -> str:
    """With plain quotes, dashes and dots in the place of those that the model does not know."""
    if vocabulary.knows_all(text):
        return text
    return "".join(c if c in vocabulary.alphabet else TYPEWRITER.get(c, c) for c in text)


def restore(text: str, spans: Spans) -> str:
    return STAND_IN.sub(lambda found: spans[found[0]].text, text) if spans else text


def clean(text: str) -> str:
    """Without what pasting brings along. Joiners that belong to a script's spelling stay."""

    def plain(found: regex.Match[str]) -> str:
        kinds = {"gone": "", "space": " ", "apostrophe": "'"}
        return kinds.get(found.lastgroup, unicodedata.normalize("NFKC", found[0]))

    text = PASTED.sub(plain, text)
    return min(text, unicodedata.normalize("NFC", text), key=len)
