"""What a translated XLIFF file must share with its source."""

from collections import Counter
from typing import Any

from lxml import etree

from annotated_mt.errors import InputError
from annotated_mt.formats.xliff import parse_xliff, sources_and_targets


def same_structure(source: str, output: str) -> bool:
    """Whether the output is valid, and each new target has the inline codes of its source."""
    before = segments(source)
    try:
        after = segments(output)
    except InputError:
        return False
    unchanged = {(serialized(original), serialized(target)) for original, target in before}
    return all(
        inline_codes(target) == inline_codes(original)
        for original, target in after
        if target is not None
        and "".join(target.itertext()).strip()
        and (serialized(original), serialized(target)) not in unchanged
    )


def segments(text: str) -> list[tuple[Any, Any]]:
    """Each source element of an XLIFF file, with its target element or None."""
    units = parse_xliff(text, "file").iter("{*}trans-unit", "{*}unit")
    return [segment for unit in units for segment in sources_and_targets(unit)]


def serialized(element: Any) -> str:
    return "" if element is None else etree.tostring(element, encoding="unicode", with_tail=False)


def inline_codes(element: Any) -> Counter[tuple[str, str]]:
    """Count the elements within a source or a target, by their names and ids."""
    return Counter((inner.tag, inner.get("id", "")) for inner in element.iterfind(".//*"))
