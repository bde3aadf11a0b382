"""XML, streamed. No entity is ever expanded, and no DTD is fetched."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from lxml import etree

from annotated_mt.errors import InputError
from annotated_mt.events import Report
from annotated_mt.formats.limits import MAX_DEPTH, MAX_XML_RECORD, too_deep
from annotated_mt.formats.text import declared_encoding, read_text

XML = "{http://www.w3.org/XML/1998/namespace}"  # Of `xml:lang` and `xml:space`.
SAFE = {"resolve_entities": False, "load_dtd": False, "no_network": True}


def read_elements(
    path: Path, tag: str | tuple[str, ...], encoding: str, report: Report
) -> Iterator[Any]:
    """Each element named `tag`, in any namespace. Its ancestors stay; what came before is freed."""
    tags = [tag] if isinstance(tag, str) else tag
    # Without `recover`, lxml rejects a namespace or an xml:id that is merely irregular, and takes
    # an unknown entity for the end of the document. We stop at what its log calls fatal.
    parser = etree.XMLPullParser(
        tag=[f"{{*}}{each}" for each in tags],
        recover=True,
        remove_comments=True,
        remove_pis=True,
        **SAFE,
    )
    chunks = read_text(path, encoding or declared_encoding(path), report)
    first = next(filter(None, map(str.lstrip, chunks)), "")  # XML allows no space at the start.
    line, unfinished = 1, 0
    for chunk in chain([first], chunks, [None]):
        parser.feed(chunk or "")
        if chunk is None:
            with suppress(etree.XMLSyntaxError):  # The log has it too.
                parser.close()
        for error in parser.feed_error_log.filter_from_fatals():
            raise InputError(
                f"{path}, line {error.line:,}: this is not valid XML ({error.message.strip()}). "
                "Mend it there, or export the file again."
            )
        unfinished += len(chunk or "")
        last = None
        for _, element in parser.read_events():
            if last is None:
                check_tree(element.getroottree(), str(path))
            yield (last := element)
        if last is not None:
            line, unfinished = last.sourceline, 0
            for child, parent in pairwise([last, *last.iterancestors()]):
                del parent[: parent.index(child)]
        elif unfinished > MAX_XML_RECORD:
            raise InputError(
                f"{path}, line {line:,}: no <{tags[-1]}> ends within the limit of "
                f"{MAX_XML_RECORD:,} characters from here. Check that it is the right file."
            )


def check_tree(tree: Any, name: str) -> None:
    """Refuse entities and deep nesting, in the part of the document that is in memory."""
    declared = tree.docinfo.internalDTD.entities() if tree.docinfo.internalDTD else []
    for entity in chain(tree.iter(etree.Entity), declared):
        raise InputError(
            f"{name}, line {getattr(entity, 'sourceline', 1):,}: this uses the XML entity "
            f"{entity.name!r}, and entities are never expanded. Replace it with its text."
        )
    for element in tree.xpath("/*" * (MAX_DEPTH + 1)):
        raise too_deep(name, element.sourceline)
