"""Finding the spans of a text. Each gives way to one character, its stand-in."""

import regex

from annotated_mt.corpus.glossary import Glossary
from annotated_mt.errors import InputError
from annotated_mt.storage.usage import Usage, usage_by_unicode
from annotated_mt.translation.protect import patterns
from annotated_mt.translation.protect.typography import (
    with_known_punctuation,
    without_paste_artefacts,
)
from annotated_mt.translation.protect.values.finding import find_values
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
PIECES_OF_ESCAPES = ("apos", "quot", "▁&apos;", "▁&quot;")
ANY_LANGUAGES = usage_by_unicode("und", "und")  # With these, each value stays as it was typed.


def find_spans(
    segment: Segment,
    vocabulary: Vocabulary | None = None,
    glossary: Glossary | None = None,
    usage: Usage = ANY_LANGUAGES,
) -> tuple[str, Spans]:
    """Replace each part that must survive translation, a span, by one stand-in character.

    This returns the text, and the new spans by their stand-ins: links, code, placeholders, terms,
    numbers and so on. The order matters, since a later pattern can't see into a span: the digits of
    a link are no number, and a term inside a piece of code is not translated. With a vocabulary,
    whatever the model can't read is a span too. `usage` says how each language writes its values.
    """
    finder = SpanFinder(segment, escapes_of(vocabulary))
    text = segment.text
    is_prose = patterns.PROSE.fullmatch(text)  # Most lines are, and skip the slow patterns.
    if not is_prose:
        if ">`" in text:
            text = patterns.LABELLED_LINK.sub(finder.protect_labelled_link, text)
        text = patterns.MARKUP.sub(finder.protect_markup, text)
        finder.pair_html_tags(text)
        text = finder.pair_markdown_links(text)
        if "&" in text and not finder.escapes:
            text = patterns.ESCAPED_APOSTROPHE.sub("'", text)
        text = patterns.VERBATIM.sub(finder.protect_match, text)
        for _ in range(2):  # Emphasis may be nested, as in **very _bold_**.
            text = patterns.EMPHASIS.sub(finder.protect_emphasis, text)
    text = without_paste_artefacts(text, vocabulary)
    if glossary:
        text = finder.protect_terms(text, glossary)
    if not is_prose:
        text = finder.protect_values(text, usage)
        text = patterns.BRACKETS.sub(finder.protect_brackets, text)
    if vocabulary and not vocabulary.knows_all(text):
        text = finder.protect_unknown(text, vocabulary)
    return text, finder.spans


def escapes_of(vocabulary: Vocabulary | None) -> tuple[str, ...]:
    """The entities that are ordinary text to a model, which it may translate, add or drop.

    A tokenised corpus writes `&apos;` for an apostrophe, and so often that the vocabulary gets a
    piece for it. Without a model to ask, only quotes count as text.
    """
    if not vocabulary:
        return patterns.ESCAPED_QUOTES
    is_tokenised = any(piece in vocabulary.ids for piece in PIECES_OF_ESCAPES)
    return patterns.TOKENISER_ESCAPES if is_tokenised and vocabulary.knows_all("&;") else ()


def restore_spans(text: str, spans: Spans) -> str:
    """Replace each stand-in character by the text of its span. Any that `spans` lacks stays."""
    return STAND_IN.sub(lambda match: spans[match[0]].text if match[0] in spans else match[0], text)


def write_spans(translation: str, spans: Spans) -> str:
    """Like `restore_spans`, except that each value is written as the target language does."""
    return STAND_IN.sub(
        lambda match: spans[match[0]].written if match[0] in spans else match[0], translation
    )


def spans_of(text: str, usage: Usage = ANY_LANGUAGES) -> list[Span]:
    """The numbers, placeholders, links and other protected parts of any text, in order.

    Terms and unknown words are not among them, since those depend on a glossary and a model.
    """
    protected, spans = find_spans(Segment(STAND_IN.sub(" ", text), line=0), usage=usage)
    return [spans[stand_in] for stand_in in STAND_IN.findall(protected)]


def nth_stand_in(n: int, line: int) -> str:
    """The private-use character that takes the place of a line's n-th span, counted from 0.

    A line with too many spans is refused, and the error gives its number, `line`.
    """
    if n >= MOST_SPANS:
        raise InputError(
            f"Line {line:,} has over {MOST_SPANS:,} numbers, tags and the like. Split it."
        )
    return chr(FIRST_STAND_IN + n)


