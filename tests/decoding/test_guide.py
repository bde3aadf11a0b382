"""A guided search, against its formula written out piece by piece."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt.decoding import guide
from annotated_mt.decoding.beam import beam_search
from annotated_mt.decoding.guide import GuideBatch, guided
from annotated_mt.decoding.values import Guide
from tests.support import BOS, EOS, sentences, small_model, step_on

texts = st.lists(st.integers(4, 6), max_size=6)


def guide_to(translations, vote):
    pieces = [piece for each in translations for piece in (BOS, *each, EOS)]
    return Guide(pieces, [0.0 if piece == BOS else vote for piece in pieces])


def by_the_formula(probabilities, written, translations, vote):
    weights = list(probabilities)
    for translation in translations:
        for place, piece in enumerate([*translation, EOS]):
            before, counted = [BOS, *translation[:place]], vote
            for size, factor in enumerate(guide.CONTEXT_FACTORS, 1):
                if len(written) >= size and before[-size:] == written[-size:]:
                    counted *= factor
            counted *= guide.REPEAT_FACTOR if piece in written else 1
            weights[piece] += counted * probabilities[piece] ** guide.MODEL_SAY
    share = guide.GUIDED_SHARE
    pairs = zip(weights, probabilities, strict=True)
    return [(weight / sum(weights)) ** share * p ** (1 - share) for weight, p in pairs]


@given(written=texts, translations=st.lists(texts, min_size=1, max_size=3))
def test_each_row_gets_the_votes_of_its_own_guide_and_a_banned_piece_none(written, translations):
    log_probs = torch.randn(2, 8).index_fill(1, torch.tensor([6]), -math.inf).log_softmax(1)
    guides = GuideBatch.of([Guide(), guide_to(translations, 0.1)], log_probs.device)
    ids = torch.tensor([[BOS, *written]] * 2)
    first, second = guided(log_probs, ids, guides, torch.tensor([1, 0])).exp().tolist()
    plain = log_probs.exp().tolist()
    expected = by_the_formula(plain[0], [BOS, *written], translations, 0.1)
    assert first == pytest.approx(expected, abs=1e-5) and first[6] == 0
    assert second == pytest.approx(plain[1], abs=1e-6)


@torch.inference_mode()
def test_a_beam_follows_each_sentences_guide_while_other_sentences_finish():
    model, sources = small_model(vocabulary=9, tie_embeddings=False), sentences(4, 0, 9)
    wanted = [[4], [8, 7, 6, 5, 4], [], [5, 8, 6]]
    step = step_on([model], sources)
    guides = [guide_to([ids], 100.0) if ids else Guide() for ids in wanted]
    step.guides = GuideBatch.of(guides, torch.device("cpu"))
    [unguided] = beam_search(step_on([model], sources[2:3]), [8], 1.0, 3)[0]
    results = [best.ids for [best] in beam_search(step, [8] * 4, 1.0, 3)]
    assert results == [ids or unguided.ids for ids in wanted]
