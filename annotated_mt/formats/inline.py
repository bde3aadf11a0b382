"""The text of a TMX or XLIFF segment, without its inline codes.

An inline code is an element that stands for the markup of the document that was translated, such
as the start of bold text, a line break or a placeholder.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import regex

from annotated_mt.formats.xmlfile import local_name
from annotated_mt.languages import UNSPACED

# These codes open or close formatting, which may start in the middle of a word.
PAIRED_CODES = {"bpt", "ept", "it", "bx", "ex", "sc", "ec", "sm", "em"}
# These codes stand for a thing of their own, such as an image, and so separate two words.
STANDALONE_CODES = {"ph", "ut", "x"}
# A paired code separates two words too, if the HTML in it starts or ends a block.
BLOCK_TAG = regex.compile(r"</?(?:br|p|div|li|td|th|tr|h\d)\b", regex.IGNORECASE)
# The end of one word and the start of the next, in a script that puts spaces between words.
WORDS_TOUCH = regex.compile(rf"(?![{UNSPACED}])[\w.,;:!?…%)\]”»](?![{UNSPACED}])[\w(\[„«¿¡]")


class InlineCode(NamedTuple):
    separates_words: bool


def segment_text(segment: Any) -> tuple[str, int]:
    """The plain text of a TMX or XLIFF segment, and the number of inline codes left out of it.

    An inline code is a child element that stands for markup, such as bold type. Leaving one out
    neither joins two words (`one<ph/>two`) nor doubles a space (`one <ph/> two`): both give `one
    two`.
    """
    if len(segment) == 0:  # It has no child elements.
        return segment.text or "", 0
    texts: list[str] = []
    code_count = 0
    codes_since_text: list[InlineCode] = []
    for part in texts_and_codes(segment):
        if isinstance(part, InlineCode):
            code_count += 1
            codes_since_text.append(part)
        elif part:
            if texts and codes_since_text:
                seam = texts[-1][-1] + part[0]
                is_separated = any(code.separates_words for code in codes_since_text)
                if seam == "  ":
                    texts[-1] = texts[-1][:-1]
                elif is_separated and WORDS_TOUCH.match(seam):
                    texts.append(" ")
            texts.append(part)
            codes_since_text = []
    return "".join(texts), code_count


def texts_and_codes(element: Any) -> Iterator[str | InlineCode]:
    """Yield the texts in a TMX or XLIFF element, and an `InlineCode` for each piece of markup.

    They come in reading order, and a text may be empty.
    """
    yield element.text or ""
    for child in element:
        tag = local_name(child)
        if tag in STANDALONE_CODES:
            yield InlineCode(separates_words=True)
        elif tag in PAIRED_CODES:
            yield InlineCode(separates_words=bool(BLOCK_TAG.match(child.text or "")))
        elif tag == "cp":
            # XLIFF 2 writes the control characters that XML forbids as <cp hex="1B">.
            digits = child.get("hex", "")
            is_control_character = regex.fullmatch("0*[01]?[0-9a-fA-F]", digits)
            yield chr(int(digits, 16)) if is_control_character else InlineCode(separates_words=True)
        elif child.get("mtype") == "x-sdl-deleted":
            # Trados keeps deleted text as a tracked change.
            yield InlineCode(separates_words=False)
        else:
            yield from texts_and_codes(child)
        yield child.tail or ""
