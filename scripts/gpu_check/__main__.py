"""Whether amt works on this GPU, and how fast. It needs no network, and under ten minutes."""

import argparse
import sys
from functools import partial
from pathlib import Path

try:
    import torch

    from annotated_mt.errors import InputError
    from annotated_mt.events import silent
    from annotated_mt.runtime import choose_runtime
    from gpu_check import correctness, speed, translating
    from gpu_check.runner import Bench, Check, run_checks
except ImportError as error:
    print(f"error: {error}. docs/gpus.md shows how to bring what is missing.", file=sys.stderr)
    sys.exit(2)


def speed_of(size: str, how: str) -> Check:
    return partial(speed.ours, size=size, how=how)


CHECKS = {  # With the most seconds that each may take. What matters most comes first.
    "base-replayed": (speed_of("base", "replayed"), 60),
    "agreement": (correctness.agreement, 60),
    "base-plain": (speed_of("base", "plain"), 40),
    "small-replayed": (speed_of("small", "replayed"), 40),
    "tiny-replayed": (speed_of("tiny", "replayed"), 40),
    "translating": (translating.speed, 90),
    "base-compiled": (speed_of("base", "compiled"), 240),
    "fp32": (correctness.fp32, 40),
    "bf16": (correctness.bf16, 40),
    "fp16": (correctness.fp16, 40),
    "no-waiting": (correctness.no_waiting, 40),
    "out-of-memory": (correctness.out_of_memory, 60),
    "resuming": (correctness.resuming, 60),
    "decoding": (correctness.decoding, 120),
    "real-run": (translating.real_run, 200),
    "nn.Transformer": (speed.torchs_own, 60),
}


def main() -> int:
    parser = argparse.ArgumentParser("scripts/gpu-check", description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"only these, of: {', '.join(CHECKS)}")
    parser.add_argument("--device", default="cuda", help="cpu tries the checks at a toy size")
    parser.add_argument("--out", type=Path, default=Path("gpu-check-results"))
    parser.add_argument("--train", metavar="DATA", help="a corpus for the check real-run")
    parser.add_argument("--src", default="", metavar="LANG")
    parser.add_argument("--tgt", default="", metavar="LANG")
    arguments = parser.parse_args()
    if unknown := set(arguments.checks) - set(CHECKS):
        parser.error(f"there is no check {unknown.pop()}. Choose from: {', '.join(CHECKS)}")
    try:
        runtime = choose_runtime(arguments.device, "auto", silent, training=True)
        arguments.out.mkdir(parents=True, exist_ok=True)
    except (InputError, OSError) as error:
        parser.error(str(error))
    machine = f"{runtime}, torch {torch.__version__}, Python {sys.version.split()[0]}"
    print(machine, flush=True)
    chosen = {name: CHECKS[name] for name in arguments.checks or CHECKS}
    data = {f"data.{key}": getattr(arguments, key) for key in ("train", "src", "tgt")}
    bench = Bench(arguments.device, arguments.out, data if arguments.train else None)
    results = run_checks(chosen, bench, machine)
    failed = [name for name, result in results.items() if result["state"] in ("FAILED", "not run")]
    verdict = f"Failed or not run: {', '.join(failed)}." if failed else "Nothing failed."
    print(verdict, f"See {arguments.out}.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
