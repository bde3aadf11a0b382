"""Links, buttons and the like, which may be a part of a sentence, or may each stand alone."""

import html
from collections.abc import Sequence
from itertools import groupby, pairwise, takewhile

import regex

from annotated_mt.documents.codes import Chunk, Code, Kind, has_letters, is_a, pair_codes
from annotated_mt.documents.html.text import text_chunks
from annotated_mt.documents.html.tokens import HtmlToken

CONTROLS = ("button", "input", "label", "meter", "output", "progress", "select", "textarea")
# How a text starts if it goes on with a sentence.
CONTINUATION = regex.compile(r"\s*[\p{Ll}\p{Lo},.;!?，。、！？]")


def is_control(name: str) -> bool:
    """Whether an element is a form's control or a custom element, whose name has a hyphen."""
    return name in CONTROLS or "-" in name


def separate_controls(chunks: Sequence[Chunk]) -> None:
    """Change the codes of each control so that it ends a sentence, unless one goes on after it.

    So `Press <button>Save</button> to go on` is one text, and a row of buttons is not.
    """
    closing_of = pair_codes(chunks)
    following = dict(pairwise(chunks))
    for code in chunks:
        if isinstance(code, str) or not is_control(code.name) or is_a(code, Kind.CLOSE, Kind.STOP):
            continue
        end = closing_of.get(code, code)
        after = following.get(end)
        if not (isinstance(after, str) and CONTINUATION.match(after)):
            code.kind = end.kind = Kind.STOP
        elif code.name == "input":
            code.kind = Kind.WORD


def separate_menu_links(chunks: Sequence[Chunk]) -> None:
    """If all the words between two stops are inside links, change the links' codes to stops too.

    Such a run is a menu, whose items must be translated one by one.
    """
    depth = 0  # How many links are open.
    for _, run in groupby(chunks, lambda chunk: is_a(chunk, Kind.STOP)):
        link_tags = []
        is_menu = True
        for chunk in run:
            if isinstance(chunk, Code) and chunk.name == "a" and is_a(chunk, Kind.OPEN, Kind.CLOSE):
                link_tags.append(chunk)
                depth += 1 if chunk.kind is Kind.OPEN else -1
            elif depth <= 0 and has_letters([chunk]):
                is_menu = False
        if is_menu:
            for tag in link_tags:
                tag.kind = Kind.STOP


def submitted_value(tokens: Sequence[HtmlToken], option: int) -> str:
    """The text of the `<option>` at this index as an attribute's value, or "" if it has no words.

    A form sends that text if the option has no `value`, so a translated option needs one.
    """
    following = (tokens[index] for index in range(option + 1, len(tokens)))
    content = takewhile(
        lambda token: token.name not in ("option", "optgroup", "select", "datalist"), following
    )
    source = "".join(token.source for token in content if token.kind == "text")
    chunks = text_chunks(regex.sub(r"[ \t\n\f]+", " ", source).strip(" "))
    if not has_letters(chunks):
        return ""
    parts = (html.escape(chunk) if isinstance(chunk, str) else chunk.data for chunk in chunks)
    return '"' + "".join(parts).encode("ascii", "xmlcharrefreplace").decode() + '"'
