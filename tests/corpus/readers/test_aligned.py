import gzip
import random
import re

import pytest

from annotated_mt import InputError
from annotated_mt.config import CleaningConfig, DataConfig
from annotated_mt.corpus.corpus import open_corpus
from annotated_mt.corpus.readers.synthetic import read_synthetic
from annotated_mt.corpus.survey import survey_corpora
from tests.support import Events, read_pairs, write_corpus


def like_translations(count):
    generator = random.Random(0)
    lengths = [generator.randint(5, 120) for _ in range(count)]
    sources = [f"{n} " + "a" * length for n, length in enumerate(lengths)]
    return sources, ["b" * int(length * generator.uniform(0.9, 1.4)) for length in lengths]


def warnings_for(name, tgt="de"):
    events = Events()
    survey_corpora(
        [open_corpus(str(name), DataConfig(src="en", tgt=tgt))], CleaningConfig(), events
    )
    return events.warnings


def named_line(message):
    return int(re.search(r"near line ([\d,]+)", message)[1].replace(",", ""))


def test_a_prefix_or_two_files_compressed_or_not(tmp_path):
    (tmp_path / "a,b.en").write_text("one\ntwo\n")
    (tmp_path / "a,b.de.gz").write_bytes(gzip.compress(b"eins\nzwei\n"))
    expected = [("one", "eins"), ("two", "zwei")]
    assert read_pairs(tmp_path / "a,b") == expected
    assert read_pairs(f"{tmp_path}/a,b.en,{tmp_path}/a,b.de.gz") == expected


def test_blank_lines_keep_their_place_except_at_the_end(tmp_path):
    prefix = write_corpus(tmp_path, ["a", "", "", "d", "", " ", ""], ["1", "2", "", "4", ""])
    assert read_pairs(prefix) == [("a", "1"), ("", "2"), ("", ""), ("d", "4")]


@pytest.mark.parametrize("side", [0, 1])
def test_unequal_files_are_refused_with_both_counts_and_the_place(tmp_path, side):
    sides = like_translations(1500)
    del sides[side][1203]
    with pytest.raises(InputError, match=r"1,500 .* 1,499") as error:
        read_pairs(write_corpus(tmp_path, *sides))
    assert abs(named_line(str(error.value)) - 1204) <= 8


@pytest.mark.parametrize(("lost", "restored"), [(1, 2000), (3, 2000), (1, 900)])
def test_sides_that_slip_out_of_step_get_a_warning(tmp_path, lost, restored):
    sources, targets = like_translations(2000)
    assert not warnings_for(write_corpus(tmp_path, sources, targets))
    shifted = targets[:700] + targets[700 + lost : restored] + ["x"] * lost + targets[restored:]
    warning = warnings_for(write_corpus(tmp_path, sources, shifted))
    assert abs(named_line(warning) - 701) <= 8
    if restored == len(sources):
        assert "to the end" in warning
    else:
        assert abs(int(re.search(r"to about line (\d+)", warning)[1]) - restored) <= 8


def test_a_slip_that_grows_is_not_said_to_be_over(tmp_path):
    sources, targets = like_translations(900)
    shifted = targets[:200] + targets[201:500] + targets[502:] + ["x"] * 3
    warning = warnings_for(write_corpus(tmp_path, sources, shifted))
    found = re.search(r"(\d+) to about line (\d+), by 1 line; .* (\d+) to the end, by 3", warning)
    assert [int(line) for line in found.groups()] == pytest.approx([201, 500, 500], abs=8)


@pytest.mark.parametrize(
    ("name", "tgt"), [("multi30k", "de"), ("multi30k", "fr"), ("pydocs", "zh")]
)
def test_real_corpora_raise_no_false_alarm(corpora, name, tgt):
    assert not warnings_for(corpora / name / "train", tgt)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("{0}/corpus", r"no file .*corpus\.fr\b.*corpus\.de, corpus\.en"),
        ("{0}/corpus.en,{0}/nothing", "/nothing .*SOURCE,TARGET"),
        ("{0}/corpus.en", r"prefix \S*/corpus,"),
        ("{0}/absent.csv", r"no file \S*absent\.csv\. "),
        ("{0}", r"corpus\.de, corpus\.en"),
    ],
)
def test_a_missing_file_is_named(tmp_path, name, message):
    write_corpus(tmp_path, ["a"], ["b"])
    with pytest.raises(InputError, match=message):
        read_pairs(name.format(tmp_path), tgt="fr")


def test_the_synthetic_splits_are_disjoint_and_reorder_and_agree():
    splits = [dict(pair[:2] for pair in read_synthetic(s)) for s in ("train", "valid", "test")]
    assert len({source for split in splits for source in split}) == sum(map(len, splits))
    plural_subject = [target for source, target in splits[0].items() if "old dogs see" in source]
    assert plural_subject
    assert all(re.search(r"[Bb]runoi vetoi .*m vident\.$", target) for target in plural_subject)


@pytest.mark.parametrize("side", [0, 1])
def test_a_pair_too_long_to_score_is_refused_by_its_line(tmp_path, side):
    sides = [["a" * 50_000, "b"], ["c" * 50_000, "d"]]
    sides[side][1] = "e" * 50_001
    corpus = open_corpus(str(write_corpus(tmp_path, *sides)), DataConfig(src="en", tgt="de"))
    with pytest.raises(InputError, match=r"corpus, line 2: .* limit of 50,000"):
        corpus.read_whole(Events())
