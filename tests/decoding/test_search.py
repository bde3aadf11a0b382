import itertools
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt.data.batching import pad
from annotated_mt.decoding.beam import beam_search
from annotated_mt.decoding.greedy import greedy_search
from annotated_mt.decoding.step import ModelStep, OutputRules
from annotated_mt.model.masks import padding_mask
from tests.support import BOS, EOS, sentences, small_model

seeds, alphas = st.integers(0, 10_000), st.sampled_from([0.0, 0.6, 2.0])


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def toy_model(seed):
    """It has three real pieces, and leans towards none, so outputs end at all lengths."""
    torch.manual_seed(seed)
    return small_model(vocabulary=7, tie_embeddings=False)


def start(model, sources, blank=()):
    source, lengths = map(torch.from_numpy, pad(sources))
    rules = OutputRules(BOS, EOS, torch.tensor([0, 1, BOS]), torch.tensor([EOS, *blank]))
    return ModelStep(model, source, padding_mask(lengths, source.size(1)), rules)


def uncached(model, source, output):
    """The log-probabilities after each prefix of `output`, from one plain forward pass."""
    mask = padding_mask(torch.tensor([len(source)]), len(source))
    hidden = model(torch.tensor([source]), mask, torch.tensor([[BOS, *output]]))
    return model.generator(hidden[0]).log_softmax(-1)


@given(seed=seeds)
def test_greedy_equals_an_uncached_loop(seed):
    model, sources, limits = toy_model(seed), sentences(4, seed, 7), [3, 8, 5, 6]
    found = greedy_search(start(model, sources), limits, 0.6)
    for source, limit, hypothesis in zip(sources, limits, found, strict=True):
        output = []
        while len(output) < limit and EOS not in output:
            log_probs = uncached(model, source, output)[-1]
            output.append(max([4, 5, 6, *[EOS] * bool(output)], key=lambda p: log_probs[p]))
        assert hypothesis.ids + [EOS] * hypothesis.complete == output


@given(seed=seeds, alpha=alphas)
def test_beam_1_equals_greedy(seed, alpha):
    model, sources, limits = toy_model(seed), sentences(5, seed, 7), [4, 9, 2, 7, 6]
    greedy = greedy_search(start(model, sources), limits, alpha)
    beam = [best[0] for best in beam_search(start(model, sources), limits, alpha, 1)]
    assert [(h.ids, h.complete) for h in beam] == [(h.ids, h.complete) for h in greedy]
    assert [h.score for h in beam] == pytest.approx([h.score for h in greedy], abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("alpha", [0.0, 0.6, 3.0])
def test_a_wide_beam_equals_brute_force(seed, alpha):
    model, sources, limits = toy_model(seed), sentences(2, seed, 7), [4, 3]
    found = beam_search(start(model, sources), limits, alpha, beam=120, nbest=5)
    for source, limit, hypotheses in zip(sources, limits, found, strict=True):
        everything = []
        for length in range(1, limit + 1):
            for ids in itertools.product([4, 5, 6], repeat=length):
                output = [*ids, EOS][:limit]
                log_probs = uncached(model, source, output)
                total = sum(log_probs[n, piece].item() for n, piece in enumerate(output))
                everything.append((total / ((5 + len(output)) / 6) ** alpha, list(ids)))
        scores, outputs = zip(*sorted(everything, reverse=True)[:5], strict=True)
        assert [h.ids for h in hypotheses] == list(outputs)
        assert [h.score for h in hypotheses] == pytest.approx(scores, abs=1e-4)


@given(seed=seeds, beam=st.integers(2, 5))
def test_a_result_does_not_depend_on_its_batch(seed, beam):
    model, sources, limits = toy_model(seed), sentences(4, seed, 7), [3, 7, 5, 6]
    together = beam_search(start(model, sources), limits, 1.0, beam, nbest=2)
    for source, limit, hypotheses in zip(sources, limits, together, strict=True):
        [alone] = beam_search(start(model, [source]), [limit], 1.0, beam, nbest=2)
        assert [h.ids for h in hypotheses] == [h.ids for h in alone]


class Scripted:
    """Two short hypotheses end first. A long one starts worse, and then loses nothing."""

    device, bos, eos = torch.device("cpu"), BOS, EOS

    def __init__(self):
        self.rows = [[]]

    def __call__(self, pieces):
        self.rows = [[*row, piece] for row, piece in zip(self.rows, pieces.tolist(), strict=True)]
        log_probs = torch.full((len(self.rows), 7), -math.inf)
        for index, (_, *ids) in enumerate(self.rows):
            choices = {EOS: 1.0}
            if not ids:
                choices = {4: 0.4, 5: 0.31, 6: 0.29}
            elif ids[0] == 6 and len(ids) < 8:
                choices = {6: 1.0}
            for piece, probability in choices.items():
                log_probs[index, piece] = math.log(probability)
        return log_probs

    def select(self, rows, sentences=None):
        self.rows = [self.rows[row] for row in rows.tolist()]


def test_search_goes_on_while_a_live_hypothesis_can_win():
    assert beam_search(Scripted(), [20], alpha=1.0, beam=3)[0][0].ids == [6] * 8
    without_penalty = Scripted()
    assert beam_search(without_penalty, [20], alpha=0.0, beam=3)[0][0].ids == [4]
    assert len(without_penalty.rows[0]) == 2  # It stopped as soon as nothing could.


@pytest.mark.parametrize("beam", [1, 3])
def test_output_is_never_blank(beam):
    model = toy_model(0)
    model.generator.bias = torch.nn.Parameter(torch.tensor([90.0, 90, 90, 60, 30, 0, 0]))
    for best in beam_search(start(model, sentences(3, 0, 7), blank=[4]), [9] * 3, 0.6, beam):
        assert {5, 6} & set(best[0].ids)
        assert best[0].complete
