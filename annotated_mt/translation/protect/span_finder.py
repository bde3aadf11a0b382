"""Finding the spans of a text. Each gives way to one character, its stand-in."""

import regex

from annotated_mt.corpus.glossary import Glossary
from annotated_mt.errors import InputError
from annotated_mt.translation.protect import patterns
from annotated_mt.translation.protect.typography import without_paste_artefacts
from annotated_mt.translation.segment import (
    FIRST_STAND_IN,
    STAND_IN,
    Segment,
    Span,
    SpanKind,
    Spans,
)
from annotated_mt.vocabulary.vocabulary import Vocabulary

MOST_SPANS = 65_000  # In one line. There are only a few more stand-ins than this.
MOST_UNCLOSED_TAGS = 20  # How far back a closing tag looks for its partner.
TAG_NAME = regex.compile(r"<(?P<slash>/?)(?P<name>[\w:.-]+)")
# Markdown's link target or a piece of code may follow an address with no space between.
ADDRESS_AND_REST = regex.compile(r"(.*?)(\]\(.*|`.*|)")
INSIDE_PATH_OR_PLACEHOLDER = ("/", "\\", "%", "$", "{")  # After these, a name.org is no link.
PREFIX_SIGNS = "~^\\<{"  # Directly before a word, these belong to it, as the ~ in ~File does.


def find_spans(
    segment: Segment, vocabulary: Vocabulary | None = None, glossary: Glossary | None = None
) -> tuple[str, Spans]:
    """The segment's text with a stand-in for each span, and the spans that it did not yet have.

    The order matters, since a later pattern can't see into a span: the digits of a link are no
    number, and a term inside a piece of code is not translated. With a vocabulary, whatever the
    model can't read is a span too.
    """
    finder = SpanFinder(segment)
    text = segment.text
    is_prose = patterns.PROSE.fullmatch(text)  # Most lines are, and skip the slow patterns.
    if not is_prose:
        text = patterns.MARKUP.sub(finder.protect_markup, text)
        finder.pair_html_tags(text)
        text = finder.pair_markdown_links(text)
        text = patterns.VERBATIM.sub(finder.protect_match, text)
        for _ in range(2):  # Emphasis may be nested, as in **very _bold_**.
            text = patterns.EMPHASIS.sub(finder.protect_emphasis, text)
    text = without_paste_artefacts(text)
    if glossary:
        text = finder.protect_terms(text, glossary)
    if not is_prose:
        text = patterns.NUMERIC.sub(finder.protect_match, text)
        text = patterns.BRACKETS.sub(finder.protect_brackets, text)
    if vocabulary and not vocabulary.knows_all(text):
        text = finder.protect_unknown(text, vocabulary)
    return text, finder.spans


def restore_spans(text: str, spans: Spans) -> str:
    """The inverse of `find_spans`. Stand-ins that are not among these spans stay."""
    return STAND_IN.sub(lambda match: spans[match[0]].text if match[0] in spans else match[0], text)


def spans_of(text: str) -> list[Span]:
    """The spans of any text, in order, as far as they can be found without a model or glossary."""
    protected, spans = find_spans(Segment(STAND_IN.sub(" ", text), line=0))
    return [spans[stand_in] for stand_in in STAND_IN.findall(protected)]


def nth_stand_in(n: int, line: int) -> str:
    """The character for the n-th span of a line. `line` is for the error if there are too many."""
    if n >= MOST_SPANS:
        raise InputError(
            f"Line {line:,} has over {MOST_SPANS:,} numbers, tags and the like. Split it."
        )
    return chr(FIRST_STAND_IN + n)


