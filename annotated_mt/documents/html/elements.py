"""Follows which HTML elements are open, and so what each tag or text is to the sentence around it.

A tag of an inline element, such as `<b>`, becomes a code within the sentence. Any other tag ends
the sentence. An element that must not be translated, such as `<code>`, is called protected here,
and becomes a single code with all that is in it. The data of each code is its HTML, as a list of
`LazyText`.
"""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import regex

from annotated_mt.documents.codes import Chunk, Code, Kind, merge_strings, split_strings
from annotated_mt.documents.html.attributes import (
    LazyText,
    StartTag,
    evaluate_lazy_text,
    is_computed,
    language_values,
    utf8_values,
    visible_attributes,
)
from annotated_mt.documents.html.controls import separate_controls, separate_menu_links
from annotated_mt.documents.html.names import (
    CODE_ELEMENTS,
    ENDED_BY,
    ICON_ELEMENT,
    ICON_NAME,
    INLINE_ELEMENTS,
    UNREAD_ELEMENTS,
    inline_kind,
    is_empty_element,
    is_inline,
)
from annotated_mt.documents.html.text import CODE_IN_TEXT, escape, spellings_in, text_chunks
from annotated_mt.documents.html.tokens import HtmlToken
from annotated_mt.documents.passage import Job, Passage, with_layout_codes


class OpenElement(NamedTuple):
    """An element whose end has not come yet. Its depth is its index among the open elements."""

    name: str
    translate: bool = True  # It is False within `translate="no"` and `class="notranslate"`.
    is_foreign: bool = False  # Its `lang` is not the source language.
    is_code: bool = False  # It is one of the `CODE_ELEMENTS`, or lies in one.
    is_in_select: bool = False  # It is a `<select>` or lies in one.
    # The index, among the open elements, of the innermost that is not inline. It may be this one.
    nearest_block_index: int = 0

    @property
    def is_translated(self) -> bool:
        """Whether its content is translated, and so is not code, foreign, or marked to stay."""
        return self.translate and not self.is_code and not self.is_foreign

    @property
    def is_protected(self) -> bool:
        """Whether its content is kept out of the sentence around it, as one code.

        That includes a `<select>`, each of whose options is a passage by itself.
        """
        return self.is_in_select or not self.is_translated


