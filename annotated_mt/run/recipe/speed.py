"""How fast this CPU trains, so that a budget in time can be planned in tokens."""

from functools import cache
from time import perf_counter

import torch

from annotated_mt.model.build import make_model
from annotated_mt.runtime import Runtime

WIDTH, SENTENCES, LENGTH, TRIES = 128, 60, 25, 12
USEFUL_SHARE = 0.6  # The rest of a run goes to padding, the optimiser and validation.


@cache
def measured_flops(runtime: Runtime) -> float:
    """From the best of a few passes through one layer."""
    with torch.random.fork_rng(devices=[]):
        shape = {"d_model": WIDTH, "d_ff": 3 * WIDTH, "encoder_layers": 1, "decoder_layers": 1}
        layer = make_model(4, **shape, dropout=0.0).encoder.layers[0]
        x, seconds = torch.randn(SENTENCES, LENGTH, WIDTH, requires_grad=True), []
    for _ in range(TRIES):
        began = perf_counter()
        with runtime.autocast():
            output = layer(x, None)
        output.backward(x.detach().to(output.dtype))
        seconds.append(perf_counter() - began)
    # A weight costs 2 operations forward and 4 backward, for each token.
    operations = 6 * SENTENCES * LENGTH * sum(weight.numel() for weight in layer.parameters())
    return USEFUL_SHARE * operations / min(seconds)
