"""Eole, by its own commands, on text that is already in amt's pieces. A piece is its number."""

import json
import re
import resource
import subprocess
import sys
from collections.abc import Iterable
from datetime import datetime
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import torch

from annotated_mt.config import Config
from annotated_mt.runtime import best_precision
from annotated_mt.vocabulary.vocabulary import Vocabulary
from benchmarks.jobs import WARM_STEPS, Job, Result, bleu, peak_gib, translated_test

MARKERS = 4  # Eole adds as many of its own.
REPORT = re.compile(r"\[(.{23}) INFO\] Step +\d+/.*bsz: *\d+/ *(\d+)/")


def train_eole(job: Job) -> Result:
    """It has no budget in time, so it needs `job.steps`."""
    config, tokenizer, store = job.example()
    write_ids(job.out / "vocabulary", ([index] for index in range(MARKERS, len(tokenizer))))
    for side, name in enumerate(("source", "target")):
        sentences = np.split(store.ids[side], store.ends[:-1, side])
        write_ids(job.out / name, (ids[:-1] for ids in sentences))
    every = job.steps // max(job.validations, 1)
    settings = eole_settings(job, config, len(store.lengths), every)
    (job.out / "train.yaml").write_text(json.dumps(settings))

    output = eole(job.out, "train", "--config", "train.yaml")
    reports = REPORT.findall(output)
    began = re.findall(r"\[(.{23}) INFO\] Start training loop", output)[0]
    seconds = [(moment(when) - moment(began)).total_seconds() for when, _ in reports]
    tokens = accumulate(WARM_STEPS * int(mean) for _, mean in reports)
    result = {"log": list(zip(seconds, tokens, strict=True)), "curve": []}
    result["gib"] = peak_gib(resource.RUSAGE_CHILDREN)
    for step in range(every, every * job.validations + 1, every):
        score = bleu(partial(translate, job.out, step, tokenizer, 1), job.data, "val")
        result["curve"].append((seconds[step // WARM_STEPS - 1], score))
    if job.test:
        best = partial(translate, job.out, job.steps, tokenizer, 4)
        result["test"] = translated_test(best, job.data)
    return result


def eole_settings(job: Job, config: Config, pairs: int, every: int) -> dict[str, Any]:
    shape, precision = config.model, best_precision(torch.device("cpu"))
    return {
        "seed": 1,
        "report_every": WARM_STEPS,
        "src_vocab": "vocabulary",
        "share_vocab": True,
        "vocab_size_multiple": 1,
        "data": {"corpus": {"path_src": "source", "path_tgt": "target"}},
        "model": {
            "architecture": "transformer",
            "hidden_size": shape.d_model,
            "transformer_ff": shape.d_ff,
            "heads": shape.heads,
            "encoder": {"layers": shape.encoder_layers},
            "decoder": {"layers": shape.decoder_layers},
            "share_embeddings": True,
            "share_decoder_embeddings": True,
            "embeddings": {
                "word_vec_size": shape.d_model,
                "position_encoding_type": "SinusoidalInterleaved",
            },
        },
        "training": {
            "model_path": "model",
            "train_steps": job.steps,
            "save_checkpoint_steps": every,
            "batch_type": "tokens",
            "batch_size": config.training.batch_tokens,
            "normalization": "tokens",
            "bucket_size": pairs,
            "num_workers": 0,
            "compute_dtype": precision,
            "self_attn_backend": "pytorch",
            "optim": "adamw",
            "adam_beta2": 0.98,
            "weight_decay": config.training.weight_decay,
            "learning_rate": job.rate,
            "decay_method": "cosine",
            "warmup_steps": max(1, round(job.warmup * job.steps)),
            "max_grad_norm": 1.0,
            "param_init_method": "xavier_uniform",
            "label_smoothing": 0.1,
            "dropout": [shape.dropout],
            "attention_dropout": [0.0],
            "log_attention_entropy": False,
        },
    }


def translate(
    out: Path, step: int, tokenizer: Vocabulary, beam: int, lines: list[str]
) -> list[str]:
    write_ids(out / "input", (ids[:-1] for ids in tokenizer.encode(lines)))
    flags = f"--model_path model/step_{step} --src input --output output --beam_size {beam} "
    flags += "--batch_type sents --batch_size 64 --max_length 100 --compute_dtype fp32"
    eole(out, "predict", *flags.split(), "--self_attn_backend", "pytorch")
    outputs = (line.split() for line in (out / "output").read_text().splitlines())
    return [tokenizer.decode([int(word) for word in words if word.isdigit()]) for words in outputs]


def eole(folder: Path, *arguments: str) -> str:
    command, log = [Path(sys.executable).with_name("eole"), *arguments], f"{arguments[0]}.log"
    with (folder / log).open("w") as file:
        if subprocess.run(command, cwd=folder, stdout=file, stderr=file).returncode:
            raise RuntimeError(f"Eole failed. See {folder / log}.")
    return (folder / log).read_text()


def write_ids(path: Path, sentences: Iterable[Iterable[int]]) -> None:
    path.write_text("".join(" ".join(map(str, ids)) + "\n" for ids in sentences))


def moment(text: str) -> datetime:
    return datetime.strptime(text, "%Y-%m-%d %H:%M:%S,%f")
