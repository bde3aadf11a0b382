"""A value is one span and keeps its meaning, and so does a placeholder with no name."""

import gzip
import re
import runpy
from random import Random

import pytest

from annotated_mt.storage.usage import usage_by_unicode
from annotated_mt.translation.protect.span_finder import spans_of
from annotated_mt.translation.protect.values.comparing import changed_values
from annotated_mt.translation.segment import InlineTag
from tests.support import ROOT
from tests.translation.scripted import Scripted, backwards

EN_DE = usage_by_unicode("en", "de")
COPIED = [
    *["5 mg", "75mg", "64mb", "70 °F", "5 mg/kg", "12 m²", "300 USD", "USD 300", "€3bn", "50 %"],
    *["3-1", "10–20", "5-10 mg", "$5-$10", "18+", "< 5", ">= 10", "±3", "1/2", "1920x1080", "1e-5"],
    *["2026-01-31", "01/31/2026", "+49 30 1234 5678", "(555) 123-4567", "030 1234567", "14:45"],
    *["KL-2290c", "12-AB", "v2.1", "192.168.0.1", "Ctrl+Shift+S", "{user name}", ":count"],
]
REWRITTEN = {
    "12,500": "12.500",
    "1,234.56": "1.234,56",
    "12,50,000": "1.250.000",
    "2.5 kg": "2,5 kg",
    "-0.75": "-0,75",
    "1.5-2.5 km": "1,5-2,5 km",
    "7:30 PM": "19:30",
    "6 p.m.": "18:00",
    "12 am": "0:00",
    "12:15pm": "12:15",
    "7-9 pm": "19:00-21:00",
    "11-1 pm": "11:00-13:00",
    "March 3, 2027": "3. März 2027",
    "21st of Oct. 1999": "21. Oktober 1999",
}


def only_masks(text):
    """A model that copies markers and two-digit numbers, and garbles anything else unusual."""
    words = text.rstrip(".").split()
    return " ".join(w if re.fullmatch(r"X?\d\d?|Tom|[a-z]{3,}", w) else "bla" for w in words) + "."


@pytest.mark.parametrize("answer", [str, only_masks], ids=["copied", "garbled"])
def test_a_value_arrives_whole_in_the_targets_form_whatever_the_model_does(answer):
    for typed, written in ({value: value for value in COPIED} | REWRITTEN).items():
        source = f"Tom waits for {typed} with the dog."
        assert [span.text for span in spans_of(source, EN_DE)] == [typed]
        done = Scripted(answer)(source)
        assert (done.text, done.kinds) == (f"Tom waits for {written} with the dog.", [])


@pytest.mark.parametrize(
    ("source", "translation", "is_kept"),
    [
        ("It weighs 20 kg.", "Es wiegt 20 Kilogramm.", True),
        ("It weighs 20 kg.", "Es wiegt 20 Kriege.", False),
        ("It weighs 20 kg.", "Es wiegt 20 g.", False),
        ("It costs $50 million.", "Es kostet 50 Millionen US-Dollar.", True),
        ("It costs $50.", "Es kostet 50 Euro.", False),
        ("It rose by 2.5%.", "Es stieg um 2,5 Prozent.", True),
        ("It is 11.5 m.", "Es sind 115 m.", False),
        ("It is -5 today.", "Heute sind es 5.", False),
        ("It must be < 5.", "Es muss 5 sein.", False),
        ("We won 3-1.", "Wir gewannen 3:1.", True),
        ("We won 3-1.", "Wir gewannen 31.", False),
        ("Read pages 10-20.", "Lies Seite 10 bis 20.", True),
        ("Read pages 10-20.", "Lies Seite 10:20.", False),
        ("Come at 7:30 PM.", "Komm um 19.30 Uhr.", True),
        ("Come at 7:30 PM.", "Komm um 7.30 Uhr.", False),
        ("Come at 11 pm.", "Komm um 23 Uhr.", True),
        ("Come at 11 pm.", "Komm um 23:30 Uhr.", False),
        ("Come at 6 pm.", "Komm um 18.", False),
        ("It is March 4, 2027.", "Es ist der 4. März 2027.", True),
        ("It is March 4, 2027.", "Es ist der 04.03.2027.", True),
        ("It is March 4, 2027.", "Es ist der 03.04.2027.", False),
        ("It is March 4, 2027.", "Es ist der 4. Mai 2027.", False),
        ("Stay until 2:30.", "Bleib bis 2:30 um 2.30 Uhr.", False),
        ("Buy 3 on the 3rd.", "Kauf 3 am 3.", True),
        ("Take 5 mg for 5 days.", "Nimm 5 mg.", False),
        ("See example.org/5 for 5 tips.", "Siehe example.org/5 für 5 Tipps.", True),
        ("Add 1/2 of it.", "Gib 1,2 davon zu.", False),
    ],
)
def test_which_translations_keep_a_value(source, translation, is_kept):
    assert (not changed_values(source, translation, EN_DE)) == is_kept


