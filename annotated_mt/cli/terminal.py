"""Showing events on standard error: as bars on a terminal, and as plain lines in a log."""

import json
import os
import re
import signal
import sys
import time
from typing import Any, NoReturn, TextIO

from tqdm import tqdm

from annotated_mt.errors import STOP_SIGNALS
from annotated_mt.events import Done, Event, Note, Progress, Warn

SECONDS_BETWEEN_LINES = 15  # How often progress is written where there is no terminal.
# Control characters apart from tab and LF, Unicode's line separators, and its direction overrides.
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out control characters, so that a sentence can't command the terminal."""
    return CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def json_line(value: Any) -> str:
    """A value as JSON on one line.

    Letters stay readable, but what any program may take for a line end or a terminal command is
    escaped.
    """
    text = json.dumps(value, ensure_ascii=False)
    return CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def mute(stream: TextIO) -> None:
    """Point a broken stream at the null device, so that later writes and flushes can't fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class Terminal:
    """The `Report` callback of the command line. It shows each event on standard error."""

    def __init__(self) -> None:
        self.bars: dict[str, tqdm] = {}
        # For each task, the time of its first event, and how much of it was done by then.
        self.starts: dict[str, tuple[float, float]] = {}
        self.last_line_time = time.monotonic()

    def __call__(self, event: Event) -> None:
        """Show an event: a note or a warning as a line, and a task's progress until it is done."""
        match event:
            case Note(text):
                self.say(text)
            case Warn(text):
                self.say(f"warning: {text}")
            case Progress():
                self.show_progress(event)
            case Done(task):
                self.starts.pop(task, None)
                if (bar := self.bars.pop(task, None)) is not None:
                    bar.close()

    def say(self, text: str) -> None:
        """Write a line to standard error, above any progress bars."""
        try:
            tqdm.write(printable(text), file=sys.stderr)
        except OSError:  # That nobody can read our messages is no reason to stop the work.
            mute(sys.stderr)

    def show_progress(self, event: Progress) -> None:
        """Show how far a task is and how long it will take: in a bar, or now and then in a line."""
        now = time.monotonic()
        start_time, done_at_start = self.starts.setdefault(event.task, (now, event.done))
        parts = [event.detail] if event.detail else []
        if event.unit:
            parts.append(f"{event.done:,.0f} {event.unit}")
        if event.total and event.done > done_at_start:
            seconds_per_unit = (now - start_time) / (event.done - done_at_start)
            seconds_left = max(0, event.total - event.done) * seconds_per_unit
            parts.append(f"{tqdm.format_interval(seconds_left)} left")
        if sys.stderr.isatty():
            self.draw_bar(event, ", ".join(parts))
        elif now - max(start_time, self.last_line_time) >= SECONDS_BETWEEN_LINES:
            self.last_line_time = now
            share = f" {event.done / event.total:.0%}" if event.total else ""
            self.say(f"{event.task}{share}: {', '.join(parts)}")

    def draw_bar(self, event: Progress, text: str) -> None:
        """Make or update the task's bar. A task with no total shows its time so far instead."""
        if event.task not in self.bars:
            layout = " {percentage:3.0f}%|{bar}| {desc}" if event.total else " [{elapsed}] {desc}"
            self.bars[event.task] = tqdm(
                total=event.total,
                bar_format=event.task + layout,
                dynamic_ncols=True,
                leave=False,
                miniters=0,
                delay=0.3,  # A task that ends sooner shows no bar.
            )
        bar = self.bars[event.task]
        bar.set_description_str(text, refresh=False)
        bar.n = min(event.done, event.total or event.done)
        bar.update(0)  # tqdm redraws the bar only if enough time has passed.

    def clear_bars(self) -> None:
        """Take all progress bars off the screen, so that other output does not run into them."""
        for bar in reversed(self.bars.values()):
            bar.close()
        self.bars.clear()

    def exit_with(self, message: str, status: int) -> NoReturn:
        """Clear the bars, show a last message, and end the process with this exit status."""
        # A stop signal that came now would only replace this message and status.
        for signal_number in STOP_SIGNALS:
            signal.signal(signal_number, signal.SIG_IGN)
        self.clear_bars()
        self.say(message)
        sys.exit(status)


terminal = Terminal()
