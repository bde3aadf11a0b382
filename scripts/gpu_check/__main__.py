"""Whether amt works on this GPU, and how fast. It needs no network, and under ten minutes."""

import argparse
import json
import sys
from pathlib import Path

try:
    import torch

    from annotated_mt.errors import InputError
    from annotated_mt.events import silent
    from annotated_mt.runtime import choose_runtime
    from gpu_check import correctness, speed
    from gpu_check.runner import Bench, run_checks
except ImportError as error:
    print(f"error: {error}. docs/gpus.md shows how to bring what is missing.", file=sys.stderr)
    sys.exit(2)

CHECKS = {  # With the most seconds that each may take. Compiling is the slowest, so it is last.
    "agreement": (correctness.agreement, 60),
    "fp32": (correctness.fp32, 40),
    "bf16": (correctness.bf16, 40),
    "fp16": (correctness.fp16, 40),
    "no-waiting": (correctness.no_waiting, 40),
    "out-of-memory": (correctness.out_of_memory, 60),
    "resuming": (correctness.resuming, 60),
    "decoding": (correctness.decoding, 120),
    "eager": (speed.eager, 90),
    "nn.Transformer": (speed.torchs_own, 90),
    "compiled": (speed.compiled, 300),
}


def main() -> int:
    parser = argparse.ArgumentParser("scripts/gpu-check", description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"only these, of: {', '.join(CHECKS)}")
    parser.add_argument("--device", default="cuda", help="cpu tries the checks at a toy size")
    parser.add_argument("--out", type=Path, default=Path("gpu-check-results"))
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
    results = run_checks(chosen, Bench(arguments.device, arguments.out))
    report = {"machine": machine, "checks": results}
    (arguments.out / "report.json").write_text(json.dumps(report, indent=2) + "\n")
    failed = [name for name, result in results.items() if result["state"] == "FAILED"]
    print(f"Failed: {', '.join(failed)}." if failed else "Nothing failed.", f"See {arguments.out}.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
