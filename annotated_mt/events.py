"""What library code tells its caller while it works. Only `cli/` prints."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")
ITEMS_BETWEEN_REPORTS = 5000
MOST_LINES_LISTED = 5  # A message names this many lines, and counts the rest.


@dataclass(frozen=True)
class Note:
    """Something that the user may like to know, such as a setting that was chosen."""

    text: str


@dataclass(frozen=True)
class Warn:
    """Something that is probably wrong, but does not stop the work."""

    text: str


@dataclass(frozen=True)
class Progress:
    """A task has done `done` of its `total` units. With no `unit`, only that share is shown."""

    task: str
    done: float
    total: float | None = None
    unit: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Done:
    """The task of this name has ended, so its progress bar can go."""

    task: str


Event = Note | Warn | Progress | Done
Report = Callable[[Event], None]


def warnings_only(event: Event) -> None:
    """Pass a `Warn` event to Python's `warnings`, and drop any other event.

    This is the `Report` that Python callers get by default.
    """
    if isinstance(event, Warn):
        warnings.warn(event.text, stacklevel=2)


def silent(event: Event) -> None:
    """A `Report` that drops every event, as for a second pass that would repeat the warnings."""


def counted(
    items: Iterable[T], task: str, unit: str, report: Report, total: int | None = None
) -> Iterator[T]:
    """Yield `items`, reporting progress on the way."""
    for done, item in enumerate(items):
        if done % ITEMS_BETWEEN_REPORTS == 0:
            report(Progress(task, done, total, unit))
        yield item
    report(Done(task))


def plural(count: int, noun: str) -> str:
    """A count with its noun, for a message: `1 line`, or `1,200 lines`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def lines_of(numbers: Iterable[int]) -> str:
    """Line numbers for the start of a message: `Line 7`, or `Lines 2, 7, 9, 12, 20 and 3 more`."""
    ordered = sorted(numbers)
    noun = "Lines" if len(ordered) > 1 else "Line"
    text = f"{noun} {', '.join(map(str, ordered[:MOST_LINES_LISTED]))}"
    if len(ordered) > MOST_LINES_LISTED:
        text += f" and {len(ordered) - MOST_LINES_LISTED:,} more"
    return text
