"""Several languages, as far as they are read and mixed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt import InputError
from annotated_mt.batching.mixture import MOST_REPEATS, CorpusPart, epoch_weights
from annotated_mt.config import CleaningConfig, Config, DataConfig
from annotated_mt.corpus.directions import label, open_directions, read_directions
from annotated_mt.corpus.survey import survey_corpora
from annotated_mt.events import silent

DE, FR = {"en-de": [("dog", "Hund")]}, {"en-fr": [("dog", "chien")]}
PO = 'msgid ""\nmsgstr "Language: de\\n"\n\nmsgid "dog"\nmsgstr "Hund"\n'
SIDES = {"c.en": "dog\n", "c.de": "Hund\n", "c.fr": "chien\n"}


def held(folder, name, files, src="en", tgt="de,fr"):
    for file, text in files.items():
        (folder / file).write_text(text)
    name = ",".join(str(folder / part) for part in name.split(","))
    return {
        label(corpus.languages): [pair[:2] for pair in read_directions([corpus], silent)]
        for corpus in open_directions(name, DataConfig(src=src, tgt=tgt))
    }


@pytest.mark.parametrize(
    ("name", "files", "expected"),
    [
        ("c", SIDES, DE | FR),
        ("c", {"c.en": "dog\n", "c.fr": "chien\n"}, FR),
        ("c.fr,c.en", SIDES, FR),
        ("c.tsv", {"c.tsv": "French\tEnglish\tGerman\nchien\tdog\tHund\n"}, DE | FR),
        ("c.csv", {"c.csv": "en,cs,de\ndog,pes,Hund\n"}, DE),
        ("c.en-fr.tsv", {"c.en-fr.tsv": "dog\tchien\n"}, FR),
        ("c.jsonl", {"c.jsonl": '{"en":"dog","de":"Hund"}\n{"en":"dog","fr":"chien"}\n'}, DE | FR),
        ("de.po", {"de.po": PO}, DE),
    ],
)
def test_a_data_gives_the_directions_that_it_holds(tmp_path, name, files, expected):
    assert held(tmp_path, name, files) == expected


def test_no_language_is_translated_into_itself(tmp_path):
    assert held(tmp_path, "c", SIDES, "en,de", "de,en") == DE | {"de-en": [("Hund", "dog")]}


@pytest.mark.parametrize(
    ("name", "files", "src", "message"),
    [
        ("c", {"c.en": "dog\n", "c.cs": "pes\n"}, "en", r"en-de, en-fr"),
        ("a.txt,b.txt", {"a.txt": "dog\n", "b.txt": "Hund\n"}, "en", r"a\.en,b\.de"),
        ("c.tsv", {"c.tsv": "dog\tHund\n"}, "en", r"c\.tsv .*corpus\.en-de\.tsv"),
        ("c.tsv", {"c.tsv": "source\ttarget\ndog\tHund\n"}, "en", r"c\.tsv .*corpus\.en-de\.tsv"),
        ("de.po", {"de.po": PO}, "en,cs", r"de\.po .*in its name"),
        ("c.tsv", {"c.tsv": "en\tcs\ndog\tpes\n"}, "en", r"c\.tsv, line 1: .*--columns"),
        ("missing", {}, "en", r"missing\.en"),
    ],
)
def test_a_language_is_never_guessed(tmp_path, name, files, src, message):
    with pytest.raises(InputError, match=message):
        held(tmp_path, name, files, src)


@pytest.mark.parametrize("tgt", ["de,", "de,de", ",".join(f"l{n}" for n in range(101))])
def test_a_bad_list_is_refused(tgt):
    with pytest.raises(InputError, match=r"de,fr|100"):
        Config.parse({"data": {"src": "en", "tgt": tgt}})


def test_the_same_pair_in_another_direction_is_no_duplicate(tmp_path):
    (tmp_path / "c.tsv").write_text("en\tde\tfr\nthe taxi\tTaxi\tTaxi\ndog\tHund\tchien\n")
    corpora = open_directions(str(tmp_path / "c.tsv"), DataConfig(src="en", tgt="de,fr"))
    assert survey_corpora(corpora * 2, CleaningConfig(), silent).kept.tolist() == [1] * 4 + [0] * 4


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=5), st.floats(1, 100))
def test_shares_follow_the_temperature_and_no_pair_is_left_out(sizes, temperature):
    parts = [CorpusPart(size, 0, ("en", str(n))) for n, size in enumerate(sizes)]
    weights = epoch_weights(parts, DataConfig(temperature=temperature))
    shown = [size * weight for size, weight in zip(sizes, weights, strict=True)]
    powers = [size ** (1 / temperature) for size in sizes]
    assert [n / sum(shown) for n in shown] == pytest.approx([p / sum(powers) for p in powers])
    assert min(weights) == 1


@pytest.mark.parametrize(("synthetic", "repeats"), [(100, 1), (1200, 3), (10**6, MOST_REPEATS)])
def test_real_pairs_are_repeated_up_to_their_share(synthetic, repeats):
    parts = [CorpusPart(60, 0), CorpusPart(40, 1), CorpusPart(synthetic, 0, (), True)]
    weights = epoch_weights(parts, DataConfig(real_share=0.2, weights=[1.0, 0.5]))
    assert weights == pytest.approx([repeats, repeats / 2, 1])
