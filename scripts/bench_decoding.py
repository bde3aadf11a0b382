"""Translating speed on the same weights: our torch engine, transformers and CTranslate2.

    python scripts/bench_decoding.py RUN --test multi30k/test2016

Time runs from text to text, without loading. Each peer gets sorted batches, and the best of
several batch sizes and thread settings. The systems alternate, and the median counts.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ctranslate2
import sacrebleu
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from annotated_mt import Translator
from annotated_mt.config import DataConfig
from annotated_mt.data.corpus import open_corpus
from annotated_mt.events import silent
from annotated_mt.export.export import export
from annotated_mt.run.model_files import ModelInfo, find_model, load_info

System = Callable[[list[str], int], list[str]]  # From lines and a beam size to translations.


def generate(folder: Path, info: ModelInfo, batch_size: int) -> System:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForSeq2SeqLM.from_pretrained(folder)

    def translate(lines: list[str], beam: int) -> list[str]:
        lengths = [len(ids) for ids in tokenizer(lines)["input_ids"]]
        order, outputs = sorted(range(len(lines)), key=lengths.__getitem__), {}
        for start in range(0, len(order), batch_size):
            batch = order[start : start + batch_size]
            inputs = tokenizer([lines[i] for i in batch], padding=True, return_tensors="pt")
            limit = 1 + info.length_limit(lengths[batch[-1]])
            with torch.inference_mode():
                ids = model.generate(**inputs, num_beams=beam, max_length=limit)
            outputs |= zip(
                batch, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True
            )
        return [outputs[index] for index in range(len(lines))]

    return translate


def native(folder: Path, info: ModelInfo, workers: int, batch_size: int) -> System:
    cores = torch.get_num_threads()
    model = ctranslate2.Translator(
        str(folder), inter_threads=workers, intra_threads=cores // workers
    )
    torch.set_num_threads(cores)  # CTranslate2 has just set OpenMP's count, which torch shares.
    source, target = (tokenizer.processor for tokenizer in info.tokenizers)

    def translate(lines: list[str], beam: int) -> list[str]:
        pieces = source.encode(lines, out_type=str)
        limit = info.length_limit(max(map(len, pieces)))
        results = model.translate_batch(
            pieces, max_batch_size=batch_size, beam_size=beam, max_decoding_length=limit
        )
        return [target.decode(result.hypotheses[0]) for result in results]

    return translate


def timed(system: System, lines: list[str], beam: int) -> tuple[float, list[str]]:
    began = time.perf_counter()
    translations = system(lines, beam)
    return len(lines) / (time.perf_counter() - began), translations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("--test", required=True, metavar="DATA")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    ours, info = (
        Translator.load(arguments.model, device="cpu"),
        load_info(find_model(arguments.model)),
    )
    pairs = open_corpus(arguments.test, DataConfig(src=ours.src, tgt=ours.tgt)).read_whole(silent)
    lines, references = [pair.source for pair in pairs], [[pair.target for pair in pairs]]

    with tempfile.TemporaryDirectory() as folder:
        hf, fp32, int8 = (Path(folder, name) for name in ("hf", "fp32", "int8"))
        export(arguments.model, "huggingface", hf)
        export(arguments.model, "ctranslate2", fp32)
        export(arguments.model, "ctranslate2", int8, "int8")
        settings = [(n, size) for n in {1, torch.get_num_threads()} for size in (32, 128)]
        through_amt = Translator.load(fp32, device="cpu")
        choices: dict[str, list[System]] = {
            "amt, torch": [partial(ours.translate, split="never", report=silent)],
            "amt, ctranslate2": [partial(through_amt.translate, split="never", report=silent)],
            "transformers": [generate(hf, info, size) for size in (32, 100)],
            "CTranslate2 fp32": [native(fp32, info, *setting) for setting in settings],
            "CTranslate2 int8": [native(int8, info, *setting) for setting in settings],
        }
        print("| System | Beam | Sentences a second | amt's torch engine is | BLEU | Same as it |")
        print("|---|---|---|---|---|---|")
        for beam in (1, 4):
            systems = {
                name: max(candidates, key=lambda system: timed(system, lines[:300], beam)[0])
                for name, candidates in choices.items()
            }
            rounds = [
                {name: timed(system, lines, beam) for name, system in systems.items()}
                for _ in range(arguments.rounds)
            ]
            speeds = {name: statistics.median(run[name][0] for run in rounds) for name in systems}
            for name, (_, output) in rounds[0].items():
                same = sum(a == b for a, b in zip(output, rounds[0]["amt, torch"][1], strict=True))
                print(
                    f"| {name} | {beam} | {speeds[name]:.0f} | "
                    f"{speeds['amt, torch'] / speeds[name]:.2f}x | "
                    f"{sacrebleu.corpus_bleu(output, references).score:.2f} | "
                    f"{same / len(lines):.1%} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
