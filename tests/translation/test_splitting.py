from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt.decoding.options import Search
from annotated_mt.translation.boundaries import split_sentences
from annotated_mt.translation.pipeline import run_stages
from annotated_mt.translation.protect.quotations import moved_to_clause_end, restore_quotations
from annotated_mt.translation.segment import Segment, Span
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


@pytest.mark.parametrize(
    ("language", "marked"),
    [
        ("en", "Help me.| Tom can't.| No.| I can.| See No. 5, approx. five lines on ASP.NET."),
        ("en", 'He said,| "It is late.| Go home."| "Why?" she asked.'),
        ("en", "'Come in.| Sit down,' said Tom's aunt."),
        ("en", "[door slams]| (laughs)| Who is it?| [music]| and so on"),
        ("en", "(a) Most dogs (b. 1901? Or so) bark."),
        ("en", "(Most) cats do not."),
        ("en", "He left.| (It was late.| He was tired.)"),
        ("de", "Er liebt mich.| Sie sagte:| „Es ist kalt.| Geh!“"),
        ("fr", "« Il fait froid.| Viens ! » dit-il."),
        ("ja", "彼は「寒い。|窓を閉めて。」と言った。|はい。"),
        ("zh", "他说：|“很冷。|关窗。”|然后走了。"),
    ],
)
def test_sentences_are_found_in_quotations_and_after_labels(language, marked):
    sentences = [sentence.strip() for sentence in marked.split("|")]
    assert split_sentences(marked.replace("|", ""), language) == sentences


def test_the_model_sees_no_half_of_a_pair_of_quotes_and_each_comes_back_in_place():
    engine = Scripted()
    text = "“The dog runs. Tom waits,” the boy sees. [The cat] <b>Tom runs.</b> The cat waits."
    assert engine(text).text == text
    assert engine.asked == [
        "The dog runs.",
        "Tom waits, the boy sees.",
        "The cat",
        "Tom runs.",
        "The cat waits.",
    ]


def test_a_closing_quote_moves_to_the_end_of_its_clause():
    assert moved_to_clause_end(
        "\U000f0000", "Ich gehe, sagte\U000f0000 sie.", is_last=True
    ).startswith("Ich gehe,\U000f0000 sagte")


def test_a_model_of_paragraphs_gets_short_ones_whole():
    engine = Scripted()
    usage = engine.spec.usage.model_copy(update={"has_paragraphs": True})
    engine.spec = replace(engine.spec, usages=(usage,))
    engine("The dog runs. Tom waits.")
    engine("The cat runs. Tom sees.", split="always")
    assert engine.asked == ["The dog runs. Tom waits.", "The cat runs.", "Tom sees."]


def test_a_closing_quote_does_not_take_in_the_words_that_report_the_quotation():
    closing = "\U000f0001"
    marks = {closing: Span("tag", '"', partner="\U000f0000")}
    source, aligned = f"It is late,{closing} she said.", f"Es ist spät, sagte sie{closing}."
    assert restore_quotations(source, marks, aligned) == 'Es ist spät," sagte sie.'
