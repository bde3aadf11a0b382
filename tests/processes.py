"""Real processes that start at once, as forks of one that has imported torch already."""

import multiprocessing
import os
import sys

from annotated_mt.cli import main

SERVER = multiprocessing.get_context("forkserver")
SERVER.set_forkserver_preload(["annotated_mt.run.train", "torch._dynamo", "tests.processes"])


def start_amt(arguments, folder, cwd=None, **environment):
    """The command, with the files `0`, `1` and `2` of `folder` as its standard streams."""
    (folder / "0").touch()
    facts = [*map(str, arguments)], folder, cwd or os.curdir, os.environ | environment
    process = SERVER.Process(target=run_amt, args=facts)
    process.start()
    return process


def run_amt(arguments, folder, cwd, environment):
    for number in range(3):
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND if number else os.O_RDONLY
        os.dup2(os.open(folder / str(number), flags), number)
    os.chdir(cwd)
    os.environ.update(environment)
    sys.argv, sys.stdin = ["amt", *arguments], open(0)  # noqa: SIM115
    main()
