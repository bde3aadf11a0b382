"""Japanese to English on KFTT with no CONFIG: a corpus that is larger than the budget."""

from pathlib import Path

import sacrebleu

from annotated_mt import Translator, train
from annotated_mt.evaluation.analysis import has_loop
from annotated_mt.events import silent
from benchmarks.jobs import Job, Result, read_split, run

MINUTES = (20, 60)


def kftt(data: Path, out: Path) -> None:
    references = read_split(data, "test", "ja", "en")[1]
    print("| Minutes | Parameters | Target tokens seen | BLEU, lower case | chrF | Loops |")
    print("|---|---|---|---|---|---|")
    for minutes in MINUTES:
        result = run(train_on_kftt, Job(data, out / f"kftt-{minutes}", seconds=60 * minutes))
        output = result["test"]
        bleu = sacrebleu.corpus_bleu(output, [references], lowercase=True).score
        chrf = sacrebleu.CHRF(lowercase=True).corpus_score(output, [references]).score
        looping = sum(
            has_loop(a) and not has_loop(b) for a, b in zip(output, references, strict=True)
        )
        sizes = f"{minutes} | {result['parameters']:,} | {result['target_tokens']:,}"
        print(f"| {sizes} | {bleu:.2f} | {chrf:.1f} | {looping / len(output):.1%} |", flush=True)


def train_on_kftt(job: Job) -> Result:
    settings = {
        "data.src": "ja",
        "data.tgt": "en",
        "data.train": str(job.data / "train"),
        "data.valid": str(job.data / "val"),
        "training.device": "cpu",
        "training.time": f"{job.seconds}s",
    }
    summary = train(out=job.out, settings=settings, report=silent)
    model, (sources, _) = (
        Translator.load(job.out, device="cpu"),
        read_split(job.data, "test", "ja", "en"),
    )
    return summary | {"test": model.translate(sources, split="never", report=silent)}
