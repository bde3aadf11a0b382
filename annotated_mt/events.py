"""What library code tells its caller while it works. Only `cli/` prints."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Warn:
    text: str


@dataclass(frozen=True)
class Progress:
    """`done` units of a task are behind us. With no unit, only the share of `total` matters."""

    task: str
    done: float
    total: float | None = None
    unit: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Done:
    task: str


Event = Note | Warn | Progress | Done
Report = Callable[[Event], None]


def warnings_only(event: Event) -> None:
    """The default for Python callers: warnings go through `warnings`, and the rest is dropped."""
    if isinstance(event, Warn):
        warnings.warn(event.text, stacklevel=2)


def silent(event: Event) -> None:
    """For a second pass over input whose first pass has said all there is to say."""


def counted(
    items: Iterable[T], task: str, unit: str, report: Report, total: int | None = None
) -> Iterator[T]:
    """Yield `items`, reporting progress on the way."""
    for done, item in enumerate(items):
        if done % 5000 == 0:
            report(Progress(task, done, total, unit))
        yield item
    report(Done(task))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def lines_of(numbers: Iterable[int]) -> str:
    """`Line 7`, or `Lines 2, 7, 9, 12, 20 and 3 more`."""
    ordered = sorted(numbers)
    listed = ", ".join(map(str, ordered[:5]))
    more = f" and {len(ordered) - 5:,} more" if len(ordered) > 5 else ""
    return f"Line{'s' * (len(ordered) > 1)} {listed}{more}"
