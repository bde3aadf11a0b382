"""XLIFF 1.2 and 2. Each untranslated segment gets a target, with a state that asks for review.

    1.2   <trans-unit>    <source>…</source> <target>…</target>              </trans-unit>
    2     <unit><segment> <source>…</source> <target>…</target> </segment> … </unit>

A unit of 1.2 counts as one segment here. It may also have a `<seg-source>`: the source again, with
a `<mrk>` around each sentence. Its target then has the same marks.

The data of each code is a list: of the XML element that the code stands for, or else of the
chunks to write in its place.
"""

import copy
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import regex
from lxml import etree

from annotated_mt.documents.codes import Chunk, Code, Kind, with_codes
from annotated_mt.documents.origins import ReusedPassage, origin_note
from annotated_mt.documents.passage import Document, Job, Passage, with_layout_codes
from annotated_mt.documents.xliff.notes import add_note
from annotated_mt.documents.xliff.structure import inline_codes, same_structure
from annotated_mt.documents.xliff.targets import all_text, is_empty, prepare_targets
from annotated_mt.documents.xliff.tools import mark_as_draft
from annotated_mt.formats.xliff import content_xml, inherited, parse_xliff, sentences
from annotated_mt.formats.xmlfile import SAFE, XML
from annotated_mt.memory.memory import Memory

# The inline elements that go around text to translate. All others are copied whole.
TEXT_HOLDERS = ("g", "mrk", "pc")
# The inline elements that stand for the start of a span, such as a `<b>` of the original file.
SPAN_STARTS = ("bpt", "bx", "sc", "sm")
SPAN_ENDS = ("ept", "ex", "ec", "em")
# The kinds of `<mrk>` whose text is not translated. Trados has one for a tracked deletion.
PROTECTED_MARKS = ("protected", "x-sdl-deleted")
UNINDENTED_LINE_BREAK = regex.compile(r"\n(?![ \t\n])")


class Filling(NamedTuple):
    """A source, or a marked sentence of one, that gets a translation. All but one are elements."""

    unit: Any
    original: Any
    target: Any
    passage: Passage
    note: Any


def read_xliff(text: str, job: Job) -> Document:
    """Parse XLIFF into a document: the passages to translate, and a way to write them back.

    There is a passage for each segment or marked sentence that has no translation, and each such
    segment is marked for review. A file for other languages than the model's is refused.
    """
    root = parse_xliff(text, job.name)
    is_version_2 = root.get("version", "1").startswith("2")
    if is_version_2:
        set_languages(root, "srcLang", "trgLang", job)
    else:
        for file in root.iterfind("{*}file"):
            set_languages(file, "source-language", "target-language", job)

    memory = job.memory or Memory([])
    fillings: dict[Any, list[Filling]] = {}  # By their segments.
    left_alone = 0
    for unit in root.iter("{*}unit" if is_version_2 else "{*}trans-unit"):
        for segment in unit.findall("{*}segment") if is_version_2 else [unit]:
            source = segment.find("{*}source")
            if source is None:
                raise job.error(segment.sourceline, "this has no <source>. Export the file again.")
            job.check_languages(source.sourceline, source=source.get(f"{XML}lang", ""))
            if untranslated := prepare_targets(segment, source, memory):
                fillings[segment] = [plan_filling(unit, *pair, memory) for pair in untranslated]
            else:
                left_alone += 1

    def write() -> str:
        for segment, segment_fillings in fillings.items():
            for filling in segment_fillings:
                fill(filling)
            is_from_memory = all(filling.passage.is_from_memory for filling in segment_fillings)
            set_state(segment, is_version_2, is_from_memory)
        body = etree.tostring(root.getroottree(), encoding="unicode")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'

    passages = [filling.passage for filling in chain(*fillings.values())]
    return Document(passages, write, same_structure, left_alone)


