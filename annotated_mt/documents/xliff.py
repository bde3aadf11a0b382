"""XLIFF 1.2 and 2. Open segments get a target, with a state that asks for review."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import regex
from lxml import etree

from annotated_mt.documents.codes import Code, Kind, Piece, with_codes
from annotated_mt.documents.passage import Document, Job, Passage, laid_out
from annotated_mt.formats.xliff import inherited, sentences
from annotated_mt.formats.xmlfile import SAFE, XML, check_tree

FINISHED = ("translated", "reviewed", "final", "signed-off")
AROUND = ("g", "mrk", "pc")  # These hold text. All other inline elements are copied whole.
STARTS, ENDS = ("bpt", "bx", "sc", "sm"), ("ept", "ex", "ec", "em")
UNINDENTED_BREAK = regex.compile(r"\n(?![ \t\n])")


def read_xliff(text: str, job: Job) -> Document:
    root = parse_xml(text, job)
    is_new = root.get("version", "1").startswith("2")
    names = ("srcLang", "trgLang") if is_new else ("source-language", "target-language")
    for holder in [root] if is_new else root.iterfind("{*}file"):
        job.check_languages(holder.sourceline, *(holder.get(name, "") for name in names))
        holder.set(names[1], holder.get(names[1]) or job.tgt.replace("_", "-"))

    work, left_alone = [], 0
    for unit in root.iter("{*}unit" if is_new else "{*}trans-unit"):
        for holder in unit.findall("{*}segment") if is_new else [unit]:
            if (source := holder.find("{*}source")) is None:
                raise job.error(holder.sourceline, "this has no <source>. Export the file again.")
            job.check_languages(source.sourceline, source.get(f"{XML}lang", ""))
            if not (places := open_places(holder, source)):
                left_alone += 1
                continue
            label = f"unit {unit.get('id', '')}".strip()
            for original, target in places:
                work.append((Passage(pieces_of(original), original.sourceline, label), target))
            if is_new:
                holder.attrib.update({"state": "translated", "subState": "amt:needs-review"})
            else:
                state = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
                holder.find("{*}target").attrib.update(state)

    def write() -> str:
        for passage, target in work:
            fill(target, passage.translation)
        body = etree.tostring(root.getroottree(), encoding="unicode")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'

    return Document([passage for passage, _ in work], write, left_alone)


def parse_xml(text: str, job: Job) -> Any:
    parser = etree.XMLParser(encoding="utf-8", strip_cdata=False, collect_ids=False, **SAFE)
    skipped = text[: len(text) - len(text.lstrip())].count("\n")  # XML allows no space there.
    try:
        root = etree.fromstring(text.lstrip().encode(), parser)
    except etree.XMLSyntaxError as error:
        reason = error.msg.partition(", line")[0]
        raise job.error(
            max(error.lineno, 1) + skipped,
            f"this is not valid XML ({reason}). Mend it there, or export the file again.",
        ) from error
    check_tree(root.getroottree(), job.name)
    if etree.QName(root).localname != "xliff":
        raise job.error(root.sourceline, "this XML is not XLIFF. Check that it is the right file.")
    return root


def open_places(holder: Any, source: Any) -> list[tuple[Any, Any]]:
    """Each original that needs a translation, and the element for it, which may be new."""
    target = holder.find("{*}target")
    state = holder.get("state", "") if target is None else inherited(target, "state")
    if inherited(source, "translate") == "no" or holder.get("approved") == "yes":
        return []
    if state in FINISHED or is_empty(source):
        return []
    segmented = holder.find("{*}seg-source")  # In 1.2, its marks cut the source into sentences.
    originals = sentences(segmented)
    # Tools fill the target of a new unit with its source, or leave an outdated one there.
    is_open = (
        target is None
        or is_empty(target)
        or state == "needs-translation"
        or (state in ("new", "initial") and text_of(target) == text_of(source))
    )
    if is_open:
        model = segmented if originals else source
        if target is None:
            target = etree.Element(source.tag.removesuffix("source") + "target")
            before = model.getprevious()
            indent = holder.text if before is None else before.tail
            target.tail, model.tail = model.tail, indent if indent and indent.isspace() else None
            model.addnext(target)
        if space := source.get(f"{XML}space"):
            target.set(f"{XML}space", space)
        if not originals:
            return [(source, target)]
        target.text, target[:] = segmented.text, [copy.deepcopy(child) for child in segmented]
    return [
        (originals[key], mark)
        for key, mark in sentences(target).items()
        if key in originals and (is_open or is_empty(mark))
    ]


def text_of(element: Any) -> str:
    return "".join(element.itertext()).strip()


def is_empty(element: Any) -> bool:
    return not text_of(element) and all(e.get("mtype") == "seg" for e in element.iterfind(".//*"))


def pieces_of(element: Any) -> list[Piece]:
    """Each code holds the nodes that it stands for, or for a pair around text, its element."""
    pieces: list[Piece] = []
    frozen = None  # From `<sm translate="no"/>` to its `<em/>`, all is one code.
    for piece in walk(element):
        node: Any = piece.data[0] if isinstance(piece, Code) else piece
        is_element = isinstance(node, etree._Element)
        if frozen is not None:
            frozen.data.append(piece)
            if is_element and node.get("startRef") == frozen.name:
                frozen = None
        elif is_element and name_of(node) == "sm" and node.get("translate") == "no":
            pieces.append(frozen := Code(Kind.WORD, [piece], node.get("id")))
        else:
            pieces.append(piece)
    return pieces


def walk(element: Any) -> Iterator[Piece]:
    def text(text: str | None) -> list[Piece]:
        if inherited(element, f"{XML}space") == "preserve":
            pieces = laid_out(text or "")
        else:  # The file's own indentation does not end a sentence.
            pieces = with_codes(text or "", UNINDENTED_BREAK, Kind.BREAK)
        return [Code(p.kind, [p.data]) if isinstance(p, Code) else p for p in pieces]

    yield from text(element.text)
    for child in element:
        name, ordered = name_of(child), child.get("canReorder") in ("no", "firstNo")
        is_frozen = child.get("translate") == "no" or child.get("mtype") == "protected"
        if name in AROUND and not is_frozen and not is_empty(child):
            yield Code(Kind.OPEN, [child], name, ordered)
            yield from walk(child)
            yield Code(Kind.CLOSE, [child], name)
        else:
            kind = Kind.OPEN if name in STARTS else Kind.CLOSE if name in ENDS else Kind.WORD
            is_break = child.get("ctype") == "lb" or child.get("subType") == "xlf:lb"
            pair = child.get("startRef") or child.get("rid") or child.get("id") or ""
            yield Code(Kind.BREAK if is_break else kind, [child], f"#{pair}", ordered)
        yield from text(child.tail)


def name_of(node: Any) -> str:
    return etree.QName(node).localname if isinstance(node.tag, str) else ""


def fill(target: Any, pieces: Sequence[Piece]) -> None:
    target.text, target[:] = None, []
    parent, waiting = target, list(reversed(pieces))
    while waiting:
        piece = waiting.pop()
        if isinstance(piece, str):
            if len(parent):
                parent[-1].tail = (parent[-1].tail or "") + piece
            else:
                parent.text = (parent.text or "") + piece
        elif not isinstance(node := piece.data[0], etree._Element):
            waiting += reversed(piece.data)
        elif piece.name not in AROUND:
            parent.append(whole := copy.deepcopy(node))
            whole.tail = None
        elif piece.kind is Kind.OPEN:
            parent = etree.SubElement(parent, node.tag, node.attrib)
        else:
            parent = parent.getparent()
