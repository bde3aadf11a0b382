"""Text as people type it."""

import json
import re
from collections import Counter
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from annotated_mt import InputError, Translator, evaluate
from annotated_mt.corpus.glossary import Glossary, count_uses
from annotated_mt.decoding.options import Search
from annotated_mt.evaluation.fidelity import broken_kinds
from annotated_mt.storage.usage import usage_by_unicode
from annotated_mt.translation.layout import split_cells
from annotated_mt.translation.pipeline import one_by_one, run_stages
from annotated_mt.translation.protect.casing import recase, to_ordinary_case
from annotated_mt.translation.protect.frames import remove_frame
from annotated_mt.translation.protect.inline_tags import protect_inline_tags
from annotated_mt.translation.protect.span_finder import spans_of
from annotated_mt.translation.protect.spans import protect_spans
from annotated_mt.translation.protect.typography import without_paste_artefacts
from annotated_mt.translation.segment import Segment
from tests.support import Events, amt
from tests.translation.scripted import VOCABULARY, Scripted, backwards, echo

EN_DE = usage_by_unicode("en", "de")
SPANS = [
    *["%s", "%1$s", "%(name)s", "%.2f", "%ld", "%1", "%L2", "%PRODUCTNAME", "%NAME%", "%{link}"],
    *["{}", "{0}", "{count}", "{0:N2}", "{n, number}", "{{user.first}}", "#{name}", "${HOME}"],
    *["$(ARG1)", "$name$", "$1", "#1", "<br2/>", "<name>", "&amp;", "`ls -l`", "--dry-run"],
    *["https://example.org/a_b/c?d=1&e=%20f", "www.example.com/beach", "blue.dog@example.com"],
    *["photos/red_car.jpg", "/usr/bin/env", r"C:\new\table.txt", "snake_case", "XK0455509912"],
    *["😀", "👨‍👩‍👧", "👋🏽", "🇩🇪", "❤️", "1187", "14:45", "-11.5", "$566.65", "Москва"],
]
LOOK_ALIKES = ["X1", "x2", "23", "\U000f0000", "\U000f0001", "\0", "<g1>", "</b>", "(", "]", "*"]
fragments = st.sampled_from([*SPANS, *LOOK_ALIKES, *'"“”.!|\t', "<b>", "**", "_", "[a](b)", r"\n"])
words = st.sampled_from(["the dog", "Tom", "RED", " ", " ", "猫"])
any_text = st.lists(fragments | words | st.text(max_size=3), max_size=14).map("".join)


@given(any_text)
def test_each_stage_gives_back_what_it_took(text):
    text = without_paste_artefacts(text)
    stages = [*map(one_by_one, (protect_inline_tags, protect_spans, split_cells, remove_frame))]
    search = Search(glossary=Glossary([("dog", "Hund")]))
    [result] = run_stages(stages, [Segment(text, 1)], Scripted(tgt="en").spec, search, echo)
    assert result.best == text


@given(st.lists(st.sampled_from(["the", "dog", "Tom", "NASA", "don't", "élan", "a"]), min_size=2))
def test_case_is_restored(parts):
    for text in (" ".join(parts).upper(), " ".join(w[0].upper() + w[1:] for w in parts) + "."):
        assert recase(*to_ordinary_case(text, VOCABULARY, EN_DE), "de") == text


@given(any_text, st.sampled_from([str, backwards, lambda _: "X1 X1 (7) %d", lambda _: "Hund."]))
@example("a <b><i></i></b> b (<u>c</u>)", backwards)
def test_whatever_the_model_says_each_span_comes_out_and_nothing_of_ours(text, answer):
    output = Scripted(answer)(text).text
    assert Counter(re.findall("[\U000f0000-\U000fffff]", output)) == Counter(
        re.findall("[\U000f0000-\U000fffff]", text)
    )
    spans = [] if re.search("[\U000f0000-\U000fffff]", text) else spans_of(text)
    wanted = Counter(s.text for s in spans if s.kind != "number" and s.text.isprintable())
    assert all(output.count(span) >= n for span, n in wanted.items())


@pytest.mark.parametrize("span", SPANS)
def test_a_span_comes_through_a_model_that_would_mangle_it(span):
    engine = Scripted(
        lambda text: backwards(re.sub(r"\S*[^\w\s.]\S*[^.\s]|\S*[_\d]\S{2,}|[$%#]\S", "bla", text))
    )
    done = engine(f"Tom waits for {span} in the park.")
    written = span.replace(".", ",") if span in ("-11.5", "$566.65") else span
    assert (done.text, done.kinds) == (f"krap eht ni {written} rof stiaw moT.", [])


@pytest.mark.parametrize(
    "text",
    [
        "A well-known dog, e.g. Tom's, runs and/or waits.",
        "It is the 1st, at 5.",
        "a 100-year-old red hat",
    ],
)
def test_ordinary_text_reaches_the_model_once_and_as_it_is(text):
    engine = Scripted()
    assert (engine(text).text, engine.asked) == (text, [text])