def test_the_models_own_words_for_a_value_stay_but_get_the_targets_separators():
    engine = Scripted(lambda _: "Tom hat 12,500 Meter.")
    assert engine("Tom has 12,500 m.").text == "Tom hat 12.500 Meter."
    assert len(engine.asked) == 1


def test_a_score_that_looks_like_a_time_keeps_its_colon():
    assert Scripted(lambda _: "Tom hat 21.19.")("Tom has 21:19.").text == "Tom hat 21:19."


def test_a_unit_that_becomes_another_is_reported():
    for unit, kinds in {"Meilen": [], "Kilometer": ["omission"]}.items():
        assert (
            Scripted(lambda _, unit=unit: f"Tom geht 17 {unit}.")("Tom runs 17 miles.").kinds
            == kinds
        )


def test_a_sign_of_ascii_that_the_model_never_saw_does_not_vanish():
    done = Scripted(lambda text: text.replace("& ", ""))("Tom & the dog runs.")
    assert (done.text, done.kinds) == ("Tom & the dog runs.", [])


def test_a_miscopied_number_is_corrected_without_a_second_search():
    engine = Scripted(lambda text: text.replace("1490", "1400"))
    done = engine("Tom runs in 1490 with 1491 dogs.")
    assert (done.text, done.kinds) == ("Tom runs in 1490 with 1491 dogs.", [])
    assert len(engine.asked) == 1


def test_a_runner_up_that_has_the_value_saves_a_second_search():
    class WithRunnerUp(Scripted):
        def search(self, sources, sampling_seeds, search, guides=()):
            for index, [copy] in super().search(sources, sampling_seeds, search):
                yield index, [copy._replace(ids=copy.ids[:2], score=-0.5), copy]

    engine = WithRunnerUp()
    assert (engine("Tom sees 17 cats.").text, len(engine.asked)) == ("Tom sees 17 cats.", 1)


def test_a_long_sentence_is_searched_again_only_once_for_a_lost_value():
    engine = Scripted(lambda text: re.sub(r" X?\d+", "", text))
    done = engine(
        "Tom sees 17 cats" + ", a red dog and the boy with a hat" * 2 + " in the park" * 2
    )
    assert "17" in done.text and "number" in done.kinds and len(engine.asked) == 2


def test_a_value_that_comes_twice_is_tried_again():
    engine = Scripted(lambda text: text.replace("for 17", "for 17 and 17"))
    assert engine("Tom waits for 17 cats.").text == "Tom waits for 17 cats."


@pytest.mark.parametrize(
    ("source", "written", "warns"),
    [
        ("The average is 3.5.", "3,5", False),
        ("Wait about 2.5 hours.", "2,5", False),
        ("We use Python 3.11 here.", "3.11", False),
        ("2.3 The dog", "2.3", False),
        ("Install version 2.5 now.", "2.5", True),
        ("We meet at 7.30 today.", "7.30", True),
        ("Add 1,5 of them.", "1,5", True),
        ("It ends on 03/04/2026.", "03/04/2026", True),
        ("It is open from 7 to 9 pm.", "9 PM", False),
        ("It is on June 7 at 9 pm.", "21:00", False),
    ],
)
def test_an_unclear_number_stays_as_typed_with_a_warning(source, written, warns):
    value = spans_of(source, EN_DE)[-1].value
    assert (value.written, bool(value.doubt)) == (written, warns)
    assert Scripted()(source).kinds == (["number"] if warns else [])


