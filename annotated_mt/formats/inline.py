"""The text of a TMX or XLIFF segment, without the codes that stand for its file's markup."""

from collections.abc import Iterator
from typing import Any

import regex

from annotated_mt.languages import UNSPACED

# Bold text may start within a word, but a placeholder or a line break parts two words.
PAIRED = {"bpt", "ept", "it", "bx", "ex", "sc", "ec", "sm", "em"}
ALONE = {"ph", "ut", "x"}
BLOCK = regex.compile(r"</?(?:br|p|div|li|td|th|tr|h\d)\b", regex.IGNORECASE)
GLUED = regex.compile(rf"(?![{UNSPACED}])[\w.,;:!?…%)\]”»](?![{UNSPACED}])[\w(\[„«¿¡]")


def segment_text(segment: Any) -> tuple[str, int]:
    """The text, and the number of codes left out."""
    if not len(segment):
        return segment.text or "", 0
    parts: list[str] = []
    codes, after_code, parted = 0, False, False
    for piece in pieces(segment):
        if isinstance(piece, bool):
            codes, after_code, parted = codes + 1, True, parted or piece
        elif piece:
            if after_code and parts:
                if parts[-1][-1] == piece[0] == " ":
                    parts[-1] = parts[-1][:-1]
                elif parted and GLUED.match(parts[-1][-1] + piece[0]):
                    parts.append(" ")
            parts.append(piece)
            after_code = parted = False
    return "".join(parts), codes


def pieces(element: Any) -> Iterator[str | bool]:
    """Text in order and, for each code, whether it parts the words around it."""
    yield element.text or ""
    for child in element:
        tag = child.tag.rpartition("}")[2].rpartition(":")[2]
        if tag in PAIRED or tag in ALONE:
            yield tag in ALONE or bool(BLOCK.match(child.text or ""))
        elif tag == "cp":  # XLIFF 2 spells in this way the characters that XML forbids.
            code = child.get("hex", "")
            yield chr(int(code, 16)) if regex.fullmatch("0*[01]?[0-9a-fA-F]", code) else True
        elif child.get("mtype") == "x-sdl-deleted":  # A tracked change in Trados.
            yield False
        else:
            yield from pieces(child)
        yield child.tail or ""
