"""Translation memories (TMX)."""

from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from annotated_mt.config import DataConfig
from annotated_mt.data.formats.records import Record, record_pairs
from annotated_mt.data.formats.xmlfile import read_elements
from annotated_mt.data.pair import Pair
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, plural

CODES = ["{*}bpt", "{*}ept", "{*}it", "{*}ph", "{*}ut"]  # The original file's markup, not text.
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def read_tmx(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    return record_pairs(units(path, config.encoding, report), str(path), config, uniform=False)


def units(path: Path, encoding: str, report: Report) -> Iterator[Record]:
    """Each `<tu>`, as its text by language."""
    codes = 0
    for unit in read_elements(path, "tu", encoding, report):
        texts: dict[str, str] = {}
        for variant in unit.iter("{*}tuv"):
            language = variant.get(XML_LANG) or variant.get("lang", "")
            if language in texts:
                raise InputError(
                    f"{path}, line {variant.sourceline:,}: this unit has two texts in "
                    f"{language!r}. Give each a unit of its own."
                )
            texts[language] = ""
            for segment in variant.iter("{*}seg"):
                if len(segment):
                    codes += len(list(segment.iter(CODES)))
                    etree.strip_elements(segment, *CODES, with_tail=False)
                    etree.strip_tags(segment, "*")
                texts[language] += segment.text or ""
        yield unit.sourceline, texts
    if codes:
        report(Note(f"{path}: left out {plural(codes, 'inline formatting code')}."))
