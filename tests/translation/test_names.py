"""Names that the model does not know are copied, and those that it knows are translated."""

import re
from dataclasses import replace

import pytest

from annotated_mt.decoding.options import Search
from annotated_mt.lexicon.lexicon import Lexicon, StemEntry
from annotated_mt.lexicon.stems import stems_of
from annotated_mt.translation.protect.names import protect_names
from annotated_mt.translation.segment import STAND_IN, Segment
from tests.translation.scripted import Scripted

KNOWN = "tom waits for the dog in italian bright joined mrs walking haus garten is very red"


def lexicon_of(sources, targets):
    source, target = (dict.fromkeys(stems_of(x), StemEntry(9, {})) for x in (sources, targets))
    return Lexicon(source, target, dict.fromkeys(sources.split(), 9))


def spec_with(lexicon, src="en", tgt="de", **fields):
    lexicons = {(src, tgt): lexicon} if lexicon else {}
    return replace(Scripted().spec, src=src, tgt=tgt, lexicons=lexicons, **fields)


def names_in(text, spec):
    [output] = protect_names([Segment(text, 1)], spec, Search())
    [part] = output.parts
    return [part.spans[stand_in].text for stand_in in STAND_IN.findall(part.text)]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Tom waits for Brightwater Joinery in Łódź.", ["Brightwater Joinery", "Łódź"]),
        ("Krzysztof's dog waits for Mrs. O'Leary-Smythe.", ["Krzysztof", "O'Leary-Smythe"]),
        ("The NHS waits for PostgreSQL in iOS.", ["NHS", "PostgreSQL", "iOS"]),
        ("Tom waits for the Italians.", []),
        ("The dog is VERY red.", []),
        ("Brightwater Dog waits for Łukasz I think.", ["Brightwater Dog", "Łukasz"]),
    ],
)
def test_the_lexicon_says_which_names_are_unknown(text, names):
    assert names_in(text, spec_with(lexicon_of(KNOWN, "der hund wartet"))) == names


def test_a_name_is_left_to_the_model_if_the_target_has_another_script_but_an_acronym_is_not():
    text = "Tom waits for Krzysztof in the NHS."
    assert names_in(text, spec_with(lexicon_of(KNOWN, "собака ждёт"), tgt="ru")) == ["NHS"]
    assert names_in(text, spec_with(None, tgt="ru")) == ["NHS"]


def test_a_german_noun_is_no_name_if_the_model_knows_a_part_of_it():
    spec = spec_with(lexicon_of("der garten wartet auf", KNOWN), src="de", tgt="en")
    text = "Der Gartenzwerg wartet auf Krzysztof im Wintergarten."
    assert names_in(text, spec) == ["Krzysztof"]


def test_without_a_lexicon_a_name_is_unknown_if_it_falls_into_many_pieces():
    text = "The Park waits for Tom, NASA and Venkataraman in Switzerland in February."
    assert names_in(text, spec_with(None)) == ["Venkataraman"]
    # The lexicon of a fine-tuned public model has only a little of what the model knows.
    assert names_in(text, spec_with(lexicon_of("a", "b"), family="T5")) == ["Venkataraman"]


def test_an_unknown_name_or_unit_comes_through_a_model_that_would_mangle_it():
    engine = Scripted(lambda text: re.sub(r"Venkat\w+|sqm", "Venedig", text))
    engine.spec = spec_with(lexicon_of(KNOWN, "der hund wartet"))
    text = "Tom waits for Venkataraman in 40 sqm."
    done = engine(text)
    assert (done.text, done.kinds) == (text, [])


def test_a_name_that_the_model_will_not_write_is_put_in_and_reported():
    done = Scripted(lambda _: "Tom wartet auf.")("Tom waits for Venkataraman.")
    assert done.text == "Tom wartet auf Venkataraman."
    assert "name" in done.kinds


def test_a_rare_name_is_protected_if_training_copied_it():
    lexicon = lexicon_of(KNOWN + " smith munich", KNOWN)
    lexicon.source["smith"] = StemEntry(9, {"smith": 0.3})
    lexicon.source["munic"] = StemEntry(9, {"münch": 0.3})
    for text in ("Tom waits for Smith in Munich.", "Mrs. Smith waits for Tom."):
        assert names_in(text, spec_with(lexicon)) == ["Smith"]
