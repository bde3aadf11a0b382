"""A training run of any system: what it is asked, what it reports, and a process of its own."""

import json
import multiprocessing
import resource
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import sacrebleu

from annotated_mt.batching.store import TokenStore
from annotated_mt.config import Config, DataConfig
from annotated_mt.corpus.corpus import open_corpus
from annotated_mt.events import silent
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.storage.spec_files import load_spec
from annotated_mt.vocabulary.vocabulary import Vocabulary

WARM_STEPS = 5  # Left out of a speed.

# `log` has (seconds, target tokens so far) every WARM_STEPS steps, and `curve` has (seconds,
# greedy validation BLEU). `test` has the translations of test2016 with beam 4,
# and `gib` the peak memory.
Result = dict[str, Any]


@dataclass(frozen=True)
class Job:
    data: Path
    out: Path
    steps: int = 0
    seconds: int = 0
    validations: int = 0
    test: bool = False
    settings: dict[str, Any] = field(default_factory=dict)  # For amt.
    like: Path = Path()  # For a peer: the run of amt whose shape, pieces and pairs it gets.
    rate: float = 1e-4
    warmup: float = 0.1  # As a share of the budget.

    def example(self) -> tuple[Config, Vocabulary, TokenStore]:
        spec, plan = load_spec(self.like / "model"), RunFolder(self.like).read_record()
        store = TokenStore(next((self.like / "data").glob("[!.]*")))
        return plan.config, spec.vocabularies.target, store


def run(system: Callable[[Job], Result], job: Job) -> Result:
    saved = job.out / "result.json"
    if not saved.exists():
        shutil.rmtree(job.out, ignore_errors=True)  # A run that was cut off is timed anew.
        job.out.mkdir(parents=True)
        print(f"Running {job.out.name}", file=sys.stderr, flush=True)
        # A spawned process would inherit this one's peak memory.
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            saved.write_text(json.dumps(pool.submit(system, job).result()))
    return json.loads(saved.read_text())


def peak_gib(who: int = resource.RUSAGE_SELF) -> float:
    return resource.getrusage(who).ru_maxrss / (1 << (30 if sys.platform == "darwin" else 20))


def speed(result: Result) -> float:
    (began, before), *_, (ended, after) = result["log"]
    return (after - before) / (ended - began)


def read_split(
    data: Path, name: str, src: str = "en", tgt: str = "de"
) -> tuple[list[str], list[str]]:
    pairs = open_corpus(str(data / name), DataConfig(src=src, tgt=tgt)).read_whole(silent)
    return [pair.source for pair in pairs], [pair.target for pair in pairs]


def bleu(translate: Callable[[list[str]], list[str]], data: Path, name: str) -> float:
    sources, references = read_split(data, name)
    return sacrebleu.corpus_bleu(translate(sources), [references]).score


def translated_test(translate: Callable[[list[str]], list[str]], data: Path) -> list[str]:
    """They are scored only if the run is chosen, on `val`."""
    return translate(read_split(data, "test2016")[0])
