"""amt beside transformers, Eole and CTranslate2. Keep the machine idle."""

import argparse
from functools import partial
from pathlib import Path
from typing import NamedTuple

from annotated_mt.errors import InputError
from annotated_mt.events import silent
from annotated_mt.runtime import choose_runtime
from benchmarks.decoding import decoding
from benchmarks.jobs import read_split
from benchmarks.public import public
from benchmarks.quality import quality
from benchmarks.race import race
from benchmarks.shortlist import shortlist
from benchmarks.throughput import throughput


class Corpus(NamedTuple):
    name: str
    src: str
    tgt: str
    test: str = "test"


CORPORA = {  # By the flag that gives its folder.
    "data": Corpus("Multi30k", "en", "de", "test2016"),
    "chren": Corpus("ChrEn", "chr", "en"),
    "kftt": Corpus("KFTT", "ja", "en"),
    "tatoeba": Corpus("Tatoeba", "en", "de"),
}
PARTS = {  # Each with the flag of its corpus.
    "throughput": (throughput, "data"),
    "decoding": (decoding, "data"),
    "public": (public, "data"),
    "race": (race, "data"),
    "multi30k": (partial(quality, "multi30k"), "data"),
    "chren": (partial(quality, "chren"), "chren"),
    "kftt": (partial(quality, "kftt"), "kftt"),
    "shortlist": (shortlist, "tatoeba"),
}


def main() -> None:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"only these, of: {', '.join(PARTS)}")
    for flag, corpus in CORPORA.items():
        files = f"{corpus.name}: train, val and {corpus.test}"
        parser.add_argument(f"--{flag}", type=Path, help=files)
    parser.add_argument("--out", type=Path, required=True, help="finished runs here are reused")
    arguments = parser.parse_args()
    folders = {flag: folder for flag in CORPORA if (folder := getattr(arguments, flag))}
    if not folders:
        parser.error(f"give at least one corpus, with --{' or --'.join(CORPORA)}")
    names = arguments.parts or [name for name, (_, flag) in PARTS.items() if flag in folders]
    for name in names:
        if name not in PARTS:
            parser.error(f"there is no part {name}. Choose from: {', '.join(PARTS)}")
        if PARTS[name][1] not in folders:
            parser.error(f"the part {name} needs --{PARTS[name][1]}")
    try:
        for flag, folder in folders.items():
            _, src, tgt, test = CORPORA[flag]
            for split in ("train", "val", test):
                read_split(folder, split, src, tgt)
        arguments.out.mkdir(parents=True, exist_ok=True)
    except (InputError, OSError) as error:
        parser.error(str(error))
    print(f"On {choose_runtime('cpu', 'auto', silent, training=True)}", flush=True)
    for name in names:
        print(f"\n## {name}\n", flush=True)
        part, flag = PARTS[name]
        part(folders[flag].resolve(), arguments.out.resolve())


if __name__ == "__main__":
    main()
