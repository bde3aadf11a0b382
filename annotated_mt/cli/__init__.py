"""The `amt` command. Each subcommand has a file here, which parses, calls the library and prints.

The subcommands import the library inside their functions. Loading torch takes seconds, and
`amt --help` and the refusal of a wrong flag should not wait for it.
"""

import io
import os
import signal
import sys
import warnings
from contextlib import suppress
from importlib.metadata import version
from typing import Annotated, Any

import typer

from annotated_mt.cli import data, eval, export, inspect, score, serve, train, translate
from annotated_mt.cli.repeats import RepeatCheckingCommand
from annotated_mt.cli.terminal import mute, terminal
from annotated_mt.errors import InputError, Interrupted, RunError, heeded_signals
from annotated_mt.files import NO_ROOM, discard, partials_in_use

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (train, translate, eval, score, data, inspect, export, serve):
    command_name = module.__name__.rpartition(".")[2]
    app.command(command_name, cls=RepeatCheckingCommand)(module.command)


def show_version(wanted: bool) -> None:
    """Print the version and exit, if `--version` was given. Typer calls this on every run."""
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


def stop_at_once(signal_number: int, _: Any) -> None:
    """Handle a stop signal: delete half-written files, and end the process.

    Raising an exception would not do, because one that is raised inside an import or a finaliser
    is wrapped or lost. The training loop puts its own handler in place of this one, to save first.
    """
    for partial in list(partials_in_use):
        discard(partial)
    with suppress(OSError):
        os.write(sys.stderr.fileno(), b"\nStopped.\n")
    os._exit(128 + signal_number)


def prepare_standard_streams() -> None:
    """Make sure that the three standard streams are open, and that output is UTF-8 with LF."""
    # If a standard stream is closed, the next file that we open gets its descriptor, and then
    # our messages would be written into that file. So the null device takes each free one.
    descriptor = os.open(os.devnull, os.O_RDWR)
    while descriptor <= 2:
        descriptor = os.open(os.devnull, os.O_RDWR)
    os.close(descriptor)
    sys.stderr = sys.stderr or os.fdopen(2, "w")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def main() -> None:
    """Run the command, and turn each failure that we can explain into a message and a status."""
    prepare_standard_streams()
    os.environ.setdefault("DATASETS_VERBOSITY", "error")
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    for signal_number in heeded_signals():
        signal.signal(signal_number, stop_at_once)
    try:
        app(prog_name="amt")
    except InputError as error:
        terminal.exit_with(f"error: {error}", 2)
    except RunError as error:
        terminal.exit_with(f"error: {error}", 1)
    except MemoryError:
        terminal.exit_with("error: Out of memory. Close other programs, or ask for less.", 1)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        mute(sys.stdout)  # Or Python would try to flush it at exit, and fail again.
        terminal.exit_with(
            f"error: {error.strerror}. Free some space and run the command again.", 1
        )
    except Interrupted as interrupt:
        terminal.exit_with(f"Stopped. {interrupt}", 128 + interrupt.signal_number)
