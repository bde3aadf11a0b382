"""amt beside transformers, Eole and CTranslate2, on English to German. Keep the machine idle."""

import argparse
from pathlib import Path

from annotated_mt.errors import InputError
from annotated_mt.events import silent
from annotated_mt.runtime import choose_runtime
from benchmarks.decoding import decoding
from benchmarks.jobs import read_split
from benchmarks.public import public
from benchmarks.race import race
from benchmarks.throughput import throughput

PARTS = {"throughput": throughput, "decoding": decoding, "public": public, "race": race}


def main() -> None:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"only these, of: {', '.join(PARTS)}")
    parser.add_argument("--data", type=Path, required=True, help="train, val and test2016")
    parser.add_argument("--out", type=Path, required=True, help="finished runs here are reused")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}. Choose from: {', '.join(PARTS)}")
    try:
        for split in ("train", "val", "test2016"):
            read_split(arguments.data, split)
        arguments.out.mkdir(parents=True, exist_ok=True)
    except (InputError, OSError) as error:
        parser.error(str(error))
    print(f"On {choose_runtime('cpu', 'auto', silent, training=True)}", flush=True)
    for name in arguments.parts or PARTS:
        print(f"\n## {name}\n", flush=True)
        PARTS[name](arguments.data.resolve(), arguments.out.resolve())


if __name__ == "__main__":
    main()
