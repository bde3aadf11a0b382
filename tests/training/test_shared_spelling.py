import pytest
import torch
from torch.testing import assert_close

from annotated_mt.config import TokenizerConfig, TrainingConfig
from annotated_mt.events import silent
from annotated_mt.runtime import Runtime
from annotated_mt.training.optimizers import Optimizer
from annotated_mt.training.shared_spelling import grams_of, shared_grams
from tests.support import small_model, trained_vocabulary

TEXTS = ["walk walked walking Walk talk talked", "東京 京都 walker"] * 5
CONFIG = TrainingConfig(weight_decay=0.0, clip_norm=0.0, embedding_rate=0.5)


@pytest.fixture(scope="module")
def vocabulary():
    return trained_vocabulary(TEXTS, TokenizerConfig(vocab_size=330), silent)


def optimizer_of(model, vocabulary):
    optimizer = Optimizer(model, CONFIG, Runtime(torch.device("cpu")))
    for module in model.encoder.embed.pieces, model.generator:  # They are tied.
        optimizer.share_spelling(module.weight, vocabulary)
    return optimizer


def step(model, optimizer, loss):
    optimizer.zero_grad()
    (loss + 0 * sum(weight.sum() for weight in model.parameters())).backward()
    optimizer.step(loss.detach(), 0.02)


def test_forms_of_a_word_share_grams_and_bytes_share_none(vocabulary):
    assert grams_of("▁Walked") & grams_of("▁walking") >= {"▁w", "walk", "lk"}
    assert grams_of("▁A") & grams_of("a") and not grams_of("a") & grams_of("ab")
    assert grams_of("東京") & grams_of("京都") == {"京"}
    assert not any(shared_grams(vocabulary)[:260])


def test_it_is_torchs_adam_on_a_table_that_is_a_sum_of_own_and_shared_vectors(vocabulary):
    model, grams = small_model(len(vocabulary)), shared_grams(vocabulary)
    table, optimizer = model.generator.weight, optimizer_of(model, vocabulary)
    names = list(set().union(*grams))
    has_gram = torch.tensor([[float(name in own) for name in names] for own in grams])
    has_gram = torch.nn.functional.normalize(has_gram)
    own = table.detach().clone().requires_grad_()
    shared = torch.zeros(len(names), table.size(1), requires_grad=True)
    theirs = torch.optim.Adam([own, shared], lr=0.01, betas=(0.9, 0.98), eps=1e-9)
    for _ in range(5):
        goal = torch.randn_like(table)
        step(model, optimizer, (table - goal).square().sum())
        theirs.zero_grad()
        (own + has_gram @ shared - goal).square().sum().backward()
        theirs.step()
    assert shared.abs().mean() > 0.005
    assert_close(table, own + has_gram @ shared, atol=1e-4, rtol=0)


def test_an_update_that_is_not_finite_changes_nothing(vocabulary):
    model = small_model(len(vocabulary))
    table, optimizer = model.generator.weight, optimizer_of(model, vocabulary)
    step(model, optimizer, table.square().sum())
    tensors = optimizer.tensors() | {"table": table.detach()}
    before = {name: tensor.clone() for name, tensor in tensors.items()}
    step(model, optimizer, table.sum() * torch.nan)
    assert_close(tensors, before, atol=0, rtol=0)


def test_a_frozen_table_stays_as_it_is(vocabulary):
    model = small_model(len(vocabulary))
    before = model.generator.weight.requires_grad_(False).clone()
    step(model, optimizer_of(model, vocabulary), model.encoder.norm.weight.sum())
    assert torch.equal(model.generator.weight, before)
