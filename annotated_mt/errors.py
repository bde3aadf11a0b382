"""The failures that we explain to the user. Any other exception is a bug."""

import signal

# The signals of Ctrl-C, of a scheduler's stop, and of a closing terminal. Windows lacks the last.
STOP_SIGNALS = [stop for stop in signal.Signals if stop.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def heeded_signals() -> list[signal.Signals]:
    """The stop signals for which to install a handler.

    `nohup` sets SIGHUP to be ignored, so that a closing terminal does not stop the command. A
    handler would undo that, so SIGHUP is then left out.
    """
    return [
        stop
        for stop in STOP_SIGNALS
        if stop.name != "SIGHUP" or signal.getsignal(stop) != signal.SIG_IGN
    ]


class InputError(ValueError):
    """A file or a setting is wrong. The message says where, and what to do about it."""


class UnclearTable(InputError):
    """A table can be read in several ways. The remedy is a setting, which says how."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(f"{problem} {remedy}".rstrip())
        self.problem = problem


class DamagedFile(InputError):
    """A file that we wrote is missing, or is no longer as we wrote it."""


class RunError(RuntimeError):
    """The input was fine, but the work can't go on: the disk is full, or training diverged."""


class OutOfMemory(RunError):
    """Not even the smallest part of the work fits in memory."""


class Interrupted(BaseException):
    """A signal asked us to stop. Like KeyboardInterrupt, it passes `except Exception`."""

    def __init__(self, signal_number: int, message: str) -> None:
        """Keep the signal's number for the exit status, and a message on what was saved."""
        super().__init__(message)
        self.signal_number = signal_number

    def __reduce__(self) -> tuple[type, tuple[int, str]]:
        """Let pickle rebuild the exception with both its arguments, in another process."""
        return Interrupted, (self.signal_number, str(self))
