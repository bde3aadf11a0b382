"""The failures that we explain to the user. Any other exception is a bug."""

import signal

# Ctrl-C, a scheduler's stop, and a terminal that closes. Windows lacks the last.
STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def heeded_signals() -> list[signal.Signals]:
    """Under `nohup`, a closing terminal must not stop us."""
    is_ignored = {each: signal.getsignal(each) == signal.SIG_IGN for each in STOP_SIGNALS}
    return [each for each in STOP_SIGNALS if not (each.name == "SIGHUP" and is_ignored[each])]


class InputError(ValueError):
    """A file or a setting is wrong. The message says where, and what to do about it."""


class RunError(RuntimeError):
    """The input was fine, but the work can't go on: the disk is full, or training diverged."""


class OutOfMemory(RunError):
    """Not even the smallest part of the work fits."""


class Interrupted(BaseException):
    """A signal asked us to stop. Like KeyboardInterrupt, it passes `except Exception`."""

    def __init__(self, signal_number: int, message: str) -> None:
        super().__init__(message)
        self.signal_number = signal_number

    def __reduce__(self) -> tuple[type, tuple[int, str]]:
        return Interrupted, (self.signal_number, str(self))
