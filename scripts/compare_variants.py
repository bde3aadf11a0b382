"""The table of variants: each trains for two epochs at the tiny shape, and is scored once.

    python scripts/compare_variants.py --data multi30k --out runs/variants

The budget is in epochs, so other work on the machine does not change the scores. Run the same
command again to resume.
"""

import argparse
import multiprocessing
import sys
from functools import partial
from pathlib import Path
from typing import Any

import torch

from annotated_mt import train
from annotated_mt.events import silent

TINY = {
    "tokenizer.vocab_size": 4000,
    "model.preset": "paper",  # Every kind of attention works with these blocks.
    "model.d_model": 128,
    "model.d_ff": 512,
    "model.heads": 4,
    "model.encoder_layers": 3,
    "model.decoder_layers": 2,
    "training.batch_tokens": 1536,
    "training.epochs": 2,
    "training.counted_start": False,  # These aids were tuned for the default blocks alone.
    "training.shared_spelling": False,
    "training.curriculum": 0.0,
    "training.sampled_pieces": 0,
    "validation.every": 10_000,
}
# Sentences have about 16 pieces. With the default window of 64, no pattern would hide anything.
VARIANTS: list[dict[str, Any]] = [
    {"attention": "softmax"},
    {"attention": "lsh", "window": 4},
    {"attention": "performer"},
    {"attention": "linear"},
    {"attention": "sparse", "window": 4},
    {"attention": "xl", "window": 4},
    {"norm_type": "rms"},
    {"embedding_norm": True},
    {"positions": "learned"},
    {"positions": "rotary"},
    {"activation": "gelu"},
    {"activation": "swiglu", "d_ff": 344},
    {"head_size": 16},
]


def run(arguments: argparse.Namespace, variant: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    torch.set_num_threads(1)  # At this size, a run on each core beats cores that share a run.
    name = " ".join(f"{key}={str(value).lower()}" for key, value in variant.items())
    data = {
        "data.src": "en",
        "data.tgt": "de",
        "data.train": str(arguments.data / "train"),
        "data.valid": str(arguments.data / "val"),
        "data.test": str(arguments.data / "test2016"),
    }
    settings = data | TINY | {f"model.{key}": value for key, value in variant.items()}
    summary = train(out=arguments.out / name.replace(" ", "-"), settings=settings, report=silent)
    print(f"{name}: validation BLEU {summary['best']['valid_bleu']:.2f}", file=sys.stderr)
    return name, summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="train, val and test2016")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the runs")
    parser.add_argument("--jobs", type=int, default=min(torch.get_num_threads(), 4))
    arguments = parser.parse_args()
    with multiprocessing.get_context("spawn").Pool(arguments.jobs) as pool:
        results = pool.map(partial(run, arguments), VARIANTS, chunksize=1)

    softmax = results[0][1]["test"]["bleu"]["score"]
    print("| `model` keys | Parameters | Validation loss | Test BLEU | Share of softmax's |")
    print("|---|---|---|---|---|")
    for name, summary in results:
        bleu, loss = summary["test"]["bleu"]["score"], summary["best"]["valid_loss"]
        size = summary["parameters"]
        print(f"| `{name}` | {size:,} | {loss:.2f} | {bleu:.1f} | {bleu / softmax:.0%} |")


if __name__ == "__main__":
    main()
