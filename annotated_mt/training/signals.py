"""SIGINT and SIGTERM ask for a stop at the next point where the run can be saved."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from annotated_mt.errors import Interrupted


@contextmanager
def deferred_signals() -> Iterator[Callable[[], None]]:
    """Yield a function that raises `Interrupted` if a signal has come.

    Repeats are deferred too: launchers often pass on a signal that we have had already.
    """
    received: list[int] = []

    def note(number: int, _: Any) -> None:
        received.append(number)

    def check() -> None:
        if received:
            raise Interrupted(received[0], "The run is saved, and the same command resumes it.")

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield check
        check()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
