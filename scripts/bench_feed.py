"""How many target tokens a second the host can put into a GPU's packed batches.

    python scripts/bench_feed.py --train tatoeba/train --src en --tgt de

No model trains, so this is the most that a GPU could be given. The feed does all that it would do
in a run: it augments pairs, reverses half of them in the first epochs, packs and builds batches.
"""

import argparse
import tempfile
from contextlib import closing
from pathlib import Path
from time import perf_counter

from annotated_mt import train
from annotated_mt.batching.epochs import EpochPlanner
from annotated_mt.batching.store import TokenStore
from annotated_mt.events import silent
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.training.feed import Feed, FeedPosition


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ("--train", "--src", "--tgt"):
        parser.add_argument(flag, required=True)
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--batch-tokens", type=int, default=16_384)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        planner = prepare(arguments, RunFolder(Path(folder)))
        print("| Epoch | Target tokens | Seconds | Target tokens a second |\n|---|---|---|---|")
        began, tokens, rows = perf_counter(), 0, []
        with closing(Feed(planner, FeedPosition(), 1).updates(lambda _: 0.0)) as updates:
            while len(rows) < arguments.epochs:
                update = next(updates)
                tokens += update.tokens
                if update.after.batch == 0:
                    rows.append((tokens, perf_counter() - began))
                    print_row(str(len(rows)), *rows[-1])
                    began, tokens = perf_counter(), 0
        print_row("All", *map(sum, zip(*rows, strict=True)))


def prepare(arguments: argparse.Namespace, run: RunFolder) -> EpochPlanner:
    """A run of one small step makes the vocabulary and the token store."""
    settings = {
        "data.src": arguments.src,
        "data.tgt": arguments.tgt,
        "data.train": arguments.train,
        "training.steps": 1,
        "training.counted_start": False,
        "validation.choose_penalty": False,
    }
    train(out=run.path, settings=settings, report=silent)
    record = run.read_record()
    for_a_gpu = {
        "packing": True,
        "sampled_pieces": 0,
        "curriculum": 0.3,
        "batch_tokens": arguments.batch_tokens,
        "two_way_epochs": arguments.epochs // 3,
    }
    config = record.config.update(training=for_a_gpu)
    store = TokenStore(run.stores(config.data) / record.store)
    return EpochPlanner(store, run.vocabularies(), config.data, config.training, run.lexicons())


def print_row(name: str, tokens: int, seconds: float) -> None:
    print(f"| {name} | {tokens:,} | {seconds:.2f} | {tokens / seconds:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
