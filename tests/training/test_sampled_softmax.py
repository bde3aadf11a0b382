import pytest
import torch
from torch.nn.functional import cosine_similarity, cross_entropy
from torch.testing import assert_close

from annotated_mt.training.rdrop import RDrop
from annotated_mt.training.sampled_softmax import SampledRDrop, SampledSoftmax

PIECES = 600
ZIPF = torch.cat([1 / torch.arange(1.0, 401), torch.zeros(200)])  # A third are never a target.
ZIPF /= ZIPF.sum()


def test_with_every_piece_drawn_it_is_torchs_cross_entropy():
    hidden, weight = torch.randn(9, 8), torch.randn(PIECES, 8)
    labels = ZIPF.multinomial(9, replacement=True)
    theirs = cross_entropy(hidden @ weight.T, labels, label_smoothing=0.1, reduction="sum")
    assert_close(SampledSoftmax(0.1, ZIPF, 10**7)(hidden, weight, labels), theirs)


def test_each_piece_is_taken_as_often_as_its_chance_says():
    criterion, weighed = SampledSoftmax(0.0, ZIPF, 60), torch.zeros(PIECES)
    for _ in range(3000):
        labels = ZIPF.multinomial(50, replacement=True)
        pieces, chances = criterion.draw(labels)
        assert torch.isin(labels, pieces).all() and len(pieces) < PIECES / 4
        weighed[pieces] += 1 / chances / 3000
    assert_close(weighed[:400], torch.ones(400), atol=0.25, rtol=0)
    assert weighed[400:].mean().item() == pytest.approx(1, abs=0.15)


def test_its_mean_gradient_is_that_of_the_whole_softmax():
    hidden, weight = torch.randn(50, 8), (0.3 * torch.randn(PIECES, 8)).requires_grad_()
    hidden[:, 0], weight.data[:, 0] = 1, (ZIPF + 1e-5).log()  # A model that knows the frequencies.
    criterion, sampled, whole = SampledSoftmax(0.0, ZIPF, 100), 0, 0
    for _ in range(200):
        labels = (hidden @ weight.T).mul(1.2).softmax(dim=1).multinomial(1).squeeze(1)
        sampled += torch.autograd.grad(criterion(hidden, weight, labels), weight)[0]
        loss = cross_entropy(hidden @ weight.T, labels, reduction="sum")
        whole += torch.autograd.grad(loss, weight)[0]
    assert cosine_similarity(sampled.flatten(), whole.flatten(), dim=0) > 0.98


def test_rdrop_with_every_piece_drawn_is_the_whole_rdrop():
    hidden, weight = torch.randn(18, 8), torch.randn(PIECES, 8)
    labels = ZIPF.multinomial(9, replacement=True).repeat(2)
    sampled = SampledRDrop(SampledSoftmax(0.1, ZIPF, 10**7), alpha=2.0)
    assert_close(sampled(hidden, weight, labels), RDrop(0.1, 2.0)(hidden, weight, labels))


def test_two_passes_that_agree_have_no_disagreement_under_a_sampled_softmax():
    hidden, weight = torch.randn(9, 8), torch.randn(PIECES, 8)
    labels, softmax = ZIPF.multinomial(9, replacement=True), SampledSoftmax(0.1, ZIPF, 60)
    torch.manual_seed(1)
    once = softmax(hidden, weight, labels)
    torch.manual_seed(1)
    assert_close(SampledRDrop(softmax, 2.0)(hidden.repeat(2, 1), weight, labels.repeat(2)), once)
