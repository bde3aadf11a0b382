"""What a run learns of its corpus for the stages, and its check that those don't lose."""

import pytest

from annotated_mt import Translator, train
from annotated_mt.run.usage import learn_usage, with_base_usage
from annotated_mt.storage.spec_files import load_spec
from annotated_mt.storage.usage import usage_by_unicode
from annotated_mt.translation.protect import casing
from tests.support import Events


def learned(pairs, languages=("xx", "yy")):
    return learn_usage(*zip(*pairs, strict=True), languages)


def test_marks_gaps_and_separators_come_from_the_corpus_and_not_from_the_languages_names():
    pairs = [("It costs 1.200,50. Why?", "价格是1,200.50。为什么？"), ("Go.", "走。")] * 5
    usage = learned(pairs, ("en", "de"))
    assert (usage.source.group, usage.source.decimal, usage.source.sentence_gap) == (".", ",", " ")
    assert (usage.target.group, usage.target.decimal, usage.target.sentence_gap) == (",", ".", "")
    assert usage.target.marks == {".": "。", "?": "？"}
    assert learned([("Why?", "Pourquoi ?")] * 5).target.marks == {"?": " ?"}


def test_where_the_corpus_says_too_little_unicode_decides():
    usage = learned([("It has 1.200 pages.", "Um 7.30 Uhr.")] * 4, ("en", "de"))
    assert (usage.source.group, usage.target.group, usage.target.decimal) == (",", ".", ",")
    assert usage_by_unicode("de-CH", "toy").source.decimal == "."


@pytest.mark.parametrize(("unended", "endings"), [(1, (".",)), (5, ("", "."))])
def test_a_missing_final_mark_is_usual_only_if_it_is_common(unended, endings):
    assert learned([("A dog runs.", "x")] * 19 + [("A dog", "x")] * unended).endings == endings


def test_casings_paragraphs_markup_and_last_words_are_counted():
    menus = learned([("Open Recent File", "x"), ("Set `a` to %s now.", "`a` gleich")] * 5)
    assert (menus.casings, menus.markup) == (("ordinary", "title"), ("code `",))
    assert not menus.has_paragraphs
    assert learned([("It is cold. Go in.", "x")] * 3 + [("Go.", "x")]).has_paragraphs
    spanish = [("Vamos al mar.", "x"), ("Lo sabe el Sr. Gil y el Sr.", "x")] * 3
    assert "Sr" not in learned(spanish, ("es", "en")).last_words
    assert learned([("Let us wait a sec.", "x")] * 3, ("en", "de")).last_words == ("sec",)


def test_a_fine_tuned_model_still_knows_what_its_base_knew():
    base = learned([("Où ?", "Where?")] * 5, ("fr", "en"))
    menus = learned([("Ouvrir", "Open")] * 5, ("French", "en"))
    tuned = with_base_usage(menus, [base])
    assert set(tuned.characters) == set("Où ?Ouvrir") and tuned.endings == ("", "?")
    assert with_base_usage(menus, [usage_by_unicode("fr", "en")]).characters is None


def test_a_model_knows_the_characters_of_its_sources_alone(trained, toy):
    sources, targets = (set((toy / f"train.{side}").read_text()) for side in ("en", "toy"))
    source, target = load_spec(trained / "model").vocabularies
    only_in_targets = (targets - sources) & target.alphabet
    assert only_in_targets and source.alphabet.isdisjoint(only_in_targets)
    assert set(filter(str.islower, sources)) <= source.alphabet


def test_a_stage_that_loses_is_turned_off_for_that_model_alone(trained, toy, tmp_path, monkeypatch):
    monkeypatch.setattr(casing, "to_ordinary_case", lambda text, *_: (text, "capitals"))
    for side in ("en", "toy"):
        lines = (toy / f"train.{side}").read_text().splitlines(keepends=True)
        (tmp_path / f"valid.{side}").write_text("".join(lines[:100]))
    data = {"data.train": str(toy / "test"), "data.valid": str(tmp_path / "valid")}
    start = {"training.init": str(trained), "training.steps": 1, "training.replay": 0.0}
    summary = train(out=tmp_path / "run", settings=data | start, report=(events := Events()))
    [result] = summary["guard"].values()
    assert result["skipped"] == ["case"] and result["bleu"] > result["raw_bleu"] - 1
    assert "title case is turned off" in str(events.warnings)
    for run, is_spoiled in ((tmp_path / "run", False), (trained, True)):
        [translation] = Translator.load(run).translate(["The dog sees the cat."], report=Events())
        assert translation.isupper() == is_spoiled
