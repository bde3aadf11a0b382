"""`annotated_mt.model`, as someone uses it who changes the code."""

import re

import pytest
import torch
from torch import nn

from annotated_mt import InputError, Translator, train
from annotated_mt.convert.export import export
from annotated_mt.model import build, make_model, padding_mask
from annotated_mt.training import schedule
from tests.support import ROOT, Events, metrics, small_model


def test_the_example_of_the_docs_runs():
    page = (ROOT / "docs/python.md").read_text("utf-8")
    names = {}
    exec(re.search(r"```python\n(import torch\n.*?)```", page, re.DOTALL)[1], names)
    assert names["logits"].shape == (2, 3, 1000)


@pytest.mark.parametrize(
    "mask",
    [
        torch.ones(3, 3, dtype=torch.bool),  # It would broadcast over the queries.
        torch.ones(3, 1, 3, dtype=torch.bool),
        torch.ones(3, 1, 1, 4, dtype=torch.bool),
        torch.ones(3, 1, 1, 3),
        None,
    ],
)
def test_a_mask_of_the_wrong_shape_or_type_is_refused(mask):
    model, ids = small_model(), torch.randint(20, (3, 3))
    memory = model.encode(ids, padding_mask(torch.tensor([3, 2, 1]), 3))
    for call in (lambda: model(ids, mask, ids), lambda: model.decode(memory, mask, ids)):
        with pytest.raises(InputError, match=r"should be torch\.bool of shape \(3, 1, 1, 3\)"):
            call()


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ({"activation": "mish"}, "one of: relu, gelu"),
        ({"norm_type": "batch"}, "one of: layer, rms"),
        ({"positions": "alibi"}, "one of: sinusoidal"),
        ({"d_model": 30}, "must divide"),
        ({"layers": 2}, "no such setting"),
    ],
)
def test_a_shape_that_can_not_be_built_is_refused(shape, message):
    with pytest.raises(InputError, match=message):
        make_model(20, **shape)


def test_one_line_adds_an_activation_a_norm_or_a_schedule(tiny, tmp_path, monkeypatch):
    monkeypatch.setitem(build.ACTIVATIONS, "mish", build.feed_forward_with(nn.Mish))
    monkeypatch.setitem(build.NORMS, "none", nn.Identity)
    monkeypatch.setitem(schedule.SCHEDULES, "third", lambda step, warmup, progress: 1 / 3)
    new = {"model.activation": "mish", "model.norm_type": "none", "training.schedule": "third"}
    flat = {"training.learning_rate": 0.003, "training.cooldown": 0.0}
    train(out=tmp_path / "run", settings=tiny | new | flat, report=Events())
    kinds = {type(part) for part in Translator.load(tmp_path / "run").engine.networks[0].modules()}
    assert nn.Mish in kinds and not kinds & {nn.ReLU, nn.LayerNorm}
    assert {line["learning_rate"] for line in metrics(tmp_path / "run", "loss")} == {0.001}
    for target in ("ctranslate2", "huggingface"):
        with pytest.raises(InputError, match=r"model\.activation = mish or model\.norm_type"):
            export(tmp_path / "run", target, tmp_path / target)
    monkeypatch.undo()
    with pytest.raises(InputError, match="'mish', but should be one of"):
        Translator.load(tmp_path / "run")
