from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt.decoding.options import Search
from annotated_mt.translation.boundaries import split_sentences
from annotated_mt.translation.pipeline import run_stages
from annotated_mt.translation.segment import Segment
from annotated_mt.translation.splitting import (
    concatenate,
    cut_to_fit,
    split_paragraphs,
)
from tests.translation.scripted import Scripted, echo

texts = (
    st.text(st.sampled_from('aB .,!?"。猫😀3\u2028\t\r\0'), max_size=60).map(str.strip).filter(bool)
)


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", ["Dr. Smith paid $3.50, e.g. for tea.", "Was it good?", "Yes!"]),
        ("de-AT", ["Am 3. Mai kam z.B. Prof. Huber.", "Er blieb."]),
        ("zh-CN", ["价格是3.5元。", "真的吗？", "是的！"]),
        ("ja", ["猫が好きです。", "犬も好きです。"]),
        ("hi", ["यह एक वाक्य है।", "यह दूसरा है।"]),
        ("article", ["One thing.", "Another thing."]),
    ],
)
def test_sentences_are_found_and_joined_as_the_language_does(language, sentences):
    paragraph = ("" if language in ("zh-CN", "ja") else " ").join(sentences)
    assert split_sentences(paragraph, language) == sentences
    joined = sentences[0]
    for sentence in sentences[1:]:
        joined = concatenate(joined, sentence, None)
    assert joined == paragraph


@given(text=texts, limit=st.integers(1, 20))
def test_splitting_and_cutting_lose_only_white_space(text, limit):
    pieces = cut_to_fit(text, lambda piece: len(piece) <= limit)
    assert all(0 < len(piece) <= limit for piece in pieces)
    for parts in (pieces, split_sentences(text, "en")):
        assert "".join("".join(parts).split()) == "".join(text.split())


def test_a_cut_prefers_a_clause_boundary():
    pieces = cut_to_fit("when it rains, the old dog stays at home", lambda piece: len(piece) < 30)
    assert pieces == ["when it rains,", "the old dog stays at home"]


@given(lines=st.lists(texts | st.just(""), max_size=4), mode=st.sampled_from(["auto", "always"]))
def test_joining_gives_back_what_splitting_took(lines, mode):
    spec = replace(Scripted().spec, long_source=8, longest_source=12)
    segments = [Segment(text, line) for line, text in enumerate(lines)]
    joined = run_stages([split_paragraphs], segments, spec, Search(split=mode), echo)
    assert ["".join(result.best.split()) for result in joined] == [
        "".join(text.split()) for text in lines
    ]


def test_a_span_is_never_cut():
    engine = Scripted()
    engine("The dog runs. See `a. B` now. The cat sleeps.", split="always")
    assert engine.asked == ["The dog runs.", "See `a. B` now.", "The cat sleeps."]
