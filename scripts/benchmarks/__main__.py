"""amt beside transformers, Eole and CTranslate2. Keep the machine idle."""

import argparse
from pathlib import Path

from annotated_mt.errors import InputError
from annotated_mt.events import silent
from annotated_mt.runtime import choose_runtime
from benchmarks.decoding import decoding
from benchmarks.jobs import read_split
from benchmarks.kftt import kftt
from benchmarks.public import public
from benchmarks.race import race
from benchmarks.shortlist import shortlist
from benchmarks.throughput import throughput

PARTS = {
    "throughput": throughput,
    "decoding": decoding,
    "public": public,
    "race": race,
    "kftt": kftt,
    "shortlist": shortlist,
}


def main() -> None:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"only these, of: {', '.join(PARTS)}")
    parser.add_argument("--data", type=Path, help="Multi30k: train, val and test2016")
    parser.add_argument("--kftt", type=Path, help="KFTT: train, val and test")
    parser.add_argument("--tatoeba", type=Path, help="Tatoeba: train, val and test")
    parser.add_argument("--out", type=Path, required=True, help="finished runs here are reused")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}. Choose from: {', '.join(PARTS)}")
    corpora = dict.fromkeys(PARTS, arguments.data) | {"kftt": arguments.kftt}
    corpora["shortlist"] = arguments.tatoeba
    parts = arguments.parts or [name for name in PARTS if corpora[name]]
    if not parts or not all(corpora[name] for name in parts):
        parser.error("the part kftt needs --kftt, shortlist --tatoeba, and the others --data")
    try:
        for split in ("train", "val", "test2016") if arguments.data else ():
            read_split(arguments.data, split)
        for split in ("train", "val", "test") if arguments.kftt else ():
            read_split(arguments.kftt, split, "ja", "en")
        for split in ("train", "val", "test") if arguments.tatoeba else ():
            read_split(arguments.tatoeba, split)
        arguments.out.mkdir(parents=True, exist_ok=True)
    except (InputError, OSError) as error:
        parser.error(str(error))
    print(f"On {choose_runtime('cpu', 'auto', silent, training=True)}", flush=True)
    for name in parts:
        print(f"\n## {name}\n", flush=True)
        PARTS[name](corpora[name].resolve(), arguments.out.resolve())


if __name__ == "__main__":
    main()
