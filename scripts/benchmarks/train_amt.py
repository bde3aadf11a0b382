"""The real `amt train`, timed by its own log. Unlike a peer's, its clock runs in validation."""

from annotated_mt import Translator, train
from annotated_mt.events import silent
from annotated_mt.storage.run_folder import RunFolder
from benchmarks.jobs import WARM_STEPS, Job, Result, peak_gib, translated_test


def train_amt(job: Job) -> Result:
    settings = {
        "data.src": "en",
        "data.tgt": "de",
        "data.train": str(job.data / "train"),
        "data.valid": str(job.data / "val"),
        "training.device": "cpu",
        "training.log_every": WARM_STEPS,
        "training.steps": job.steps,
        "training.time": f"{job.seconds}s" if job.seconds else "",
    }
    train(out=job.out, settings=settings | job.settings, report=silent)
    lines = RunFolder(job.out).read_metrics()
    result = {
        "log": [(line["seconds"], line["target_tokens"]) for line in lines if "loss" in line],
        "curve": [(line["seconds"], line["valid_bleu"]) for line in lines if "valid_bleu" in line],
        "gib": peak_gib(),
    }
    if job.test:
        model = Translator.load(job.out, device="cpu")
        result["test"] = translated_test(
            lambda lines: model.translate(lines, 4, split="never", report=silent),
            job.data,
        )
    return result
