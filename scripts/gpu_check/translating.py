"""Translating speed, and a short run on real text."""

import random
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import torch

from annotated_mt import Translator, train
from annotated_mt.config import DecodingConfig, TokenizerConfig
from annotated_mt.convert.huggingface import write_huggingface
from annotated_mt.events import Event, Warn, silent
from annotated_mt.storage.spec import Model, ModelSpec
from annotated_mt.translation.engines.torch_engine import TorchEngine
from annotated_mt.vocabulary.vocabulary import train_vocabularies
from gpu_check.runner import Bench, Skipped
from gpu_check.speed import SHAPES, TOY


def speed(bench: Bench) -> str:
    """An untrained base model, which never ends a sentence, so all write as many pieces."""
    generator, (shape, *_) = random.Random(0), TOY if bench.is_toy else SHAPES["base"]
    words = ["".join(generator.choices("abcdefghijklmnop", k=6)) for _ in range(3000)]
    lines = [" ".join(generator.choices(words, k=20)) for _ in range(20 if bench.is_toy else 2000)]
    config = TokenizerConfig(vocab_size=400 if bench.is_toy else 8000)
    vocabularies = train_vocabularies(lines, [], config, silent)
    search = DecodingConfig(max_length_ratio=0.01 if bench.is_toy else 1.0)
    spec = ModelSpec(shape, vocabularies, "en", "de", 200, 200, search)
    model = Model(spec, spec.build().eval())
    ours = Translator(TorchEngine([model.copy()], bench.runtime()))

    def rate(translate: Callable[[list[str]], object]) -> float:
        translate(lines[:16])
        began = time.perf_counter()
        translate(lines)
        return len(lines) / (time.perf_counter() - began)

    greedy, beam = (rate(lambda x, n=n: ours.translate(x, n, report=silent)) for n in (1, 4))
    measured = f"{greedy:,.0f} sentences a second greedily, and {beam:,.0f} with beam 4."
    if bench.is_toy or not find_spec("transformers"):
        return measured
    return f"{measured} transformers: {rate(generate(model, bench)):,.0f} with beam 4."


def generate(model: Model, bench: Bench) -> Callable[[list[str]], object]:
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    with tempfile.TemporaryDirectory() as folder:
        write_huggingface(model, Path(folder))
        tokenizer, runtime = AutoTokenizer.from_pretrained(folder), bench.runtime()
        theirs = AutoModelForSeq2SeqLM.from_pretrained(folder).to(runtime.device, runtime.dtype)

    @torch.inference_mode()
    def translate(lines: list[str]) -> None:
        for at in range(0, len(lines), 500):
            inputs = tokenizer(lines[at : at + 500], padding=True, return_tensors="pt")
            limit = model.spec.length_limit(inputs["input_ids"].size(1))
            ids = theirs.generate(**inputs.to(runtime.device), num_beams=4, max_length=limit + 1)
            tokenizer.batch_decode(ids)

    return translate


def real_run(bench: Bench) -> str:
    """A minute of `amt train` with no config."""
    if not bench.corpus:
        raise Skipped("Give --train, --src and --tgt to train on real text.")
    warnings = []

    def report(event: Event) -> None:
        warnings.extend([event.text] if isinstance(event, Warn) else [])

    budget = {"training.steps": 2} if bench.is_toy else {"training.time": "1m"}
    with tempfile.TemporaryDirectory() as folder:
        settings = bench.corpus | budget | {"training.device": bench.device}
        summary = train(out=folder, settings=settings, report=report)
        for name in ("summary.json", "metrics.jsonl", "config.toml"):
            (bench.out / f"real-run-{name}").write_bytes(Path(folder, name).read_bytes())
    if failures := [text for text in warnings if "fast step" in text]:
        raise AssertionError(failures[0])
    return (
        f"Greedy BLEU {summary['best']['valid_bleu']:.1f} on held-out pairs, at "
        f"{summary['target_tokens'] / summary['train_seconds']:,.0f} target tokens a second."
    )
