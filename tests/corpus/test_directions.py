"""Several languages and plain text, as far as they are read and mixed."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt import InputError
from annotated_mt.batching.mixture import MOST_REPEATS, Part, epoch_weights
from annotated_mt.config import CleaningConfig, Config, DataConfig, TokenizerConfig
from annotated_mt.corpus.directions import label, open_directions, read_directions
from annotated_mt.corpus.plain_text import clean_lines, open_text
from annotated_mt.corpus.survey import survey_corpora
from annotated_mt.events import silent
from annotated_mt.vocabulary.extension import with_tags
from annotated_mt.vocabulary.vocabulary import Vocabularies
from tests.support import Events, trained_vocabulary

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
        ("c", {"c.en": "dog\n", "c.cs": "pes\n"}, "en", r"none of .* \(en-de, en-fr\)"),
        ("a.txt,b.txt", {"a.txt": "dog\n", "b.txt": "Hund\n"}, "en", "languages in their names"),
        ("c.tsv", {"c.tsv": "dog\tHund\n"}, "en", "does not say which"),
        ("c.tsv", {"c.tsv": "source\ttarget\ndog\tHund\n"}, "en", "does not say which"),
        ("de.po", {"de.po": PO}, "en,cs", "does not say which"),
        ("c.tsv", {"c.tsv": "en\tcs\ndog\tpes\n"}, "en", "none of .* The columns are"),
        ("missing", {}, "en", "There is no file"),
    ],
)
def test_a_language_is_never_guessed(tmp_path, name, files, src, message):
    with pytest.raises(InputError, match=message):
        held(tmp_path, name, files, src)


@pytest.mark.parametrize("tgt", ["de,", "de,de", ",".join(f"l{n}" for n in range(101))])
def test_a_bad_list_is_refused(tgt):
    with pytest.raises(InputError, match=r"each language once|over the limit of 100"):
        Config.parse({"data": {"src": "en", "tgt": tgt}})


def test_the_same_pair_in_another_direction_is_no_duplicate(tmp_path):
    (tmp_path / "c.tsv").write_text("en\tde\tfr\nthe taxi\tTaxi\tTaxi\ndog\tHund\tchien\n")
    corpora = open_directions(str(tmp_path / "c.tsv"), DataConfig(src="en", tgt="de,fr"))
    assert survey_corpora(corpora * 2, CleaningConfig(), silent).kept.tolist() == [1] * 4 + [0] * 4


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=5), st.floats(1, 100))
def test_shares_follow_the_temperature_and_no_pair_is_left_out(sizes, temperature):
    parts = [Part(size, 0, ("en", str(n))) for n, size in enumerate(sizes)]
    weights = epoch_weights(parts, DataConfig(temperature=temperature))
    shown = [size * weight for size, weight in zip(sizes, weights, strict=True)]
    powers = [size ** (1 / temperature) for size in sizes]
    assert [n / sum(shown) for n in shown] == pytest.approx([p / sum(powers) for p in powers])
    assert min(weights) == 1


@pytest.mark.parametrize(("synthetic", "repeats"), [(100, 1), (1200, 3), (10**6, MOST_REPEATS)])
def test_real_pairs_are_repeated_up_to_their_share(synthetic, repeats):
    parts = [Part(60, 0), Part(40, 1), Part(synthetic, 0, (), True)]
    weights = epoch_weights(parts, DataConfig(real_share=0.2, weights=[1.0, 0.5]))
    assert weights == pytest.approx([repeats, repeats / 2, 1])


@pytest.fixture(scope="module", params=["bpe", "unigram"])
def tagged(request):
    config = TokenizerConfig(vocab_size=300, algorithm=request.param)
    own = trained_vocabulary(["<to:de> <to:fr> <synthetic> a b"] * 50, config, silent)
    return with_tags(Vocabularies(own, own), DataConfig(src="en", tgt="de,fr", synthetic=["x"]))


@given(st.lists(st.sampled_from(["<to:de>", "<to:fr>", "<synthetic>", " ", "▁"]) | st.text()))
def test_no_text_can_forge_a_tag(tagged, parts):
    tags = {*tagged.source.tags("de", True), *tagged.source.tags("fr")}
    [[first, *ids]] = tagged.towards("fr").source.encode([text := "".join(parts)])
    assert len(tags) == 3 and tags.isdisjoint(ids) and tags <= {*tagged.target.banned_ids()}
    assert tagged.source.table[first] == "<to:fr>"
    assert tagged.source.decode([first, *ids]) == text


def test_plain_text_is_cleaned_and_scored_lines_are_left_out(tmp_path):
    lines = ["Ein Hund.", "", "Ein Hund.", "x" * 1001, " Im Test. ", "Eine Katze."]
    (tmp_path / "news.de.gz").write_bytes(gzip.compress("\r\n".join(lines).encode()))
    text, events = open_text(str(tmp_path / "news.de.gz"), DataConfig(src="en", tgt="de")), Events()
    count, kept = clean_lines([text], CleaningConfig(), {"Im Test."}, events)
    assert (text.languages, count, [*kept]) == (("de",), 2, ["Ein Hund.", "Eine Katze."])
    assert "1 empty, 1 too_long, 1 duplicate, 1 in the validation or test set" in events.notes


def test_plain_text_needs_its_language(tmp_path):
    data = DataConfig(src="en", tgt="de")
    for name in ("a=b.txt", "pairs.de.tsv"):
        (tmp_path / name).write_text("Ein Hund.\n")
    assert open_text(f"de={tmp_path / 'a=b.txt'}", data).languages == ("de",)
    for name, message in (
        ("a=b.txt", "de=FILE"),
        ("pairs.de.tsv", "of pairs"),
        ("x.de", "no file"),
    ):
        with pytest.raises(InputError, match=message):
            open_text(str(tmp_path / name), data)
