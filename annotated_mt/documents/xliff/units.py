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
from typing import Any

import regex
from lxml import etree

from annotated_mt.documents.codes import Chunk, Code, Kind, with_codes
from annotated_mt.documents.passage import Document, Job, Passage, with_layout_codes
from annotated_mt.documents.xliff.structure import same_structure
from annotated_mt.documents.xliff.tools import is_closed, is_not_started, mark_as_draft
from annotated_mt.formats.inline import segment_text
from annotated_mt.formats.xliff import awaits_translation, inherited, parse_xliff, sentences
from annotated_mt.formats.xmlfile import XML

FINISHED_STATES = ("translated", "reviewed", "final", "signed-off")
# The inline elements that go around text to translate. All others are copied whole.
TEXT_HOLDERS = ("g", "mrk", "pc")
# The inline elements that stand for the start of a span, such as a `<b>` of the original file.
SPAN_STARTS = ("bpt", "bx", "sc", "sm")
SPAN_ENDS = ("ept", "ex", "ec", "em")
# The kinds of `<mrk>` whose text is not translated. Trados has one for a tracked deletion.
PROTECTED_MARKS = ("protected", "x-sdl-deleted")
UNINDENTED_LINE_BREAK = regex.compile(r"\n(?![ \t\n])")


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

    passages: list[Passage] = []
    targets = []  # The element that takes the translation of each passage.
    left_alone = 0
    for unit in root.iter("{*}unit" if is_version_2 else "{*}trans-unit"):
        label = f"unit {unit.get('id', '')}".strip()
        for segment in unit.findall("{*}segment") if is_version_2 else [unit]:
            source = segment.find("{*}source")
            if source is None:
                raise job.error(segment.sourceline, "this has no <source>. Export the file again.")
            job.check_languages(source.sourceline, source=source.get(f"{XML}lang", ""))
            untranslated = prepare_targets(segment, source)
            for original, target in untranslated:
                passages.append(Passage(source_chunks(original), original.sourceline, label))
                targets.append(target)
                mark_as_draft(unit, original.get("mid", ""))
            if untranslated:
                ask_for_review(segment, is_version_2)
            else:
                left_alone += 1

    def write() -> str:
        for passage, target in zip(passages, targets, strict=True):
            fill_target(target, [] if passage.is_rejected else passage.translation)
        body = etree.tostring(root.getroottree(), encoding="unicode")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'

    return Document(passages, write, same_structure, left_alone)


def set_languages(element: Any, source_attribute: str, target_attribute: str, job: Job) -> None:
    """Check the languages that an XLIFF element names, and add the target's if it is missing.

    Languages other than the model's are refused. The attributes' names depend on XLIFF's version.
    """
    target = element.get(target_attribute, "")
    job.check_languages(element.sourceline, element.get(source_attribute, ""), target)
    element.set(target_attribute, target or job.tgt.replace("_", "-"))


def ask_for_review(segment: Any, is_version_2: bool) -> None:
    """Set the state by which a translator's tool shows that a machine filled this segment."""
    if is_version_2:  # It has no state for this, but allows sub-states of a tool's own.
        segment.attrib.update({"state": "translated", "subState": "amt:needs-review"})
    else:
        state = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
        segment.find("{*}target").attrib.update(state)


def prepare_targets(segment: Any, source: Any) -> list[tuple[Any, Any]]:
    """The (original, target) elements of an XLIFF segment that still need translating.

    These are the `<source>` and the `<target>`, which is added if it is missing. Where the source
    is cut into sentences, they are the marks around each sentence that has no translation yet. A
    segment that is locked or finished gives none.
    """
    target = segment.find("{*}target")
    state = segment.get("state", "") if target is None else inherited(target, "state")
    is_locked = inherited(source, "translate") == "no" or segment.get("approved") == "yes"
    if is_locked or is_closed(segment) or state in FINISHED_STATES or is_empty(source):
        return []
    segmented_source = segment.find("{*}seg-source")
    originals = sentences(segmented_source)
    open_ids = [mark_id for mark_id in originals if not is_closed(segment, mark_id)]
    if originals and not open_ids:
        return []
    has_same_marks = bool(originals) and sentences(target).keys() == originals.keys()
    is_outdated = target is not None and awaits_translation(
        state, all_text(source), all_text(target)
    )
    needs_whole_target = not has_same_marks and (
        target is None or is_outdated or lacks_translation(source, target, is_not_started(segment))
    )
    if needs_whole_target:
        if target is None:
            target = add_target(segment, source, after=segmented_source if originals else source)
        if space := source.get(f"{XML}space"):
            target.set(f"{XML}space", space)
        if not originals:
            return [(source, target)]
        # The target gets a copy of the source's marks, whose text will then be replaced.
        target.text = segmented_source.text
        target[:] = [copy.deepcopy(child) for child in segmented_source]
        for mark in sentences(target).values():
            fill_target(mark, [])
    return [
        (originals[mark_id], mark)
        for mark_id, mark in sentences(target).items()
        if mark_id in open_ids
        and (
            is_outdated
            or lacks_translation(originals[mark_id], mark, is_not_started(segment, mark_id))
        )
    ]


def lacks_translation(source: Any, target: Any, is_new: bool) -> bool:
    """Whether an XLIFF target, or a marked sentence in one, is still to be translated.

    Tools prepare a target with the tags of its source. If they say that nobody has worked on it,
    which is `is_new`, it may also be a copy of the source's words.
    """
    source_words = segment_text(source)[0].strip()
    target_words = segment_text(target)[0].strip()
    if not source_words:
        return is_empty(target)
    return not target_words or (is_new and target_words == source_words)


def add_target(segment: Any, source: Any, after: Any) -> Any:
    """Insert an empty `<target>` behind the element `after` of an XLIFF segment, and return it.

    It is in the namespace of `source`, and is indented like `after`.
    """
    target = etree.Element(source.tag.removesuffix("source") + "target")
    previous = after.getprevious()
    indentation = segment.text if previous is None else previous.tail
    # In lxml, the text that follows an element is its `tail`.
    target.tail = after.tail
    after.tail = indentation if indentation and indentation.isspace() else None
    after.addnext(target)
    return target


def all_text(element: Any) -> str:
    return "".join(element.itertext()).strip()


def is_empty(element: Any) -> bool:
    """Whether an XLIFF element has no text, and no inline elements but marks for sentences."""
    only_marks = all(inner.get("mtype") == "seg" for inner in element.iterfind(".//*"))
    return only_marks and not all_text(element)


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
