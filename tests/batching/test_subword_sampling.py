import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt.batching.augmentation import reverse_pairs
from annotated_mt.batching.subword_sampling import SubwordSampling, halves_of, split_pieces
from annotated_mt.config import TokenizerConfig
from annotated_mt.corpus.readers.synthetic import read_synthetic
from annotated_mt.events import silent
from annotated_mt.vocabulary.vocabulary import Vocabularies, Vocabulary
from tests.batching.test_augmentation import encoded, listed
from tests.support import trained_vocabulary

PAIRS = [pair[:2] for pair in read_synthetic("train")][:400]
# These spell the names of a marker and of a byte, whose own pieces must stay whole.
PAIRS += [("<to: de> <0x C3> </ s>", "<to: de> <0x C3> </ s>")] * 30
PAIRS += [("Grüße 😀 " + 30 * "x y ", "日本語 " + 30 * "y x ")]


@pytest.fixture(scope="module")
def vocabulary():
    texts = [text for pair in PAIRS[:-1] for text in pair]
    plain = trained_vocabulary(texts, TokenizerConfig(vocab_size=600), silent)
    return Vocabulary.of(plain.segmenter.with_markers(["<to:de>"]))


def store_of(vocabulary):
    sources, targets = (vocabulary.encode(side) for side in zip(*PAIRS, strict=True))
    return encoded([[*vocabulary.tags("de"), *ids] for ids in sources], targets)


def test_halves_spell_their_piece_and_only_characters_bytes_and_markers_have_none(vocabulary):
    processor = vocabulary.segmenter.processor
    for index, (left, right) in enumerate(halves_of(vocabulary)):
        piece = vocabulary.table[index]
        is_special = processor.is_control(index) or processor.is_byte(index) or piece == "<unk>"
        if is_special or len(piece) == 1:
            assert left == right == -1
        else:
            assert vocabulary.table[left] + vocabulary.table[right] == piece


@given(chance=st.floats(0.01, 0.99), seed=st.integers(0, 100))
def test_the_text_stays_the_same_and_no_pair_outgrows_the_longest(vocabulary, chance, seed):
    store, random = store_of(vocabulary), np.random.default_rng(seed)
    before = reverse_pairs(store, random)
    after = SubwordSampling(store, Vocabularies(vocabulary, vocabulary), chance)(before, random)
    for side in (0, 1):
        old, new = (text.sentences(np.arange(len(PAIRS)), side) for text in (before, after))
        spelled = (["".join(vocabulary.table[i] for i in ids) for ids in x] for x in (old, new))
        assert next(spelled) == next(spelled)
    assert after.lengths.sum() > before.lengths.sum()
    assert (after.lengths <= np.maximum(before.lengths, store.lengths.max(axis=0))).all()


def test_each_epoch_is_cut_anew_and_the_store_is_left_alone(vocabulary):
    store = store_of(vocabulary)
    sample = SubwordSampling(store, Vocabularies(vocabulary, vocabulary), 0.1)
    first, again, second = (listed(sample(store, np.random.default_rng(n))) for n in (1, 1, 2))
    assert first == again != second
    assert listed(store) == listed(store_of(vocabulary))


def test_a_piece_and_then_each_half_is_split_as_often_as_the_chance_says():
    halves = np.array([[-1, -1], [0, 0], [1, 1]])  # The pieces a, aa and aaaa.
    ids, lengths = np.full(20_000, 2), np.ones(20_000, int)
    _, lengths = split_pieces(ids, lengths, halves, 0.3, np.random.default_rng(0))
    expected = [0, 0.7, 0.3 * 0.7**2, 0.3 * 2 * 0.3 * 0.7, 0.3**3]
    assert np.bincount(lengths) / 20_000 == pytest.approx(expected, abs=0.01)
