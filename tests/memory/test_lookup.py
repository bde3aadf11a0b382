"""Reading a memory, and finding its exact and near matches."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt.config import DataConfig
from annotated_mt.errors import InputError
from annotated_mt.events import silent
from annotated_mt.memory import index
from annotated_mt.memory.index import SourceIndex
from annotated_mt.memory.reading import read_memory
from tests.translation.scripted import VOCABULARY

EN_DE = DataConfig(src="en", tgt="de")
HEADER = 'msgid ""\nmsgstr "Language: de\\n"\n'


def test_the_earlier_memory_wins_and_within_one_an_entry_without_context(tmp_path):
    (tmp_path / "a.tsv").write_text("Open\tAuf\nCafe\u0301 au  lait\tMilchkaffee\n")
    (tmp_path / "b.po").write_text(
        f'{HEADER}msgid "Open"\nmsgstr "Öffnen"\nmsgctxt "month"\nmsgid "May"\nmsgstr "Mai"\n'
        'msgid "May"\nmsgstr "Darf"\n#, fuzzy\nmsgid "Close"\nmsgstr "Nah"\n'
    )
    table, catalogue = tmp_path / "a.tsv", str(tmp_path / "b.po")
    memory = read_memory([table, catalogue, ("May", "Kann"), ("Cut", "Schnitt")], EN_DE, silent)
    texts = ["Open", " Café au lait", "May", "Cut", "Close", "open"]
    expected = ["Auf", "Milchkaffee", "Darf", "Schnitt", None, None]
    assert list(map(memory.exact_match, texts)) == expected
    assert memory.match_in_context(None, "Open", None).target == "Auf"
    assert read_memory([catalogue, table], EN_DE, silent).exact_match("Open") == "Öffnen"
    backwards = read_memory(catalogue, DataConfig(src="de", tgt="en"), silent)
    assert backwards.exact_match("Öffnen") == "Open"
    assert backwards.match_in_context(None, "Open", None) is None


@pytest.mark.parametrize("given", [3, [("a", "b", "c")], [("a", None)], b"old.po", "absent.po"])
def test_what_is_no_memory_is_refused(given):
    with pytest.raises(InputError):
        read_memory(given, EN_DE, silent)


texts = st.lists(st.sampled_from("abcdefgh"), min_size=1, max_size=5).map(" ".join)


@given(sources=st.lists(texts, min_size=1, max_size=30), text=texts)
def test_near_matches_are_those_that_comparing_with_every_source_finds(sources, text):
    def weight(words):
        counts = (sum(word in source for source in sources) for word in words)
        return sum(math.log((len(sources) + index.PRIOR_SOURCES) / (n + 0.5)) for n in counts)

    words = set(text.split())
    similarities = [
        2 * weight(words & set(source.split())) / (weight(words) + weight(set(source.split())))
        for source in sources
    ]
    matches = SourceIndex(sources).near_matches(text)
    found = [match.similarity for match in matches]
    assert found == pytest.approx([similarities[match.number] for match in matches])
    best = sorted((each for each in similarities if each >= index.LEAST_SIMILARITY), reverse=True)
    assert found[: index.BEST_OVERALL] == pytest.approx(best[: index.BEST_OVERALL])


def test_a_source_of_frequent_words_is_found_among_many_others(monkeypatch):
    monkeypatch.setattr(index, "CANDIDATES_PER_STEM", 4)
    sources = [*(f"a {n}" for n in range(50)), *(f"a b {n} {n + 50}" for n in range(50)), "b a"]
    assert SourceIndex(sources).near_matches("a b")[0].number == 100


def test_only_the_pieces_that_translate_a_shared_word_are_relevant():
    german = {"one": "dog", "two": "cat", "three": "boy", "four": "hat"}
    pairs = [(f"{a} {b}", f"{german[b]} {german[a]}") for a in german for b in german if a != b]
    memory = read_memory(pairs, EN_DE, silent)
    match = next(each for each in memory.index.near_matches("one five") if each.number == 0)
    target, dog, cat = VOCABULARY.encode(["cat dog", "dog", "cat"])
    [relevance] = memory.alignment(VOCABULARY).relevances([match], [target])
    assert relevance[dog[-2]] > 0.6 > 0.2 > relevance[cat[-2]]
