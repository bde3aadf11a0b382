"""No stage assumes English: case, final marks and signs follow the corpus, or else the script."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt.storage.usage import Writing, usage_by_unicode
from annotated_mt.translation.protect.casing import to_ordinary_case
from annotated_mt.translation.protect.final_marks import with_final_mark
from annotated_mt.translation.protect.typography import (
    with_known_punctuation,
    without_paste_artefacts,
)
from annotated_mt.vocabulary.vocabulary import Vocabulary
from tests.translation.scripted import VOCABULARY, Scripted

EN_DE = usage_by_unicode("en", "de")


def trained_on(answer=lambda text: text, **usage):
    engine = Scripted(answer)
    engine.spec = replace(engine.spec, usages=(EN_DE.model_copy(update=usage),))
    return engine


@pytest.mark.parametrize(
    "text",
    [
        "ᎤᎵᏍᎪᏳᏁ ᏥᏍᏕᏥ.",
        "使用 HTTP 协议。",
        "NASAの犬",
        "见 The Red Dog.",
        "Runs! Waits.",
        "Tom: “Runs.”",
    ],
)
def test_text_that_only_looks_like_capitals_or_title_case_is_left_alone(text):
    assert to_ordinary_case(text, VOCABULARY, EN_DE) == (text, "ordinary")


def test_a_casing_that_was_common_in_training_is_left_to_the_model():
    for text, casing in (("THE DOG RUNS.", "capitals"), ("The Dog Runs.", "title")):
        usual, rare = trained_on(casings=(casing, "ordinary")), trained_on(casings=("ordinary",))
        assert usual(text).text == rare(text).text == text
        assert (usual.asked, rare.asked) == ([text], ["The dog runs."])


def test_a_model_of_lower_case_text_gets_lower_case():
    vocabulary = VOCABULARY.with_seen_characters("thedogruns")
    usage = EN_DE.model_copy(update={"casings": ("lower",)})
    assert to_ordinary_case("The dog runs.", vocabulary, usage) == ("the dog runs.", "ordinary")


@pytest.mark.parametrize(
    ("translation", "mark", "tgt", "wanted"),
    [
        ("请调用 open() now.", ".", "zh", "请调用 open() now。"),
        ("The dog runs.", "！", "en", "The dog runs!"),
        ("कुत्ता दौड़ता है", ".", "hi", "कुत्ता दौड़ता है।"),
        ("أين الكلب.", "?", "ar", "أين الكلب؟"),
        ("The dog runs.", "،", "en", "The dog runs,"),
        ("Le chien court.", "!", "fr", "Le chien court !"),
        ("El perro corre.", "!", "es", "¡El perro corre!"),
    ],
)
def test_a_final_mark_is_written_as_the_target_does(translation, mark, tgt, wanted):
    assert with_final_mark(translation, mark, usage_by_unicode("xx", tgt)) == wanted


def test_the_corpus_overrules_the_script():
    usage = EN_DE.model_copy(update={"target": Writing(marks={".": "．", "!": " !"})})
    assert [with_final_mark("犬だ。", mark, usage) for mark in ".!"] == ["犬だ．", "犬だ !"]


@pytest.mark.parametrize(
    ("endings", "asked"), [((".", "?"), "The dog runs."), (("", "."), "The dog runs")]
)
def test_the_corpus_says_whether_a_source_needs_a_final_stop(endings, asked):
    engine = trained_on(endings=endings)  # Its output gives no hint, since it has no stop either.
    assert (engine("The dog runs").text, engine.asked[-1]) == ("The dog runs", asked)


def with_pieces(*pieces):
    return Vocabulary(VOCABULARY.segmenter, [*VOCABULARY.table, *pieces], VOCABULARY.special)


@pytest.mark.parametrize(
    ("seen", "wanted"),
    [('"', 'a "b", "c"'), ("“”", "a “b”, “c”"), ("「」", "a 「b」, 「c」")],
)
def test_quotes_take_the_form_that_the_sources_had(seen, wanted):
    vocabulary = with_pieces(*'"“”„「」').with_seen_characters("abc" + seen)
    assert with_known_punctuation('a “b”, "c"', vocabulary) == wanted


def test_speech_in_unknown_single_quotes_is_shown_in_double_ones():
    vocabulary = with_pieces('"').with_seen_characters('abc"')
    assert with_known_punctuation("‘a b,’ c’", vocabulary) == '"a b," c\''


def test_with_no_record_straight_quotes_are_shown_if_they_were_frequent():
    assert with_known_punctuation("a “b”", with_pieces(*'"“”', '."')) == 'a "b"'
    assert with_known_punctuation("a “b”", with_pieces(*'"“”', ".”")) == "a “b”"


INVISIBLE = "\u200b\u200c\u200d\u200e\u200f\u202a\u202c\u202e\u2060\u2068\u2069\u061c\xad\ufeff\x07"


@given(st.lists(st.tuples(st.integers(0, 40), st.sampled_from(INVISIBLE)), max_size=4))
def test_invisible_characters_never_change_what_the_model_sees(insertions):
    text = "Tom sees 3 red cats. The dog runs."
    for offset, character in insertions:
        text = text[:offset] + character + text[offset:]
    engine = Scripted()
    engine(text)
    assert engine.asked == ["Tom sees 3 red cats.", "The dog runs."]


def test_a_joiner_that_spells_stays_only_for_a_model_that_knows_it():
    word = "می\u200cخواهم"
    assert without_paste_artefacts("\u200f" + word, with_pieces("\u200c")) == word
    assert without_paste_artefacts(word, VOCABULARY) == "میخواهم"
