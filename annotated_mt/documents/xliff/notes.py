"""Adding a note to a unit of XLIFF, at the place where each version's schema wants it."""

from typing import Any

from lxml import etree

AUTHOR = "amt"


def add_note(unit: Any, text: str = "") -> Any:
    """Add a `<note>` to a `<trans-unit>` that has a target, or a `<unit>`, and return it."""
    if etree.QName(unit).localname == "trans-unit":
        note = element_like(unit, "note", {"from": AUTHOR})
        earlier_notes = unit.findall("{*}note")
        insert_after(earlier_notes[-1] if earlier_notes else unit.find("{*}target"), note)
    else:
        note = element_like(unit, "note", {"category": AUTHOR})
        notes_of(unit).append(note)
    note.text = text
    return note


def notes_of(unit: Any) -> Any:
    """The `<notes>` of a unit in version 2, which are added before its content if it has none."""
    notes = unit.find("{*}notes")
    if notes is None:
        notes = element_like(unit, "notes", {})
        content = next(unit.iterchildren("{*}originalData", "{*}segment", "{*}ignorable"))
        notes.tail = indentation_of(content)
        content.addprevious(notes)
    return notes


def element_like(relative: Any, name: str, attributes: dict[str, str]) -> Any:
    """A new element in the namespace of `relative`."""
    return etree.Element(etree.QName(etree.QName(relative).namespace, name), attributes)


def insert_after(sibling: Any, element: Any) -> None:
    """Insert an element behind another, and indent it alike."""
    # In lxml, the text that follows an element is its `tail`.
    element.tail = sibling.tail
    sibling.tail = indentation_of(sibling)
    sibling.addnext(element)


def indentation_of(element: Any) -> str | None:
    """The white space before an element, or None if it does not stand after white space alone."""
    previous = element.getprevious()
    before = element.getparent().text if previous is None else previous.tail
    return before if before and before.isspace() else None
