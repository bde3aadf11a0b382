"""Stop a training run at random moments, and check that it ends like an unbroken one."""

import argparse
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT)


def command(out: Path, steps: int) -> list[str]:
    settings = [
        "model.dropout=0.1",
        "model.attention_dropout=0.1",
        "model.ff_dropout=0.1",
        "training.batch_tokens=256",
        "training.save_every=0.1s",  # So that many kills land inside a save.
        f"validation.every={steps // 10}",
        "validation.average=3",
    ]
    flags = [f"--set={setting}" for setting in settings]
    train = [sys.executable, "-m", "annotated_mt", "train", "demo", "--device=cpu"]
    return [*train, *flags, f"--steps={steps}", f"--out={out}"]


def start(out: Path, steps: int, wait_for: str) -> subprocess.Popen[str]:
    """Start training, and return once it has printed `wait_for` or has ended."""
    process = subprocess.Popen(
        command(out, steps), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    assert process.stderr
    for line in process.stderr:
        if wait_for in line:
            break
    return process


def finish(process: subprocess.Popen[str], statuses: set[int]) -> None:
    _, errors = process.communicate()
    if process.returncode not in statuses or "Traceback" in errors or "damaged" in errors:
        sys.exit(f"amt ended with status {process.returncode}:\n{errors}")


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
            process.send_signal(number)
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
