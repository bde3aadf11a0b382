"""XML, streamed. No entity is ever expanded, and no DTD is fetched."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from lxml import etree

from annotated_mt.errors import InputError
from annotated_mt.formats.limits import MAX_DEPTH, MAX_XML_RECORD, too_deep
from annotated_mt.formats.text import declared_encoding, read_text

XML = "{http://www.w3.org/XML/1998/namespace}"  # The namespace of `xml:lang` and `xml:space`.
# The options that keep lxml from expanding entities, and from opening other files or URLs.
SAFE = {"resolve_entities": False, "load_dtd": False, "no_network": True}


def read_elements(path: Path, tag: str | tuple[str, ...], encoding: str) -> Iterator[Any]:
    """Stream the elements that are named `tag`, or one of several tags, in any namespace.

    An element comes with its ancestors, whose attributes can be read. What came before it in the
    file is freed, so a file of any size fits in memory.
    """
    tags = [tag] if isinstance(tag, str) else tag
    # Without `recover`, lxml rejects a namespace or an xml:id that is merely irregular, and takes
    # an unknown entity for the end of the document. `feed` stops at the errors that matter.
    parser = etree.XMLPullParser(
        tag=[f"{{*}}{name}" for name in tags],
        recover=True,
        remove_comments=True,
        remove_pis=True,
        **SAFE,
    )
    chunks = read_text(path, encoding or declared_encoding(path))
    # People leave blank lines before the XML declaration, where XML allows none.
    first_chunk = next(filter(None, map(str.lstrip, chunks)), "")
    last_line = 1
    characters_since_element = 0
    for chunk in chain([first_chunk], chunks, [None]):
        feed(parser, chunk, str(path))
        characters_since_element += len(chunk or "")
        if elements := [element for _, element in parser.read_events()]:
            check_tree(elements[0].getroottree(), str(path))
            yield from elements
            free_all_before(elements[-1])
            last_line = elements[-1].sourceline
            characters_since_element = 0
        elif characters_since_element > MAX_XML_RECORD:
            raise InputError(
                f"{path}, line {last_line:,}: no <{tags[-1]}> ends within the limit of "
                f"{MAX_XML_RECORD:,} characters from here. Check that it is the right file."
            )


def feed(parser: Any, chunk: str | None, name: str) -> None:
    """Give a parser the next chunk, or None at the file's end, and raise its first fatal error."""
    parser.feed(chunk or "")
    if chunk is None:
        with suppress(etree.XMLSyntaxError):  # The same error is in the log, which is read below.
            parser.close()
    for error in parser.feed_error_log.filter_from_fatals():
        raise InputError(
            f"{name}, line {error.line:,}: this is not valid XML ({error.message.strip()}). "
            "Mend it there, or export the file again."
        )


def free_all_before(element: Any) -> None:
    """Delete the earlier siblings of an element and of its ancestors, which have been read."""
    for child, parent in pairwise([element, *element.iterancestors()]):
        del parent[: parent.index(child)]


def check_tree(tree: Any, name: str) -> None:
    """Refuse XML that uses entities or is nested too deeply, as far as it has been parsed.

    We never expand an entity, so the text that it stands for would be lost without a word.
    """
    declared = tree.docinfo.internalDTD.entities() if tree.docinfo.internalDTD else []
    for entity in chain(tree.iter(etree.Entity), declared):
        raise InputError(
            f"{name}, line {getattr(entity, 'sourceline', 1):,}: this uses the XML entity "
            f"{entity.name!r}, and entities are never expanded. Replace it with its text."
        )
    for element in tree.xpath("/*" * (MAX_DEPTH + 1)):
        raise too_deep(name, element.sourceline)


def local_name(element: Any) -> str:
    """An element's tag without its namespace or prefix: `seg` for `{uri}seg` and for `tmx:seg`."""
    return element.tag.rpartition("}")[2].rpartition(":")[2]
