"""BLEU against training time: amt with no CONFIG, and each peer after a search on `val`."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import torch
from matplotlib.figure import Figure

from benchmarks.jobs import WARM_STEPS, Job, Result, run
from benchmarks.train_amt import train_amt
from benchmarks.train_eole import train_eole
from benchmarks.train_transformers import train_transformers

SHORT, LONG = 200, 600
PEERS = {"transformers": train_transformers, "Eole": train_eole}
SEARCH_STEPS, RATES, WARMUPS = 400, (0.001, 0.002, 0.004, 0.008), (0.3, 0.1)
VALIDATIONS = 4


def race(data: Path, out: Path) -> None:
    out, results = out / "race", {}
    for seconds in (SHORT, LONG):
        job = Job(data, out / f"amt-{seconds}", seconds=seconds, test=True)
        results[f"amt, {seconds} s"] = run(train_amt, job)
    example = Job(data, out, like=out / f"amt-{LONG}")
    with ThreadPoolExecutor(min(len(PEERS), torch.get_num_threads())) as pool:  # This is not timed.
        tuned = list(pool.map(lambda name: search(name, PEERS[name], example), PEERS))
    for (name, system), job in zip(PEERS.items(), tuned, strict=True):
        job = replace(job, out=out / f"{name}-{LONG}", seconds=LONG, validations=VALIDATIONS)
        job = in_steps(job) if system is train_eole else job
        results[f"{name}, {LONG} s"] = run(system, replace(job, test=True))

    print("\n| System | Seconds | Target tokens seen | Greedy `val` BLEU | Test BLEU, beam 4 |")
    print("|---|---|---|---|---|")
    for name, result in results.items():
        (seconds, score), tokens = result["curve"][-1], result["log"][-1][1]
        print(f"| {name} | {seconds:.0f} | {tokens:,} | {score:.2f} | {result['test']:.2f} |")
    draw(results, out.parent / "race.png")


def search(name: str, system: Callable[[Job], Result], job: Job) -> Job:
    """The best rate, and then the best warm-up at that rate."""

    def score(rate: float, warmup: float) -> float:
        trial = replace(job, rate=rate, warmup=warmup, steps=SEARCH_STEPS, validations=1, threads=1)
        return run(system, replace(trial, out=job.out / f"{name}-{rate}-{warmup}"))["curve"][0][1]

    scores = {(rate, WARMUPS[0]): score(rate, WARMUPS[0]) for rate in RATES}
    rate, _ = max(scores, key=scores.__getitem__)
    scores |= {(rate, warmup): score(rate, warmup) for warmup in WARMUPS[1:]}
    tried = "; ".join(
        f"{rate}, {warmup:.0%}: {bleu:.1f}" for (rate, warmup), bleu in scores.items()
    )
    print(f"{name}, by rate and warm-up: {tried}", flush=True)
    rate, warmup = max(scores, key=scores.__getitem__)
    return replace(job, rate=rate, warmup=warmup)


def in_steps(job: Job) -> Job:
    """The steps that Eole can take in the job's time, judged by a short run."""
    trial = replace(job, out=job.out.with_name("Eole-pace"), steps=80, validations=0)
    log = run(train_eole, trial)["log"]
    pace, unit = (log[-1][0] - log[0][0]) / (trial.steps - WARM_STEPS), WARM_STEPS * VALIDATIONS
    return replace(job, steps=unit * round(job.seconds / pace / unit))


def draw(results: dict[str, Result], path: Path) -> None:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, result in results.items():
        style = "o-" if name.startswith("amt") else "s--"
        axes.plot(*zip(*result["curve"], strict=True), style, markersize=4, label=name)
    axes.set(xlabel="seconds of training", ylabel="greedy BLEU on val", xlim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=100, metadata={"Software": None})
