"""Time and memory of one self-attention layer, forward and backward, from 256 to 8,192 tokens.

    python scripts/bench_attention.py [--causal]

One sequence, d_model 256, 4 heads, and each kind's default settings. The kinds alternate, and
the median counts. Memory is the most that the pass's tensors hold at once.
"""

import argparse
import math
import statistics
import time
from itertools import accumulate

import torch

from annotated_mt.config import ModelConfig
from annotated_mt.events import silent
from annotated_mt.model.build import ATTENTIONS, self_attention
from annotated_mt.model.masks import padding_mask
from annotated_mt.runtime import Runtime, choose_runtime

KINDS = list(ATTENTIONS)
LENGTHS = (256, 512, 1024, 2048, 4096, 8192)


def seconds(layer: torch.nn.Module, length: int, runtime: Runtime) -> float:
    x = torch.randn(1, length, 256, device=runtime.device, requires_grad=True)
    mask = None if layer.causal else padding_mask(x.new_tensor([length]), length)
    layer.zero_grad()
    began = time.perf_counter()
    with runtime.autocast():
        output = layer(x, mask)
    output.sum().backward()
    x.grad[0, 0, 0].item()  # Wait for the device.
    return time.perf_counter() - began


def mebibytes(layer: torch.nn.Module, length: int, runtime: Runtime) -> float:
    layer.zero_grad()
    with torch.profiler.profile(profile_memory=True) as profile:
        seconds(layer, length, runtime)
    events = [e for e in profile.profiler.kineto_results.events() if e.name() == "[memory]"]
    ours = (e for e in events if e.device_type().name.lower() == runtime.device.type)
    return max(accumulate(e.nbytes() for e in sorted(ours, key=lambda e: e.start_ns()))) / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--causal", action="store_true", help="the decoder's, not the encoder's")
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    runtime = choose_runtime(arguments.device, "auto", silent, training=True)
    layers = {
        kind: self_attention(ModelConfig(attention=kind), arguments.causal).to(runtime.device)
        for kind in KINDS
    }
    times: dict[str, list[float]] = {kind: [] for kind in KINDS}
    memory: dict[str, list[float]] = {kind: [] for kind in KINDS}
    for length in LENGTHS:
        rounds = [
            {kind: seconds(layer, length, runtime) for kind, layer in layers.items()}
            for _ in range(1 + arguments.rounds * max(1, 2048 // length))
        ]
        for kind, layer in layers.items():
            times[kind].append(1000 * statistics.median(each[kind] for each in rounds[1:]))
            memory[kind].append(mebibytes(layer, length, runtime))

    print(f"On {runtime}. Growth is the exponent from 1,024 tokens to 8,192: 2 is the square.")
    for unit, table in ("Milliseconds", times), ("MiB", memory):
        print(f"\n| {unit} | {' | '.join(f'{length:,}' for length in LENGTHS)} | Growth |")
        print("|---" * (len(LENGTHS) + 2) + "|")
        for kind, row in table.items():
            growth = math.log(row[-1] / row[2]) / math.log(LENGTHS[-1] / LENGTHS[2])
            print(f"| `{kind}` | {' | '.join(f'{x:,.0f}' for x in row)} | {growth:.1f} |")


if __name__ == "__main__":
    main()
