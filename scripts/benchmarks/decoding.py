"""Translating speed on the same weights: our torch engine, transformers and CTranslate2.

Time runs from text to text, without loading. Each peer gets sorted batches, and the best of
several batch sizes and thread settings. The systems alternate, and the median counts.
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import sacrebleu
import torch

from annotated_mt import Translator
from annotated_mt.convert.export import export
from annotated_mt.events import silent
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.storage.spec_files import load_spec
from benchmarks.jobs import Job, read_split, run
from benchmarks.throughput import SMALL
from benchmarks.train_amt import train_amt

ROUNDS = 3
# The peers do no more than this, and have no shortlist.
RAW = {"raw": True, "split": "never", "full_vocabulary": True, "report": silent}
System = Callable[[list[str], int], list[str]]  # From lines and a beam size to translations.


def generate(folder: Path, spec: ModelSpec, batch_size: int) -> System:
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForSeq2SeqLM.from_pretrained(folder)

    def translate(lines: list[str], beam: int) -> list[str]:
        lengths = [len(ids) for ids in tokenizer(lines)["input_ids"]]
        order, outputs = sorted(range(len(lines)), key=lengths.__getitem__), {}
        for start in range(0, len(order), batch_size):
            batch = order[start : start + batch_size]
            inputs = tokenizer([lines[i] for i in batch], padding=True, return_tensors="pt")
            limit = 1 + spec.length_limit(lengths[batch[-1]])
            with torch.inference_mode():
                ids = model.generate(**inputs, num_beams=beam, max_length=limit)
            outputs |= zip(
                batch, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True
            )
        return [outputs[index] for index in range(len(lines))]

    return translate


def native(
    folder: Path, spec: ModelSpec, workers: int, batch_size: int, use_vmap: bool = False
) -> System:
    import ctranslate2

    cores = torch.get_num_threads()
    model = ctranslate2.Translator(
        str(folder), inter_threads=workers, intra_threads=cores // workers
    )
    torch.set_num_threads(cores)  # CTranslate2 has just set OpenMP's count, which torch shares.
    source, target = (tokenizer.segmenter.processor for tokenizer in spec.vocabularies)

    def translate(lines: list[str], beam: int) -> list[str]:
        pieces = source.encode(lines, out_type=str)
        limit = spec.length_limit(max(map(len, pieces)))
        results = model.translate_batch(
            pieces,
            max_batch_size=batch_size,
            beam_size=beam,
            max_decoding_length=limit,
            use_vmap=use_vmap,
        )
        return [target.decode(result.hypotheses[0]) for result in results]

    return translate


def timed(system: System, lines: list[str], beam: int) -> tuple[float, list[str]]:
    began = time.perf_counter()
    translations = system(lines, beam)
    return len(lines) / (time.perf_counter() - began), translations


def decoding(data: Path, out: Path) -> None:
    model, brief = out / "decoding", {"training.batch_tokens": 1024, "training.epochs": 2}
    run(train_amt, Job(data, model, settings=SMALL | brief | {"model.dropout": 0.0}))
    ours, spec = Translator.load(model, device="cpu"), load_spec(model / "model")
    lines, references = read_split(data, "test2016")

    with tempfile.TemporaryDirectory() as folder:
        hf, fp32, int8 = (Path(folder, name) for name in ("hf", "fp32", "int8"))
        export(model, "huggingface", hf)
        export(model, "ctranslate2", fp32)
        export(model, "ctranslate2", int8, "int8")
        settings = [(n, size) for n in {1, torch.get_num_threads()} for size in (32, 128)]
        in_fp32, in_int8 = (Translator.load(each, device="cpu") for each in (fp32, int8))
        choices: dict[str, list[System]] = {
            "amt, torch": [partial(ours.translate, **RAW)],
            "amt, ctranslate2": [partial(in_fp32.translate, **RAW)],
            "amt, int8": [partial(in_int8.translate, **RAW)],
            "transformers": [generate(hf, spec, size) for size in (32, 100)],
            "CTranslate2 fp32": [native(fp32, spec, *setting) for setting in settings],
            "CTranslate2 int8": [native(int8, spec, *setting) for setting in settings],
        }
        compare(choices, lines, references)


def compare(choices: dict[str, list[System]], lines: list[str], references: list[str]) -> None:
    """Print a table of each system at its fastest setting, beside the first system."""
    first = next(iter(choices))
    print(f"| System | Beam | Sentences a second | Against {first} | BLEU | Same as it |")
    print("|---|---|---|---|---|---|")
    for beam in (1, 4):
        systems = {
            name: max(candidates, key=lambda system: timed(system, lines[:500], beam)[0])
            for name, candidates in choices.items()
        }
        rounds = [
            {name: timed(system, lines, beam) for name, system in systems.items()}
            for _ in range(ROUNDS)
        ]
        speeds = {name: statistics.median(each[name][0] for each in rounds) for name in systems}
        for name, (_, output) in rounds[0].items():
            same = sum(a == b for a, b in zip(output, rounds[0][first][1], strict=True))
            print(
                f"| {name} | {beam} | {speeds[name]:.0f} | {speeds[name] / speeds[first]:.2f}x | "
                f"{sacrebleu.corpus_bleu(output, [references]).score:.2f} | "
                f"{same / len(lines):.1%} |",
                flush=True,
            )
