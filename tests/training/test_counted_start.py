from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize

from annotated_mt.batching.store import TokenStore
from annotated_mt.config import TrainingConfig
from annotated_mt.lexicon.alignment import learn_lexicon
from annotated_mt.model import make_model
from annotated_mt.runtime import Runtime
from annotated_mt.training.cooccurrence import Sparse, neighbours, spellings
from annotated_mt.training.counted_start import (
    LENGTH,
    principal_components,
    sparse_product,
    start_from_counts,
)
from annotated_mt.training.feed import Update
from annotated_mt.training.updater import Updater
from annotated_mt.vocabulary.vocabulary import Vocabularies
from tests.support import EOS, random_batch, sentences, small_model

words = st.lists(st.integers(4, 11), max_size=6).map(lambda ids: [*ids, EOS])
corpora = st.lists(st.tuples(words, words), min_size=1, max_size=12)


def store_of(pairs):
    store = TokenStore.__new__(TokenStore)
    store.ids = [np.concatenate(side).astype(np.uint16) for side in zip(*pairs, strict=True)]
    store.lengths = np.array([[len(side) for side in pair] for pair in pairs], dtype=np.uint32)
    store.ends = store.lengths.cumsum(axis=0, dtype=np.int64)
    return store


def dense(matrix, *shape):
    whole = np.zeros(shape)
    whole[matrix.rows, matrix.columns] = matrix.values
    return whole


def spelled(pairs):
    """The pairs' store, vocabularies and lexicons, where piece 4 is the word "ea", and so on."""
    texts = ["", "", "", ""] + [chr(97 + id % 26) + chr(97 + id // 26) for id in range(4, 50)]
    vocabulary = SimpleNamespace(table=["▁" + text for text in texts], texts=texts)
    sides = [
        [" ".join(texts[id] for id in ids) for ids in side] for side in zip(*pairs, strict=True)
    ]
    return store_of(pairs), Vocabularies(vocabulary, vocabulary), [learn_lexicon(*sides)]


def test_spellings_count_the_characters_that_a_piece_has_in_each_stem():
    table = ["</s>", "▁Schä", "fer", "hund", "▁Hund", "京都"]
    vocabulary = SimpleNamespace(table=table, texts=["", *(p.strip("▁") for p in table[1:])])
    matrix = spellings(np.array([1, 2, 3, 0, 4, 4, 0, 5]), vocabulary, ["hund", "schäf", "都"])
    expected = [[0, 0, 0], [0, 4, 0], [0, 3, 0], [0, 4, 0], [8, 0, 0], [0, 0, 1]]
    assert dense(matrix, 6, 3).tolist() == expected


def test_the_components_are_those_of_torchs_own_svd():
    matrix = neighbours(np.concatenate(sentences(300)), 20)
    whole = torch.from_numpy(dense(matrix, 20, 40)).float()
    u, s, _ = torch.linalg.svd(whole, full_matrices=False)
    expected, found = normalize((u * s.sqrt())[3:, 1:7]), principal_components(matrix, 20, 6)
    assert torch.allclose(found[3:] @ found[3:].T, expected @ expected.T, atol=1e-3)
    assert not found[:3].any()  # These pieces never occur.
    other = torch.randn(20, 3)
    transposed = Sparse(matrix.columns, matrix.rows, matrix.values)
    assert torch.allclose(sparse_product(transposed, other, 40), whole.T @ other, atol=1e-5)


@pytest.mark.parametrize("target_size", [None, 50])
def test_a_source_piece_starts_nearest_to_its_translation(target_size):
    pairs = [(ids, [*(id + 20 for id in ids[-2::-1]), EOS]) for ids in sentences(500)]
    model = make_model(40, target_size, d_model=32)
    start_from_counts(model, *spelled(pairs))
    source, target = model.encoder.embed.pieces.weight, model.generator.weight
    assert (source[4:20] @ target[24:40].T).argmax(dim=1).tolist() == list(range(16))


@given(corpora)
def test_any_corpus_gives_every_piece_a_vector_of_its_own(pairs):
    model = make_model(12, d_model=16, d_ff=8, encoder_layers=1, decoder_layers=1)
    start_from_counts(model, *spelled(pairs))
    table = model.generator.weight
    assert torch.allclose(table.norm(dim=1), torch.tensor(LENGTH))
    assert torch.pdist(table).min() > 0.01


@pytest.mark.parametrize("optimizer", ["muon", "adam"])
def test_the_embedding_rate_scales_the_embeddings_step_and_no_other(optimizer):
    def steps(share):
        torch.manual_seed(0)
        model, cpu = small_model(), Runtime(torch.device("cpu"))
        before = {name: weight.detach().clone() for name, weight in model.named_parameters()}
        config = TrainingConfig(optimizer=optimizer, embedding_rate=share)
        Updater(model, config, cpu)(Update.of(random_batch(8)), 0.01)
        return {name: weight.detach() - before[name] for name, weight in model.named_parameters()}

    whole, quarter = steps(1.0), steps(0.25)
    for name, step in whole.items():
        assert torch.allclose(quarter[name], step / (4 if "pieces" in name else 1), atol=1e-6)
