"""BLEU against training time: amt with no CONFIG, and each peer after a search on `val`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import sacrebleu
from matplotlib.figure import Figure

from benchmarks.jobs import WARM_STEPS, Job, Result, read_split, run, speed
from benchmarks.train_amt import train_amt
from benchmarks.train_eole import train_eole
from benchmarks.train_transformers import train_transformers

SHORT, LONG, VALIDATIONS = 100, 600, 4
FIRST_RATE, WARMUPS = 0.002, (0.25, 0.1, 0.4)
# The peers' own shape. With their whole softmax, amt's large vocabulary would slow them down.
PEER_SETTINGS = {
    "model.d_model": 128,
    "model.d_ff": 512,
    "model.heads": 4,
    "model.encoder_layers": 3,
    "model.decoder_layers": 2,
    "model.dropout": 0.1,
    "tokenizer.vocab_size": 4000,
    "training.batch_tokens": 1536,
}
System = Callable[[Job], Result]


def race(data: Path, out: Path) -> None:
    out, results = out / "race", {}
    for seconds in (SHORT, LONG):
        job = Job(data, out / f"amt-{seconds}", seconds=seconds, test=True)
        results[f"amt, {seconds} s"] = run(train_amt, job)
    example = Job(data, out / "example", steps=WARM_STEPS, settings=PEER_SETTINGS)
    run(train_amt, example)  # It prepares the peers' pieces and pairs.
    job = Job(data, out, like=example.out)
    full = replace(job, seconds=LONG, validations=VALIDATIONS, test=True)
    results[f"transformers, {LONG} s"] = tuned("transformers", fastest_transformers(job), full)
    results[f"Eole, {LONG} s"] = tuned("Eole", train_eole, in_steps(full))

    references = [read_split(data, "test2016")[1]]
    print("\n| System | Seconds | Target tokens seen | Greedy `val` BLEU | Test BLEU, beam 4 |")
    print("|---|---|---|---|---|")
    for name, result in results.items():
        (seconds, score), tokens = result["curve"][-1], result["log"][-1][1]
        test = sacrebleu.corpus_bleu(result["test"], references).score
        print(f"| {name} | {seconds:.0f} | {tokens:,} | {score:.2f} | {test:.2f} |")
    draw(results, out.parent / "race.png")


def fastest_transformers(job: Job) -> System:
    """Which kind of attention that is depends on the CPU and the precision."""
    kinds = {kind: partial(train_transformers, attention=kind) for kind in ("eager", "sdpa")}
    speeds = {
        kind: speed(run(system, replace(job, out=job.out / f"{kind}-pace", steps=80)))
        for kind, system in kinds.items()
    }
    return kinds[max(speeds, key=speeds.__getitem__)]


def tuned(name: str, system: System, job: Job) -> Result:
    """The best of several runs of the full length, since a short run prefers other settings.

    The rate is doubled or halved until the best lies between two worse. Then comes the warm-up.
    """
    results: dict[tuple[float, float], Result] = {}

    def score(rate: float, warmup: float = WARMUPS[0]) -> float:
        trial = replace(job, out=job.out / f"{name}-{rate}-{warmup}", rate=rate, warmup=warmup)
        results[rate, warmup] = run(system, trial)
        return results[rate, warmup]["curve"][-1][1]

    rate = FIRST_RATE
    for factor in (2, 0.5):
        while score(rate * factor) > score(rate):
            rate *= factor
    warmup = max(WARMUPS, key=partial(score, rate))
    tried = "; ".join(f"{r}, {w:.0%}: {score(r, w):.1f}" for r, w in sorted(results))
    print(f"{name}, by rate and warm-up: {tried}", flush=True)
    return results[rate, warmup]


def in_steps(job: Job) -> Job:
    """The steps that Eole can take in the job's time, judged by a short run."""
    trial = replace(job, out=job.out / "Eole-pace", steps=80, validations=0, test=False)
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
