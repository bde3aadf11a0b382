"""What the name of an HTML element says about its content, and about its place in a sentence."""

import re

from annotated_mt.documents.codes import Kind
from annotated_mt.documents.html.attributes import StartTag
from annotated_mt.documents.html.controls import is_control
from annotated_mt.documents.html.tokens import RAW_TEXT_ELEMENTS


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
# The elements that are copied, though readers may see their text.
UNREAD_ELEMENTS = name_set("textarea text tspan iframe noframes noembed")
# A font of icons shows a picture for a name such as `home`. An element's name or class tells so.
ICON_ELEMENT = re.compile(r"\S+-icon(?: .*)?|(?:i|span) .*(?:icon|symbol).*", re.DOTALL)
ICON_NAME = re.compile(r"\s*[a-z\d_-]+\s*")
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


def is_inline(name: str) -> bool:
    """Whether an element of this name can stand within a sentence."""
    return name in INLINE_ELEMENTS or is_control(name)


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
