"""The units of a translation memory (TMX). A unit holds one text in several languages."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from annotated_mt.formats.inline import segment_text
from annotated_mt.formats.xmlfile import XML, read_elements


class TmxUnit(NamedTuple):
    line: int
    languages: tuple[str, ...]  # The language of each variant, as the file labels it.
    variants: list[Any]  # The `<tuv>` elements, each of which holds the text in one language.


def read_tmx_units(path: Path, encoding: str) -> Iterator[TmxUnit]:
    """Stream the `<tu>` elements of a file. Their texts are left for `variant_text` to extract."""
    for unit in read_elements(path, "tu", encoding):
        variants = list(unit.iter("{*}tuv"))
        # TMX 1.1 has `lang` where later versions have `xml:lang`.
        languages = [variant.get(f"{XML}lang") or variant.get("lang", "") for variant in variants]
        yield TmxUnit(unit.sourceline, tuple(languages), variants)


def variant_text(variant: Any) -> tuple[str, int]:
    """The text of a `<tuv>` element, and the number of inline codes that were left out of it."""
    segments = [segment_text(segment) for segment in variant.iter("{*}seg")]
    return "".join(text for text, _ in segments), sum(codes for _, codes in segments)
