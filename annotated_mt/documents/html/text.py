"""The text between HTML's tags and in its attributes: into chunks, and back into HTML."""

import html
import html.entities
from collections.abc import Mapping

import regex

from annotated_mt.documents.codes import Chunk, Code, Kind, split_strings
from annotated_mt.documents.templates import BRACES, TEMPLATE_CODE, VALUE, with_template_codes

CDATA = r"<!\[CDATA\[(?s:.)*?(?:\]\]>|\Z)"
# What may hold quotes and angle brackets that are not HTML's, as `onclick={() => go()}` does.
NOT_HTML = regex.compile(rf"{TEMPLATE_CODE.pattern}|{CDATA}|(?<==){BRACES}")
# What is code in a text. Prose has no use for braces, while Svelte, Smarty and Razor have.
CODE_IN_TEXT = regex.compile(
    "|".join(
        [
            NOT_HTML.pattern,
            BRACES,
            r"\}\s*@?else\b[^{}\n]*\{|[{}]",
            r"(?m:(?<=^[ \t]*)@[a-z]\w*(?=[ (]|$).*)",  # A directive of Razor, Blade or Angular.
            r"(?<![\w@])@\w+(?:\.\w+)*(?:\.\w+|\((?:[^()]|\([^()]*\))*+\))",
        ]
    )
)
REFERENCE = regex.compile(r"&#?\w+;")
# How a character is written unless the source shows another way. A number is valid in XHTML too.
USUAL_SPELLINGS = {
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    "\u00a0": "&#160;",
    "{": "&#123;",  # Braces that the model wrote must not become template code.
    "}": "&#125;",
}


def masked(text: str) -> str:
    """HTML with its template code blanked out, so that a parser of HTML can't misread it.

    Each character keeps its line and column. A value becomes letters, since it may be a tag's name
    or an attribute's value, and other code becomes spaces.
    """

    def filler(code: regex.Match[str]) -> str:
        return str(regex.sub(".", "x" if VALUE.match(code[0]) else " ", code[0]))

    return str(NOT_HTML.sub(filler, text))


def text_chunks(source: str, code: regex.Pattern[str] = CODE_IN_TEXT) -> list[Chunk]:
    """Split a text as it is written in HTML into strings, and codes whose data is their source."""
    return split_strings(with_template_codes(source, code), resolve_references)


def resolve_references(source: str) -> list[Chunk]:
    """A text with characters for its references, and a code for each that HTML does not define.

    The DTD of an XHTML page may define those, as `&product;` for a name.
    """
    chunks: list[Chunk] = []
    end = 0
    for reference in REFERENCE.finditer(source):
        if reference[0][1] != "#" and reference[0][1:] not in html.entities.html5:
            chunks.append(html.unescape(source[end : reference.start()]))
            chunks.append(Code(Kind.WORD, reference[0]))
            end = reference.end()
    return [*chunks, html.unescape(source[end:])]


def spellings_in(source: str) -> dict[str, str]:
    """The characters that a text of HTML writes as references, each with its reference.

    Letters and digits of ASCII are left out, which only hide a mail address from robots.
    """
    spellings = {html.unescape(reference): reference for reference in REFERENCE.findall(source)}
    return {
        character: reference
        for character, reference in spellings.items()
        if len(character) == 1 and not regex.match(r"[ -~](?<=[\w ])", character)
    }


def escape(text: str, spellings: Mapping[str, str], ascii_only: bool) -> str:
    """Text as HTML, in which the characters in `spellings` are written as their source wrote them.

    With `ascii_only`, every other character outside ASCII is written as a reference too.
    """
    text = text.translate(str.maketrans({**USUAL_SPELLINGS, **spellings}))
    return text.encode("ascii", "xmlcharrefreplace").decode() if ascii_only else text
