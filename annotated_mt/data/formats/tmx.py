"""Translation memories (TMX). No entity is ever expanded, and no DTD is fetched."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.parsers import expat

from annotated_mt.config import DataConfig
from annotated_mt.data.formats.records import Record, record_pairs
from annotated_mt.data.pair import MAX_DEPTH, MAX_TEXT, Pair, too_deep, too_long
from annotated_mt.data.text import explain_read_errors, read_text, unpack
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, plural

CODES = {"bpt", "ept", "it", "ph", "ut"}  # These hold the original file's markup, not its text.


def read_tmx(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    return record_pairs(units(path, config.encoding, report), str(path), config, uniform=False)


def units(path: Path, encoding: str, report: Report) -> Iterator[Record]:
    """Each `<tu>`, as its text by language."""
    with explain_read_errors(path), path.open("rb") as file:
        declared = re.match(rb"\s*<\?xml[^>]*encoding=.([\w-]+)", unpack(file).peek())
    if declared and not encoding and not declared[1].lower().startswith(b"utf"):
        encoding = declared[1].decode()
    reader = UnitReader(str(path))
    try:
        for chunk in read_text(path, encoding, report):
            reader.feed(chunk)
            yield from reader.finished
            reader.finished.clear()
        reader.parser.Parse("", True)
    except expat.ExpatError as error:
        raise InputError(
            f"{path}, line {error.lineno:,}: this is not valid XML "
            f"({expat.ErrorString(error.code)}). Mend it there, or export the memory again."
        ) from error
    yield from reader.finished
    if reader.codes:
        report(Note(f"{path}: left out {plural(reader.codes, 'inline formatting code')}."))


class UnitReader:
    def __init__(self, name: str) -> None:
        self.name = name
        self.finished: list[Record] = []
        self.unit: Record = (0, {})
        self.open_tags: list[str] = []
        self.language = ""
        self.codes = self.since_tag = 0
        self.started = False
        self.parser = expat.ParserCreate("utf-8")
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self.start
        self.parser.EndElementHandler = self.end
        self.parser.CharacterDataHandler = self.text
        self.parser.EntityDeclHandler = self.parser.SkippedEntityHandler = self.refuse_entity

    def feed(self, chunk: str) -> None:
        chunk = chunk if self.started else chunk.lstrip()
        self.started |= bool(chunk)
        self.since_tag += len(chunk)
        self.parser.Parse(chunk, False)
        if self.since_tag > 10 * MAX_TEXT:  # An endless comment or attribute.
            raise too_long(self.name, self.parser.CurrentLineNumber)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag, line = tag.rpartition(":")[2], self.parser.CurrentLineNumber
        self.open_tags.append(tag)
        self.since_tag = 0
        if len(self.open_tags) > MAX_DEPTH:
            raise too_deep(self.name, line)
        if tag == "tu":
            self.unit = (line, {})
        elif tag == "tuv":
            self.language = attributes.get("xml:lang") or attributes.get("lang", "")
            if self.language in self.unit[1]:
                raise InputError(
                    f"{self.name}, line {line:,}: this unit has two texts in {self.language!r}. "
                    "Give each a unit of its own."
                )
            self.unit[1][self.language] = ""
        self.codes += tag in CODES

    def end(self, _: str) -> None:
        if self.open_tags.pop() == "tu":
            self.finished.append(self.unit)

    def text(self, text: str) -> None:
        if "seg" in self.open_tags and CODES.isdisjoint(self.open_tags):
            line, texts = self.unit
            texts[self.language] = texts.get(self.language, "") + text
            if len(texts[self.language]) > MAX_TEXT:
                raise too_long(self.name, line)

    def refuse_entity(self, entity: str, *_: Any) -> None:
        raise InputError(
            f"{self.name}, line {self.parser.CurrentLineNumber:,}: this uses the XML entity "
            f"{entity!r}, and entities are never expanded. Replace it with its text."
        )
