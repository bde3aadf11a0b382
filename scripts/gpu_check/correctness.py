"""The checks that results are right. The CPU in fp32 is the reference."""

import copy
import signal
import tempfile
from pathlib import Path
from typing import Any

import sacrebleu
import torch

from annotated_mt import Interrupted, Translator, train
from annotated_mt.config import DEFAULT_PRESET, ModelConfig, TrainingConfig
from annotated_mt.corpus.readers.synthetic import read_synthetic
from annotated_mt.events import Event, Progress, Warn, silent
from annotated_mt.model.build import ATTENTIONS, build_model
from annotated_mt.runtime import Runtime, best_precision
from annotated_mt.training import fast_step
from annotated_mt.training.feed import Update
from annotated_mt.training.loss import LabelSmoothing
from annotated_mt.training.objective import loss_on
from annotated_mt.training.updater import Updater
from gpu_check.runner import Bench, Skipped, copy_task
from gpu_check.speed import random_batches

CPU, VOCABULARY = Runtime(torch.device("cpu")), 24
SHAPE = {"d_model": 32, "d_ff": 64, "encoder_layers": 1, "decoder_layers": 1, "dropout": 0.0}


def new_updater(
    runtime: Runtime, optimizer: str = "muon", packing: bool = False, **shape: Any
) -> Updater:
    torch.manual_seed(1)
    preset = DEFAULT_PRESET if shape.get("attention", "softmax") == "softmax" else "paper"
    model = build_model(ModelConfig(preset=preset, **SHAPE | shape), VOCABULARY, None)
    for parameter in model.parameters():
        if parameter.dim() == 2:  # Those that start at zero would hide the sublayers behind them.
            torch.nn.init.xavier_uniform_(parameter)
    config = TrainingConfig(optimizer=optimizer, packing=packing)
    return fast_step.new_updater(model.to(runtime.device), config, runtime, refuse_warnings)


def refuse_warnings(event: Event) -> None:
    if isinstance(event, Warn) and "Going on with" in event.text:
        raise AssertionError(event.text)


def expect(holds: Any, measured: str) -> str:
    if not holds:
        raise AssertionError(measured)
    return measured


def agreement(bench: Bench) -> str:
    runtime, batch, errors = bench.runtime("fp32"), copy_task(200, 21, VOCABULARY, 0), {}
    for kind in ATTENTIONS:
        here = new_updater(CPU, attention=kind, window=8).model
        there, gradients = copy.deepcopy(here).to(runtime.device), []
        for model, place in (here, CPU), (there, runtime):
            loss_on(place, model, batch, LabelSmoothing(0.1)).backward()
            gradients.append(torch.cat([p.grad.flatten().cpu() for p in model.parameters()]))
        errors[kind] = ((gradients[0] - gradients[1]).norm() / gradients[0].norm()).item()
    listed = ", ".join(f"{kind} {error:.0e}" for kind, error in errors.items())
    is_close = all(error < 1e-3 for error in errors.values())
    return bench.compared(expect(is_close, f"Errors of the gradient: {listed}."))


def learns(bench: Bench, precision: str) -> str:
    runtime, steps = bench.runtime(precision), 12 if bench.is_toy else 200
    if precision == "bf16" and not bench.is_toy and best_precision(runtime.device) != "bf16":
        raise Skipped("This GPU has no bf16.")
    losses = []
    for place in (CPU, runtime):
        updater = new_updater(place)
        updater.optimizer.load_state(
            {"scaler": torch.tensor([1024.0, 0])}
        )  # So that fp16 skips no step.
        batches = (copy_task(128, 5, VOCABULARY, step) for step in range(steps))
        losses.append([updater(Update.of(batch), 0.01)[0].item() for batch in batches])
    first, wanted, got = losses[0][0], sum(losses[0][-5:]) / 5, sum(losses[1][-5:]) / 5
    return expect(
        got < first and abs(got - wanted) < 0.15 * (first - wanted),
        f"The loss fell from {first:.2f} to {got:.2f}, and on the CPU to {wanted:.2f}.",
    )


def fp32(bench: Bench) -> str:
    return bench.compared(learns(bench, "fp32"))


def bf16(bench: Bench) -> str:
    return learns(bench, "bf16")


def fp16(bench: Bench) -> str:
    return learns(bench, "fp16")


