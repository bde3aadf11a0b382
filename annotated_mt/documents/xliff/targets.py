"""Which targets of an XLIFF file are still to be translated, and which must be left alone."""

import copy
from typing import Any

from lxml import etree

from annotated_mt.documents.origins import earlier_source, stale_notes
from annotated_mt.documents.xliff.notes import add_note, insert_after
from annotated_mt.documents.xliff.tools import is_closed, is_not_started
from annotated_mt.formats.inline import segment_text
from annotated_mt.formats.xliff import inherited, sentences
from annotated_mt.formats.xmlfile import XML, local_name
from annotated_mt.memory.memory import Memory

UNSTARTED_STATES = ("new", "initial", "needs-translation")
UNCONFIRMED_STATES = (
    *UNSTARTED_STATES,
    "needs-adaptation",
    "needs-l10n",
    "needs-review-translation",
)
FINISHED_STATES = ("translated", "reviewed", "final", "signed-off")


def prepare_targets(segment: Any, source: Any, memory: Memory) -> list[tuple[Any, Any]]:
    """The (original, target) elements of an XLIFF segment that still need translating.

    These are the `<source>` and the `<target>`, which is added if it is missing. Where the source
    is cut into sentences, they are the marks around each sentence that has no translation yet. A
    segment that is locked or finished gives none. Whatever its state, a target with words of its
    own stays unless it is stale.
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
    is_new = state in UNSTARTED_STATES
    is_outdated = state in UNCONFIRMED_STATES and set_aside_if_stale(
        segment, source, target, memory
    )
    needs_whole_target = not has_same_marks and (
        target is None
        or is_outdated
        or lacks_translation(source, target, is_new or is_not_started(segment))
    )
    if needs_whole_target:
        if target is None:
            target = add_target(source, after=segmented_source if originals else source)
        if space := source.get(f"{XML}space"):
            target.set(f"{XML}space", space)
        if not originals:
            return [(source, target)]
        # The target gets a copy of the source's marks, whose text will then be replaced.
        target.text = segmented_source.text
        target[:] = [copy.deepcopy(child) for child in segmented_source]
        for mark in sentences(target).values():
            mark.text = None
            mark[:] = []
    return [
        (originals[mark_id], mark)
        for mark_id, mark in sentences(target).items()
        if mark_id in open_ids
        and (
            is_outdated
            or lacks_translation(
                originals[mark_id], mark, is_new or is_not_started(segment, mark_id)
            )
        )
    ]


def set_aside_if_stale(segment: Any, source: Any, target: Any, memory: Memory) -> bool:
    """Whether a target was made for another source. If so, a note is added that keeps its text.

    That shows if the memory, or a match that a tool has left in the unit, has the very same target
    for a similar source.
    """
    if target is None:
        return False
    unit = segment if local_name(segment) == "trans-unit" else segment.getparent()
    translation = segment_text(target)[0].strip()
    sources = list(memory.sources_of(translation))
    for match in unit.iter("{*}alt-trans", "{*}match"):
        match_source, match_target = match.find("{*}source"), match.find("{*}target")
        if match_source is None or match_target is None:
            continue
        if segment_text(match_target)[0].strip() == translation:
            sources.append(segment_text(match_source)[0])
    earlier = earlier_source(segment_text(source)[0], sources)
    if earlier is not None:
        for note in stale_notes(earlier, translation):
            add_note(unit, note)
    return earlier is not None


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


def add_target(source: Any, after: Any) -> Any:
    """Insert an empty `<target>` behind the element `after` of an XLIFF segment, and return it.

    It is in the namespace of `source`, and is indented like `after`.
    """
    target = etree.Element(source.tag.removesuffix("source") + "target")
    insert_after(after, target)
    return target


def all_text(element: Any) -> str:
    return "".join(element.itertext()).strip()


def is_empty(element: Any) -> bool:
    """Whether an XLIFF element has no text, and no inline elements but marks for sentences."""
    only_marks = all(inner.get("mtype") == "seg" for inner in element.iterfind(".//*"))
    return only_marks and not all_text(element)
