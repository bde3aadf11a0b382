"""Events on standard error: bars on a terminal, and occasional plain lines elsewhere."""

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

SECONDS_BETWEEN_LINES = 15
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out control characters, so that a sentence can't command the terminal."""
    return CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def json_line(value: Any) -> str:
    """JSON that is readable in any script, and is one line by anyone's idea of a line."""
    text = json.dumps(value, ensure_ascii=False)
    return CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def mute(stream: TextIO) -> None:
    """Send what a broken stream still holds, and all that follows, nowhere."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class Terminal:
    def __init__(self) -> None:
        self.bars: dict[str, tqdm] = {}
        self.starts: dict[str, tuple[float, float]] = {}  # When each task began, and from where.
        self.last_line = time.monotonic()

    def __call__(self, event: Event) -> None:
        match event:
            case Note(text):
                self.say(text)
            case Warn(text):
                self.say(f"warning: {text}")
            case Progress():
                self.progress(event)
            case Done(task):
                self.starts.pop(task, None)
                if (bar := self.bars.pop(task, None)) is not None:
                    bar.close()

    def say(self, text: str) -> None:
        try:
            tqdm.write(printable(text), file=sys.stderr)
        except OSError:  # That nobody can read our messages is no reason to stop the work.
            mute(sys.stderr)

    def progress(self, event: Progress) -> None:
        now = time.monotonic()
        began, first = self.starts.setdefault(event.task, (now, event.done))
        parts = [event.detail] if event.detail else []
        if event.unit:
            parts.append(f"{event.done:,.0f} {event.unit}")
        if event.total and event.done > first:
            left = max(0, event.total - event.done) * (now - began) / (event.done - first)
            parts.append(f"{tqdm.format_interval(left)} left")
        if sys.stderr.isatty():
            self.draw(event, ", ".join(parts))
        elif now - max(began, self.last_line) >= SECONDS_BETWEEN_LINES:
            self.last_line = now
            share = f" {event.done / event.total:.0%}" if event.total else ""
            self.say(f"{event.task}{share}: {', '.join(parts)}")

    def draw(self, event: Progress, text: str) -> None:
        if event.task not in self.bars:
            shape = " {percentage:3.0f}%|{bar}| {desc}" if event.total else " [{elapsed}] {desc}"
            self.bars[event.task] = tqdm(
                total=event.total,
                bar_format=event.task + shape,
                dynamic_ncols=True,
                leave=False,
                miniters=0,
                delay=0.3,
            )
        bar = self.bars[event.task]
        bar.set_description_str(text, refresh=False)
        bar.n = min(event.done, event.total or event.done)
        bar.update(0)

    def clear_bars(self) -> None:
        while self.bars:
            self.bars.popitem()[1].close()

    def leave(self, message: str, status: int) -> NoReturn:
        for number in STOP_SIGNALS:  # A second one has nothing left to stop.
            signal.signal(number, signal.SIG_IGN)
        self.clear_bars()
        self.say(message)
        sys.exit(status)


terminal = Terminal()
