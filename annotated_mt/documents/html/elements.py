"""Follows which HTML elements are open, and so what each tag or text is to the sentence around it.

A tag of an inline element, such as `<b>`, becomes a code within the sentence. Any other tag ends
the sentence. An element that must not be translated, such as `<code>`, is called protected here,
and becomes a single code with all that is in it. The data of each code is its HTML, as a list of
`LazyText`.
"""

import html
from collections import Counter
from functools import partial
from typing import NamedTuple

from annotated_mt.documents.codes import Chunk, Code, Kind
from annotated_mt.documents.html.attributes import (
    LazyText,
    StartTag,
    language_values,
    utf8_values,
    visible_attributes,
)
from annotated_mt.documents.html.tokens import RAW_TEXT_ELEMENTS, HtmlToken
from annotated_mt.documents.passage import Job, Passage, with_layout_codes


def name_set(names: str) -> frozenset[str]:
    return frozenset(names.split())


# The elements that hold no prose: code, drawings, formulas and hints on pronunciation.
CODE_ELEMENTS = name_set("code kbd samp var tt pre svg math rt rp") | (
    set(RAW_TEXT_ELEMENTS) - {"title"}
)
# The elements that can stand within a sentence.
INLINE_ELEMENTS = name_set(
    "a abbr acronym b bdi bdo big br cite code data del dfn em font i img ins kbd mark math nobr q "
    "rp rt ruby s samp small span strike strong sub sup svg time tt u var wbr"
)
# The elements that have no content and no end tag.
VOID_ELEMENTS = name_set("area base br col embed hr img input link meta param source track wbr")
# For each element whose end tag may be left out, the start tags that end it.
ENDED_BY = {
    "p": name_set(
        "address article aside blockquote dd details div dl dt fieldset figure footer form h1 h2 "
        "h3 h4 h5 h6 header hr li main menu nav ol p pre section table td th tr ul"
    ),
    "li": name_set("li"),
    "option": name_set("option optgroup"),
    "tr": name_set("tr tbody tfoot"),
    "head": name_set("body"),
    "dt": name_set("dt dd"),
    "dd": name_set("dt dd"),
    "td": name_set("td th tr tbody tfoot"),
    "th": name_set("td th tr tbody tfoot"),
}


class OpenElement(NamedTuple):
    """An element whose end has not come yet. Its depth is its index among the open elements."""

    name: str
    translate: bool = True  # It is False within `translate="no"` and `class="notranslate"`.
    is_foreign: bool = False  # Its `lang` is not the source language.
    is_code: bool = False  # It is one of the `CODE_ELEMENTS`, or lies in one.
    # The index, among the open elements, of the innermost that is not inline. It may be this one.
    nearest_block_index: int = 0

    @property
    def is_protected(self) -> bool:
        """Whether its content must not be translated: it is code, foreign, or marked so."""
        return self.is_code or self.is_foreign or not self.translate


