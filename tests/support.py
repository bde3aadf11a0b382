"""What several test files need."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch

from annotated_mt import Interrupted, train
from annotated_mt.batching.batches import Batch, pad
from annotated_mt.batching.packing import pack, packed_batch
from annotated_mt.batching.store import EncodedPairs
from annotated_mt.config import DataConfig
from annotated_mt.corpus.corpus import open_corpus
from annotated_mt.decoding.constraints import ban, never_blank
from annotated_mt.decoding.incremental import IncrementalDecoder
from annotated_mt.decoding.step import Step
from annotated_mt.events import Note, Progress, Warn
from annotated_mt.model import make_model, padding_mask
from annotated_mt.storage.checkpoints import Checkpoints
from annotated_mt.vocabulary.tokenizer import train_segmenter
from annotated_mt.vocabulary.vocabulary import Vocabulary
from tests.processes import start_amt

ROOT = Path(__file__).parent.parent
AMT = [sys.executable, "-m", "annotated_mt"]
BOS, EOS = 2, 3
TINY = {
    "cleaning.language": False,
    "cleaning.mismatch": False,
    "tokenizer.vocab_size": 400,
    "model.d_model": 32,
    "model.d_ff": 64,
    "model.heads": 2,
    "model.encoder_layers": 1,
    "model.decoder_layers": 1,
    "model.dropout": 0.1,
    "training.steps": 20,
    "training.batch_tokens": 512,
    "training.warmup": 10,
    "training.device": "cpu",
    "training.precision": "fp32",
    "validation.every": 10,
}
# A model of a few steps writes on to the length limit. Where no test reads its translations, a
# low limit saves much of the time of each validation.
BRIEF_SEARCH = {"decoding.max_length_ratio": 0.1}
# The windows are small, so that short sentences cross their edges.
VARIANTS = {
    "softmax": {},
    "post-norm": {"norm": "post"},
    "rms": {"norm_type": "rms"},
    "embedding norm": {"embedding_norm": True},
    "learned": {"positions": "learned", "learned_positions": 9},
    "rotary": {"positions": "rotary"},
    "relative": {"positions": "relative", "relative_buckets": 8, "relative_reach": 6},
    "T5": {"positions": "relative", "norm_type": "rms", "biases": False, "head_size": 6},
    "no biases": {"biases": False, "activation": "geglu", "scale_embeddings": False},
    "fairseq": {"positions": "fairseq", "generator_bias": True},
    "gelu": {"activation": "gelu"},
    "swiglu": {"activation": "swiglu"},
    "head size": {"heads": 3, "head_size": 10},
    "linear": {"attention": "linear"},
    "performer": {"attention": "performer"},
    "sparse": {"attention": "sparse", "window": 3},
    "lsh": {"attention": "lsh", "window": 2},
    "xl": {"attention": "xl", "window": 3},
    "mixed": {"attention": "lsh", "positions": "rotary", "head_size": 6, "norm_type": "rms"},
}


def amt(*arguments, stdin=b"", status=0, cwd=None, env=None, program=AMT):
    """Run the real command, and check its exit status. With an `env`, Python starts afresh."""
    if env or os.name != "posix":
        command, place = [*program, *map(str, arguments)], {"cwd": cwd, "env": env}
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=300, **place)
    else:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "0").write_bytes(stdin)
            process = start_amt(arguments, Path(folder), cwd)
            process.join(300), process.kill()
            outputs = (Path(folder, name).read_bytes() for name in "12")
            done = subprocess.CompletedProcess(arguments, process.exitcode, *outputs)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def as_flags(settings):
    return [part for k, v in settings.items() for part in ("--set", f"{k}={json.dumps(v)}")]


def small_model(vocabulary=20, **changes):
    """A model whose every parameter matters: biases and gains are not left at 0 and 1."""
    shape = {"d_model": 16, "d_ff": 24, "heads": 2, "encoder_layers": 2, "decoder_layers": 2}
    model = make_model(vocabulary, **shape | {"dropout": 0.0} | changes)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    return model.eval()


def sentences(count, seed=0, vocabulary=20, longest=8):
    random = np.random.default_rng(seed)
    lengths = random.integers(1, longest, count)
    return [[*random.integers(4, vocabulary, length).tolist(), EOS] for length in lengths]


def random_batch(count, seed=0):
    return Batch.of(sentences(count, seed), sentences(count, seed + 1000), BOS)


def step_on(models, sources, *constraints, blank=()):
    """What a search of these sources runs on."""
    source, lengths = map(torch.from_numpy, pad(sources))
    mask = padding_mask(lengths, source.size(1))
    usual = ban(torch.tensor([0, 1, BOS])), never_blank(torch.tensor([EOS, *blank]), EOS)
    decoders = [IncrementalDecoder(model, source, mask) for model in models]
    return Step(decoders, BOS, EOS, [*usual, *constraints])


def trained_vocabulary(texts, config, report):
    return Vocabulary.of(train_segmenter(texts, config, report))


def packed(sources, targets, widths=(64, 72)):
    """One batch of all these pairs, in as many rows as pairs. So some rows are empty."""
    lengths = np.array([[*map(len, side)] for side in (sources, targets)]).T
    text = EncodedPairs([*map(np.concatenate, (sources, targets))], lengths.cumsum(axis=0), lengths)
    rows = pack(lengths, widths)
    rows = np.pad(rows, ((0, len(lengths) - len(rows)), (0, 0)), constant_values=-1)
    return packed_batch(text, widths, BOS, rows)


class Events(list):
    """A `report` callback that remembers."""

    def __call__(self, event):
        self.append(event)

    def __bool__(self):
        return True

    @property
    def warnings(self):
        return "\n".join(event.text for event in self if isinstance(event, Warn))

    @property
    def notes(self):
        return "\n".join(event.text for event in self if isinstance(event, Note))


def stop_at(step, run, settings, number=signal.SIGTERM):
    def report(event):
        if isinstance(event, Progress) and event.detail.partition(",")[0] == f"step {step}":
            signal.raise_signal(number)

    with pytest.raises(Interrupted) as stop:
        train(out=run, settings=settings, report=report)
    assert stop.value.signal_number == number
    assert Checkpoints(run / "checkpoints").steps()[-1] == step


def contents(folder):
    """Every file's bytes, to show that nothing was overwritten."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def metrics(run, having):
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [line for line in lines if having in line]


def weights_file(run):
    return (run / "model" / "model.safetensors").read_bytes()


def write_corpus(folder, sources, targets, name="corpus"):
    for language, lines in (("en", sources), ("de", targets)):
        (folder / f"{name}.{language}").write_bytes("".join(f"{x}\n" for x in lines).encode())
    return folder / name


def read_pairs(name, report=None, **settings):
    corpus = open_corpus(str(name), DataConfig(**{"src": "en", "tgt": "de"} | settings))
    return [(pair.source, pair.target) for pair in corpus.pairs(report or Events())]
