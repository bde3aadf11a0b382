"""The attributes of HTML tags: which of them a translation changes, and how they are replaced."""

import html
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from babel import Locale, UnknownLocaleError

from annotated_mt.documents.html.text import masked
from annotated_mt.documents.html.tokens import HtmlToken
from annotated_mt.languages import language_code

ATTRIBUTE = re.compile(
    r"""[\s/](?P<name>[^\s/>=]++)(?:\s*=\s*(?P<value>"[^"]*"|'[^']*'|[^\s>]*))?"""
)
# The attributes that people see or hear, on whichever element they are.
VISIBLE_ATTRIBUTES = ("alt", "title", "placeholder", "aria-label", "label")
# The `<meta>` elements whose content a search engine or the preview of a link shows.
VISIBLE_METADATA = (
    "description",
    "og:title",
    "og:description",
    "twitter:title",
    "twitter:description",
)

# A part of the output. One that needs a translation can't be known while the page is being read,
# so it is a function, which is called when the page is written.
LazyText = str | Callable[[], str]


class Attribute(NamedTuple):
    source: str  # The value as it is written, without its quotes.
    quote: str  # It is empty if the value has none.
    start: int  # Where the value stands in the tag's source, with its quotes.
    end: int


class StartTag:
    """A start tag with those of its attributes that have a value."""

    def __init__(self, token: HtmlToken) -> None:
        """Parse the attributes of a start tag, and note where each value stands in its source."""
        self.name = token.name
        self.source = token.source
        self.line = token.line
        self.attributes: dict[str, Attribute] = {}
        for match in ATTRIBUTE.finditer(masked(token.source)):
            if match["value"]:
                start, end = match.span("value")
                written = token.source[start:end]
                quote = written[0] if written[0] in "\"'" else ""
                attribute = Attribute(written[1:-1] if quote else written, quote, start, end)
                # Of two attributes with one name, browsers use the first.
                self.attributes.setdefault(match["name"].lower(), attribute)

    def lowercase_value(self, name: str, default: str = "") -> str:
        """An attribute's value, trimmed and in lower case, or `default` if the tag lacks it.

        This is for attributes in which case and spaces mean nothing, such as `type` and `lang`.
        """
        if name not in self.attributes:
            return default
        return html.unescape(self.attributes[name].source).strip().lower()

    def with_values(self, new_values: Mapping[str, LazyText]) -> list[LazyText]:
        """The tag's HTML in parts, with new values for some attributes and the rest as it was.

        The values include their quotes, and may be functions that give a translation later. An
        attribute that the tag lacks is added right after the tag's name.
        """
        copied_to = len(f"<{self.name}")
        parts: list[LazyText] = [self.source[:copied_to]]
        for name, value in new_values.items():
            if name not in self.attributes:
                parts += [f" {name}=", value]
        for name, attribute in self.attributes.items():
            if name in new_values:
                parts += [self.source[copied_to : attribute.start], new_values[name]]
                copied_to = attribute.end
        return [*parts, self.source[copied_to:]]


def visible_attributes(tag: StartTag) -> list[str]:
    """The names of the tag's attributes that hold text for people, and so are translated."""
    names = list(VISIBLE_ATTRIBUTES)
    is_button = tag.name == "input" and tag.lowercase_value("type") in ("button", "reset", "submit")
    if is_button and "name" not in tag.attributes:  # With a name, its value is sent to the server.
        names.append("value")
    metadata_name = tag.lowercase_value("name", default=tag.lowercase_value("property"))
    if tag.name == "meta" and metadata_name in VISIBLE_METADATA:
        names.append("content")
    return [name for name in names if name in tag.attributes]


def language_values(tag: StartTag, language: str) -> dict[str, str]:
    """New values, in quotes, for the attributes that give a translated element's language.

    `<html>` always gets a `lang`, and also a `dir` if the direction of writing changes.
    """
    quoted = f'"{html.escape(language.replace("_", "-"))}"'
    values: dict[str, str] = {
        name: quoted for name in ("lang", "xml:lang") if name in tag.attributes
    }
    if any(is_computed(tag, name) for name in ("lang", "xml:lang", "dir")):
        return {}
    if tag.name == "html":
        values["lang"] = quoted
        direction = writing_direction(language)
        if direction != tag.lowercase_value("dir", "ltr"):
            values["dir"] = f'"{direction}"'
    return values


def is_computed(tag: StartTag, name: str) -> bool:
    """Whether template code gives the value of an attribute, as in `lang="{{ language }}"`."""
    return (
        name in tag.attributes
        and masked(tag.attributes[name].source) != tag.attributes[name].source
    )


def writing_direction(language: str) -> str:
    """`ltr` or `rtl`. A language that Babel does not know is taken to run from left to right."""
    try:
        return Locale.parse(language_code(language)).text_direction
    except (ValueError, UnknownLocaleError):
        return "ltr"


def utf8_values(tag: StartTag) -> dict[str, str]:
    """New values, in quotes, that make a `<meta>` tag declare UTF-8 as the page's encoding.

    They are keyed by attribute, and there are none for a tag that declares no encoding.
    """
    values: dict[str, str] = {}
    if is_computed(tag, "charset") or is_computed(tag, "content"):
        return values
    if tag.name == "meta" and "charset" in tag.attributes:
        values["charset"] = '"utf-8"'
    if tag.name == "meta" and re.search(r";\s*charset=", tag.lowercase_value("content")):
        values["content"] = '"text/html; charset=utf-8"'
    return values


def evaluate_lazy_text(parts: Iterable[LazyText]) -> str:
    """Join the parts of some HTML output, calling those that are functions to get their text.

    Those give translations, so the document must have been translated by now.
    """
    return "".join(part if isinstance(part, str) else part() for part in parts)
