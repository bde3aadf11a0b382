"""Training speed and memory at the small shape. The systems alternate, and the median counts."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import torch

from annotated_mt.events import silent
from annotated_mt.run.recipe.forecast import count_weights
from annotated_mt.runtime import choose_runtime
from benchmarks.jobs import WARM_STEPS, Job, run, speed
from benchmarks.train_amt import train_amt
from benchmarks.train_eole import train_eole
from benchmarks.train_transformers import train_transformers

SMALL = {
    "tokenizer.vocab_size": 8000,
    "model.d_model": 256,
    "model.d_ff": 1024,
    "model.heads": 4,
    "model.encoder_layers": 3,
    "model.decoder_layers": 3,
    "model.dropout": 0.1,
    "model.preset": "paper",  # The paper's blocks and the whole softmax, as the peers have.
    "training.sampled_pieces": 0,
    "training.curriculum": 0.0,
    "training.counted_start": False,
    "training.shared_spelling": False,
    "training.left_out": 0.0,
    "training.batch_tokens": 2048,
}
ROUNDS, STEPS = 3, 40
SYSTEMS = {
    "amt": train_amt,  # First, since the others follow its example.
    "transformers, sdpa": train_transformers,
    "transformers, eager": partial(train_transformers, attention="eager"),
    "Eole": train_eole,
}


def throughput(data: Path, out: Path) -> None:
    (out / "one.tsv").write_text("One.\tEins.\n")  # An untrained model is slow to validate.
    # A cool-down begins with a checkpoint, and the peers write none among their timed steps.
    settings = SMALL | {"data.valid": str(out / "one.tsv"), "training.cooldown": 0}
    job = Job(data, out, WARM_STEPS + STEPS, settings=settings, like=out / "throughput/amt-0")
    results, limits = {name: [] for name in SYSTEMS}, []
    for number in range(ROUNDS):
        for name, system in SYSTEMS.items():
            folder = out / "throughput" / f"{name.replace(', ', '-')}-{number}"
            results[name].append(run(system, replace(job, out=folder)))
        limits.append(matmul_rate())

    config, tokenizer, _ = job.example()
    per_token = 6 * count_weights(config.model, len(tokenizer))
    speeds = {name: median(map(speed, runs)) for name, runs in results.items()}
    print(
        f"The limit is {median(limits) / 1e9:.0f} GFLOP/s at {per_token / 1e6:.0f} MFLOP a token."
    )
    print("\n| System | Target tokens a second | amt is | Share of the limit | Peak GiB |")
    print("|---|---|---|---|---|")
    for name, own in speeds.items():
        share, memory = own * per_token / median(limits), max(r["gib"] for r in results[name])
        print(f"| {name} | {own:,.0f} | {speeds['amt'] / own:.2f}x | {share:.0%} | {memory:.2f} |")


def matmul_rate(size: int = 2048) -> float:
    dtype = choose_runtime("cpu", "auto", silent, training=True).dtype
    x, seconds = torch.randn(size, size, dtype=dtype), []
    for _ in range(15):
        began = time.perf_counter()
        x @ x
        seconds.append(time.perf_counter() - began)
    return 2 * size**3 / median(seconds)
