"""A document's markup goes to the translator as data, and comes back as data."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt.documents.codes import Code, Kind
from annotated_mt.documents.fragment import Fragment
from annotated_mt.translation.protect.by_position import Anchor, WordBoundary, place_by_position
from annotated_mt.translation.segment import InlineTag, Translated, Translation
from tests.translation.answering import legible
from tests.translation.scripted import Scripted, backwards

BOLD_RED = [InlineTag(4, "opening", 1), InlineTag(7, "closing", 1)]


def test_a_pair_comes_back_around_the_translation_of_its_words():
    engine = Scripted(backwards)
    result = engine("The red dog runs.", BOLD_RED)
    assert (result.text, engine.asked) == ("snur god der ehT.", ["The red dog runs."])
    assert [tag.offset for tag in result.tags] == [9, 12]


def test_a_standalone_tag_moves_as_a_word_does():
    result = Scripted(backwards)("Tom sees  in the park.", [InlineTag(9, "standalone", 1)])
    assert legible(result.text, result.tags) == "krap eht ni <x1/> sees moT."


@pytest.mark.parametrize("text", ["<g1>", "</g1>", "<x1/>", "\U000f0000", "\U000f0001"])
def test_text_that_looks_like_markup_stays_text(text):
    result = Scripted()(f"The red dog sees {text} in the park.", BOLD_RED)
    assert result.text == f"The red dog sees {text} in the park."
    assert list(result.tags) == BOLD_RED


def test_a_tag_inside_code_stays_there_and_never_reaches_the_model():
    engine = Scripted(backwards)
    result = engine("Tom sees `a ` in the park.", [InlineTag(12, "standalone", 1)])
    assert "`a <x1/>`" in legible(result.text, result.tags)
    assert all(source.isascii() for source in engine.asked)


def test_backticks_on_both_sides_of_a_tag_do_not_take_it_from_its_partner():
    result = Scripted()(
        "The `red` dog runs.", [InlineTag(6, "opening", 1), InlineTag(13, "closing", 1)]
    )
    assert legible(result.text, result.tags).endswith("dog</g1> runs.")


def test_a_raw_translation_gets_the_text_alone():
    engine = Scripted()
    assert engine("The red dog.", BOLD_RED, raw=True).tags == ()
    assert engine.asked == ["The red dog."]


def pair_around(children):
    inside = [piece for child in children for piece in child]
    return [Code(Kind.OPEN, None, "b"), *inside, Code(Kind.CLOSE, None, "b")]


texts = st.sampled_from(["the dog ", "red", " runs. Tom waits ", " (a hat) ", " | ", "12"])
leaves = texts.map(lambda text: [text]) | st.builds(lambda: [Code(Kind.WORD, None)])
trees = st.recursive(
    leaves, lambda inner: st.lists(inner, max_size=3).map(pair_around), max_leaves=6
)


@given(st.lists(trees, max_size=3), st.sampled_from([backwards, lambda _: "Ja"]))
def test_each_tag_comes_back_once_and_pairs_nest_as_they_did(parts, answer):
    def parents(pieces):
        enclosing, parent_of = [None], {}
        for code in (piece for piece in pieces if isinstance(piece, Code)):
            if code.kind is Kind.OPEN:
                parent_of[code] = enclosing[-1]
                enclosing.append(code)
            elif code.kind is Kind.CLOSE:
                parent_of[code] = enclosing.pop()
        return parent_of

    fragment = Fragment(["Tom", " ", *(piece for part in parts for piece in part)])
    result = Scripted(answer)(fragment.text, fragment.tags, split="always")
    assert sorted(tag[1:] for tag in result.tags) == sorted(tag[1:] for tag in fragment.tags)
    fragment.set_translation(Translated((Translation(result.text, 0.0),), tags=result.tags))
    assert parents(fragment.translation) == parents(fragment.source)


@pytest.mark.parametrize(
    "tags", [(), (InlineTag(4, "closing", 1), InlineTag(9, "opening", 1))], ids=["lost", "swapped"]
)
def test_a_document_places_tags_by_position_if_they_come_back_wrong(tags):
    opening, _, closing = pair_around([["red"]])
    fragment = Fragment(["the", " ", opening, "red", closing, " ", "dog"])
    fragment.set_translation(Translated((Translation("der rote Hund", 0.0),), tags=tags))
    names = {opening: "[", closing: "]"}
    assert "".join(names.get(piece, piece) for piece in fragment.translation) == "der [rote] Hund"
    assert [warning.kind for warning in fragment.warnings] == ["tag"]


def test_anchors_take_the_nearest_free_boundaries_in_order():
    boundaries = [WordBoundary(offset) for offset in (10, 40, 60, 90)]
    assert place_by_position([Anchor(0.45), Anchor(0.8)], boundaries, 100) == [1, 3]
    assert place_by_position([Anchor(0.9), Anchor(0.9)], boundaries, 100) == [2, 3]
    assert place_by_position([Anchor(0.5)] * 6, boundaries, 100) == [0, 1, 2, 3]


def test_an_anchor_at_the_end_of_a_clause_moves_a_little_to_stay_there():
    boundaries = [WordBoundary(50), WordBoundary(58, ends_clause=True)]
    assert place_by_position([Anchor(0.5)], boundaries, 100) == [0]
    assert place_by_position([Anchor(0.5, ends_clause=True)], boundaries, 100) == [1]
    far = [WordBoundary(50), WordBoundary(80, ends_clause=True)]
    assert place_by_position([Anchor(0.5, ends_clause=True)], far, 100) == [0]