class SpanFinder:
    """Collects the spans of one segment. Its methods return their text with stand-ins in it."""

    def __init__(self, segment: Segment) -> None:
        self.line = segment.line
        self.earlier_spans = segment.spans
        self.spans: dict[str, Span] = {}

    def add(self, kind: SpanKind, text: str, targets: tuple[str, ...] = (), term: str = "") -> str:
        """Record a span, and return its stand-in. It swallows any of our spans in its text."""
        stand_in = nth_stand_in(len(self.earlier_spans) + len(self.spans), self.line)
        self.spans[stand_in] = Span(kind, restore_spans(text, self.spans), targets, term)
        return stand_in

    def make_partners(self, opening: str, closing: str, kind: SpanKind) -> None:
        """Record that the spans of these two stand-ins are a pair of this kind."""
        self.spans[opening] = self.spans[opening]._replace(kind=kind, partner=closing, opens=True)
        self.spans[closing] = self.spans[closing]._replace(kind=kind, partner=opening)

    def protect_match(self, match: regex.Match[str]) -> str:
        """Make a span of a whole match. The name of the group that matched is its kind."""
        kind = next(name for name, text in match.groupdict().items() if text is not None)
        return self.add(kind, match[0])

    def protect_markup(self, match: regex.Match[str]) -> str:
        """Make spans of a match of `patterns.MARKUP`.

        Its group "address" is only a word that may hold links, and linkify finds where they are.
        """
        if match["code"] and self.overlaps_pair(match[0]):
            return match[0]  # Backticks on both sides of a document's tag are just text.
        if not match["address"]:
            return self.protect_match(match)
        text, rest = ADDRESS_AND_REST.fullmatch(match[0]).groups()
        for start, end in reversed(patterns.link_ranges(text)):
            if not text[:start].endswith(INSIDE_PATH_OR_PLACEHOLDER):
                text = text[:start] + self.add("link", text[start:end]) + text[end:]
        return text + patterns.MARKUP.sub(
            lambda inner: inner[0] if inner["address"] else self.protect_match(inner), rest
        )

    def pair_html_tags(self, text: str) -> None:
        """Make partners of each `</b>` and the last open `<b>`, among the text's stand-ins.

        A tag that finds no partner is later treated like a placeholder.
        """
        unclosed: list[tuple[str, str]] = []  # The name and the stand-in of each.
        for stand_in in STAND_IN.findall(text):
            span = self.spans.get(stand_in)
            if not span or span.kind != "tag" or not (tag := TAG_NAME.match(span.text)):
                continue
            name = tag["name"].lower()
            if not tag["slash"]:
                if not span.text.endswith("/>"):
                    unclosed.append((name, stand_in))
            elif name in dict(unclosed[-MOST_UNCLOSED_TAGS:]):
                while unclosed[-1][0] != name:  # Those opened since, such as <br>, never close.
                    unclosed.pop()
                _, opening = unclosed.pop()
                self.make_partners(opening, stand_in, "tag")

    def pair_markdown_links(self, text: str) -> str:
        """Make a pair of tags of each link's `[` or `![` and its `](address)`, which is a span."""
        characters = list(text)
        open_brackets: list[int] = []
        for index, character in enumerate(text):
            span = self.spans.get(character)
            if character == "[":
                open_brackets.append(index)
            elif span and span.kind == "link_target" and open_brackets:
                start = open_brackets.pop()
                is_image = text[start - 1 : start] == "!"
                if is_image:
                    characters[start - 1] = ""
                characters[start] = self.add("tag", "![" if is_image else "[")
                self.make_partners(characters[start], character, "tag")
        return "".join(characters)

    def protect_emphasis(self, match: regex.Match[str]) -> str:
        """Make a pair of tags of the marks in a match such as `**bold**`."""
        return self.protect_pair(match["mark"], match["inside"], match["mark"], "tag")

    def protect_brackets(self, match: regex.Match[str]) -> str:
        """Make a pair of spans of the brackets in a match such as `(an aside)`."""
        return self.protect_pair(match[0][0], match[0][1:-1], match[0][-1], "bracket")

    def protect_pair(self, opening: str, inside: str, closing: str, kind: SpanKind) -> str:
        """Make partners of two marks around a text, unless they would overlap another pair."""
        if self.overlaps_pair(inside):
            return opening + inside + closing
        first = self.add(kind, opening)
        last = self.add(kind, closing)
        self.make_partners(first, last, kind)
        return first + inside + last

    def overlaps_pair(self, text: str) -> bool:
        """Whether the text holds one half of a pair of tags or brackets without the other."""
        for stand_in in STAND_IN.findall(text):
            span = self.spans.get(stand_in) or self.earlier_spans[stand_in]
            if span.partner and span.partner not in text:
                return True
        return False

    def protect_terms(self, text: str, glossary: Glossary) -> str:
        """Make a span of each term of the glossary, from the right, so that offsets stay true."""
        for start, end, term, targets in reversed(glossary.find(text)):
            text = text[:start] + self.add("term", text[start:end], targets, term) + text[end:]
        return text

    def protect_unknown(self, text: str, vocabulary: Vocabulary) -> str:
        """Make a span of each sign or word that the model can't read, and so can't copy."""

        def protect(match: regex.Match[str]) -> str:
            if not vocabulary.lacks(match[0]):
                return match[0]
            is_prefix = match[0] in PREFIX_SIGNS and text[match.end() : match.end() + 1].isalpha()
            return self.add("prefix" if is_prefix else "unknown", match[0])

        return patterns.WORD_OR_SIGN.sub(protect, text)
