import itertools
import math

import pytest
import sacrebleu
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from annotated_mt.batching.batches import pad
from annotated_mt.decoding.beam import beam_search
from annotated_mt.decoding.constraints import no_repeat
from annotated_mt.decoding.greedy import greedy_search
from annotated_mt.decoding.options import Search
from annotated_mt.decoding.sampling import sample
from annotated_mt.decoding.step import Step
from annotated_mt.kernels.search import encode_in_parts, prepacked_linear, top_k
from annotated_mt.model.masks import padding_mask
from annotated_mt.translation.mbr import expected_chrf
from tests.support import BOS, EOS, sentences, small_model, step_on

seeds, alphas = st.integers(0, 10_000), st.sampled_from([0.0, 0.6, 2.0])


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.inference_mode():
        yield


def toy_model(seed):
    """It has three real pieces, and leans towards none, so outputs end at all lengths."""
    torch.manual_seed(seed)
    return small_model(vocabulary=7, tie_embeddings=False)


def start(model, sources, blank=()):
    return step_on([model], sources, blank=blank)


def uncached(model, source, outputs):
    """The log-probabilities after each prefix of each of these equally long outputs.

    They come from one plain forward pass: (outputs, length + 1, V).
    """
    sources = torch.tensor([source] * len(outputs))
    mask = padding_mask(torch.tensor([len(source)] * len(outputs)), len(source))
    hidden = model(sources, mask, torch.tensor([[BOS, *output] for output in outputs]))
    return model.generator(hidden).log_softmax(-1)


def with_end_marker(hypothesis):
    return [*hypothesis.ids, EOS] if hypothesis.complete else hypothesis.ids


def penalized(log_prob, output, alpha):
    return log_prob / ((5 + len(output)) / 6) ** alpha


@given(seed=seeds, alpha=alphas)
def test_greedy_search_and_a_beam_of_1_take_the_likeliest_piece_of_an_uncached_pass(seed, alpha):
    model, sources, limits = toy_model(seed), sentences(5, seed, 7), [4, 9, 2, 7, 6]
    greedy = [best for [best] in greedy_search(start(model, sources), limits, alpha)]
    for source, limit, hypothesis in zip(sources, limits, greedy, strict=True):
        output = with_end_marker(hypothesis)
        assert len(output) <= limit and (hypothesis.complete or len(output) == limit)
        [log_probs] = uncached(model, source, [output]).tolist()
        for position, piece in enumerate(output):
            allowed = [4, 5, 6, EOS] if position else [4, 5, 6]
            assert piece == max(allowed, key=log_probs[position].__getitem__)

    beam = [best for [best] in beam_search(start(model, sources), limits, alpha, 1)]
    assert [(h.ids, h.complete) for h in beam] == [(h.ids, h.complete) for h in greedy]
    assert [h.score for h in beam] == pytest.approx([h.score for h in greedy], abs=1e-4)


def every_output(model, source, limit):
    """Each possible output, as its ids, the same with any end marker, and its log-probability."""
    for length in range(1, limit + 1):
        all_ids = [list(ids) for ids in itertools.product([4, 5, 6], repeat=length)]
        outputs = [[*ids, EOS][:limit] for ids in all_ids]
        tables = uncached(model, source, outputs).tolist()
        for ids, output, log_probs in zip(all_ids, outputs, tables, strict=True):
            yield ids, output, sum(log_probs[n][piece] for n, piece in enumerate(output))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("alpha", [0.0, 0.6, 3.0])
def test_a_wide_beam_equals_brute_force(seed, alpha):
    model, sources, limits = toy_model(seed), sentences(2, seed, 7), [4, 3]
    found = beam_search(start(model, sources), limits, alpha, beam=120, nbest=5)
    for source, limit, hypotheses in zip(sources, limits, found, strict=True):
        everything = [
            (penalized(log_prob, output, alpha), ids)
            for ids, output, log_prob in every_output(model, source, limit)
        ]
        scores, outputs = zip(*sorted(everything, reverse=True)[:5], strict=True)
        assert [h.ids for h in hypotheses] == list(outputs)
        assert [h.score for h in hypotheses] == pytest.approx(scores, abs=1e-4)


