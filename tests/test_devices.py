"""Device bugs, found without a GPU.

Tensors on `meta` and fake CUDA tensors hold no values. Mixing in a CPU tensor fails, and so
does reading a value, which on a GPU would make the host wait. A CPU build of torch has no
autograd for CUDA, so the backward pass runs on `meta` alone.
"""

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.overrides import TorchFunctionMode

from annotated_mt import train
from annotated_mt.config import ModelConfig, TrainingConfig
from annotated_mt.decoding.beam import beam_search
from annotated_mt.decoding.constraints import ban, never_blank
from annotated_mt.decoding.greedy import greedy_search
from annotated_mt.decoding.incremental import IncrementalDecoder
from annotated_mt.decoding.step import Step
from annotated_mt.model.build import build_model, count_parameters
from annotated_mt.model.masks import padding_mask
from annotated_mt.run.supervisor import Supervisor
from annotated_mt.runtime import Runtime
from annotated_mt.settings import load_config
from annotated_mt.training.feed import Update
from annotated_mt.training.optimizers import Optimizer
from annotated_mt.training.updater import Updater
from tests.support import BOS, EOS, VARIANTS, random_batch

CUDA, META = torch.device("cuda:0"), torch.device("meta")
SHAPE = ModelConfig(d_model=16, d_ff=16, encoder_layers=1, decoder_layers=1, ff_dropout=0.1)


@pytest.fixture
def fake_cuda(monkeypatch):
    """A model on fake CUDA, inside the mode that makes more such tensors."""
    # These two methods ask for the real device before the fake mode hears of them.
    monkeypatch.setattr(FakeTensor, "contiguous", lambda x: x.flatten().view(x.shape))
    monkeypatch.setattr(FakeTensor, "copy_", lambda x, other: x.zero_().add_(other))
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda x: x)  # That needs a real driver.
    model = build_model(SHAPE, 20, None)
    with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
        for module in model.modules():
            for name, parameter in module.named_parameters(recurse=False):
                module._parameters[name] = torch.empty(
                    parameter.shape, device=CUDA
                ).requires_grad_()
        yield model


@pytest.mark.parametrize(
    ("optimizer", "variant"), [("adam", "softmax"), *(("muon", name) for name in VARIANTS)]
)
def test_a_whole_update_runs_on_meta(optimizer, variant):
    with META:
        model = build_model(SHAPE.model_copy(update=VARIANTS[variant]), 20, None)
    updater = Updater(model, TrainingConfig(optimizer=optimizer), Runtime(META))
    for seed in range(2):
        result = updater(Update.of(random_batch(3, seed), random_batch(5, seed)), 0.01)
    assert result.device == META
    assert all(parameter.grad.device == META for parameter in model.parameters())
    state = updater.optimizer.tensors().values()
    assert {tensor.device for tensor in state} == {META}


@pytest.mark.parametrize(("optimizer", "rdrop"), [("adam", 0.0), ("muon", 2.0)])
def test_the_loss_and_the_optimizers_run_on_fake_cuda(fake_cuda, monkeypatch, optimizer, rdrop):
    def backward(self, _):
        for parameter in self.weights.values():
            parameter.grad = torch.empty_like(parameter)

    monkeypatch.setattr(Optimizer, "backward", backward)
    updater = Updater(fake_cuda, TrainingConfig(optimizer=optimizer, rdrop=rdrop), Runtime(CUDA))
    result = updater(Update.of(random_batch(3))._replace(rdrop=bool(rdrop)), 0.01)
    assert (result.device, result.shape) == (CUDA, (2,))


