"""How fast a device trains, so that a budget in time can be planned in tokens."""

from functools import cache
from time import perf_counter
from typing import NamedTuple

import torch

from annotated_mt.model.build import make_model
from annotated_mt.runtime import Runtime, cpu_has_bf16

OPERATIONS_PER_WEIGHT = 6  # For each token: 2 in the forward pass, and 4 in the backward pass.
LENGTH = 25  # Of the sentences that we time.
TRIES = 12  # The fastest counts, since the first ones pay for setting up.
# We also keep trying for this long, since the threads that prepared the data may still be spinning.
LEAST_SECONDS = 0.7
USEFUL_SHARE = 0.6  # The rest of a run goes to padding, the optimiser and validation.
GRAPH_SPEEDUP = 5  # We guess that a CUDA graph starts kernels this many times as fast as Python.
# What one streaming multiprocessor sustains in half precision, by compute capability.
DATA_CENTRE_FLOPS = {(8, 0): 0.8e12, (9, 0): 1.5e12, (10, 0): 2.5e12}


class Speed(NamedTuple):
    flops: float  # The useful operations in a second.
    # A GPU can finish a small batch sooner than Python can ask for it. So however small the batch,
    # each layer takes this long.
    layer_seconds: float = 0.0

    def with_graphs(self) -> "Speed":
        """The speed that we expect with CUDA graphs, which shorten the least time of a layer."""
        return self._replace(layer_seconds=self.layer_seconds / GRAPH_SPEEDUP)

    def shortest_step(self, layers: int) -> float:
        """The seconds that a step of so many layers takes, however small its batch. The embeddings,
        the loss and the optimiser count as three more layers."""
        return self.layer_seconds * (layers + 3)


@cache
def measured_speed(runtime: Runtime) -> Speed:
    """The device's speed in training, from a second or so of passes through one layer. A GPU is
    timed on a large batch for its arithmetic, and on a tiny one for the least time of a layer."""
    if runtime.device.type == "cpu":
        return Speed(time_layer(runtime, width=128, sentences=60).flops)
    large = time_layer(runtime, width=256, sentences=1024)
    tiny = time_layer(runtime, width=256, sentences=1)
    return Speed(large.flops, tiny.layer_seconds)


def time_layer(runtime: Runtime, width: int, sentences: int) -> Speed:
    """Time a forward and backward pass through an encoder layer of this `width`. Returns the useful
    operations per second that a run could expect from that, and the seconds of the pass."""
    with torch.random.fork_rng(devices=[]):  # The run's own random numbers stay as they were.
        shape = {"d_model": width, "d_ff": 3 * width, "encoder_layers": 1, "decoder_layers": 1}
        layer = make_model(4, **shape, dropout=0.0).encoder.layers[0].to(runtime.device)
        x = torch.randn(sentences, LENGTH, width).to(runtime.device).requires_grad_()
    timings: list[float] = []
    while len(timings) < TRIES or sum(timings) < LEAST_SECONDS:
        began = perf_counter()
        with runtime.autocast():
            output = layer(x, None)
        output.sum().backward()
        runtime.synchronize()
        timings.append(perf_counter() - began)
    weights = sum(weight.numel() for weight in layer.parameters())
    operations = OPERATIONS_PER_WEIGHT * weights * sentences * LENGTH
    return Speed(USEFUL_SHARE * operations / min(timings), min(timings))


def nominal_speed(runtime: Runtime) -> Speed:
    """A guess at the training speed of such hardware. Unlike a measurement it is the same each
    time, and so are the settings that are chosen from it."""
    if runtime.device.type == "cpu":
        per_core = 100e9 if runtime.precision == "bf16" and cpu_has_bf16() else 45e9
        # Two cores give twice one core's speed, and further ones add less.
        return Speed(per_core * min(torch.get_num_threads(), 16) ** 0.8 * 2**0.2)
    if runtime.device.type != "cuda":
        return Speed(1e12, layer_seconds=0.003)
    card = torch.cuda.get_device_properties(runtime.device)
    per_unit = DATA_CENTRE_FLOPS.get((card.major, card.minor), 0.3e12)
    if runtime.precision == "fp32":
        per_unit = 0.06e12
    return Speed(per_unit * card.multi_processor_count, layer_seconds=0.003)