def plan_filling(unit: Any, original: Any, target: Any, memory: Memory) -> Filling:
    """Make the passage for a source or a marked sentence, and add the notes that it needs.

    One with inline codes is filled at once if the memory has it with the very same codes. The
    translator looks up one without.
    """
    label = f"unit {unit.get('id', '')}".strip()
    match = marked_up_match(original, memory)
    if match is not None:
        target.text = match.text
        target[:] = list(match)
        texts = all_text(original), all_text(target)
        passage: Passage = ReusedPassage(*texts, original.sourceline, label)
    else:
        passage = Passage(source_chunks(original), original.sourceline, label)
    return Filling(unit, original, target, passage, add_note(unit))


def marked_up_match(original: Any, memory: Memory) -> Any:
    """An element whose content is the memory's translation, with the original's codes, or None."""
    content = memory.marked_up_targets.get(content_xml(original)) if len(original) else None
    if content is None:
        return None
    match = etree.fromstring(content, etree.XMLParser(**SAFE))
    return match if inline_codes(match) == inline_codes(original) else None


def fill(filling: Filling) -> None:
    """Write a passage's translation into its target, and its origin into its note."""
    unit, original, target, passage, note = filling
    if not isinstance(passage, ReusedPassage):
        fill_target(target, [] if passage.is_rejected else passage.translation)
    mark_as_draft(unit, original.get("mid", ""), passage.is_from_memory)
    note.text = place_in_unit(unit, original) + origin_note([passage])


def place_in_unit(unit: Any, original: Any) -> str:
    """The start of a note, such as `segment 2: `, if its unit has several segments or sentences."""
    marks = sentences(unit.find("{*}seg-source")).values()
    originals = list(marks) or unit.findall("{*}segment/{*}source")
    return f"segment {originals.index(original) + 1}: " if len(originals) > 1 else ""


def set_languages(element: Any, source_attribute: str, target_attribute: str, job: Job) -> None:
    """Check the languages that an XLIFF element names, and add the target's if it is missing.

    Languages other than the model's are refused. The attributes' names depend on XLIFF's version.
    """
    target = element.get(target_attribute, "")
    job.check_languages(element.sourceline, element.get(source_attribute, ""), target)
    element.set(target_attribute, target or job.tgt.replace("_", "-"))


def set_state(segment: Any, is_version_2: bool, is_from_memory: bool) -> None:
    """Set the state by which a translator's tool shows what filled this segment.

    What the model wrote asks for review. Version 2 has no state for that, but allows sub-states.
    """
    if is_version_2:
        sub_state = "amt:exact-match" if is_from_memory else "amt:needs-review"
        segment.attrib.update({"state": "translated", "subState": sub_state})
        return
    state = "translated" if is_from_memory else "needs-review-translation"
    qualifier = "exact-match" if is_from_memory else "mt-suggestion"
    segment.find("{*}target").attrib.update({"state": state, "state-qualifier": qualifier})


def source_chunks(source: Any) -> list[Chunk]:
    """The content of an XLIFF source as strings to translate, and codes for its inline elements.

    All from an `<sm translate="no"/>` to its `<em/>` becomes one code, and so is not translated.
    """
    chunks: list[Chunk] = []
    protected: Code | None = None  # The code that is gathering such a span.
    for chunk in content_chunks(source):
        element = element_of(chunk)
        if protected is not None:
            protected.data.append(chunk)
            if element is not None and element.get("startRef") == protected.name:
                protected = None
        elif element is not None and tag_name(element) == "sm" and element.get("translate") == "no":
            protected = Code(Kind.WORD, [chunk], element.get("id"))
            chunks.append(protected)
        else:
            chunks.append(chunk)
    return chunks


