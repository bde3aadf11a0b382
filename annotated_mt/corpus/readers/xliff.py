"""XLIFF 1.2 and 2. Suggestions (`alt-trans`, `matches`) and ignorables are not pairs."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair, trim
from annotated_mt.corpus.readers.tally import Tally, direction
from annotated_mt.events import Report
from annotated_mt.formats.inline import segment_text
from annotated_mt.formats.xmlfile import XML, read_elements


def read_xliff(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    tally = Tally(str(path), config)
    direction_of = lru_cache(partial(direction, config=config))
    for unit in read_elements(path, ("trans-unit", "unit"), config.encoding, report):
        for source, target in segments(unit):
            languages = (
                inherited(source, "source-language", "srcLang") or source.get(f"{XML}lang", ""),
                inherited(source, "target-language", "trgLang")
                or ("" if target is None else target.get(f"{XML}lang", "")),
            )
            (original, codes), (translation, more) = text_of(source), text_of(target)
            state = "" if target is None else inherited(target, "state")
            # Tools fill the target of a new unit with its source, or leave an outdated one there.
            is_open = state == "needs-translation" or (
                state in ("new", "initial") and original == translation
            )
            if not (step := direction_of(*languages)):
                tally.left_out[f"from {languages[0] or '?'} to {languages[1] or '?'}"] += 1
            elif inherited(source, "translate") == "no":
                tally.left_out["not to be translated"] += 1
            elif is_open or not translation:
                tally.left_out["untranslated"] += 1
            else:
                tally.codes += codes + more
                yield tally.take(languages, (original, translation), step, path, source.sourceline)
    tally.finish("segment", report)


def segments(unit: Any) -> Iterator[tuple[Any, Any]]:
    """Each source with its target, which may be None. In 1.2, marks may cut both into sentences."""
    for holder in unit.findall("{*}segment") or [unit]:
        source, target = holder.find("{*}source"), holder.find("{*}target")
        sources, targets = sentences(holder.find("{*}seg-source")), sentences(target)
        if targets and sources.keys() >= targets.keys():
            yield from ((mark, targets.get(key)) for key, mark in sources.items())
        elif source is not None:
            yield source, target


def sentences(element: Any) -> dict[str, Any]:
    marks = [] if element is None else element.findall(".//{*}mrk[@mtype='seg']")
    return {mark.get("mid", str(index)): mark for index, mark in enumerate(marks)}


def text_of(element: Any) -> tuple[str, int]:
    if element is None:
        return "", 0
    text, codes = segment_text(element)
    if "\n" in text and inherited(element, f"{XML}space") != "preserve":
        text = re.sub(r"\n[ \t]+", " ", text)  # The file's indentation.
    return trim(text), codes


def inherited(element: Any, *names: str) -> str:
    """An attribute of the element, or of the nearest one around it."""
    while element is not None:
        for name in names:
            if value := element.get(name):
                return value
        element = element.getparent()
    return ""
