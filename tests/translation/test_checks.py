"""The last check, the ways to mend what fails it, and the confidence."""

import math
from dataclasses import replace

import pytest

from annotated_mt.decoding.options import Search
from annotated_mt.decoding.values import Hypothesis
from annotated_mt.lexicon.lexicon import Lexicon, StemEntry
from annotated_mt.storage.calibration import Calibration
from annotated_mt.translation.checks.contrast import parts_of
from annotated_mt.translation.checks.spans import check_spans
from annotated_mt.translation.checks.words import FEWER_SENTENCES
from annotated_mt.translation.pipeline import report_warnings
from annotated_mt.translation.segment import Problem, Segment, Translated, Translation
from tests.support import Events
from tests.translation.scripted import VOCABULARY, WORDS, Scripted, backwards

LONG = "The red dog sees the cat, and children runs in the park."


class Beam(Scripted):
    """`answer` gives a list of hypotheses. The lexicon says that words are spelled backwards."""

    def __init__(self, answer):
        super().__init__(answer)
        words = WORDS.lower().split()
        forward = {word[:5]: StemEntry(100, {word[::-1][:5]: 0.9}) for word in words}
        reverse = {word[::-1][:5]: StemEntry(100, {word[:5]: 0.9}) for word in words}
        self.spec = replace(
            self.spec,
            lexicons={("en", "de"): Lexicon(forward, reverse, dict.fromkeys(words, 100))},
            calibrations={("en", "de"): Calibration(omitted_letters=4, untranslated_letters=2)},
        )

    def search(self, sources, sampling_seeds, search, guides=()):
        for index, ids in enumerate(sources):
            self.asked.append(VOCABULARY.decode(ids))
            answers = VOCABULARY.encode(self.answer(self.asked[-1])[: search.nbest])
            yield index, [Hypothesis(ids[:-1], -1.0 - n, True) for n, ids in enumerate(answers)]


def kinds(answer):
    return [problem.kind for problem in answer.result.warnings]


@pytest.mark.parametrize(
    ("output", "expected", "named"),
    [
        ("nerdlihc sees god eht.", [], ""),
        ("nerdlihc sees god.", [], ""),  # One short word may have no counterpart.
        ("krapnerdlihc sees god eht.", [], ""),  # A compound holds the translation.
        ("tac sees god eht.", ["omission"], "“children”"),
        ("nerdlihc sees dog eht.", ["untranslated"], "“dog”"),
    ],
)
def test_the_lexicon_finds_a_word_with_no_counterpart(output, expected, named):
    answer = Beam(lambda _: [output])("The dog sees children.")
    assert kinds(answer) == expected
    assert all(named in problem.message for problem in answer.result.warnings)


def test_half_a_pair_of_quotes_is_an_omission():
    for output, expected in {
        "„snur“ moT.": [],
        "snur“ moT.": ["omission"],
        "snur moT.": [],
    }.items():
        assert kinds(Beam(lambda _, output=output: [output])('Tom "runs".')) == expected


def test_the_capital_of_a_first_word_does_not_make_it_a_name():
    assert kinds(Beam(lambda _: ["Children sees god."])("Children sees dog.")) == ["untranslated"]
    assert not kinds(Beam(lambda _: ["god sees Children."])("Dog sees Children."))


def test_the_best_hypothesis_that_passes_replaces_one_that_fails_with_no_new_search():
    beam = ["tac sees god eht.", "nerdlihc sees dog eht.", "nerdlihc sees god.", "nerdlihc god."]
    engine = Beam(lambda _: beam)
    answer = engine("The dog sees children.")
    assert (answer.text, kinds(answer), len(engine.asked)) == (beam[2], [], 1)
    assert answer.result.translations[0].score == -3
    for options in ({"raw": True}, {"nbest": 2}):
        assert engine("The dog sees children.", **options).text == beam[0]


def test_a_hypothesis_that_loses_a_placeholder_mends_nothing():
    answer = Beam(lambda _: ["tac sees %s god eht.", "nerdlihc sees god eht."])
    assert kinds(answer("The dog %s sees children.")) == ["omission"]


