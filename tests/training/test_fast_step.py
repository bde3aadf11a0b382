"""The step that a GPU replays, on the CPU. A traced program stands in for a CUDA graph: it too
repeats the operations of one run, on the same tensors, with no Python in between."""

import copy
from functools import partial

import pytest
import torch
from torch.testing import assert_close

from annotated_mt import train
from annotated_mt.config import TrainingConfig
from annotated_mt.runtime import Runtime
from annotated_mt.training.fast_step import GRAPHS, PLAIN, FastUpdater
from annotated_mt.training.feed import Update
from annotated_mt.training.updater import Updater
from tests.support import Events, metrics, packed, sentences, small_model, stop_at, weights_file

CPU = torch.device("cpu")
ONE_LAYER = {"encoder_layers": 1, "decoder_layers": 1}


def batch(seed, widths=(24, 32)):
    return packed(sentences(9, seed), sentences(9, seed + 100), widths)


def pair_of_updaters(precision="fp32", shape=(), **changes):
    # With the usual epsilon, Adam would blow rounding errors in zero gradients up to full size.
    config = TrainingConfig(**{"packing": True, "adam_epsilon": 1e-3} | changes)
    model = small_model(preset="t5", **ONE_LAYER, **dict(shape)).train()
    runtime = Runtime(CPU, precision)
    plain = Updater(copy.deepcopy(model), config.model_copy(update={"compile": False}), runtime)
    return FastUpdater(model, config, runtime, Events()), plain


def assert_same_updates(fast, plain, shapes=((24, 32), (40, 40)), steps=5):
    for step in range(steps):
        update = Update.of(*(batch(2 * step + n, each) for n, each in enumerate(shapes)))
        update = update._replace(rdrop=bool(fast.optimizer.config.rdrop) and step > 2)
        rate = 0.01 / (1 + step)
        assert_close(fast(update, rate), plain(update, rate), atol=1e-4, rtol=1e-4)
    assert_close(fast.model.state_dict(), plain.model.state_dict(), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("changes", [{}, {"optimizer": "adam", "rdrop": 1.0}], ids=str)
def test_replayed_updates_equal_plain_ones(graphs, changes):
    fast, plain = pair_of_updaters(**changes)
    assert_same_updates(fast, plain)
    assert not fast.report.warnings
    assert len(graphs.tapes) == (5 if changes else 3)  # One for each shape, and the optimiser.


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_half_precision_passes_the_check_and_learns_with_dropout(graphs, precision):
    fast, _ = pair_of_updaters(precision, {"dropout": 0.1, "attention_dropout": 0.1})
    update = Update.of(batch(0))
    first, *_, same, weights = (fast(update, rate)[0] for rate in [0.02] * 12 + [0.0] * 2)
    assert same != weights  # Each replay draws new masks.
    assert weights < 0.8 * first
    assert not fast.report.warnings


@pytest.mark.slow
def test_the_whole_update_is_traced_with_no_break_and_no_wait(graphs, monkeypatch):
    """`fullgraph` refuses a break, and the recorder refuses to read a value."""
    traced = []

    def backend(graph, inputs):
        traced.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    fast, plain = pair_of_updaters(compile=True)
    assert_same_updates(fast, plain, shapes=[(24, 32)] * 2)
    assert not fast.report.warnings
    assert len(traced) == len(graphs.tapes) == 2
    with pytest.raises(RuntimeError, match="wait"):
        graphs.record(lambda: torch.ones(1).item(), [])


def broken(*_, **__):
    raise RuntimeError("no such kernel\nand a long story")


def skewed(function, **_):
    """A compiler that gets one gradient, or the step's size, wrong."""
    if function.__name__ == "apply":
        return lambda loss, rate: function(loss, 2 * rate)
    weight = function.__self__.model.decoder.layers[0].source_attention.w_k.weight
    return lambda *inputs: function(*inputs) + 9 * (weight - weight.detach()).sum()


@pytest.mark.parametrize(
    ("compiler", "recorded", "reason", "mode"),
    [
        (broken, 9, "(no such kernel)", GRAPHS),
        (lambda *_, **__: broken, 9, "(no such kernel)", GRAPHS),
        (skewed, 9, "its gradient differs", GRAPHS),
        (lambda f, **_: skewed(f) if f.__name__ == "apply" else f, 9, "its update differs", GRAPHS),
        (lambda f, **_: f, 0, "(no such kernel)", PLAIN),
        (lambda f, **_: f, 1, "(no such kernel)", PLAIN),
        (lambda f, **_: f, 2, "(no such kernel)", PLAIN),
    ],
    ids=["no compiler", "fails to run", "gradient", "update", "first", "second shape", "optimiser"],
)
def test_a_failed_compile_keeps_the_graphs_and_a_failed_graph_leaves_the_plain_step(
    graphs, monkeypatch, compiler, recorded, reason, mode
):
    def record(work, inputs, real=graphs.record):
        work(*inputs)  # A capture that fails has had its warm-up.
        return (real if len(graphs.tapes) < recorded else broken)(work, inputs)

    monkeypatch.setattr(torch, "compile", compiler)
    monkeypatch.setattr(graphs, "record", record)
    fast, plain = pair_of_updaters(compile=True)
    assert_same_updates(fast, plain, steps=2)
    lines = fast.report.warnings.splitlines()
    assert fast.mode == mode and len(lines) == (1 if mode == GRAPHS else 2)
    assert reason in lines[0] and bool(fast.optimizer_program) == (mode == GRAPHS)


def test_a_shortage_of_memory_ends_in_split_plain_batches(graphs):
    def allocate(_, inputs):
        torch.empty((1 << 60) * (len(inputs[0]) > 2), dtype=torch.uint8)

    fast, plain = pair_of_updaters()
    fast.model.encoder.embed.register_forward_pre_hook(allocate)
    assert_same_updates(fast, plain, steps=2)
    assert "plain step" in fast.report.warnings and "Batches are now split" in fast.report.warnings


def test_a_replayed_run_learns_and_resumes_exactly(graphs, tiny, toy, tmp_path):
    settings = tiny | {"training.packing": True, "data.train": str(toy / "few")}
    settings |= {"training.two_way_epochs": 1, "training.rdrop": 1.0, "training.accumulate": 2}
    events = Events()
    assert train(out=tmp_path / "whole", settings=settings, report=events)["epochs"] > 2
    assert "Going on" not in events.warnings
    assert 3 <= len(graphs.tapes) <= 7
    first, last = metrics(tmp_path / "whole", "valid_loss")
    assert last["valid_loss"] < first["valid_loss"]
    stop_at(13, tmp_path / "broken", settings)
    train(out=tmp_path / "broken", settings=settings, report=events)
    assert weights_file(tmp_path / "broken") == weights_file(tmp_path / "whole")
