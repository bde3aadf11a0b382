import shutil
from itertools import permutations

import numpy as np
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt.errors import InputError
from annotated_mt.lexicon.alignment import Alignment, learn_lexicon
from annotated_mt.lexicon.lexicon import Lexicon, StemEntry
from annotated_mt.lexicon.stems import WORD, stems_of
from annotated_mt.storage.spec_files import load_spec

NOUNS = {"dog": "Hund", "cat": "Katze", "garden": "Garten", "tree": "Baum", "king": "König"}
SOURCES = [f"A {a} and a {b}." for a, b in permutations(NOUNS, 2)]
TARGETS = [f"Ein {NOUNS[b]} mit {NOUNS[a]}." for a, b in permutations(NOUNS, 2)]


@pytest.mark.parametrize(
    ("text", "stems"),
    [
        ("Two children, 12 DOGS.", "two child , 12 dogs ."),
        ("京都のホテルで１２時", "京 都 の ホテル で 12 時"),
        ("학교에서 공부", "학교 공부"),
        ("किताबें", "किताब"),
        ("ภาษา", "ภาษ าษา ษา า"),
    ],
)
def test_stems_in_several_scripts(text, stems):
    assert stems_of(text) == stems.split()


def test_the_lexicon_has_each_words_translation_first_in_both_directions():
    lexicon = learn_lexicon(SOURCES, TARGETS)
    for word, translation in NOUNS.items():
        [source], [target] = stems_of(word), stems_of(translation)
        assert next(iter(lexicon.source[source].translations)) == target
        assert next(iter(lexicon.target[target].translations)) == source
        assert lexicon.source[source].pairs == lexicon.source_words[word] == 8


def test_the_lexicon_has_nothing_of_pairs_that_are_not_counted():
    alignment = Alignment.of([*SOURCES, "A secret dog."], [*TARGETS, "Ein geheimer Hund."])
    lexicon = alignment.lexicon(np.arange(len(SOURCES)))
    assert "secre" not in repr(lexicon) and "gehei" not in repr(lexicon)
    assert lexicon.source["dog"].pairs == 8


def test_merging_weights_each_lexicon_by_its_pairs():
    first = Lexicon({"bank": StemEntry(1, {"ufer": 1.0})}, {}, {"bank": 1})
    second = Lexicon({"bank": StemEntry(3, {"bank": 0.8}), "a": StemEntry(1, {})}, {}, {"bank": 3})
    merged = first.merged(second)
    assert merged.source == {"bank": (4, {"bank": 0.6, "ufer": 0.25}), "a": (1, {})}
    assert next(iter(merged.source["bank"].translations)) == "bank"
    assert merged.source_words == {"bank": 4}


def test_a_model_keeps_its_lexicon_and_a_lost_one_has_a_remedy_that_works(trained, tmp_path):
    model = shutil.copytree(trained / "model", tmp_path / "model")
    lexicon = load_spec(model).lexicon
    assert lexicon.source["."].pairs > 1000
    (model / "lexicon.json").write_text('[[["en", "toy"], 5]]')
    with pytest.raises(InputError, match=r"lexicon\.json.*checkpoints"):
        load_spec(model)
    shutil.copy(trained / "checkpoints" / "lexicon.json", model)
    assert load_spec(model).lexicon == lexicon


@given(st.text("abcdefä 1.東の。ー\u0301\n"))
def test_the_patterns_shortcuts_change_no_stem(text):
    without = regex.sub(r"\(\[a-z\].*\n *\|", "", WORD.pattern)
    assert without != WORD.pattern and WORD.findall(text) == regex.findall(without, text)


@given(st.text("abC 12.-\t"))
def test_the_shortcut_for_ascii_changes_no_stem(text):
    assert stems_of(text) == WORD.findall(text.lower())