@given(seed=seeds, width=st.integers(1, 4))
def test_a_gpus_way_of_dropping_rows_finds_what_a_cpus_does(seed, width):
    def everything():
        sampling, keys = Search(nbest=width, temperature=1.0), [(n, 0) for n in range(4)]
        return [
            *greedy_search(start(model, sources), limits, 1.0),
            *beam_search(start(model, sources), limits, 1.0, width, nbest=width),
            *sample(start(model, sources), limits, 1.0, sampling, keys),
        ]

    model, sources, limits = toy_model(seed), sentences(4, seed, 7), [3, 9, 2, 6]
    at_once = everything()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("annotated_mt.kernels.search.is_read_at_once", lambda _: False)
        patch.setattr("annotated_mt.kernels.search.PIECES_BETWEEN_READS", 2)
        for ours, theirs in zip(everything(), at_once, strict=True):
            assert [(h.ids, h.complete) for h in ours] == [(h.ids, h.complete) for h in theirs]
            assert [h.score for h in ours] == pytest.approx([h.score for h in theirs], abs=1e-4)


class Scripted:
    """Two short hypotheses end first. A long one starts worse, and then loses nothing."""

    mask = torch.ones(1)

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

    def select_rows(self, rows):
        self.rows = [self.rows[row] for row in rows.tolist()]

    def select_sentences(self, *_):
        pass


def scripted():
    return Step([Scripted()], BOS, EOS)


def test_search_goes_on_while_a_live_hypothesis_can_win():
    assert beam_search(scripted(), [20], alpha=1.0, beam=3)[0][0].ids == [6] * 8
    without_penalty = scripted()
    assert beam_search(without_penalty, [20], alpha=0.0, beam=3)[0][0].ids == [4]
    assert len(without_penalty.decoders[0].rows[0]) == 2  # It stopped as soon as nothing could.


@pytest.mark.parametrize("beam", [1, 3])
def test_output_is_never_blank(beam):
    model = toy_model(0)
    model.generator.bias = torch.nn.Parameter(torch.tensor([90.0, 90, 90, 60, 30, 0, 0]))
    for best in beam_search(start(model, sentences(3, 0, 7), blank=[4]), [9] * 3, 0.6, beam):
        assert {5, 6} & set(best[0].ids)
        assert best[0].complete


@given(size=st.integers(4, 1500), k=st.integers(1, 4))
def test_the_fast_kernels_equal_torchs(size, k):
    logits = 5 * torch.randn(40, size)
    logits[:, ::7] = -math.inf
    assert_close(top_k(logits, k)[0], logits.topk(k).values)
    assert_close(logits.gather(1, top_k(logits, k)[1]), logits.topk(k).values)


def test_encoding_in_parts_equals_encoding_at_once():
    model, target = small_model(), torch.full((300, 1), BOS)
    source, lengths = map(torch.from_numpy, pad(sorted(sentences(300, longest=20), key=len)))
    mask = padding_mask(lengths, source.size(1))
    ours = model.decode(encode_in_parts(model.encode, source, mask), mask, target)
    assert_close(ours, model(source, mask, target))


@given(rows=st.integers(1, 300), bias=st.booleans())
def test_a_packed_layer_equals_the_plain_one(rows, bias):
    linear, x = torch.nn.Linear(24, 333, bias), torch.randn(rows, 24)
    assert_close(prepacked_linear(linear)(x), linear(x))


def plain_beam_search(model, source, limit, alpha, beam):
    """All outputs of a beam search of one sentence that never stops early, with the best first."""
    live, ended = [(0.0, [])], []
    while live:
        next_log_probs = uncached(model, source, [ids for _, ids in live])[:, -1].tolist()
        extended = [
            (total + log_prob, [*ids, piece])
            for (total, ids), log_probs in zip(live, next_log_probs, strict=True)
            for piece, log_prob in enumerate(log_probs)
            if piece > EOS or (piece == EOS and ids)
        ]
        kept = sorted(extended, reverse=True)[: beam - len(ended)]
        live = [(total, ids) for total, ids in kept if ids[-1] != EOS and len(ids) < limit]
        ended += [hypothesis for hypothesis in kept if hypothesis not in live]
    ended.sort(key=lambda hypothesis: -penalized(*hypothesis, alpha))
    return [ids for _, ids in ended]


