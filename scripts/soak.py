"""Stop a training run at random moments, and check that it ends like an unbroken one."""

import argparse
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import TextIO

from annotated_mt import cli

SERVER = multiprocessing.get_context("forkserver")  # So that torch is imported only once.
SERVER.set_forkserver_preload(["annotated_mt.run.train", "torch._dynamo"])
SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT)


def command(out: Path, steps: int) -> list[str]:
    settings = [
        "model.dropout=0.1",
        "model.attention_dropout=0.1",
        "model.ff_dropout=0.1",
        "training.batch_tokens=256",
        "training.save_every=0.1s",  # So that many kills land inside a save.
        f"validation.every={max(steps // 10, 20)}",
        "validation.average=3",
        "data.test=",
        "decoding.max_length_ratio=0.1",  # Only the weights are compared, so validate quickly.
    ]
    flags = [f"--set={setting}" for setting in settings]
    return ["amt", "train", "demo", "--device=cpu", *flags, f"--steps={steps}", f"--out={out}"]


def run_amt(arguments: list[str], output: Connection) -> None:
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output.fileno(), stream.fileno())
    sys.argv = arguments
    cli.main()


def start(out: Path, steps: int, wait_for: str) -> tuple[BaseProcess, TextIO]:
    """Start training, and return once it has printed `wait_for` or has ended."""
    ours, theirs = SERVER.Pipe(duplex=False)
    process = SERVER.Process(target=run_amt, args=(command(out, steps), theirs))
    process.start()
    theirs.close()
    output = os.fdopen(os.dup(ours.fileno()), encoding="utf-8")
    for line in output:
        if wait_for in line:
            break
    return process, output


def finish(started: tuple[BaseProcess, TextIO], statuses: set[int]) -> None:
    process, text = started[0], started[1].read()
    process.join()
    if process.exitcode not in statuses or "Traceback" in text or "damaged" in text:
        sys.exit(f"amt ended with status {process.exitcode}:\n{text}")


def compare(*runs: Path) -> None:
    if len({(run / "model" / "model.safetensors").read_bytes() for run in runs}) > 1:
        sys.exit("The two models differ.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    generator, kills, steps = random.Random(arguments.seed), arguments.kills, arguments.steps

    with tempfile.TemporaryDirectory() as folder:
        unbroken, broken = Path(folder, "unbroken"), Path(folder, "broken")
        process = start(unbroken, steps, "parameters on")
        began = time.monotonic()
        finish(process, {0})
        slice_seconds = (time.monotonic() - began) / kills

        sent: Counter[str] = Counter()
        while (kill := sent.total()) < kills:
            # The first stop comes while the data is being prepared, and the others in training.
            cue = "parameters on" if kill else "Learning the vocabulary"
            process, number = start(broken, steps, cue), SIGNALS[kill % len(SIGNALS)]
            time.sleep(generator.uniform(0, slice_seconds if kill else 0.3))
            with suppress(ProcessLookupError):
                os.kill(process[0].pid, number)
            finish(process, {0, -number, 128 + number})
            if (broken / "summary.json").exists():  # It outran us, so we break another.
                compare(unbroken, broken)
                shutil.rmtree(broken)
                slice_seconds /= 2
            else:
                sent[number.name] += 1
        reached = max((path.stem for path in broken.glob("checkpoints/step-*")), default="step-0")
        finish(start(broken, steps, "parameters on"), {0})
        compare(unbroken, broken)
        print(f"{kills} stops {dict(sent)}, the last at {reached}: the models are identical.")


if __name__ == "__main__":
    main()
