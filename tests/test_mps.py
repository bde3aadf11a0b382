"""Each operator that we use has a kernel for Apple's GPUs, by torch's own table of them."""

import re
from pathlib import Path

import pytest
import torch
import torchgen
from torch.utils._python_dispatch import TorchDispatchMode

from annotated_mt.config import TrainingConfig
from annotated_mt.decoding.options import Search
from annotated_mt.run.probes import probe
from annotated_mt.runtime import Runtime
from annotated_mt.storage.model_files import load_model
from annotated_mt.training.feed import Update
from annotated_mt.training.updater import Updater
from annotated_mt.translation.engines.torch_engine import TorchEngine
from tests.support import VARIANTS, packed, random_batch, sentences, small_model

CPU = Runtime(torch.device("cpu"))
# What torch chooses for a CPU, inside operators that work on every device.
THE_CPUS_OWN = ("_scaled_dot_product_flash_attention_for_cpu",)


@pytest.fixture(scope="module")
def runs_on_mps():
    text = (
        Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    ).read_text()
    entries = {entry.partition("(")[0]: entry for entry in text.split("\n- func: ")[1:]}

    def runs(name):
        entry = re.sub("#.*", "", entries[name])
        if re.search(r"\bMPS\b|Composite", entry):
            return True
        delegate = re.search(r"structured_delegate: (\S+)", entry)
        return runs(delegate[1]) if delegate else "dispatch:" not in entry

    return runs


class Operators(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.names.add(function.name().removeprefix("aten::"))
        return function(*args, **kwargs or {})


def test_the_table_is_read_rightly(runs_on_mps):
    assert runs_on_mps("mm") and runs_on_mps("flatten.using_ints")
    assert not runs_on_mps("take")


def test_training_searching_and_scoring_use_no_operator_that_mps_lacks(
    runs_on_mps, trained, monkeypatch
):
    model, sources = load_model(trained), sentences(20, longest=30)
    networks = [small_model(**variant, dropout=0.1).train() for variant in VARIANTS.values()]
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)  # So that a GPU's branches are taken.
    with Operators() as used:
        for network in networks:
            updater = Updater(network, TrainingConfig(rdrop=1.0), CPU)
            updater(Update.of(random_batch(4))._replace(rdrop=True), 0.01)
        Updater(networks[0], TrainingConfig(), CPU)(Update.of(packed(sources, sources)), 0.01)
        probe(model.network, random_batch(4), CPU)
        engine = TorchEngine([model, model.copy()], CPU)
        sampling = Search(nbest=2, temperature=1.0, top_k=3, top_p=0.9)
        for search in Search(1), Search(3, no_repeat=2), sampling:
            assert len(list(engine.search(sources, [[0]] * 20, search))) == 20
        assert len(list(engine.score(sources, sources, None))) == 20
    assert {"topk", "searchsorted.Tensor", "embedding_dense_backward"} < used.names
    ours = (name for name in used.names if not name.startswith((*THE_CPUS_OWN, "profiler")))
    assert not [name for name in ours if not runs_on_mps(name)]
