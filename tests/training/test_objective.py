"""The loss of a batch. Compiling and checkpointing change how it is found, and never its value."""

import copy
from functools import partial

import pytest
import torch
from torch.testing import assert_close

from annotated_mt.batching.batches import Batch
from annotated_mt.config import TrainingConfig
from annotated_mt.model.masks import padding_mask
from annotated_mt.runtime import Runtime
from annotated_mt.training.objective import Objective
from annotated_mt.training.rdrop import disagreement
from tests.support import BOS, random_batch, sentences, small_model

CPU = Runtime(torch.device("cpu"))


def gradients(objective, batch):
    torch.manual_seed(1)
    return torch.autograd.grad(objective(batch), list(objective.parameters()))


def test_rdrop_is_the_mean_loss_of_two_passes_and_their_disagreement():
    model, batch = small_model(dropout=0.2).train(), random_batch(9)
    source, lengths, target, real, labels = map(torch.from_numpy, batch.arrays())
    torch.manual_seed(1)
    mask = padding_mask(lengths.repeat(2), source.size(1))
    hidden = model(source.repeat(2, 1), mask, target.repeat(2, 1))
    z = model.generator(hidden).view(2, target.numel(), -1)[:, real]
    losses = [torch.nn.functional.cross_entropy(each, labels, reduction="sum") for each in z]
    torch.manual_seed(1)
    ours = Objective(model, TrainingConfig(rdrop=3.0, label_smoothing=0.0), CPU)(batch)
    assert disagreement(z) > 1
    assert_close(ours, (sum(losses) + 3 / 2 * disagreement(z)) / 2)


@pytest.mark.parametrize("attention", ["softmax", "lsh", "xl"])
def test_checkpointing_keeps_less_and_gives_the_same_gradients(attention):
    model, results, kept = small_model(attention=attention, window=3, dropout=0.2).train(), [], []
    for wanted in (False, True):
        config, sizes = TrainingConfig(checkpoint_activations=wanted), []

        def count(tensor, sizes=sizes):
            sizes.append(tensor.numel())
            return tensor

        objective = Objective(copy.deepcopy(model), config, CPU)
        with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
            results.append(gradients(objective, random_batch(30)))
        kept.append(sum(sizes))
    assert_close(*results)
    assert kept[1] < kept[0] / 3


def test_one_program_for_each_stack_serves_all_layers_and_shapes(monkeypatch):
    programs = []

    def backend(graph, _):
        programs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend, fullgraph=True))
    model = small_model().train()
    plain = Objective(copy.deepcopy(model), TrainingConfig(), CPU)
    compiled = Objective(model, TrainingConfig(compile=True), CPU)
    # At first two sizes happen to be equal, which must not be taken for a rule.
    for rows, source, target in (5, 5, 5), (7, 4, 9), (3, 12, 6), (16, 16, 3), (11, 7, 7):
        sides = ([[4] * n, *sentences(rows - 1, n, longest=n)] for n in (source, target))
        batch = Batch.of(*sides, BOS)
        assert_close(gradients(compiled, batch), gradients(plain, batch))
    with torch.no_grad():
        compiled.eval()(random_batch(1))
    assert len(programs) == 2
