"""Time and memory from raw text to the first step, for a corpus and for one a tenth its size.

    python scripts/bench_data.py --train multi30k/train --pairs 3000000

The large corpus is made by joining random pairs of the given one, two at a time, so that
its pairs are distinct and about as long as news sentences.
"""

import argparse
import multiprocessing
import random
import resource
import sys
import tempfile
import time
from pathlib import Path

from annotated_mt.config import DataConfig
from annotated_mt.corpus.corpus import open_corpus
from annotated_mt.events import Done, Event, Progress, silent


class FirstStep(Exception):
    pass


def write_corpus(arguments: argparse.Namespace, prefix: Path, count: int) -> None:
    data = DataConfig(src=arguments.src, tgt=arguments.tgt)
    pairs = open_corpus(arguments.train, data).read_whole(silent)
    for side, language in enumerate(("source", "target")):
        generator = random.Random(0)
        with prefix.with_suffix(f".{language}").open("w", encoding="utf-8") as file:
            for _ in range(count):
                file.write(" ".join(pair[side] for pair in generator.choices(pairs, k=2)) + "\n")


def measure(prefix: Path) -> tuple[float, float, float]:
    """Seconds to the end of the first step, seconds of tokenising, and peak GiB."""
    began, starts, ends = time.monotonic(), {}, {}

    from annotated_mt import train

    def report(event: Event) -> None:
        if isinstance(event, Progress):
            starts.setdefault(event.task, time.monotonic())
            if event.task == "Training":
                raise FirstStep
        elif isinstance(event, Done):
            ends[event.task] = time.monotonic()

    data = {"data.src": "source", "data.tgt": "target", "data.train": str(prefix)}
    try:
        train(out=f"{prefix}-run", settings=data | {"training.time": "10m"}, report=report)
    except FirstStep:
        unit = 1 << (30 if sys.platform == "darwin" else 20)
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit
        return starts["Training"] - began, ends["Tokenising"] - starts["Tokenising"], memory
    raise RuntimeError("Training took no step.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--train", required=True, metavar="DATA")
    parser.add_argument("--src", default="en")
    parser.add_argument("--tgt", default="de")
    parser.add_argument("--pairs", type=int, default=3_000_000)
    arguments = parser.parse_args()

    print("| Pairs | Seconds to the first step | Pairs tokenised a second | Peak GiB |")
    print("|---|---|---|---|")
    for count in (arguments.pairs // 10, arguments.pairs):
        with tempfile.TemporaryDirectory() as folder:
            prefix = Path(folder, "corpus")
            write_corpus(arguments, prefix, count)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                total, tokenising, memory = pool.apply(measure, (prefix,))
        print(f"| {count:,} | {total:.0f} | {count / tokenising:,.0f} | {memory:.2f} |", flush=True)


if __name__ == "__main__":
    main()