class PassageCollector:
    """Is given a document's tags and texts in order, and makes passages of them."""

    def __init__(self, job: Job, ascii_only: bool = False) -> None:
        """Start before a document's first tag, with no element open and no passage collected."""
        self.job = job
        # Whether to write other characters as `&#228;`, since nothing says that the page is UTF-8.
        self.ascii_only = ascii_only
        self.passages: list[Passage] = []
        self.chunks: list[Chunk] = []  # Those of the passage that is being read.
        self.open_elements = [OpenElement("")]  # The first stands for the document itself.
        self.open_counts = Counter[str]()  # By name, so that a stray end tag needs no search.
        self.protected: Code | None = None  # The code that is gathering protected content.
        self.protected_depth = 0  # The depth of the inline element that began that code, or 0.

    def add(self, chunk: Chunk, source: list[LazyText]) -> None:
        """Add text or markup to the passage that is being read.

        Inside an element that must not be translated, such as `<code>`, the chunk's HTML, `source`,
        is added to the one code that stands for all of that element instead.
        """
        if not self.open_elements[-1].is_protected:
            self.protected = None
            self.chunks.append(chunk)
            return
        if self.protected is None:
            self.protected = Code(Kind.STOP, [])
            self.protected_depth = 0
            self.chunks.append(self.protected)
        self.protected.data += source

    def take_chunks(self) -> list[Chunk]:
        """Return the text and markup gathered since the last passage, and start an empty list."""
        chunks = self.chunks
        self.chunks = []
        self.protected = None
        return chunks

    def end_passage(self, line: int) -> Passage:
        """Make a passage of the text and markup gathered so far, record it and return it.

        `line` is where it starts in the file.
        """
        passage = Passage(self.take_chunks(), line)
        self.passages.append(passage)
        return passage

    def add_markup(self, token: HtmlToken) -> None:
        """Add an HTML token that is not text to the passage, and open or close its element.

        A comment may lie inside a sentence, while an end tag with no open element ends the
        sentence.
        """
        if token.kind == "start":
            self.start_element(StartTag(token))
        elif token.kind == "end" and self.open_counts[token.name]:
            self.end_element(token)
        else:
            kind = Kind.GAP if token.kind == "other" else Kind.STOP
            self.add(Code(kind, [token.source]), [token.source])

    def start_element(self, tag: StartTag) -> None:
        """Handle an HTML start tag: open its element, and add the tag to the passage as a code.

        The code of an inline tag lies within the sentence, and any other ends it. `self.protected`
        is the one code that gathers the content of an element that must not be translated.
        """
        self.close_elements_ended_by(tag.name)
        parent = self.open_elements[-1]
        depth = len(self.open_elements)
        element = self.new_element(tag)
        source = tag.with_values(self.new_attribute_values(tag, element.is_protected))
        # Only now does a code element count as code, since its `title` is prose all the same.
        if tag.name in CODE_ELEMENTS:
            element = element._replace(is_code=True)
        self.open_elements.append(element)
        self.open_counts[tag.name] += 1

        is_in_sentence = tag.name in INLINE_ELEMENTS and not parent.is_protected
        if not parent.is_protected:
            self.protected = None  # Two protected elements in a row get a code each.
        kind = inline_kind(tag) if is_in_sentence else Kind.STOP
        self.add(Code(kind, source, tag.name), source)
        if self.protected and is_in_sentence:
            self.protected_depth = depth
        if is_empty_element(tag):
            self.close_from(depth)

    def close_elements_ended_by(self, start_tag: str) -> None:
        """Close the open elements that a start tag ends, as an `<li>` ends the one before it.

        Such end tags may be left out in HTML. Inline elements that are still open inside the block
        close with it.
        """
        while True:
            block_index = self.open_elements[-1].nearest_block_index
            block = self.open_elements[block_index]
            if start_tag not in ENDED_BY.get(block.name, ()):
                return
            self.close_from(block_index)

    def new_element(self, tag: StartTag) -> OpenElement:
        """Describe the HTML element that a tag starts, including whether to translate its content.

        It inherits from its parent what the tag does not say. An `<html>` tag whose language is not
        the model's source raises an error.
        """
        parent = self.open_elements[-1]
        language = tag.lowercase_value("lang") or tag.lowercase_value("xml:lang")
        if tag.name == "html":
            self.job.check_languages(tag.line, source=language)
        if "notranslate" in tag.lowercase_value("class").split():
            translate = False
        elif "translate" in tag.attributes:
            translate = tag.lowercase_value("translate") != "no"
        else:
            translate = parent.translate
        is_foreign = parent.is_foreign
        if language:
            is_foreign = not self.job.is_source(language)
        is_inline = tag.name in INLINE_ELEMENTS
        index = len(self.open_elements)  # Where the new element will stand among the open ones.
        return OpenElement(
            name=tag.name,
            translate=translate,
            is_foreign=is_foreign,
            is_code=parent.is_code,
            nearest_block_index=parent.nearest_block_index if is_inline else index,
        )

    def new_attribute_values(self, tag: StartTag, is_protected: bool) -> dict[str, LazyText]:
        """New values, in quotes, for the attributes of a tag that translation changes.

        Those are texts, languages and charsets. Each text, such as an image's `alt`, is added to
        the passages, and its value is a function that gives the translation later. If the element
        `is_protected` from translation, only a charset changes.
        """
        values: dict[str, LazyText] = {}
        if not is_protected:
            for name in visible_attributes(tag):
                passage = Passage(with_layout_codes(tag.attributes[name].value), tag.line, name)
                self.passages.append(passage)
                if passage.fragments:
                    values[name] = partial(self.translated_value, passage)
            values.update(language_values(tag, self.job.tgt))
        for name, value in utf8_values(tag).items():
            self.ascii_only = False  # The page will say that it is UTF-8.
            if not tag.lowercase_value(name).endswith("utf-8"):
                values[name] = value
        return values

    def end_element(self, tag: HtmlToken) -> None:
        """Add an HTML end tag to the passage, and close the innermost open element of its name."""
        depth = len(self.open_elements) - 1
        while self.open_elements[depth].name != tag.name:
            depth -= 1
        parent = self.open_elements[depth - 1]
        is_in_sentence = tag.name in INLINE_ELEMENTS and not parent.is_protected
        kind = Kind.CLOSE if is_in_sentence else Kind.STOP
        self.add(Code(kind, [tag.source], tag.name), [tag.source])
        # An inline element with nothing in it, such as an icon, goes between words as one code.
        if is_in_sentence and not self.protected and len(self.chunks) > 1:
            before = self.chunks[-2]
            if isinstance(before, Code) and before.kind is Kind.OPEN and before.name == tag.name:
                self.chunks[-2:] = [Code(Kind.GAP, [*before.data, tag.source], tag.name)]
        self.close_from(depth, has_end_tag=True)

    def close_from(self, depth: int, has_end_tag: bool = False) -> None:
        """Close `open_elements[depth]`, and all the HTML elements within it.

        Content that must not be translated is gathered in one code, `self.protected`, which at
        first ends the sentence. If it turns out to be one whole inline element, such as
        `<code>ls</code>`, it is changed here so that it may move in the sentence like a word.
        """
        is_whole = has_end_tag or depth == len(self.open_elements) - 1
        if self.protected and depth == self.protected_depth and is_whole:
            is_icon = self.open_elements[depth].name == "svg"
            self.protected.kind = Kind.GAP if is_icon else Kind.WORD
        self.open_counts.subtract(element.name for element in self.open_elements[depth:])
        del self.open_elements[depth:]

    def translated_value(self, passage: Passage) -> str:
        """The translation of an attribute's text, escaped and in quotes."""
        text = "".join(
            chunk if isinstance(chunk, str) else chunk.data for chunk in passage.translation
        )
        return '"' + self.escape(text).replace('"', "&quot;") + '"'

    def escape(self, text: str) -> str:
        """Text as HTML, with `&nbsp;` for a no-break space, which can't be told from a space.

        With `ascii_only`, every character outside ASCII is written as a reference.
        """
        text = html.escape(text, quote=False).replace("\u00a0", "&nbsp;")
        return text.encode("ascii", "xmlcharrefreplace").decode() if self.ascii_only else text


def is_empty_element(tag: StartTag) -> bool:
    """Whether a start tag will have no end tag, as it closes itself or is one like `<br>`.

    The slash in `<a href=x/>` does not close the tag, but is a part of the link.
    """
    is_self_closing = tag.source.endswith(("'/>", '"/>', " />", f"{tag.name}/>"))
    return is_self_closing or tag.name in VOID_ELEMENTS


def inline_kind(tag: StartTag) -> Kind:
    """The kind of code for an inline start tag: a line break, a gap between words, or an opening.

    An element with no content, such as an image, is a gap.
    """
    if tag.name == "br":
        return Kind.BREAK
    return Kind.GAP if is_empty_element(tag) else Kind.OPEN