class SpanFinder:
    """Collects the spans of one segment. Its methods return their text with stand-ins in it."""

    def __init__(self, segment: Segment, escapes: tuple[str, ...]) -> None:
        self.escapes = escapes  # The entities that stay in the text.
        self.line = segment.line
        self.earlier_spans = segment.spans
        self.spans: dict[str, Span] = {}

    def add(self, kind: SpanKind, text: str, targets: tuple[str, ...] = (), term: str = "") -> str:
        """Record a protected part of the text, and return the stand-in character that replaces it.

        Spans that this finder found earlier inside `text` become a part of the new one. For a
        glossary term, `targets` are its translations and `term` is its spelling in the glossary.
        """
        stand_in = nth_stand_in(len(self.earlier_spans) + len(self.spans), self.line)
        text = restore_spans(text, self.spans)
        span = Span(kind, text, targets, term, keeps_order=self.takes_argument(kind, text))
        self.spans[stand_in] = span
        return stand_in

    def takes_argument(self, kind: SpanKind, text: str) -> bool:
        """Whether a span is a placeholder with no name, or holds one, as `<a href="%s">` does."""
        if kind == "placeholder":
            return bool(patterns.UNNAMED.fullmatch(text))
        inline_tags = (self.earlier_spans[stand_in] for stand_in in STAND_IN.findall(text))
        return bool(patterns.INNER_UNNAMED.search(text)) or any(
            tag.keeps_order for tag in inline_tags
        )

    def make_partners(self, opening: str, closing: str, kind: SpanKind) -> None:
        """Record that the spans of two stand-in characters are a pair of tags or brackets."""
        self.spans[opening] = self.spans[opening]._replace(kind=kind, partner=closing, opens=True)
        self.spans[closing] = self.spans[closing]._replace(kind=kind, partner=opening)

    def protect_match(self, match: regex.Match[str]) -> str:
        """Record a regex match as a span, and return the stand-in character that replaces it.

        The name of the group that matched is the span's kind.
        """
        kind = next(name for name, text in match.groupdict().items() if text is not None)
        if kind == "entity":
            return match[0] if match[0] in self.escapes else self.add("placeholder", match[0])
        return self.add(kind, match[0])

    def protect_values(self, text: str, usage: Usage) -> str:
        """The text with a stand-in character for each value and code, which is made a span."""
        if not patterns.ANY_DIGIT.search(text):
            return text
        parts = []
        copied_to = 0
        for start, end, value in find_values(text, usage):
            if text[start - 2 : end + 1] in self.escapes:  # The digits of &#124; are no number.
                continue
            stand_in = self.add("number" if value else "code", text[start:end])
            self.spans[stand_in] = self.spans[stand_in]._replace(value=value)
            parts += [text[copied_to:start], stand_in]
            copied_to = end
        return "".join([*parts, text[copied_to:]])

    def protect_markup(self, match: regex.Match[str]) -> str:
        """The text of a match of `patterns.MARKUP`, with stand-ins for its code, tags and links.

        Each of those is recorded as a span. The group "address" is only a word that may hold links,
        and linkify finds where they are.
        """
        if (match["code"] or match["tag"]) and self.overlaps_pair(match[0]):
            return match[0]  # Backticks or quotes on both sides of a document's tag are just text.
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
        """Record each `</b>` and the last open `<b>` as a pair. `text` has a stand-in for each tag.

        A tag that finds no partner is later treated like a placeholder.
        """
        unclosed: list[tuple[str, str]] = []  # The name and the stand-in of each.
        for stand_in in STAND_IN.findall(text):
            span = self.spans.get(stand_in)
            if not span or span.kind != "tag":
                continue
            tag = TAG_NAME.match(span.text)
            if not tag:  # It is an HTML comment, or a half of a labelled link.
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
        """The text with a stand-in character for the `[` or `![` that opens each Markdown link.

        The link's `](address)` has one already. The two are recorded as a pair of tags, so that
        they end up around the translation of the link's text.
        """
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

    def protect_labelled_link(self, match: regex.Match[str]) -> str:
        """The text of a match of `patterns.LABELLED_LINK`, with a pair of tags around its words."""
        return self.protect_pair(match["opening"], match["words"], match["closing"], "tag")

    def protect_emphasis(self, match: regex.Match[str]) -> str:
        """The text of a match such as `**bold**`, with its marks protected as a pair of tags."""
        return self.protect_pair(match["mark"], match["inside"], match["mark"], "tag")

    def protect_brackets(self, match: regex.Match[str]) -> str:
        """The text of a match such as `(an aside)`, with its brackets protected as a pair."""
        return self.protect_pair(match[0][0], match[0][1:-1], match[0][-1], "bracket")

    def protect_pair(self, opening: str, inside: str, closing: str, kind: SpanKind) -> str:
        """`inside` between two stand-in characters, for marks that are recorded as a pair of spans.

        If the pair would overlap another, nothing is recorded, and the marks stay as they are.
        """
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
        """The text with a stand-in character for each glossary term, which is recorded as a span.

        The terms are replaced from the right, so that the offsets of the others stay true.
        """
        for start, end, term, targets in reversed(glossary.find(text)):
            text = text[:start] + self.add("term", text[start:end], targets, term) + text[end:]
        return text

    def protect_unknown(self, text: str, vocabulary: Vocabulary) -> str:
        """The text with a stand-in character for each sign or word that the model can't read.

        The model could not copy those either, so they are recorded as spans, to be put back later.
        """

        def protect(match: regex.Match[str]) -> str:
            """The matched word or sign if the model can read it, and else a new span's stand-in."""
            if not vocabulary.lacks(with_known_punctuation(match[0], vocabulary)):
                return match[0]
            is_prefix = match[0] in PREFIX_SIGNS and text[match.end() : match.end() + 1].isalpha()
            is_prefix = is_prefix and not vocabulary.can_spell(match[0])  # Else it is shown first.
            return self.add("prefix" if is_prefix else "unknown", match[0])

        return patterns.WORD_OR_SIGN.sub(protect, text)
