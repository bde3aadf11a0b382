"""The segments of an XLIFF file, in version 1.2 or 2.

Suggestions (`alt-trans`, `matches`) and ignorables are not segments.
"""

import copy
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lxml import etree

from annotated_mt.errors import InputError
from annotated_mt.formats.inline import segment_text
from annotated_mt.formats.xmlfile import SAFE, XML, check_tree, read_elements


class XliffSegment(NamedTuple):
    line: int
    languages: tuple[str, str]  # Of the source and the target. Each is empty if it is not named.
    source: str
    target: str  # Empty if there is none.
    codes: int  # The number of inline codes that were left out of the two texts.
    state: str  # How far the translation has come, such as `new` or `final`.
    translate: bool  # False where the file says `translate="no"`.


def read_xliff_segments(path: Path, encoding: str) -> Iterator[XliffSegment]:
    """Stream every segment of a file, translated or not, with its texts free of inline codes."""
    for unit in read_elements(path, ("trans-unit", "unit"), encoding):
        for source, target in sources_and_targets(unit):
            source_text, source_codes = unindented_text(source)
            target_text, target_codes = ("", 0) if target is None else unindented_text(target)
            yield XliffSegment(
                line=source.sourceline,
                languages=segment_languages(source, target),
                source=source_text,
                target=target_text,
                codes=source_codes + target_codes,
                state=inherited(target, "state"),
                translate=inherited(source, "translate") != "no",
            )


def parse_xliff(text: str, name: str) -> Any:
    """Parse a whole XLIFF file, which is to be edited and written again, into its root element.

    Unlike `read_xliff_segments`, which streams, this keeps all of it, comments and CDATA included.
    Anything but valid XLIFF is refused, with an error that calls the file `name`.
    """
    parser = etree.XMLParser(encoding="utf-8", strip_cdata=False, collect_ids=False, **SAFE)
    xml = text.lstrip()  # XML allows no space before its declaration.
    try:
        root = etree.fromstring(xml.encode(), parser)
    except etree.XMLSyntaxError as error:
        line = max(error.lineno, 1) + text.removesuffix(xml).count("\n")
        reason = error.msg.partition(", line")[0]
        raise InputError(
            f"{name}, line {line:,}: this is not valid XML ({reason}). Mend it there, or export "
            "the file again."
        ) from error
    check_tree(root.getroottree(), name)
    if etree.QName(root).localname != "xliff":
        raise InputError(
            f"{name}, line {root.sourceline:,}: this XML is not XLIFF. Check that it is the right "
            "file."
        )
    return root


def sources_and_targets(unit: Any) -> Iterator[tuple[Any, Any]]:
    """Each source element of a unit, with its target element or None.

    XLIFF 2 divides a unit into `<segment>` elements. XLIFF 1.2 has one source and one target,
    which marks may divide into sentences; those are used if each in the target has its source.
    """
    for segment in unit.findall("{*}segment") or [unit]:
        source = segment.find("{*}source")
        target = segment.find("{*}target")
        source_sentences = sentences(segment.find("{*}seg-source"))
        target_sentences = sentences(target)
        if target_sentences and source_sentences.keys() >= target_sentences.keys():
            for mark_id, sentence in source_sentences.items():
                yield sentence, target_sentences.get(mark_id)
        elif source is not None:
            yield source, target


def sentences(element: Any) -> dict[str, Any]:
    """The `<mrk>` elements that divide an XLIFF 1.2 text into sentences, by their ids.

    `element` may be None, and then has no sentences.
    """
    marks = [] if element is None else element.findall(".//{*}mrk[@mtype='seg']")
    return {mark.get("mid", str(index)): mark for index, mark in enumerate(marks)}


def segment_languages(source: Any, target: Any) -> tuple[str, str]:
    """The source and target language of an XLIFF segment, given its two elements, or "" for each.

    The file's declaration counts first, as version 1.2 or 2 writes it, and then `xml:lang` on the
    element itself. `target` may be None.
    """
    target_label = "" if target is None else target.get(f"{XML}lang", "")
    return (
        inherited(source, "source-language", "srcLang") or source.get(f"{XML}lang", ""),
        inherited(source, "target-language", "trgLang") or target_label,
    )


def unindented_text(element: Any) -> tuple[str, int]:
    """The text of a source or target, and the number of inline codes that were left out of it.

    A line break with indentation after it only lays out the file, and so becomes a space, unless
    the file asks for its white space to be preserved.
    """
    text, codes = segment_text(element)
    if "\n" in text and inherited(element, f"{XML}space") != "preserve":
        text = re.sub(r"\n[ \t]+", " ", text)
    return text, codes


def content_xml(element: Any) -> str:
    """The content of a source or a target as XML, inside a plain element of its own.

    It does not depend on the file around it, so equal contents of two files give equal strings.
    """
    content = etree.Element("content")
    content.text = element.text
    content.extend(copy.deepcopy(child) for child in element)
    etree.cleanup_namespaces(content)
    return etree.tostring(content, encoding="unicode")


def awaits_review(target: Any) -> bool:
    """Whether the state of a target says that nobody has confirmed it, as for a machine's draft."""
    states = inherited(target, "state"), inherited(target, "subState")
    return any(state.removeprefix("amt:").startswith("needs-") for state in states)


def awaits_translation(state: str, source_text: str, target_text: str) -> bool:
    """Whether an XLIFF target with this `state` attribute is untranslated, even if it holds text.

    Tools fill the target of a new unit with its source, or leave an outdated translation there.
    """
    is_copy_of_source = state in ("new", "initial") and source_text == target_text
    return is_copy_of_source or state == "needs-translation"


def inherited(element: Any, *names: str) -> str:
    """The value of one of these attributes, on the element or its nearest ancestor that has one."""
    while element is not None:
        for name in names:
            if value := element.get(name):
                return value
        element = element.getparent()
    return ""
