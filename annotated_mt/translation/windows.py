"""Input of any size in constant memory: a window of lines at a time."""

from collections.abc import Callable, Iterable, Iterator
from queue import Empty, Queue
from threading import Thread
from time import monotonic
from typing import Any, TypeVar

T = TypeVar("T")
MOST_LINES, MOST_CHARACTERS = 4000, 1_000_000
PAUSE = 0.05  # Seconds of silence after which we stop waiting for a window to fill.


def windows(items: Iterable[T], size: Callable[[Any], int] = len) -> Iterator[list[T]]:
    window, characters = [], 0
    for item in items:
        window.append(item)
        characters += size(item)
        if len(window) == MOST_LINES or characters >= MOST_CHARACTERS:
            yield window
            window, characters = [], 0
    if window:
        yield window


def prompt_windows(lines: Iterable[str]) -> Iterator[list[str]]:
    """For a terminal or a pipe: a window holds what has come, and does not wait for more."""
    queue: Queue[str | Exception | None] = Queue(256)

    def read() -> None:
        try:
            for line in lines:
                queue.put(line)
            queue.put(None)
        except Exception as error:
            queue.put(error)

    def burst(item: str | Exception | None) -> Iterator[str]:
        deadline = monotonic() + 10 * PAUSE  # A steady trickle must be answered too.
        while isinstance(item, str):
            yield item
            try:
                item = queue.get(timeout=PAUSE if monotonic() < deadline else 0.001)
            except Empty:
                return
        ending.append(item)

    ending: list[Exception | None] = []
    Thread(target=read, daemon=True).start()
    while not ending:
        yield from windows(burst(queue.get()))
    if ending[0]:
        raise ending[0]
