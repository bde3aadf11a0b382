"""WMT's test sets: XML since 2021, and SGML before. A segment is known by its document and id."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair, trim
from annotated_mt.corpus.readers.tally import Tally, direction
from annotated_mt.errors import InputError
from annotated_mt.events import Report
from annotated_mt.formats.text import check_size, declared_encoding, read_all_lines, unescape
from annotated_mt.formats.xmlfile import read_elements

Key = tuple[str, str]  # The ids of a document and of a segment.
SETS = {"srcset": "src", "refset": "ref", "tstset": "hyp"}


@dataclass
class Version:
    """The test set in one language, by one translator or system."""

    role: str  # src, ref or hyp
    language: str
    author: str
    texts: dict[Key, str] = field(default_factory=dict)
    lines: dict[Key, int] = field(default_factory=dict)


class Versions(dict[tuple[str, str, str], Version]):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.repeats: Counter[tuple[tuple[str, str, str], Key]] = Counter()

    def add(self, kind: tuple[str, str, str], key: Key, text: str, line: int) -> None:
        version = self.setdefault(kind, Version(*kind))
        if key in version.texts:  # Where ids repeat or are missing, the order decides.
            self.repeats[kind, key] += 1
            key = key[0], f"{key[1]} (repeat {self.repeats[kind, key]})"
        version.texts[key], version.lines[key] = trim(text), line


def read_xml(path: Path, encoding: str) -> list[Version]:
    check_size(path, encoding or declared_encoding(path))
    versions = Versions(path)
    for document in read_elements(path, "doc", encoding):
        for part in document.iterchildren("{*}src", "{*}ref", "{*}hyp"):
            author = part.get("translator") or part.get("system", "")
            language = part.get("lang") or part.get("language", "")
            kind = part.tag.rpartition("}")[2], language, author
            for segment in part.iter("{*}seg"):
                key = document.get("id", ""), segment.get("id", "")
                versions.add(kind, key, "".join(segment.itertext()), segment.sourceline)
    return list(versions.values())


class SgmlParser(HTMLParser):
    """A bare `&` or `<` is text in these files, so no XML parser reads them."""

    CDATA_CONTENT_ELEMENTS = ("seg",)  # type: ignore[misc]

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.versions = Versions(path)
        self.role, self.set, self.document = "ref", dict[str, str](), dict[str, str]()
        self.segment: tuple[str, int] | None = None  # The id and the line of the open one.
        self.parts: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        if tag in SETS:
            self.role, self.set = SETS[tag], attributes
        elif tag == "doc":
            self.document = attributes
        elif tag == "seg":
            self.segment, self.parts = (attributes.get("id", ""), self.getpos()[0]), []

    def handle_data(self, data: str) -> None:
        if self.segment:
            self.parts.append(data)

    def handle_endtag(self, tag: str) -> None:
        if tag != "seg" or not self.segment:
            return
        text, facts = "".join(self.parts), self.set | self.document
        if re.search(r"(?i)<seg\b", text):
            self.check_closed()
        language = facts.get("srclang" if self.role == "src" else "trglang", "")
        kind = self.role, language, facts.get("refid") or facts.get("sysid", "")
        key = facts.get("docid", ""), self.segment[0]
        self.versions.add(kind, key, unescape(text.replace("\n", " ")), self.segment[1])
        self.segment = None

    def check_closed(self) -> None:
        if self.segment:
            raise InputError(
                f"{self.versions.path}, line {self.segment[1]:,}: this <seg> has no </seg>. Add "
                "it, or check whether the file was cut short."
            )


def read_sgml(path: Path, encoding: str) -> list[Version]:
    parser = SgmlParser(path)
    text = "\n".join(read_all_lines(path, encoding or declared_encoding(path)))
    with suppress(AssertionError):  # Its way to stop at a bad declaration.
        parser.feed(text)
    parser.check_closed()
    if parser.rawdata.strip():  # What it could not get past, such as an open comment or quote.
        raise InputError(
            f"{path}, line {parser.getpos()[0]:,}: this is not valid SGML. Mend it there, or check "
            "whether the file was cut short."
        )
    return list(parser.versions.values())


def read_wmt(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    """Each source of an XML test set, with the first of its references that is in our language."""
    versions, tally = read_xml(path, config.encoding), Tally(str(path), config)
    references = [version for version in versions if version.role == "ref"]
    for source in (version for version in versions if version.role == "src"):
        steps = [direction(source.language, each.language, config) for each in references]
        for key, text in source.texts.items():
            present = [
                (r, step) for r, step in zip(references, steps, strict=True) if r.texts.get(key)
            ]
            fitting = [(reference, step) for reference, step in present if step]
            if not fitting:
                there = present and f"from {source.language} to {present[0][0].language}"
                tally.left_out[there or "with no reference"] += 1
                continue
            (reference, step), *further = fitting
            if further:
                tally.left_out["in a further reference"] += len(further)
            languages, texts = (source.language, reference.language), (text, reference.texts[key])
            yield tally.take(languages, texts, step, path, source.lines[key])
    tally.finish("segment", report)


def in_role(versions: Sequence[Version], role: str) -> list[Version]:
    """Those in `role` or else in another, since SGML's sets are often named carelessly."""
    for wanted in (role, "ref", "hyp", "src"):
        if found := [version for version in versions if version.role == wanted]:
            return found
    return []
