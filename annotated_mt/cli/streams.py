"""A command's input and output, whether they are files, pipes or a terminal."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from annotated_mt.cli.terminal import terminal
from annotated_mt.data.text import decode, read_lines, split_lines
from annotated_mt.events import silent
from annotated_mt.files import explain_write_errors, write_lines
from annotated_mt.translation.windows import prompt_windows, windows


def input_windows(path: Path | None, encoding: str) -> tuple[Iterator[list[str]], int | None]:
    """Windows of lines, and how many lines there are if that can be known."""
    if path is None or path == Path("-"):
        return prompt_windows(standard_input(encoding)), None
    if path.exists() and not (path.is_file() or path.is_dir()):  # A pipe with a name.
        return prompt_windows(read_lines(path, encoding, terminal)), None
    total = sum(1 for _ in read_lines(path, encoding, silent))  # Bad text is found before the work.
    return windows(read_lines(path, encoding, terminal)), total


def standard_input(encoding: str) -> Iterator[str]:
    # Not `sys.stdin`: Python aborts at exit if a thread is still waiting on that.
    with open(sys.stdin.fileno(), "rb", closefd=False) as file:
        name = "standard input"
        yield from split_lines(decode(file, name, encoding, terminal), name)


def write_windows(path: Path | None, output: Iterable[list[str]]) -> None:
    """A file appears only when it is whole. Standard output gets each window at once."""
    if path and path != Path("-"):
        write_lines(path, (line for window in output for line in window))
        return
    for window in output:
        if sys.stdout.isatty():
            terminal.clear_bars()
        try:
            with explain_write_errors(Path("standard output")):
                sys.stdout.writelines(line + "\n" for line in window)
                sys.stdout.flush()
        except BrokenPipeError:  # The reader has all that it wants, as `head` does.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return
