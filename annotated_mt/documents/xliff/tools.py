"""Trados and memoQ keep a segment's lock and status in attributes of their own, not in XLIFF's."""

from typing import Any

TRADOS = "{http://sdl.com/FileTypes/SdlXliff/1.0}"
MEMOQ = "{MQXliff}"
TRADOS_CONFIRMED = ("Translated", "ApprovedTranslation", "ApprovedSignOff")
MEMOQ_CONFIRMED = ("ManuallyConfirmed", "Reviewer1Confirmed", "Proofread")


def trados_status(unit: Any, mark_id: str) -> Any:
    """The element in which Trados describes a marked sentence of a unit, or None."""
    # The id of a sentence that was split has a space, which the mark spells as an escape.
    segment_id = mark_id.replace("_x0020_", " ")
    statuses = unit.iterfind(f"{TRADOS}seg-defs/{TRADOS}seg")
    return next((status for status in statuses if status.get("id") == segment_id), None)


def is_closed(unit: Any, mark_id: str = "") -> bool:
    """Whether its tool has locked or confirmed a unit, or the marked sentence with this id."""
    if unit.get(f"{MEMOQ}locked") == "locked" or unit.get(f"{MEMOQ}status") in MEMOQ_CONFIRMED:
        return True
    status = trados_status(unit, mark_id)
    if status is None:
        return False
    return status.get("locked") == "true" or status.get("conf") in TRADOS_CONFIRMED


def is_not_started(unit: Any, mark_id: str = "") -> bool:
    """Whether its tool says that nobody has worked on a unit, or on a marked sentence of it."""
    status = trados_status(unit, mark_id)
    if status is None:
        return bool(unit.get(f"{MEMOQ}status") == "NotStarted")
    return status.get("conf", "Unspecified") == "Unspecified"


def mark_as_draft(unit: Any, mark_id: str, is_from_memory: bool) -> None:
    """Make its tool show a unit, or a marked sentence of it, as filled by a machine or a memory."""
    if f"{MEMOQ}status" in unit.attrib:
        unit.set(f"{MEMOQ}status", "PreTranslated" if is_from_memory else "MachineTranslated")
    status = trados_status(unit, mark_id)
    if status is not None:
        origin = "tm" if is_from_memory else "mt"
        status.attrib.update({"conf": "Draft", "origin": origin, "origin-system": "amt"})