def content_chunks(element: Any) -> Iterator[Chunk]:
    """Yield the text within an XLIFF element, and a code for each inline element in it, in order.

    An element around text to translate, such as `<g>`, gives an opening and a closing code. Any
    other is one code, and is copied whole.
    """
    yield from text_chunks(element.text, element)
    for child in element:
        name = tag_name(child)
        keeps_order = child.get("canReorder") in ("no", "firstNo")
        is_protected = child.get("translate") == "no" or child.get("mtype") in PROTECTED_MARKS
        if name in TEXT_HOLDERS and not is_protected and not is_empty(child):
            yield Code(Kind.OPEN, [child], name, ordered=keeps_order)
            yield from content_chunks(child)
            yield Code(Kind.CLOSE, [child], name)
        else:
            # The start and the end of a span share an id, so their codes get the same name.
            span_id = child.get("startRef") or child.get("rid") or child.get("id") or ""
            yield Code(code_kind(child), [child], f"#{span_id}", ordered=keeps_order)
        yield from text_chunks(child.tail, element)


def text_chunks(text: str | None, parent: Any) -> list[Chunk]:
    """Split a text of the XLIFF element `parent` into strings and codes for the layout to keep.

    That is each line break that is not just the file's indentation. Under `xml:space="preserve"`,
    it is every line break and every gap between columns.
    """
    if inherited(parent, f"{XML}space") == "preserve":
        chunks = with_layout_codes(text or "")
    else:  # A line break with spaces after it is only the file's indentation.
        chunks = with_codes(text or "", UNINDENTED_LINE_BREAK, Kind.BREAK)
    return [
        Code(chunk.kind, [chunk.data]) if isinstance(chunk, Code) else chunk for chunk in chunks
    ]


def code_kind(element: Any) -> Kind:
    """How an XLIFF element that is copied whole acts in its sentence.

    It is a line break, the start or the end of formatting, or else a word, as a placeholder is.
    """
    if element.get("ctype") == "lb" or element.get("subType") == "xlf:lb":
        return Kind.BREAK
    if tag_name(element) in SPAN_STARTS:
        return Kind.OPEN
    if tag_name(element) in SPAN_ENDS:
        return Kind.CLOSE
    return Kind.WORD


def tag_name(node: Any) -> str:
    """An element's name without its namespace. A comment has none."""
    return etree.QName(node).localname if isinstance(node.tag, str) else ""


def element_of(chunk: Chunk) -> Any:
    """The XML element that a markup code stands for, or None for any other chunk.

    The others are strings, and codes that only wrap further chunks, such as a line break's text.
    """
    if isinstance(chunk, Code) and etree.iselement(chunk.data[0]):
        return chunk.data[0]
    return None


def fill_target(target: Any, translation: Sequence[Chunk]) -> None:
    """Replace the content of an XLIFF target with a translation and its inline elements.

    Those are copies of the source's, which the translation's codes stand for.
    """
    target.text = None
    target[:] = []
    parent = target  # The innermost element that is open.
    for chunk in flattened(translation):
        element = element_of(chunk)
        if isinstance(chunk, str):
            append_text(parent, chunk)
        elif chunk.name not in TEXT_HOLDERS:
            duplicate = copy.deepcopy(element)
            duplicate.tail = None  # lxml copies the source's text after the element too.
            parent.append(duplicate)
        elif chunk.kind is Kind.OPEN:
            parent = etree.SubElement(parent, element.tag, element.attrib)
        else:
            parent = parent.getparent()


def flattened(chunks: Sequence[Chunk]) -> Iterator[Chunk]:
    """Yield a translation's chunks, with each code that wraps other chunks replaced by those.

    What is left is strings, and codes that each stand for one XML element.
    """
    for chunk in chunks:
        if isinstance(chunk, Code) and element_of(chunk) is None:
            yield from flattened(chunk.data)
        else:
            yield chunk


def append_text(parent: Any, text: str) -> None:
    """Add text at the end of an element. After a child, lxml keeps it as that child's tail."""
    if len(parent):
        parent[-1].tail = (parent[-1].tail or "") + text
    else:
        parent.text = (parent.text or "") + text
