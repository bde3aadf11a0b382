"""Training speed at the paper's base shape, on batches of many shapes."""

import math
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from annotated_mt.config import ModelConfig, TrainingConfig
from annotated_mt.data.batching import Batch
from annotated_mt.events import silent
from annotated_mt.model.build import build_model
from annotated_mt.model.masks import padding_mask
from annotated_mt.model.positions import sinusoids
from annotated_mt.run.recipe import count_weights, fitting_tokens
from annotated_mt.runtime import Runtime
from annotated_mt.training.feed import Update
from annotated_mt.training.updater import Updater
from gpu_check.runner import Bench, copy_task

BASE = ModelConfig(d_model=512, d_ff=2048, heads=8, encoder_layers=6, decoder_layers=6), 37_000
TOY = ModelConfig(d_model=16, d_ff=16, encoder_layers=1, decoder_layers=1), 100
LENGTHS = (27, 14, 41, 22, 33, 18)
Step = Callable[[Batch], Tensor]  # It returns the loss.


def eager(bench: Bench) -> str:
    return measure(bench, "eager", ours(bench, compiled=False))


def compiled(bench: Bench) -> str:
    return measure(bench, "compiled", ours(bench, compiled=True))


def ours(bench: Bench, compiled: bool) -> Step:
    (shape, vocabulary), runtime = TOY if bench.is_toy else BASE, bench.runtime()
    model = build_model(shape, vocabulary, None).to(runtime.device)
    updater = Updater(model, TrainingConfig(compile=compiled), runtime, silent)
    return lambda batch: updater(Update.of(batch), 1e-4)[0]


def torchs_own(bench: Bench) -> str:
    """The same model from torch's own parts, with fused AdamW, in as lean a loop."""
    (shape, vocabulary), runtime = TOY if bench.is_toy else BASE, bench.runtime()
    sizes = shape.d_model, shape.heads, shape.encoder_layers, shape.decoder_layers, shape.d_ff
    body = nn.Transformer(*sizes, dropout=shape.dropout, batch_first=True)
    for module in body.modules():  # Like ours, it gets no dropout inside its sublayers.
        if hasattr(module, "dropout"):
            module.dropout = 0.0 if isinstance(module, nn.MultiheadAttention) else nn.Identity()
    pieces = nn.Embedding(vocabulary, shape.d_model)
    nn.init.xavier_uniform_(pieces.weight)
    model = nn.ModuleList([body, pieces]).to(runtime.device)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def embed(ids: Tensor) -> Tensor:
        where = sinusoids(torch.arange(ids.size(1), device=ids.device), shape.d_model)
        return nn.functional.dropout(pieces(ids) * shape.d_model**0.5 + where, shape.dropout)

    def update(batch: Batch) -> Tensor:
        source, lengths, target, real, labels = map(runtime.send, batch.arrays())
        padding = ~padding_mask(lengths, source.size(1)).flatten(1)
        future = torch.ones(2 * target.shape[1:], dtype=torch.bool, device=target.device).triu(1)
        masks = {"src_key_padding_mask": padding, "memory_key_padding_mask": padding}
        with runtime.autocast():
            hidden = body(
                embed(source), embed(target), tgt_mask=future, tgt_is_causal=True, **masks
            )
            logits = hidden.flatten(0, 1).index_select(0, real) @ pieces.weight.T
            loss = nn.functional.cross_entropy(logits, labels, label_smoothing=0.1)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        return loss.detach()

    return measure(bench, "nn.Transformer", update)


def measure(bench: Bench, name: str, update: Step) -> str:
    (shape, vocabulary), runtime = TOY if bench.is_toy else BASE, bench.runtime()
    # torch's own loss holds all its logits, several times over, and all get the same batches.
    size = 128 if bench.is_toy else int(min(25_000, fitting_tokens(shape, vocabulary, runtime) / 3))
    batches = [copy_task(size, length, vocabulary, length) for length in LENGTHS]
    began = time.perf_counter()
    [update(batch) for batch in batches][-1].item()
    warm_up = time.perf_counter() - began
    seconds, loss = timed(lambda: [update(batch) for batch in batches][-1], bench)
    if not math.isfinite(loss):
        raise AssertionError(f"The loss is {loss}.")
    with torch.profiler.profile() as profile:
        update(batches[0]).item()
    profile.export_chrome_trace(str(bench.out / f"{name}-profile.json"))
    order = "self_cpu_time_total" if bench.is_toy else "self_device_time_total"
    (bench.out / f"{name}-profile.txt").write_text(profile.key_averages().table(order, 40))

    speed, limit = sum(batch.tokens for batch in batches) / seconds, matmul_rate(bench, runtime)
    share = speed * 6 * count_weights(shape, vocabulary) / limit
    return (
        f"{speed:,.0f} target tokens a second in batches of {size:,}: {share:.0%} of the limit of "
        f"{limit / 1e12:.3g} TFLOP/s. The first steps took {warm_up:.0f} s."
    )


def matmul_rate(bench: Bench, runtime: Runtime) -> float:
    size = 128 if bench.is_toy else 8192
    x = torch.randn(size, size, device=runtime.device, dtype=runtime.dtype)
    (x @ x)[0, 0].item()
    return (
        10 * 2 * size**3 / timed(lambda: [(x @ x)[0, 0].clone() for _ in range(10)][-1], bench)[0]
    )


def timed(work: Callable[[], Any], bench: Bench) -> tuple[float, float]:
    """The mean seconds of `work` over a few seconds, and its last value, which we wait for."""
    began, rounds = time.perf_counter(), 0
    while True:
        value, rounds = work().item(), rounds + 1
        if (seconds := time.perf_counter() - began) > (0.1 if bench.is_toy else 4):
            return seconds / rounds, value