@pytest.mark.parametrize(
    ("languages", "source", "written"),
    [
        (("de", "en"), "Es sind 12.500,75 oder 10 000 um 7 am Tag.", ["12,500.75", "10,000", "7"]),
        (("de", "en"), "Version 3.11 wiegt 1,5 kg.", ["3.11", "1.5 kg"]),
        (("ru", "en"), "Он весит 2,5 кг.", ["2.5 kg"]),
        (("zh", "de"), "它重2.5kg，长3.5米。", ["2,5kg", "3,5"]),
        (("ja", "en"), "3万5000人と5千万円と1.5億ドル。", ["35,000", "50 million", "150 million"]),
        (("en", "zh"), "It has $2.5 billion for 5-6 million.", ["$25亿", "500万-600万"]),
        (("es", "en"), "Es el 3 de marzo de 2027.", ["March 3, 2027"]),
        (("en", "ja"), "It is 3 March 2027.", ["2027年3月3日"]),
        (("en", "ko"), "Come at 7:30 pm.", ["오후 7:30"]),
        (("en", "de-CH"), "It has 12,500.5 m.", ["12'500.5 m"]),
        (("en", "toy"), "It has 12,500.5 m.", ["12,500.5 m"]),
    ],
)
def test_values_in_other_languages(languages, source, written):
    spans = spans_of(source, usage_by_unicode(*languages))
    assert [span.written.replace("’", "'") for span in spans] == written


def test_the_dot_of_pm_may_end_a_sentence():
    done = Scripted()("Tom runs at 6 p.m. The dog runs at 7 p.m. Monday and at 8 p.m.")
    assert done.text == "Tom runs at 18:00. The dog runs at 19:00 Monday and at 20:00."


def test_unnamed_placeholders_are_translated_again_until_they_keep_their_order():
    engine = Scripted(lambda text: text.replace("X1 cats in X2 parks", "in X2 parks X1 cats"))
    done = engine("Tom sees %s cats in %s parks.")
    assert (done.text, done.kinds) == ("Tom sees %s cats in %s parks.", [])


def test_unnamed_placeholders_that_swap_stay_with_their_words_and_are_reported():
    engine = Scripted(backwards)
    done = engine("%s sees %d cats")
    assert (done.text, done.kinds) == ("stac %d sees %s", ["placeholder"])
    assert engine("%s sees %s cats").kinds == ["placeholder"]
    assert engine('%s sees <a href="%s">cats</a>').kinds == ["placeholder"]
    done = engine("%1$s sees %2$d cats")
    assert (done.text, done.kinds) == ("stac %2$d sees %1$s", [])


def test_a_typed_tag_may_hold_a_documents_placeholder():
    engine = Scripted(backwards)
    done = engine('the <a href="">red</a> dog', [InlineTag(13, "standalone", 1)])
    assert (done.text, engine.asked) == ('god <a href="">der</a> eht', ["the red dog"])
    assert [tag.offset for tag in done.tags] == [13]


def test_long_spans_that_are_copied_do_not_make_a_translation_seem_short():
    assert Scripted()("Tom sees `a_long_name_of_code` and `another_name_of_code`.").kinds == []


def test_an_empty_element_stays_empty():
    done = Scripted()('<b>The red</b> dog sees: <b id="n"></b>.')
    assert done.text.replace(": ", ":") == '<b>The red</b> dog sees:<b id="n"></b>.'


def test_an_escaped_apostrophe_is_no_placeholder():
    engine = Scripted()
    engine("Tom&apos;s dog doesn &apos;t run.")
    assert engine.asked == ["Tom's dog doesn't run."]
    assert spans_of("tom &apos;s &quot; dog &quot;") == []


def careless(text):
    """A model that drops, repeats or garbles some words, and stops after its first sentence."""
    random = Random(text)
    first_sentence = re.split(r"(?<=[a-z]{3}\.) ", text)[0]
    faults = [lambda w: "", lambda w: f"{w} {w}", lambda w: w[:-1], lambda w: w[1:] + w[0]]
    words = (
        random.choice(faults)(w) if random.random() < 0.2 else w for w in first_sentence.split()
    )
    return " ".join(filter(None, words)) or "Ja."


def test_what_is_put_into_real_sentences_arrives_whole_or_has_a_warning(corpora):
    bench = runpy.run_path(ROOT / "scripts/bench_values.py")
    with gzip.open(corpora / "tatoeba/test.en.gz", "rt", encoding="utf-8") as file:
        cases = bench["make_cases"](file.read().splitlines(), count=20, seed=1)
    outcomes = bench["outcomes"](cases, Scripted(careless))
    assert [each for each in zip(cases, outcomes, strict=True) if "silence" in each[1][0]] == []
    assert sum(outcome == "whole" for outcome, _ in outcomes) > 0.9 * len(cases)
    raw = bench["outcomes"](cases, Scripted(careless), raw=True)
    assert sum("silence" in outcome for outcome, _ in raw) > 0.4 * len(cases)
