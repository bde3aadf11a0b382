"""Each check gets a process of its own, since a CUDA error spoils all later work in one."""

import multiprocessing
import os
import time
import traceback
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from annotated_mt.batching.batches import Batch
from annotated_mt.events import silent
from annotated_mt.files import write_json
from annotated_mt.runtime import Runtime, choose_runtime

SECONDS = 570


class Bench(NamedTuple):
    device: str
    out: Path
    corpus: dict[str, str] | None = None  # As settings.

    @property
    def is_toy(self) -> bool:
        return self.device == "cpu"

    def compared(self, measured: str) -> str:
        """The result of a comparison with the CPU in fp32, which on the CPU proves nothing."""
        if self.is_toy:
            raise Skipped(f"It compares the CPU with itself. {measured}")
        return measured

    def runtime(self, precision: str = "auto") -> Runtime:
        return choose_runtime(self.device, precision, silent, training=True)


class Skipped(Exception):
    """The check does not apply to this device."""


Check = Callable[[Bench], str]  # It says what it measured, or raises.


def copy_task(tokens: int, length: int, vocabulary: int, seed: int) -> Batch:
    """Random sentences of up to `length` pieces, with a little padding, as their own targets."""
    random = np.random.default_rng(seed)
    lengths = random.integers(length - 1, length + 1, max(1, tokens // length))
    sentences = [[*random.integers(4, vocabulary, n - 1), 3] for n in lengths]
    return Batch.of(sentences, sentences, bos=2)


def run_checks(
    checks: Mapping[str, tuple[Check, float]], bench: Bench, machine: str = ""
) -> dict[str, Any]:
    """The report is written after each check, so it is there even if we are cut off."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["annotated_mt.run.train", "torch._dynamo"])
    results = {name: {"state": "not run", "text": "There was no time."} for name in checks}
    report = {"machine": machine, "checks": results}
    deadline = float(os.environ.get("AMT_CHECK_BEGAN") or time.time()) + SECONDS
    write_json(bench.out / "report.json", report)
    for name, (check, limit) in checks.items():
        began, (ours, theirs) = time.monotonic(), context.Pipe()
        if (limit := min(limit, deadline - time.time())) <= 0:
            break
        process = context.Process(target=run_one, args=(name, check, bench, theirs))
        process.start()
        theirs.close()
        try:
            state, text = ours.recv() if ours.poll(limit) else ("FAILED", f"Over {limit:.0f} s.")
        except (EOFError, OSError):
            process.join()
            state, text = "FAILED", f"Its process died, with status {process.exitcode}."
        process.join(0 if state == "FAILED" else 3)  # Time to tidy up.
        process.kill()
        process.join()
        results[name] = {"state": state, "text": text, "seconds": time.monotonic() - began}
        write_json(bench.out / "report.json", report)
        print(f"{state:<8}{name:<16}{text}", flush=True)
    return results


def run_one(name: str, check: Check, bench: Bench, pipe: Connection) -> None:
    try:
        pipe.send(("ok", check(bench)))
    except Skipped as reason:
        pipe.send(("skipped", str(reason)))
    except Exception as error:
        (bench.out / f"{name}.log").write_text(traceback.format_exc())
        pipe.send(("FAILED", f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"))
