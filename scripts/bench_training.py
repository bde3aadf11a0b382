"""Training speed at the small shape: amt beside transformers in a lean loop.

    python scripts/bench_training.py --train multi30k/train

All see the same batches, in the hardware's best precision, with an allocator that keeps freed
memory. Each run is its own process, the runs alternate, and the median counts.
"""

import argparse
import json
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

from annotated_mt import train
from annotated_mt.data.batching import epoch_batches
from annotated_mt.data.store import TokenStore
from annotated_mt.events import silent
from annotated_mt.runtime import choose_runtime

WARM_STEPS = 5  # Not timed.
VOCABULARY, D_MODEL, D_FF, HEADS, LAYERS, DROPOUT, BATCH_TOKENS = 8000, 256, 1024, 4, 3, 0.1, 2048


def run_amt(arguments: argparse.Namespace, folder: Path, optimizer: str) -> float:
    """The real `amt train`, timed by its own log."""
    run = Path(tempfile.mkdtemp(dir=folder))
    (folder / "valid.tsv").write_text("One.\tEins.\n")
    settings = {
        "data.src": arguments.src,
        "data.tgt": arguments.tgt,
        "data.train": arguments.train,
        "data.valid": str(folder / "valid.tsv"),
        "data.store": str(folder / "store"),
        "tokenizer.vocab_size": VOCABULARY,
        "model.d_model": D_MODEL,
        "model.d_ff": D_FF,
        "model.heads": HEADS,
        "model.encoder_layers": LAYERS,
        "model.decoder_layers": LAYERS,
        "model.dropout": DROPOUT,
        "model.attention_dropout": arguments.inner_dropout,
        "model.ff_dropout": arguments.inner_dropout,
        "training.batch_tokens": BATCH_TOKENS,
        "training.optimizer": optimizer,
        "training.steps": WARM_STEPS + arguments.steps,
        "training.warmup": 400,
        "training.cooldown": 0.0,
        "training.log_every": WARM_STEPS,
        "validation.every": 10**9,
    }
    train(out=run, settings=settings, report=silent)
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    first, *_, last = (line for line in lines if "loss" in line)
    return (last["target_tokens"] - first["target_tokens"]) / (last["seconds"] - first["seconds"])


def run_transformers(arguments: argparse.Namespace, folder: Path, attention: str) -> float:
    from transformers import MarianConfig, MarianMTModel

    runtime = choose_runtime("auto", "auto", silent, training=True)
    sizes = {"layers": LAYERS, "attention_heads": HEADS, "ffn_dim": D_FF}
    config = MarianConfig(
        vocab_size=VOCABULARY,
        d_model=D_MODEL,
        dropout=DROPOUT,
        attention_dropout=arguments.inner_dropout,
        activation_dropout=arguments.inner_dropout,
        activation_function="relu",
        scale_embedding=True,
        pad_token_id=0,
        decoder_start_token_id=2,
        use_cache=False,
        attn_implementation=attention,
        **{f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in sizes.items()},
    )
    model = MarianMTModel(config).to(runtime.device).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, betas=(0.9, 0.98), fused=True)
    store = TokenStore(next((folder / "store").glob("[!.]*")))
    plan = epoch_batches(store.lengths.max(axis=1), BATCH_TOKENS, seed=1, epoch=0)
    for step, pairs in enumerate(plan[: WARM_STEPS + arguments.steps]):
        if step <= WARM_STEPS:
            began, tokens = time.perf_counter(), 0
        batch = store.batch(pairs, bos=2)
        source, target, real, labels = (
            torch.from_numpy(array).to(runtime.device)
            for array in (batch.source, batch.target, batch.real, batch.labels)
        )
        labels = torch.full_like(target, -100).flatten().index_copy_(0, real, labels)
        with runtime.autocast():
            logits = model(source, attention_mask=source != 0, decoder_input_ids=target).logits
            loss = torch.nn.functional.cross_entropy(
                logits.flatten(0, 1), labels, label_smoothing=0.1
            )
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        tokens += batch.tokens
    loss.item()  # Wait for the device.
    return tokens / (time.perf_counter() - began)


def with_peak_memory(function: Callable[..., float], *arguments: object) -> tuple[float, float]:
    speed, unit = function(*arguments), 1 << (30 if sys.platform == "darwin" else 20)
    return speed, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


SYSTEMS = {
    "amt, Muon (the default)": (run_amt, "muon"),  # First, since it makes the token store.
    "transformers, AdamW, sdpa": (run_transformers, "sdpa"),
    "amt, Adam": (run_amt, "adam"),
    "transformers, AdamW, eager": (run_transformers, "eager"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--train", required=True, metavar="DATA")
    parser.add_argument("--src", default="en")
    parser.add_argument("--tgt", default="de")
    parser.add_argument(
        "--inner-dropout", type=float, default=0.0, help="on attention and in the feed-forward"
    )
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    results: dict[str, list[tuple[float, float]]] = {name: [] for name in SYSTEMS}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(arguments.rounds):
            for name, (function, variant) in SYSTEMS.items():
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    job = (function, arguments, Path(folder), variant)
                    results[name].append(pool.apply(with_peak_memory, job))
                print(f"{name}: {results[name][-1][0]:,.0f} tokens a second", file=sys.stderr)

    speeds = {name: statistics.median(run[0] for run in runs) for name, runs in results.items()}
    peer = max(speed for name, speed in speeds.items() if name.startswith("transformers"))
    print(f"On {choose_runtime('auto', 'auto', silent, training=True)}\n")
    print("| System | Target tokens a second | Against the faster peer | Peak GiB |")
    print("|---|---|---|---|")
    for name, speed in sorted(speeds.items()):
        memory = max(run[1] for run in results[name])
        print(f"| {name} | {speed:,.0f} | {speed / peer:.2f} | {memory:.2f} |")


if __name__ == "__main__":
    main()
