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
    """The lines of a file or of standard input, and their number if that can be known.

    The lines come in windows, which are lists that are translated together. A pipe gives a window
    as soon as it pauses, so that someone who types a sentence gets its translation at once.
    """
    if path is None or path == Path("-"):
        if sys.stdin is None:
            raise InputError("Standard input is closed. Give the text with -i FILE.")
        return prompt_windows(standard_input(encoding)), None
    if path.exists() and not (path.is_file() or path.is_dir()):  # It is a named pipe.
        return prompt_windows(read_lines(path, encoding)), None
    # Counting the lines also finds any bad text before the work begins.
    total = sum(1 for _ in read_lines(path, encoding))
    return windows(read_lines(path, encoding)), total


def standard_input(encoding: str) -> Iterator[str]:
    """The lines of standard input, as they arrive."""
    # We open the descriptor anew, because Python aborts at exit if a thread waits on `sys.stdin`.
    with open(sys.stdin.fileno(), "rb", closefd=False) as file:
        name = "standard input"
        yield from split_lines(decode(file, name, encoding), name)


def write_line_groups(path: Path | None, output: Iterable[list[str]]) -> None:
    """Write lists of lines to a file or, with no path or `-`, to standard output.

    The file appears only when it is complete. Standard output gets each list as soon as it is
    ready, and no more lists are made once nobody reads it.
    """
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
    """Print lines to standard output, and return whether anyone still reads it.

    It is no error if nobody does, as when `head` has all that it wants or the terminal is gone.
    """
    with explain_write_errors(Path("standard output")):
        try:
            print("".join(line + "\n" for line in lines), end="", flush=True)
        except OSError as error:
            mute(sys.stdout)
            if error.errno not in (errno.EPIPE, errno.EIO):
                raise
            return False
    return True
