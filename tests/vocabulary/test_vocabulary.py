"""A table that is not the segmenter's own, as public models have."""

import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt import Translator
from annotated_mt.storage.model_files import load_model, save_model
from annotated_mt.storage.spec import Model
from annotated_mt.vocabulary.tokenizer import Segmenter
from annotated_mt.vocabulary.vocabulary import SpecialIds, Vocabularies, Vocabulary


@pytest.fixture(scope="module")
def model(trained):
    return load_model(trained)


def shuffled(vocabulary):
    table = random.Random(0).sample(vocabulary.table, len(vocabulary))
    special = SpecialIds(*(table.index(vocabulary.table[index]) for index in vocabulary.special))
    return Vocabulary(vocabulary.segmenter, table, special)


@given(text=st.text(st.characters(codec="utf-8") | st.sampled_from(" ▁the")))
def test_looking_pieces_up_gives_the_pieces_of_the_segmenters_own_ids(model, text):
    vocabulary = model.spec.vocabularies.target
    other = shuffled(vocabulary)
    [fast], [plain] = vocabulary.encode([text]), other.encode([text])
    assert [vocabulary.table[index] for index in fast] == [other.table[index] for index in plain]
    assert other.decode(plain) == text


def test_a_model_with_two_segmenters_and_one_table_is_saved_and_translates(
    model, trained, tmp_path
):
    vocabulary = model.spec.vocabularies.target
    source = shuffled(vocabulary)
    target = Vocabulary(Segmenter(vocabulary.segmenter.proto), source.table, source.special)
    network = load_model(trained).network
    network.generator.weight.data = network.generator.weight.data[
        [*map(vocabulary.ids.get, source.table)]
    ]
    spec = replace(model.spec, vocabularies=Vocabularies(source, target))
    save_model(tmp_path / "model", Model(spec, network), {})
    assert {"source.model", "target.model"} < {path.name for path in (tmp_path / "model").iterdir()}
    lines = ["The dog sees the cat.", "Two kings help the bird."]
    assert Translator.load(tmp_path).translate(lines) == Translator.load(trained).translate(lines)
