"""The test sets of the WMT conference: XML since 2021, and SGML before.

A file holds one or more sets of segments: the sources, a translator's references, or a system's
output. A segment has the same document id and segment id in each of them.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple

from annotated_mt.errors import InputError
from annotated_mt.formats.text import check_size, declared_encoding, read_all_lines, unescape
from annotated_mt.formats.xmlfile import local_name, read_elements

SGML_ROLES = {"srcset": "src", "refset": "ref", "tstset": "hyp"}


class SegmentId(NamedTuple):
    document: str
    segment: str


class WmtSegment(NamedTuple):
    role: str  # `src` for a source, `ref` for a reference, or `hyp` for a system's output.
    language: str
    author: str  # The translator or the system.
    id: SegmentId
    text: str
    line: int


@dataclass
class SegmentSet:
    """All the segments of a file that have one role, language and author."""

    role: str
    language: str
    author: str
    texts: dict[SegmentId, str] = field(default_factory=dict)
    lines: dict[SegmentId, int] = field(default_factory=dict)


def read_wmt_xml(path: Path, encoding: str) -> list[SegmentSet]:
    """The sets of sources, references and system output in a WMT XML file, which is read whole."""
    check_size(path, encoding or declared_encoding(path))
    return group_into_sets(xml_segments(path, encoding))


def xml_segments(path: Path, encoding: str) -> Iterator[WmtSegment]:
    """Stream the segments of a WMT XML file: each document's sources, references and outputs."""
    for document in read_elements(path, "doc", encoding):
        for part in document.iterchildren("{*}src", "{*}ref", "{*}hyp"):
            for segment in part.iter("{*}seg"):
                yield WmtSegment(
                    role=local_name(part),
                    language=part.get("lang") or part.get("language", ""),
                    author=part.get("translator") or part.get("system", ""),
                    id=SegmentId(document.get("id", ""), segment.get("id", "")),
                    text="".join(segment.itertext()),
                    line=segment.sourceline,
                )


def read_wmt_sgml(path: Path, encoding: str) -> list[SegmentSet]:
    """The sets of segments in a WMT SGML file. A file that ends inside a tag is refused."""
    parser = SgmlParser(path)
    text = "\n".join(read_all_lines(path, encoding or declared_encoding(path)))
    with suppress(AssertionError):  # That is how HTMLParser stops at a bad `<!` declaration.
        parser.feed(text)
    parser.refuse_open_segment()
    # The parser keeps the text that it could not get past, such as a comment that never ends.
    if parser.rawdata.strip():
        raise InputError(
            f"{path}, line {parser.getpos()[0]:,}: this is not valid SGML. Mend it there, or check "
            "whether the file was cut short."
        )
    return group_into_sets(parser.segments)


def group_into_sets(segments: Iterable[WmtSegment]) -> list[SegmentSet]:
    """Gather the segments that have one role, language and author, in the order of the file.

    Where an id repeats within a set, as it does if ids are missing, each repeat is numbered. Two
    sets then still match, by the order of their segments.
    """
    sets: dict[tuple[str, str, str], SegmentSet] = {}
    repeats: Counter[tuple[tuple[str, str, str], SegmentId]] = Counter()
    for segment in segments:
        set_key = segment.role, segment.language, segment.author
        segment_set = sets.setdefault(set_key, SegmentSet(*set_key))
        unique_id = segment.id
        if segment.id in segment_set.texts:
            repeats[set_key, segment.id] += 1
            numbered = f"{segment.id.segment} (repeat {repeats[set_key, segment.id]})"
            unique_id = SegmentId(segment.id.document, numbered)
        segment_set.texts[unique_id] = segment.text.lstrip("\ufeff").strip()
        segment_set.lines[unique_id] = segment.line
    return list(sets.values())


class SgmlParser(HTMLParser):
    """Collects the segments of a WMT SGML file.

    A bare `&` or `<` is text in these files, so no XML parser reads them.
    """

    # All that stands between <seg> and </seg> is text, as it is in HTML's <script>.
    CDATA_CONTENT_ELEMENTS = ("seg",)  # type: ignore[misc]

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.segments: list[WmtSegment] = []
        self.role = "ref"
        self.set_attributes: dict[str, str] = {}
        self.document_attributes: dict[str, str] = {}
        self.open_segment: WmtSegment | None = None  # Its text is still being collected.
        self.open_text: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        """Remember which set and document the parser is in, or open a segment of theirs."""
        attributes = {name: value or "" for name, value in attrs}
        if tag in SGML_ROLES:
            self.role = SGML_ROLES[tag]
            self.set_attributes = attributes
        elif tag == "doc":
            self.document_attributes = attributes
        elif tag == "seg":
            inherited = self.set_attributes | self.document_attributes
            self.open_text = []
            self.open_segment = WmtSegment(
                role=self.role,
                language=inherited.get("srclang" if self.role == "src" else "trglang", ""),
                author=inherited.get("refid") or inherited.get("sysid", ""),
                id=SegmentId(inherited.get("docid", ""), attributes.get("id", "")),
                text="",
                line=self.getpos()[0],
            )

    def handle_data(self, data: str) -> None:
        """Collect text that stands inside a segment, and ignore any other."""
        if self.open_segment:
            self.open_text.append(data)

    def handle_endtag(self, tag: str) -> None:
        """At `</seg>`, add the open segment to `segments`, with its text on one line."""
        if tag != "seg" or not self.open_segment:
            return
        text = "".join(self.open_text)
        if re.search(r"(?i)<seg\b", text):  # Then this end tag belongs to a later segment.
            self.refuse_open_segment()
        self.segments.append(self.open_segment._replace(text=unescape(text.replace("\n", " "))))
        self.open_segment = None

    def refuse_open_segment(self) -> None:
        """Raise an error if a segment is open, at a place where it should have ended."""
        if self.open_segment:
            raise InputError(
                f"{self.path}, line {self.open_segment.line:,}: this <seg> has no </seg>. Add "
                "it, or check whether the file was cut short."
            )
