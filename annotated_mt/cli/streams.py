"""A command's input and output, whether they are files, pipes or a terminal."""

import errno
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from annotated_mt.cli.terminal import mute, terminal
from annotated_mt.errors import InputError
from annotated_mt.files import explain_write_errors, write_lines
from annotated_mt.formats.text import decode, read_lines, split_lines
from annotated_mt.translation.windows import prompt_windows, windows


def input_windows(path: Path | None, encoding: str) -> tuple[Iterator[list[str]], int | None]:
    """Windows of lines, and how many lines there are if that can be known."""
    if path is None or path == Path("-"):
        if sys.stdin is None:
            raise InputError("Standard input is closed. Give the text with -i FILE.")
        return prompt_windows(standard_input(encoding)), None
    if path.exists() and not (path.is_file() or path.is_dir()):  # A pipe with a name.
        return prompt_windows(read_lines(path, encoding)), None
    total = sum(1 for _ in read_lines(path, encoding))  # Bad text is found before the work.
    return windows(read_lines(path, encoding)), total


def standard_input(encoding: str) -> Iterator[str]:
    # Not `sys.stdin`: Python aborts at exit if a thread is still waiting on that.
    with open(sys.stdin.fileno(), "rb", closefd=False) as file:
        name = "standard input"
        yield from split_lines(decode(file, name, encoding), name)


def write_windows(path: Path | None, output: Iterable[list[str]]) -> None:
    """A file appears only when it is whole. Standard output gets each window at once."""
    if path and path != Path("-"):
        write_lines(path, (line for window in output for line in window))
        return
    if sys.stdout is None:
        raise InputError("Standard output is closed, so the result would be lost. Name a file.")
    for window in output:
        if sys.stdout.isatty():
            terminal.clear_bars()
        if not show(*window):
            return


def show(*lines: str) -> bool:
    """Print. False if nobody reads on: `head` has all that it wants, or the terminal is gone."""
    with explain_write_errors(Path("standard output")):
        try:
            print("".join(line + "\n" for line in lines), end="", flush=True)
        except OSError as error:
            mute(sys.stdout)
            if error.errno not in (errno.EPIPE, errno.EIO):
                raise
            return False
    return True