class PassageCollector:
    """Is given a document's tags and texts in order, and makes passages of them."""

    def __init__(
        self, job: Job, ascii_only: bool = False, code_in_text: regex.Pattern[str] = CODE_IN_TEXT
    ) -> None:
        """Start before a document's first tag, with no element open and no passage collected."""
        self.job = job
        self.code_in_text = code_in_text  # It finds what is copied in the text between tags.
        # Whether to write other characters as `&#228;`, since nothing says that the page is UTF-8.
        self.ascii_only = ascii_only
        self.passages: list[Passage] = []
        self.chunks: list[Chunk] = []  # Those of the passage that is being read.
        self.sources: list[LazyText] = []  # Its HTML, for if it stays untranslated.
        self.spellings: dict[str, str] = {}  # The characters that it writes as references.
        self.open_elements = [OpenElement("")]  # The first stands for the document itself.
        self.open_counts = Counter[str]()  # By name, so that a stray end tag needs no search.
        self.protected: Code | None = None  # The code that is gathering protected content.
        self.protected_depth = 0  # The depth of the inline element that began that code, or 0.

    def add(self, chunk: Chunk, source: list[LazyText]) -> None:
        """Add text or markup to the passage that is being read.

        Inside an element that must not be translated, such as `<code>`, the chunk's HTML, `source`,
        is added to the one code that stands for all of that element instead.
        """
        self.sources += source
        if not self.open_elements[-1].is_protected:
            self.protected = None
            self.chunks.append(chunk)
            return
        if self.protected is None:
            self.protected = Code(Kind.STOP, [])
            self.protected_depth = 0
            self.chunks.append(self.protected)
        self.protected.data += source

    def add_text(self, token: HtmlToken) -> None:
        """Add a text as it is written in HTML, with a code for each piece of template code."""
        element = self.open_elements[-1]
        if element.is_in_select and element.is_translated:
            self.add("", [self.separate_text(token.source, token.line)])
        elif element.is_protected:
            self.add("", [token.source])
            if self.protected and element.name in UNREAD_ELEMENTS:
                self.protected.unread += token.source + "\n"
        else:
            self.protected = None
            self.chunks += with_lazy_data(text_chunks(token.source, self.code_in_text))
            self.sources.append(token.source)
            self.spellings |= spellings_in(token.source)

    def separate_text(
        self, source: str, line: int, attribute: str = "", quote: str = ""
    ) -> LazyText:
        """Make a passage of a text that is no part of the sentence around it, such as an `alt`.

        The result gives its HTML once it is translated. For an `attribute`, that is its value with
        the `quote` that it had, if any.
        """
        chunks = text_chunks(source)
        spellings = spellings_in(source)
        new_quote = ""
        if attribute:
            chunks = split_strings(chunks, with_layout_codes)
            new_quote = quote or '"'
            spellings.setdefault(new_quote, "&quot;" if new_quote == '"' else "&#39;")
        passage = Passage(with_lazy_data(chunks), line, attribute)
        if not passage.fragments and not passage.problems:
            return quote + source + quote
        self.passages.append(passage)

        def write() -> str:
            """The translation, escaped and in its quotes, or else the source."""
            if not passage.is_changed:
                return quote + source + quote
            return new_quote + self.translated_html(passage, [source], spellings) + new_quote

        return write

    def take_chunks(self) -> list[Chunk]:
        """Return the text and markup gathered since the last passage, and start an empty list."""
        chunks = self.chunks
        self.chunks = []
        self.sources = []
        self.spellings = {}
        self.protected = None
        return merge_strings(chunks)

    def end_passage(self, line: int, may_be_menu: bool = False) -> Passage:
        """Make a passage of the text and markup gathered so far, record it and return it.

        `line` is where it starts in the file. With `may_be_menu`, links with no words between them
        are translated one by one.
        """
        chunks = self.take_chunks()
        separate_controls(chunks)
        if may_be_menu:
            separate_menu_links(chunks)
        passage = Passage(chunks, line)
        self.passages.append(passage)
        return passage

    def add_markup(self, token: HtmlToken, option_value: str = "") -> None:
        """Add an HTML token that is not text to the passage, and open or close its element.

        A comment may lie inside a sentence, while an end tag with no open element ends the
        sentence. An `<option>` that is translated gets `option_value` if it has no value.
        """
        if token.kind == "start":
            self.start_element(StartTag(token), option_value)
        elif token.kind == "end" and self.open_counts[token.name]:
            self.end_element(token)
        else:
            kind = Kind.GAP if token.kind == "other" else Kind.STOP
            self.add(Code(kind, [token.source]), [token.source])

    def start_element(self, tag: StartTag, option_value: str) -> None:
        """Handle an HTML start tag: open its element, and add the tag to the passage as a code.

        The code of an inline tag lies within the sentence, and any other ends it. `self.protected`
        is the one code that gathers the content of an element that must not be translated.
        """
        self.close_elements_ended_by(tag.name)
        parent = self.open_elements[-1]
        depth = len(self.open_elements)
        element = self.new_element(tag)
        values = self.new_attribute_values(tag, element.is_translated)
        if (
            option_value
            and element.is_translated
            and not re.search(r"(?i)[\s:]value\b|ngvalue", tag.source)
        ):
            values["value"] = option_value
        source = tag.with_values(values)
        # Only now does a code element count as code, since its `title` is prose all the same.
        if tag.name in CODE_ELEMENTS:
            element = element._replace(is_code=True)
        self.open_elements.append(element)
        self.open_counts[tag.name] += 1

        is_in_sentence = is_inline(tag.name) and not parent.is_protected
        if not parent.is_protected:
            self.protected = None  # Two protected elements in a row get a code each.
        kind = inline_kind(tag) if is_in_sentence else Kind.STOP
        is_icon = ICON_ELEMENT.fullmatch(f"{tag.name} {tag.lowercase_value('class')}".strip())
        self.add(Code(kind, source, tag.name, role="icon" if is_icon else ""), source)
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
        if is_computed(tag, "lang") or is_computed(tag, "xml:lang"):
            language = ""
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
        index = len(self.open_elements)  # Where the new element will stand among the open ones.
        return OpenElement(
            name=tag.name,
            translate=translate,
            is_foreign=is_foreign,
            is_code=parent.is_code,
            is_in_select=parent.is_in_select or tag.name == "select",
            nearest_block_index=parent.nearest_block_index
            if tag.name in INLINE_ELEMENTS
            else index,
        )

    def new_attribute_values(self, tag: StartTag, is_translated: bool) -> dict[str, LazyText]:
        """New values, in quotes, for the attributes of a tag that translation changes.

        Those are texts, languages and charsets. Each text, such as an image's `alt`, is added to
        the passages, and its value is a function that gives the translation later. Unless the
        element `is_translated`, only a charset changes.
        """
        values: dict[str, LazyText] = {}
        if is_translated:
            for name in visible_attributes(tag):
                attribute = tag.attributes[name]
                values[name] = self.separate_text(attribute.source, tag.line, name, attribute.quote)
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
        is_in_sentence = is_inline(tag.name) and not parent.is_protected
        kind = Kind.CLOSE if is_in_sentence else Kind.STOP
        self.add(Code(kind, [tag.source], tag.name), [tag.source])
        if is_in_sentence and not self.protected:
            self.merge_wordless_element()
        self.close_from(depth, has_end_tag=True)

    def merge_wordless_element(self) -> None:
        """If the inline element that has just ended is empty or an icon, make one code of it.

        That code then goes between words, as an image does.
        """
        *before, end = self.chunks[-3:]
        name = before.pop() if before and isinstance(before[-1], str) else ""
        start = before[-1] if before else ""
        assert isinstance(end, Code) and isinstance(name, str)
        if not (isinstance(start, Code) and start.kind is Kind.OPEN and start.name == end.name):
            return
        if not name or (start.role == "icon" and ICON_NAME.fullmatch(name)):
            whole = Code(Kind.GAP, [*start.data, name, *end.data], start.name)
            self.chunks[-3 if name else -2 :] = [whole]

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

    def translated_html(
        self, passage: Passage, sources: list[LazyText], spellings: Mapping[str, str]
    ) -> str:
        """A passage's translation as HTML, or its `sources` if it has none.

        Its text is escaped with these `spellings`, and its codes are as they were written.
        """
        if not passage.is_changed:
            return evaluate_lazy_text(sources)
        return evaluate_lazy_text(
            escape(chunk, spellings, self.ascii_only)
            if isinstance(chunk, str)
            else evaluate_lazy_text(chunk.data)
            for chunk in passage.translation
        )


def with_lazy_data(chunks: list[Chunk]) -> list[Chunk]:
    """The chunks without empty strings, and with each code's text in a list, as a tag's HTML is."""
    return [
        replace(chunk, data=[chunk.data]) if isinstance(chunk, Code) else chunk
        for chunk in merge_strings(chunks)
    ]
