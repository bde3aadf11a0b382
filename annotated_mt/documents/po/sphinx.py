"""The markup in the catalogues of Sphinx, whose messages are reStructuredText or MyST."""

from collections import Counter
from collections.abc import Sequence

import regex

from annotated_mt.documents.codes import Chunk, Code, Kind, merge_strings

# reStructuredText takes markup for text unless one of these characters, or nothing, is beside it.
BEFORE = r"""[\s\-:/'"<(\[{\p{Pi}\p{Pf}\p{Ps}\p{Pd}[\p{Po}--\p{ASCII}]]"""
AFTER = r"""[\s\-.,:;!?\\/'")\]}>\p{Pi}\p{Pf}\p{Pe}\p{Pd}[\p{Po}--\p{ASCII}]]"""
ROLE = r"(?::(?:[\w.+-]+:)+|\{[\w:.+-]+\})"  # As in :py:func:`open`, or MyST's {ref}`start`.
MARKUP = regex.compile(
    rf"""
    (?<=\A|{BEFORE})
    (?: (?P<opening> (?: :(?:std:)? | \{{ ) (?:ref|doc|term|download|any) [:}}] ` )
            (?P<title> [^`<]*[^`<\s] ) (?P<closing> \s*<[^`<>]+>` )  # A reference with a title.
      | (?P<opening> ` ) (?P<title> [^`<]*[^`<\s] ) (?P<closing> \s+<[^`<>]+>`__? )  # A link.
      | {ROLE}`[^`]+`
      | ``.+?``
      | `[^`]+`__?  # A link whose text names its target.
      | \[[\w#*]+\]_  # A footnote.
      | \|[\w-]+\|_?  # A substitution.
    )
    (?=\Z|{AFTER})
    | (?P<stop> (?<!:)::\Z )  # It starts a block of code.
    """,
    regex.VERBOSE | regex.VERSION1,
)
# Emphasis. The search skips other markup, whose stars start none.
EMPHASIS = regex.compile(r"(`+)[^`]+\1(*SKIP)(*FAIL)|(?<![\w*])(\*\*?)[^\s*][^*]*(?<=\S)\2")
NAME = "sphinx"  # The name of the codes for this markup.
BLOCK_START = "::"


def sphinx_chunks(text: str) -> list[Chunk]:
    """Split a message into strings, and codes for its roles, links, literals and final `::`.

    The title of a link or of a reference is translated. The content of any other role names
    something, or may do so, and is copied.
    """
    chunks: list[Chunk] = []
    end = 0
    for markup in MARKUP.finditer(text):
        chunks.append(text[end : markup.start()])
        end = markup.end()
        if markup["title"]:
            opening = Code(Kind.OPEN, markup["opening"], NAME)
            chunks += [opening, markup["title"], Code(Kind.CLOSE, markup["closing"], NAME)]
        elif markup["stop"]:
            # After a word, Sphinx shows one colon. So the model gets one, to end the sentence.
            colon = "" if text[: markup.start()][-1:].isspace() else ":"
            chunks += [colon, Code(Kind.STOP, BLOCK_START)]
        else:
            chunks.append(Code(Kind.WORD, markup[0], NAME))
    return merge_strings([*chunks, text[end:]])


def with_markup_set_apart(translation: Sequence[Chunk]) -> list[Chunk]:
    r"""Put `\ `, a space that Sphinx does not show, wherever a word touches its markup.

    Before a final `::`, the mark that ended the sentence is taken away.
    """
    chunks = merge_strings(translation)
    match chunks:
        case [*_, str(sentence), Code(kind=Kind.STOP, data=data)] if data == BLOCK_START:
            chunks[-2] = regex.sub(r" ?[:.：。]\Z", "", sentence)
    texts = ["", *(chunk if isinstance(chunk, str) else chunk.data for chunk in chunks), ""]
    apart: list[Chunk] = []
    for chunk, before, after in zip(chunks, texts, texts[2:], strict=False):
        if isinstance(chunk, str) or chunk.name != NAME:
            apart.append(chunk)
            continue
        if chunk.kind is not Kind.CLOSE and not regex.fullmatch(f"(?V1){BEFORE}?", before[-1:]):
            apart.append("\\ ")
        apart.append(chunk)
        if chunk.kind is not Kind.OPEN and not regex.fullmatch(f"(?V1){AFTER}?", after[:1]):
            apart.append("\\ ")
    return merge_strings(apart)


def sphinx_markup(text: str) -> Counter[str]:
    """Count the markup in a message, without the titles that a translation changes.

    reStructuredText can't nest markup, so that within emphasis is text, and does not count.
    """
    chunks = sphinx_chunks(EMPHASIS.sub(" ", text))
    return Counter(chunk.data for chunk in chunks if isinstance(chunk, Code))