def test_a_span_that_the_model_will_not_copy_is_put_in_and_reported():
    engine = Scripted(lambda _: "Der Hund hat 999 Hüte.")
    done = engine("%s has 1,234,567 hats for {name}.")
    assert done.text == "%s Der Hund hat 1.234.567 Hüte {name}."
    assert sorted(done.kinds) == ["number", "placeholder", "placeholder"]


def test_a_lost_span_is_tried_as_it_is_then_masked_and_then_hidden():
    engine = Scripted(lambda _: "Tom wartet.")
    engine("Tom waits for %s")
    assert engine.asked == [
        "Tom waits for %s",
        "Tom waits for %s.",  # The model ended its answer as a sentence, so it is given one.
        "Tom waits for X1.",
        "Tom waits for 23.",
        "Tom waits for.",
    ]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("the <b>red</b> dog runs.", "snur god <b>der</b> eht."),
        ('the <a href="/x">red <i>dog</i></a> runs.', 'snur <a href="/x"><i>god</i> der</a> eht.'),
        ("the **red** dog [runs](a/b.html).", "[snur](a/b.html) god **der** eht."),
        ("<p>the dog</p><p>a cat</p>", "<p>god eht</p><p>tac a</p>"),
        ("  - the dog | a cat\\nthe hat", "  - god eht | tac a\\ntah eht"),
        ("{n, plural, one {dog} other {red dogs}}", "{n, plural, one {god} other {sgod der}}"),
        ("12. Tom runs", "12. snur moT"),
        ("Tom runs. 😀 Tom waits.", "snur moT. 😀 stiaw moT."),
    ],
)
def test_tags_go_around_their_words_and_layout_stays(text, wanted):
    assert Scripted(backwards)(text).text.lower() == wanted.lower()


trees = st.recursive(
    st.sampled_from(["the dog ", "red", " runs. Tom waits ", "%s", " (a hat) ", ""]),
    lambda inner: st.tuples(st.sampled_from("biu"), st.lists(inner, max_size=3)).map(
        lambda each: f"<{each[0]}>{''.join(each[1])}</{each[0]}>"
    ),
    max_leaves=6,
)


@given(
    st.lists(trees, min_size=1, max_size=3).map("".join),
    st.sampled_from([backwards, lambda _: "Ja"]),
)
def test_tags_nest_as_they_did_even_across_sentences(text, answer):
    def shape(element):
        return element.tag, sorted(map(shape, element))

    before, after = (f"<x>{t}</x>" for t in (text, Scripted(answer)(text, split="always").text))
    assert shape(ElementTree.fromstring(after)) == shape(ElementTree.fromstring(before))


def sentences_only(text):
    return (
        text.upper().replace("DOG", "Hund")
        if re.fullmatch(r"[A-Z][a-zTNAS ']+\.", text)
        else "Unsinn."
    )


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("The dog sees Tom", "THE Hund SEES TOM"),
        ("the dog sees tom.", "THE Hund SEES TOM."),
        ("THE DOG SEES TOM!", "THE HUND SEES TOM!"),
        ("The Dog Sees Tom.", "THE Hund SEES TOM."),
        ("“The dog sees Tom…”", "“THE Hund SEES TOM…”"),
        ("[The dog sees Tom] 🎂", "[THE Hund SEES TOM] 🎂"),
        ("The d\u00adog\u00a0se\u200bes \ufb02ats’s Tom:", "THE Hund SEES FLATS'S TOM:"),
        ("cat", "CAT"),
    ],
)
def test_a_model_that_knows_only_plain_sentences_is_given_those(text, wanted):
    assert Scripted(sentences_only)(text).text == wanted
    assert Scripted(sentences_only)(text, raw=True).text == "Unsinn."


def test_names_keep_their_capitals_and_scripts_their_joiners():
    assert (
        to_ordinary_case("THE DOG SEES TOM AND NASA.", VOCABULARY, EN_DE)[0]
        == "The dog sees Tom and NASA."
    )
    assert without_paste_artefacts(text := "می\u200cخواهم क्\u200dष ខ\u200bក") == text


@pytest.mark.parametrize(
    "text",
    ["-", "* * *", "(3)", "2019", "€377.73", "🎉", "\u200b", "%s: %d", "https://example.org/a"],
)
def test_a_line_with_nothing_to_translate_is_copied(text):
    engine = Scripted(lambda _: "Unsinn.")
    assert (engine(text).text, engine.asked) == (text, [])


def test_loops_and_wrong_lengths_are_reported_but_real_repeats_are_not():
    sentence = "The red dog sees the cat and runs in the park with the children."
    assert Scripted(lambda _: "Der Hund, der Hund, der Hund, der Hund sieht.")(sentence).kinds == [
        "loop"
    ]
    assert Scripted(lambda _: "Ja.")(sentence).kinds == ["length", "omission"]
    assert Scripted(lambda _: sentence)("Tom runs.").kinds == ["length"]
    assert Scripted()("Tom runs, runs, runs, runs.").kinds == []
    assert Scripted(lambda _: "Hund Hund Hund.")("Dog").text == "Hund"