def no_waiting(bench: Bench) -> str:
    if bench.runtime().device.type != "cuda":
        raise Skipped("Only CUDA can report this.")
    for optimizer, packing in ("adam", False), ("muon", False), ("muon", True):
        updater = new_updater(bench.runtime(), optimizer, packing, dropout=0.1)
        update = Update.of(*random_batches(VOCABULARY, 1024, packing))
        for step in range(6):  # The fast step checks itself in the first ones.
            torch.cuda.set_sync_debug_mode("error" if step >= 3 else "default")
            updater(update, 0.001)
        torch.cuda.set_sync_debug_mode("default")
    return "No update made the host wait for the GPU."


def out_of_memory(bench: Bench) -> str:
    runtime, batch = bench.runtime("fp32"), copy_task(200 if bench.is_toy else 50_000, 20, 24, 0)
    shape = {} if bench.is_toy else {"d_model": 256, "d_ff": 1024}
    expected = new_updater(runtime, **shape)(Update.of(batch), 0.001).cpu()
    updater = new_updater(runtime, **shape)
    if runtime.device.type == "cuda":
        share = torch.cuda.max_memory_allocated(runtime.device) / runtime.memory()
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(0.6 * share, runtime.device.index)
    else:  # No other device's memory can be capped, so we ask for too much on purpose.

        def allocate(_: Any, inputs: Any) -> None:
            torch.empty((1 << 60) * (inputs[0].numel() > batch.size / 2), dtype=torch.uint8)

        updater.model.encoder.register_forward_pre_hook(allocate)
    error = (updater(Update.of(batch), 0.001).cpu() / expected - 1).abs().max().item()
    limit = updater.batch_limit.tokens
    return expect(
        limit < batch.size and error < 1e-3,
        f"{batch.size:,} tokens went in parts of {limit:,}. Error {error:.0e}.",
    )


def demo(bench: Bench, out: Path, steps: int, report: Any = refuse_warnings, **more: Any) -> Any:
    settings = {"training.device": bench.device, "training.steps": steps, "data.test": ""}
    settings |= {"validation.every": steps} | {f"model.{key}": more[key] for key in more}
    if bench.is_toy:
        settings |= {"training.batch_tokens": 128, "training.warmup": 5}
    return train("demo", out=out, settings=settings, report=report)


def resuming(bench: Bench) -> str:
    def interrupt(event: Event) -> None:
        if isinstance(event, Progress) and event.detail.partition(",")[0] == "step 7":
            signal.raise_signal(signal.SIGTERM)

    with tempfile.TemporaryDirectory() as folder:
        whole = demo(bench, Path(folder, "whole"), 15, dropout=0.1)["best"]["valid_loss"]
        try:
            demo(bench, Path(folder, "broken"), 15, interrupt, dropout=0.1)
        except Interrupted:
            resumed = demo(bench, Path(folder, "broken"), 15, dropout=0.1)["best"]["valid_loss"]
        else:
            raise AssertionError("SIGTERM did not stop the run.")
    # A GPU adds in no fixed order, so even two unbroken runs differ a little.
    measured = f"Validation loss {resumed:.4f} resumed, and {whole:.4f} unbroken."
    return expect(abs(resumed - whole) < 0.003, measured)


def decoding(bench: Bench) -> str:
    pairs = list(read_synthetic("test"))[: 10 if bench.is_toy else 200]
    lines, references = [pair.source for pair in pairs], [[pair.target for pair in pairs]]
    searches: list[dict[str, Any]] = [{"beam": 1}, {"beam": 4, "no_repeat": 4}, {"mbr": 4}]
    with tempfile.TemporaryDirectory() as folder:
        demo(bench, Path(folder), 15 if bench.is_toy else 500)
        scores = {}
        for place in ("cpu", "fp32"), (bench.device, "fp32"), (bench.device, "auto"):
            model = Translator.load(folder, device=place[0], precision=place[1], report=silent)
            outputs = (model.translate(lines, report=silent, **search) for search in searches)
            scores[place] = [sacrebleu.corpus_bleu(each, references).score for each in outputs]
    wanted, got = scores["cpu", "fp32"], scores[bench.device, "auto"]
    gap = max(abs(a - b) for own in scores.values() for a, b in zip(own, wanted, strict=True))
    measured = expect(
        gap < 3 and (bench.is_toy or min(got) > 80),
        f"Greedy, beam and MBR give {', '.join(f'{score:.1f}' for score in got)} BLEU, within "
        f"{gap:.1f} of the CPU's.",
    )
    return bench.compared(measured)
