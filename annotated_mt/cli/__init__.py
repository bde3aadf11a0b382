"""The `amt` command. Each file beside this one parses, calls the library and prints."""

import io
import os
import signal
import sys
from contextlib import suppress
from importlib.metadata import version
from typing import Annotated, Any

import typer

from annotated_mt.cli import data, eval, export, inspect, score, serve, train, translate
from annotated_mt.cli.repeats import CheckedCommand
from annotated_mt.cli.terminal import mute, terminal
from annotated_mt.errors import InputError, Interrupted, RunError, heeded_signals
from annotated_mt.files import NO_ROOM, discard, unfinished

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (train, translate, eval, score, data, inspect, export, serve):
    app.command(module.__name__.rpartition(".")[2], cls=CheckedCommand)(module.command)


def show_version(wanted: bool) -> None:
    if wanted:
        print(f"amt {version('annotated-mt')}")
        raise typer.Exit


@app.callback()
def amt(
    _: Annotated[
        bool, typer.Option("--version", callback=show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Train a Transformer translator from parallel text, translate with it, and score it."""


def stop(number: int, _: Any) -> None:
    """End at once. The training loop puts its own handler in place of this, to save first.

    An exception would not do: raised inside an import or a finaliser, it is wrapped or lost.
    """
    for partial in list(unfinished):
        discard(partial)
    with suppress(OSError):
        os.write(sys.stderr.fileno(), b"\nStopped.\n")
    os._exit(128 + number)


def main() -> None:
    while (number := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass  # A standard stream is closed. Our next file would get its number, and its text.
    os.close(number)
    sys.stderr = sys.stderr or os.fdopen(2, "w")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    os.environ.setdefault("DATASETS_VERBOSITY", "error")
    for number in heeded_signals():
        signal.signal(number, stop)
    try:
        app(prog_name="amt")
    except InputError as error:
        terminal.leave(f"error: {error}", 2)
    except RunError as error:
        terminal.leave(f"error: {error}", 1)
    except MemoryError:
        terminal.leave("error: Out of memory. Close other programs, or ask for less.", 1)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        mute(sys.stdout)
        terminal.leave(f"error: {error.strerror}. Free some space and run the command again.", 1)
    except Interrupted as interrupt:
        terminal.leave(f"Stopped. {interrupt}", 128 + interrupt.signal_number)