def test_a_sentence_that_loses_a_clause_is_translated_in_halves():
    engine = Beam(lambda text: [backwards(text.lower().partition(",")[0].rstrip(".") + ".")])
    answer = engine(LONG)
    assert answer.text == "tac eht sees god der eht, krap eht ni snur nerdlihc dna."
    assert not kinds(answer)
    assert kinds(engine(LONG, split="never")) == ["omission"]


def test_with_no_lexicon_the_models_scores_show_the_part_that_is_missing():
    whole = Scripted(backwards)(LONG, split="never")
    cut = Scripted(lambda text: text.partition(",")[0] + ".")(LONG, split="never")
    assert (whole.kinds, cut.kinds) == ([], ["omission"])
    assert "“and children runs in the park.”" in cut.result.warnings[-1].message


@pytest.mark.parametrize(
    "text", [LONG, "a b", "a b c d e f g h i j k", "a, b; c: d, e, f", "猫，狗。"]
)
def test_the_parts_of_a_sentence_give_it_back(text):
    parts = parts_of(text)
    assert all(parts) and len(parts) <= 4
    assert "".join(parts) == ("" if text == "a b" else text)


def test_with_no_lexicon_a_copied_run_is_untranslated_but_a_name_is_not():
    assert kinds(Scripted()("The dog sees the cat.")) == ["untranslated"]
    assert not kinds(Scripted(lambda _: "Tom and NASA rof stiaw.")("Tom and NASA waits for."))


def test_sentences_are_counted_where_the_length_is_amiss():
    two = "The dog sees the cat. The boy waits for the children."
    lost = Beam(lambda _: ["Tac sees god nerdlihc stiaw yob."])(two, split="never")
    joined = Beam(lambda _: ["Tac eht sees god eht dna nerdlihc eht rof stiaw yob."])
    added = Beam(lambda _: ["Snur god eht. Krap eht ni gniyalp."])("The dog runs.")
    assert FEWER_SENTENCES in lost.result.warnings and not kinds(joined(two, split="never"))
    assert kinds(added) == ["length"]


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("Take 3.5 mg at 7:30 PM.", "Nimm um 19:30 Uhr 3,5 mg.", []),
        ("Take 75mg now.", "Nimm jetzt 25mg.", ["number"]),
        ("Come at 9:15.", "Komm um 9:15 um 9:15.", ["number"]),
        ("{a} has %s and %d.", "%s und %d hat {a}.", []),
        ("{a} has %s and %d.", "{a} hat %d und %s.", ["placeholder"]),
        ("Hello, {name}!", "Hallo, {Name}!", ["placeholder"]),
    ],
)
def test_finished_texts_are_compared_whatever_the_stages_did(source, translation, expected):
    stage = check_spans(Segment(source, 1), Scripted().spec, Search())
    result = stage.undo([Translated((Translation(translation, 0.0),))])
    assert [problem.kind for problem in result.warnings] == expected


def test_an_unfitted_model_has_the_confidence_that_the_manual_states():
    [best] = Scripted(backwards)("The dog runs.").result.translations
    log_probability = best.score * (5 + len(VOCABULARY.encode([best.text])[0])) / 6
    doubt = math.log(-log_probability / (len(best.text) + 1) + 0.02)
    assert best.confidence == pytest.approx(1 / (1 + math.exp(2.5 + 1.4 * doubt)))


def test_a_lines_confidence_lies_between_its_sentences_and_is_none_for_what_the_model_cannot_read():
    engine = Scripted(backwards)
    texts = ["The dog runs.", "The boy waits for the children."]
    low, high = sorted(engine(text).result.confidence for text in texts)
    assert low < engine(" ".join(texts)).result.confidence < high
    assert engine("12 + 3").result.confidence == 1
    assert engine("Собака бежит.").result.confidence == 0


def test_a_common_kind_of_warning_does_not_hide_a_rare_one():
    problems = [Problem("omission", f"no word {n}.") for n in range(50)] + [Problem("number", "7.")]
    events = Events()
    report_warnings([Translated((), (problem,)) for problem in problems], 1, events)
    assert "Line 51: 7." in events.warnings and len(events) < 10
