"""SIGINT, SIGTERM and SIGHUP ask for a stop at the next point where the run can be saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from annotated_mt.errors import Interrupted, heeded_signals


@dataclass
class Signals:
    number: int = 0  # Of the first that came.

    def note(self, number: int, _: Any) -> None:
        """Remember the first signal that asks us to stop, so that `check` can act on it later. This
        is a signal handler, and has no use for the stack frame that it is given."""
        self.number = self.number or number

    def check(self) -> None:
        """Raise `Interrupted` if a signal has asked us to stop."""
        if self.number:
            raise Interrupted(self.number, "The run is saved, and the same command resumes it.")


@contextmanager
def deferred_signals() -> Iterator[Signals]:
    """Within this context, Ctrl-C and the like are only noted, so that the run can stop at a point
    where it is saved. Outside the main thread, Python lets us set no handlers.

    Repeats are deferred too: launchers often pass on a signal that we have had already.
    """
    signals = Signals()
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = heeded_signals() if in_main_thread else []
    before = {number: signal.signal(number, signals.note) for number in numbers}
    try:
        yield signals
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
