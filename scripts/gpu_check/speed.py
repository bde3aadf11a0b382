"""Training speed, on sentences of the lengths of real text."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from annotated_mt.batching.batches import epoch_batches
from annotated_mt.batching.packing import epoch_rows, packed_batch, row_widths
from annotated_mt.batching.store import EncodedPairs
from annotated_mt.config import DEFAULT_PRESET, ModelConfig, TrainingConfig
from annotated_mt.events import Event, Warn
from annotated_mt.model.build import build_model
from annotated_mt.model.masks import padding_mask
from annotated_mt.model.positions import sinusoids
from annotated_mt.run.recipe.forecast import count_weights, fitting_tokens
from annotated_mt.runtime import Runtime
from annotated_mt.training.fast_step import new_updater
from annotated_mt.training.feed import Update
from gpu_check.runner import Bench


class Shape(NamedTuple):
    model: ModelConfig
    vocabulary: int
    batch_tokens: int


def model_of(d_model: int, d_ff: int, heads: int, encoder: int, decoder: int) -> ModelConfig:
    layers = {"encoder_layers": encoder, "decoder_layers": decoder}
    return ModelConfig(preset=DEFAULT_PRESET, d_model=d_model, d_ff=d_ff, heads=heads, **layers)


SHAPES = {
    "tiny": Shape(model_of(128, 512, 4, 3, 2), 4000, 8192),
    "small": Shape(model_of(256, 1024, 4, 3, 3), 8000, 8192),
    "base": Shape(model_of(512, 2048, 8, 6, 6), 37_000, 25_000),
}
TOY = Shape(model_of(16, 16, 2, 1, 1), 100, 256)
Step = Callable[[Any], Tensor]  # From a batch to its loss.


def ours(bench: Bench, size: str, how: str) -> str:
    """`how` is plain, replayed or compiled. Only the plain step takes padded batches."""
    shape, runtime = TOY if bench.is_toy else SHAPES[size], bench.runtime()
    model = build_model(shape.model, shape.vocabulary, None).to(runtime.device)
    config = TrainingConfig(packing=how != "plain", compile=how == "compiled")

    def report(event: Event) -> None:
        if isinstance(event, Warn):  # Users would get the plain step, but we want the traceback.
            raise AssertionError(event.text)

    updater = new_updater(model, config, runtime, report)
    name = f"{size}-{how}"
    return measure(bench, name, shape, config.packing, lambda b: updater(Update.of(b), 1e-4)[0])


def torchs_own(bench: Bench) -> str:
    """The base model from torch's own parts, with fused AdamW, in as lean a loop."""
    whole, runtime = TOY if bench.is_toy else SHAPES["base"], bench.runtime()
    shape, vocabulary, _ = whole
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

    def update(batch: Any) -> Tensor:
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

    return measure(bench, "nn.Transformer", whole, False, update)


def random_batches(vocabulary: int, tokens: int, packing: bool) -> list[Any]:
    """Eight batches of pairs of about 27 pieces a side, like news."""
    random, count = np.random.default_rng(0), tokens // 3
    lengths = random.gamma(4, 6.5, (count, 1)) * random.lognormal(0, 0.1, (count, 2))
    lengths = lengths.astype(np.int64).clip(2, 90)
    ids = [random.integers(4, vocabulary, total) for total in lengths.sum(axis=0)]
    text = EncodedPairs(ids, lengths.cumsum(axis=0), lengths)
    if not packing:
        return [text.batch(pairs, 2) for pairs in epoch_batches(lengths, tokens, 1, 0)[:8]]
    plan = epoch_rows(lengths, row_widths(lengths, tokens), tokens, 1, 0)
    return [packed_batch(text, widths, 2, rows) for rows, widths in plan[:8]]


def measure(bench: Bench, name: str, shape: Shape, packing: bool, update: Step) -> str:
    # torch's own loss holds all its logits, several times over, and all get batches of one size.
    runtime = bench.runtime()
    size = int(min(shape.batch_tokens, fitting_tokens(shape.model, shape.vocabulary, runtime) / 3))
    batches = random_batches(shape.vocabulary, size, packing)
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
    share = speed * 6 * count_weights(shape.model, shape.vocabulary) / limit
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
