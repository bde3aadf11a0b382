"""t5-small in our Transformer and in transformers' `generate`, on the same sentences."""

import statistics
from functools import partial
from pathlib import Path

import sacrebleu
import torch

from annotated_mt import Translator
from benchmarks.decoding import RAW, ROUNDS, System, timed
from benchmarks.jobs import read_split

NAME, PREFIX, SENTENCES = "google-t5/t5-small", "translate English to German: ", 200


def generate(batch_size: int) -> System:
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer, model = (
        AutoTokenizer.from_pretrained(NAME),
        AutoModelForSeq2SeqLM.from_pretrained(NAME),
    )

    def translate(lines: list[str], beam: int) -> list[str]:
        lengths = [len(ids) for ids in tokenizer(lines)["input_ids"]]
        order, outputs = sorted(range(len(lines)), key=lengths.__getitem__), {}
        for start in range(0, len(order), batch_size):
            batch = order[start : start + batch_size]
            inputs = tokenizer(
                [PREFIX + lines[i] for i in batch], padding=True, return_tensors="pt"
            )
            search = {"num_beams": beam, "early_stopping": beam > 1, "max_length": 300}
            with torch.inference_mode():
                ids = model.generate(**inputs, **search)
            outputs |= zip(
                batch, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True
            )
        return [outputs[index] for index in range(len(lines))]

    return translate


def public(data: Path, out: Path) -> None:
    lines, references = (side[:SENTENCES] for side in read_split(data, "test2016"))
    ours = Translator.load(f"hf:{NAME}", src="en", tgt="de", device="cpu")
    print("| System | Beam | Sentences a second | BLEU |\n|---|---|---|---|")
    for beam, batch_size in ((1, 50), (4, 25)):
        systems = {
            "amt": partial(ours.translate, **RAW),
            "transformers": generate(batch_size),
        }
        rounds = [
            {name: timed(systems[name], lines, beam) for name in systems} for _ in range(ROUNDS)
        ]
        for name, (_, output) in rounds[0].items():
            speed = statistics.median(each[name][0] for each in rounds)
            bleu = sacrebleu.corpus_bleu(output, [references]).score
            print(f"| {name} | {beam} | {speed:.1f} | {bleu:.2f} |", flush=True)
