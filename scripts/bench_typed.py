"""BLEU on the same sentences in the forms that people type, with and without --raw.

Scores are in lower case and without final stops, so only the words count.
"""

import argparse
import re
import time

import sacrebleu

from annotated_mt import Translator
from annotated_mt.config import DataConfig
from annotated_mt.corpus.corpus import open_corpus
from annotated_mt.events import silent

FORMS = {
    "Plain": str,
    "Capitals": str.upper,
    "Title case": lambda text: " ".join(word[:1].upper() + word[1:] for word in text.split()),
    "Lower case": str.lower,
    "No final stop": lambda text: text.rstrip("."),
    "Soft hyphens": lambda text: re.sub(r"(\w{3})(?=\w{2})", "\\1\u00ad", text),
}


def bare(lines: list[str]) -> list[str]:
    return [line.casefold().rstrip(".") for line in lines]  # Capitals turn ß into SS.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    arguments = parser.parse_args()
    model = Translator.load(arguments.model)
    pairs = open_corpus(arguments.data, DataConfig(src=model.src, tgt=model.tgt)).read_whole(silent)
    references = [bare([pair.target for pair in pairs])]
    print("| Form | BLEU | Seconds | BLEU with `--raw` | Seconds |\n|---|---|---|---|---|")
    for name, form in FORMS.items():
        lines, cells = [form(pair.source) for pair in pairs], [name]
        for raw in (False, True):
            began = time.perf_counter()
            output = model.translate(lines, split="never", raw=raw, report=silent)
            seconds = time.perf_counter() - began
            cells += [
                f"{sacrebleu.corpus_bleu(bare(output), references).score:.1f}",
                f"{seconds:.1f}",
            ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