def test_the_loops_whole_step_reads_nothing_from_the_device(monkeypatch, tiny, tmp_path):
    """On the CPU every value can be read, so here we forbid the calls that do it."""
    steps = []

    def guard(owner, name):
        def guarded(*arguments, real=getattr(owner, name)):  # noqa: B008
            with NoReading():
                steps.append(name)
                return real(*arguments)

        monkeypatch.setattr(owner, name, guarded)

    guard(Updater, "__call__"), guard(Supervisor, "record")
    monkeypatch.setattr("annotated_mt.kernels.dropout.STRIP", 0)  # A device uses torch's dropout.
    changes = {"training.steps": 3, "training.accumulate": 2, "training.rdrop": 1.0}
    changes["training.sampled_pieces"] = 0  # That is for a CPU only.
    train(out=tmp_path, settings=tiny | changes)
    assert steps == ["__call__", "record"] * 3
    with NoReading(), pytest.raises(AssertionError, match="item"):
        torch.ones(1).item()


class NoReading(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        reads = ("item", "tolist", "numpy", "cpu", "nonzero", "__bool__", "__float__", "__int__")
        assert function.__name__ not in reads, function.__name__
        return function(*args, **kwargs or {})


def test_paper_base_has_the_papers_size_and_takes_steps():
    config = load_config("paper-base", {})
    model = build_model(config.model, config.tokenizer.vocab_size, None)
    with META:
        theirs = torch.nn.Transformer(batch_first=True)  # Its defaults are the base model.
    final_norms, embeddings = 4 * 512, 37_000 * 512
    assert count_parameters(model) == count_parameters(theirs) - final_norms + embeddings
    assert count_parameters(model) == pytest.approx(65e6, rel=0.035)  # Table 3.
    updater = Updater(model, config.training, Runtime(torch.device("cpu")))
    first, second = (updater(Update.of(random_batch(4)), 1e-4)[0] for _ in range(2))
    assert second < first - 0.5


def test_fake_cuda_catches_a_stray_cpu_tensor(fake_cuda):
    ids = torch.zeros(2, 3, dtype=torch.long, device=CUDA)
    with pytest.raises(RuntimeError, match="same device"):
        fake_cuda(ids, padding_mask(torch.tensor([3, 2]), 3), ids)


@pytest.mark.parametrize("beam", [1, 3])
def test_search_runs_on_fake_cuda_and_reads_only_every_eighth_piece(fake_cuda, monkeypatch, beam):
    # To drop sentences, a search must read values. Here all stay, until the first read ends it.
    def zeros(shape):
        return [zeros(shape[1:]) for _ in range(shape[0])] if shape else 0

    def sliced(x, index):
        return x.new_empty(np.empty(x.shape)[index].shape)

    def sentences(x, return_inverse):
        return torch.arange(3, device=CUDA), x

    monkeypatch.setattr(FakeTensor, "tolist", lambda tensor: zeros(tensor.shape))
    monkeypatch.setattr(FakeTensor, "new_tensor", lambda x, data: torch.tensor(data, device=CUDA))
    monkeypatch.setattr(FakeTensor, "__getitem__", sliced)
    monkeypatch.setattr(FakeTensor, "nonzero", lambda x: x.new_empty(0, 1))
    monkeypatch.setattr(FakeTensor, "unique_consecutive", sentences)
    ids = torch.zeros(3, 4, dtype=torch.long, device=CUDA)
    mask = padding_mask(torch.tensor([4, 2, 3], device=CUDA), 4)
    banned, blank = (torch.tensor(pieces, device=CUDA) for pieces in ([0, 1], [EOS]))
    decoder = IncrementalDecoder(fake_cuda.eval(), ids, mask)
    step, limits = Step([decoder], BOS, EOS, [ban(banned), never_blank(blank, EOS)]), [2, 5, 3]
    found = greedy_search(step, limits, 1.0) if beam == 1 else beam_search(step, limits, 1.0, beam)
    assert [len(best[0].ids) for best in found] == limits
    [(keys, _)] = decoder.cache.target.values()
    assert (keys.device, keys.shape[:2], decoder.cache.length) == (CUDA, (3 * beam, 4), 8)