@pytest.mark.parametrize(
    ("source", "options", "loops"),
    [
        ("The dog sees the cat in the park.", {}, False),
        ("The dog sees the cat in the park.", {"raw": True}, True),
        ("The dog, the dog, the dog sees the cat.", {}, True),
        ("犬だ、犬だ、犬だ、猫が見える。", {}, True),
    ],
)
def test_a_loop_is_searched_again_unless_the_source_has_one(source, options, loops):
    class Looping(Scripted):
        def search(self, sources, sampling_seeds, search, guides=()):
            self.answer = lambda _: (
                "Der Hund" + ", der Hund" * 2 * (not search.no_repeat) + " sieht."
            )
            return super().search(sources, sampling_seeds, search)

    done = Looping()(source, **options)
    assert done.text.count("Hund") == (3 if loops else 1)
    assert ("loop" in done.kinds) != loops


def test_terms_are_whole_words_and_the_longest_wins():
    glossary = Glossary(
        [("red dog", "a"), ("dog house door", "b"), ("cat", "c"), ("US", "d"), ("猫", "e")]
    )
    found = glossary.find("A red dog house door, a Cat, cats, us, the US and 黑猫们")
    assert [match.targets for match in found] == [("b",), ("c",), ("d",), ("e",)]
    assert [count_uses(x, ("rot Hund",)) for x in ("den roten Hunden", "Hund rot")] == [1, 0]
    assert [count_uses(x, ("Rat",)) for x in ("des Rates", "Verrat", "Ratlosigkeit")] == [1, 0, 0]


def test_the_search_is_bent_only_where_a_term_is_missing():
    engine = Scripted(lambda text: text.replace("dog", "Hunde").replace("cat", "Katze"))
    glossary = Glossary([("dog", "Hund"), ("cat", "Kater")])
    assert engine("The dog runs.", glossary=glossary).text == "The Hunde runs."
    assert len(engine.asked) == 1
    assert engine("The dog sees a cat.", glossary=glossary).text == "The Hunde sees a Kater."
    assert engine("CAT", glossary=glossary).text == "KATER"
    stubborn = Scripted(lambda _: "Die Katze rennt.")("The cat runs.", glossary=glossary)
    assert (stubborn.text, stubborn.kinds) == ("Die Katze rennt.", ["term"])


@pytest.mark.parametrize("engine", ["torch", "ctranslate2"])
def test_a_real_model_keeps_spans_and_tags(trained, engine, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    model, lines = (
        Translator.load(trained, engine=engine),
        ["The dog sees the cat.", "THE DOG SEES THE CAT."],
    )
    lines += ["The dog sees the <b>cat</b>.", "The dog sees %s at https://example.org/a."]
    plain, loud, tagged, marked = model.translate(lines, report=Events())
    assert loud == plain.upper() and re.sub("</?b>", "", tagged) == plain
    assert re.search(r"<b>\w+</b>", tagged) and not broken_kinds(lines[3], marked, [], None)


def test_the_commands_take_a_glossary_and_count_what_is_broken(trained, tmp_path):
    terms, pairs = tmp_path / "terms.csv", tmp_path / "pairs.tsv"
    terms.write_text("toy,en\nzorro,dog\n")
    pairs.write_text("dog\tzorro\nThe cat sees %s.\tMika %s videt.\n")
    done = amt(
        "translate", trained, "--glossary", terms, "--format=jsonl", stdin=b"dog\nThe cat sees %s."
    )
    first, second = map(json.loads, done.stdout.splitlines())
    assert (first["hypotheses"][0]["text"], first["warnings"]) == ("zorro", [])
    assert second["warnings"][0]["kind"] == "placeholder" and "Line 2:" in done.stderr
    for raw, count in ((False, 0), (True, 1)):
        flags = "--test", pairs, "--glossary", terms, "--json", "--html", tmp_path / "page.html"
        [system] = json.loads(amt("eval", trained, *flags, *["--raw"] * raw).stdout)["systems"]
        assert (system["raw"], system["terms"]) == (raw, {"expected": 1, "found": 1 - count})
        assert system["broken"] == {"numbers": 0, "placeholders": count, "tags": 0, "terms": count}
    assert "Missing terms" in (tmp_path / "page.html").read_text()
    assert (
        evaluate(trained, pairs, glossary={"dog": "zorro"}, report=Events())["terms"]["found"] == 1
    )
    terms.write_text("dog,zorro\ncat,\n")
    assert "terms.csv, line 2" in amt("translate", trained, "--glossary", terms, status=2).stderr
    with pytest.raises(InputError, match="glossary"):
        Translator.load(trained).translate(["dog"], glossary={"dog": 1})


@pytest.mark.parametrize(
    ("output", "kinds"),
    [
        ("<b>%s</b> hat 1.000 %d.", []),
        ("<b>%d</b> hat 1.000 %s.", ["placeholders"]),
        ("</b>%s<b> hat 100 %d.", ["numbers", "tags"]),
    ],
)
def test_what_counts_as_broken(output, kinds):
    assert broken_kinds("<b>%s</b> has 1,000 %d.", output, [], None) == kinds
