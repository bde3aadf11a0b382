"""BLEU against time with no config, on real corpora: the whole command, by the wall clock."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import sacrebleu

from annotated_mt import Translator, train
from annotated_mt.events import silent
from benchmarks.jobs import Job, Result, read_split, run


class Trial(NamedTuple):
    src: str
    tgt: str
    seconds: int
    test: str = "test"
    lowercase: bool = False  # As in the published figure that we compare with.


TRIALS = {
    "multi30k": [Trial("en", "de", 100, test="test2016")],
    "chren": [Trial("chr", "en", 600), Trial("en", "chr", 600), Trial("chr", "en", 1200)],
    "kftt": [Trial("ja", "en", 1200, lowercase=True), Trial("ja", "en", 3600, lowercase=True)],
}


def quality(corpus: str, data: Path, out: Path) -> None:
    """Train and score each trial of a corpus, whose files are in `data`, and print a table."""
    print("| Direction | `--time` | Seconds | Parameters | Target tokens seen | BLEU | chrF |")
    print("|---|---|---|---|---|---|---|")
    for trial in TRIALS[corpus]:
        job = Job(data, out / f"{corpus}-{trial.tgt}-{trial.seconds}", seconds=trial.seconds)
        result = run(partial(train_and_translate, trial), job)
        references = [read_split(data, trial.test, trial.src, trial.tgt)[1]]
        bleu, chrf = (
            metric(lowercase=trial.lowercase).corpus_score(result["test"], references).score
            for metric in (sacrebleu.BLEU, sacrebleu.CHRF)
        )
        print(
            f"| {trial.src}-{trial.tgt} | {trial.seconds}s | {result['seconds']:.0f} | "
            f"{result['parameters']:,} | {result['target_tokens']:,} | {bleu:.2f} | {chrf:.1f} |",
            flush=True,
        )


def train_and_translate(trial: Trial, job: Job) -> Result:
    """The run's summary, with its translations of the test set under the default settings."""
    settings = {
        "data.src": trial.src,
        "data.tgt": trial.tgt,
        "data.train": str(job.data / "train"),
        "data.valid": str(job.data / "val"),
        "training.device": "cpu",
        "training.time": f"{job.seconds}s",
    }
    summary = train(out=job.out, settings=settings, report=silent)
    sources, _ = read_split(job.data, trial.test, trial.src, trial.tgt)
    translator = Translator.load(job.out, device="cpu")
    return summary | {"test": translator.translate(sources, report=silent)}