@given(seed=seeds, beam=st.integers(2, 5), alpha=alphas)
def test_beam_search_equals_a_plain_one_whatever_the_batch(seed, beam, alpha):
    model, sources, limits = toy_model(seed), sentences(4, seed, 7), [3, 7, 5, 6]
    together = beam_search(start(model, sources), limits, alpha, beam, nbest=2)
    for source, limit, hypotheses in zip(sources, limits, together, strict=True):
        expected = plain_beam_search(model, source, limit, alpha, beam)[:2]
        assert list(map(with_end_marker, hypotheses)) == expected
    one = seed % 4
    [alone] = beam_search(start(model, [sources[one]]), [limits[one]], alpha, beam, nbest=2)
    assert [h.ids for h in alone] == [h.ids for h in together[one]]


def test_an_ensemble_averages_probabilities():
    models, [source] = [toy_model(1), toy_model(2)], sentences(1, 0, 7)
    step = step_on(models, [source])
    for found in beam_search(step, [6], 0.0, beam=3, nbest=3)[0]:
        output = with_end_marker(found)
        mean = sum(uncached(model, source, [output])[0].exp() for model in models) / 2
        expected = sum(mean[n, piece].log().item() for n, piece in enumerate(output))
        assert found.score == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("n", [1, 2, 3])
def test_blocking_removes_exactly_the_hypotheses_that_repeat(n):
    def repeats(ids):
        ngrams = [tuple(ids[at : at + n]) for at in range(len(ids) - n + 1)]
        return len(set(ngrams)) < len(ngrams)

    model, sources = toy_model(0), sentences(2, 0, 7)
    free = beam_search(start(model, sources), [5, 4], 0.6, beam=400, nbest=400)
    blocked = beam_search(step_on([model], sources, no_repeat(n)), [5, 4], 0.6, 400, 400)
    for everything, allowed in zip(free, blocked, strict=True):
        assert len(allowed) < len(everything)
        assert sorted(h.ids for h in allowed) == sorted(
            h.ids for h in everything if not repeats(h.ids)
        )


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({"temperature": 1.0}, [0.4, 0.31, 0.29]),
        ({"temperature": 0.25}, [0.4**4, 0.31**4, 0.29**4]),
        ({"temperature": 1e-9}, [1, 0, 0]),
        ({"temperature": 1e99}, [1, 1, 1]),
        ({"temperature": 1.0, "top_k": 2}, [0.4, 0.31, 0]),
        ({"temperature": 1.0, "top_p": 0.5}, [0.4, 0.31, 0]),
        ({"temperature": 1.0, "top_p": 0.3}, [1, 0, 0]),
    ],
)
def test_samples_follow_the_distribution(options, weights):
    [found] = sample(scripted(), [1], 0.0, Search(nbest=4000, **options), sampling_seeds=[(1, 0)])
    shares = [sum(each.ids == [piece] for each in found) / 4000 for piece in (4, 5, 6)]
    assert shares == pytest.approx([weight / sum(weights) for weight in weights], abs=0.025)
    assert [share == 0 for share in shares] == [weight == 0 for weight in weights]


def test_expected_chrf_is_sacrebleus():
    samples = [
        "Ein Hund läuft.",
        "Ein Hund rennt.",
        "Die Katze.",
        "Ein Hund rennt.",
        "猫",
        "Ein\x1fHund",
    ]
    for text, mean in expected_chrf(samples).items():
        theirs = sum(sacrebleu.sentence_chrf(text, [other]).score for other in samples) / 6
        assert mean == pytest.approx(theirs, abs=1e-3)
