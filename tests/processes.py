"""Real processes that start at once, as forks of one that has imported torch already.

A fresh interpreter takes seconds to import torch. Tests start one only for what depends on how
Python itself starts or ends, such as a standard stream that is closed from the beginning.
"""

import multiprocessing
import multiprocessing.connection
import os
import signal
import sys

from annotated_mt import train
from annotated_mt.cli import main
from annotated_mt.events import Progress

SERVER = multiprocessing.get_context("forkserver")
# torch's optimisers import torch._dynamo. And each fork imports the main module, which is pytest.
SERVER.set_forkserver_preload(
    ["annotated_mt.run.train", "torch._dynamo", "pytest", "tests.processes"]
)


def start_amt(arguments, folder, cwd=None, **environment):
    """Start the command, with the files `0`, `1` and `2` of `folder` as its standard streams.

    A test may first put a named pipe there, or a link to a terminal.
    """
    return start(main, arguments, folder, cwd, environment)


def start_without_amt(script, arguments, folder):
    """Start a Python script in `folder`, in a process that can't import our package."""
    return start(run_script_without_amt, [script, *arguments], folder, folder, {})


def kill_training_at(moment, run, settings):
    """Train in a process that gets a SIGKILL at a `moment`, such as "Training step 7" or
    "Translating 100". Returns the events that it reported until then."""
    receiver, sender = SERVER.Pipe(duplex=False)
    process = SERVER.Process(target=train_until, args=(moment, run, settings, sender))
    process.start(), sender.close()
    events = receiver.recv()
    process.join(300)
    assert process.exitcode == -signal.SIGKILL
    return events


def train_until(moment, run, settings, sender):
    events = []

    def report(event):
        events.append(event)
        if isinstance(event, Progress):
            where = event.detail.partition(",")[0] or event.done
            if f"{event.task} {where}" == moment:
                sender.send(events)
                os.kill(os.getpid(), signal.SIGKILL)

    train(out=run, settings=settings, report=report)


def read_terminal(screen, process):
    """What the process writes next to a pseudo-terminal. This fails, not hangs, if it has died."""
    ready = multiprocessing.connection.wait([screen, process.sentinel], timeout=120)
    assert screen in ready, f"The command wrote no more. Its exit status is {process.exitcode}."
    return os.read(screen, 4096)


def start(program, arguments, folder, cwd, environment):
    (folder / "0").touch()
    process = SERVER.Process(
        target=run_in_fork,
        args=(program, [*map(str, arguments)], folder, cwd or os.curdir, os.environ | environment),
    )
    process.start()
    return process


def run_in_fork(program, arguments, folder, cwd, environment):
    for descriptor in range(3):
        mode = os.O_RDONLY if descriptor == 0 else os.O_WRONLY | os.O_CREAT | os.O_APPEND
        os.dup2(os.open(folder / str(descriptor), mode | os.O_NOCTTY), descriptor)
    os.chdir(cwd)
    os.environ.update(environment)
    sys.argv = ["amt", *arguments]
    # The stream objects that the fork inherited still think that they are on the old files.
    sys.stdin = os.fdopen(0)
    sys.stdout = os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, closefd=False)
    program()


def run_script_without_amt():
    # The script imports transformers for the first time, so nothing of ours is registered there.
    assert "transformers" not in sys.modules
    for name in [name for name in sys.modules if name.partition(".")[0] == "annotated_mt"]:
        sys.modules[name] = None
    script = sys.argv.pop(1)
    exec(script, {})
