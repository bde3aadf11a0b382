"""Input of any size in constant memory: lines are translated a few thousand at a time.

Such a group is a window. It is large enough to be sorted into batches of similar lengths.
"""

from collections.abc import Callable, Iterable, Iterator
from queue import Empty, Queue
from threading import Thread
from time import monotonic
from typing import Any, TypeVar

from annotated_mt.events import Progress, Report

T = TypeVar("T")
ShareDone = Callable[[float], None]  # It is told how much of a window is done, from 0 to 1.

MOST_LINES = 4000  # In one window.
MOST_CHARACTERS = 1_000_000  # In one window, so that very long lines don't fill the memory.
PAUSE = 0.05  # Seconds without a new line after which we stop waiting for a window to fill.
LONGEST_WAIT = 0.5  # Seconds after which we take only the lines that are there already.
PROGRESS_TASK = "Translating"


def windows(items: Iterable[T], size: Callable[[Any], int] = len) -> Iterator[list[T]]:
    """Group the items, in order, into lists that are small enough to translate at once.

    Such a list, a window, ends at `MOST_LINES` items or `MOST_CHARACTERS`. `size` counts an item's
    characters.
    """
    window: list[T] = []
    characters = 0
    for item in items:
        window.append(item)
        characters += size(item)
        if len(window) == MOST_LINES or characters >= MOST_CHARACTERS:
            yield window
            window = []
            characters = 0
    if window:
        yield window


def prompt_windows(lines: Iterable[str]) -> Iterator[list[str]]:
    """Group the lines from a terminal or a pipe into lists, without waiting for a list to fill.

    Whoever writes the lines may be waiting for an answer before writing more, so a list ends at the
    first pause. Reading blocks, so a thread does it. An error in that thread is raised here, after
    the lines that came before it.
    """
    queue: Queue[str | Exception | None] = Queue(256)
    ending: list[Exception | None] = []  # It stays empty until the input has ended.

    def read() -> None:
        """Queue each line, and at the end None, or the error that stopped the reading."""
        try:
            for line in lines:
                queue.put(line)
            queue.put(None)
        except Exception as error:
            queue.put(error)

    def lines_until_pause() -> Iterator[str]:
        """Wait for a line, and yield lines until a pause. Note in `ending` if the input ends."""
        item = queue.get()
        deadline = monotonic() + LONGEST_WAIT  # A steady trickle must be answered too.
        while isinstance(item, str):
            yield item
            try:
                item = queue.get(timeout=PAUSE if monotonic() < deadline else 0.001)
            except Empty:
                return
        ending.append(item)

    Thread(target=read, daemon=True).start()
    while not ending:
        yield from windows(lines_until_pause())
    if error := ending[0]:
        raise error


def window_progress(
    report: Report, done_before: int, window_size: int, total: int | None, unit: str
) -> ShareDone:
    """A callback that is told the share done of one group of items, and reports total progress.

    The group has `window_size` items, `done_before` came before it, and `unit` is their name, such
    as "lines".
    """

    def progress(share: float) -> None:
        report(Progress(PROGRESS_TASK, done_before + int(share * window_size), total, unit))

    return progress


def no_progress(share: float) -> None:
    """Do nothing. This is the progress callback for work whose progress is not shown."""
