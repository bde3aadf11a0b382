"""What holds for every format of table: the same pairs, and columns found by their labels."""

import gzip
import json
import re

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from annotated_mt import InputError
from annotated_mt.config import DataConfig
from annotated_mt.corpus.corpus import open_corpus
from tests.corpus.readers.writers import PAIRS, delimited, tmx, unit, write
from tests.support import Events, read_pairs

endings = pytest.mark.parametrize(
    "ending", ["csv", "tsv", "json", "jsonl", "parquet", "xlsx", "tmx"]
)
awkward = st.sampled_from([*"\",;|\t\n'\\<&{[ 0aß猫😀\u2028\x85", "NA", '""'])
cells = st.lists(awkward, max_size=6).map(lambda parts: "".join(parts).strip()).filter(bool)


@endings
def test_every_form_gives_the_same_pairs(tmp_path, ending):
    path = write(tmp_path / f"pairs.{ending}", PAIRS)
    assert read_pairs(path) == PAIRS
    assert read_pairs(path, src="de", tgt="en") == [pair[::-1] for pair in PAIRS]
    assert read_pairs(path, src="x", tgt="y", columns="en,de") == PAIRS
    with pytest.raises(InputError, match=r"en and fr.* 1 'en', 2 'de'.*--columns"):
        read_pairs(path, tgt="fr")


@endings
@given(pairs=st.lists(st.tuples(cells, cells), min_size=1, max_size=5))
def test_any_text_survives_any_form(tmp_path, ending, pairs):
    if ending == "tsv":  # Such a cell can look exactly like two rows with a stray quote in each.
        assume(not any("\t" in cell and "\n" in cell for pair in pairs for cell in pair))
    assert read_pairs(write(tmp_path / f"pairs.{ending}", pairs)) == pairs


@endings
@given(cut=st.floats(0, 1), noise=st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path, ending, cut, noise):
    path = write(tmp_path / f"pairs.{ending}", PAIRS)
    content = path.read_bytes()
    at = int(cut * len(content))
    path.write_bytes(content[:at] + noise + content[at + 3 :])
    try:
        assert all(isinstance(side, str) for pair in read_pairs(path) for side in pair)
    except InputError as error:
        assert path.name in str(error)


@pytest.mark.parametrize("ending", ["csv", "tsv", "json", "jsonl", "tmx"])
def test_text_forms_may_be_utf16_with_crlf_and_gzipped(tmp_path, ending):
    text = write(tmp_path / f"clean.{ending}", PAIRS).read_text().replace("\n", "\r\n")
    (tmp_path / f"saved.{ending}.gz").write_bytes(gzip.compress(text.encode("utf-16")))
    assert read_pairs(tmp_path / f"saved.{ending}.gz") == PAIRS


@pytest.mark.parametrize(
    "header",
    [
        ("EN", "DE"),
        ("en-US", "de_DE"),
        (" English ", "German"),
        ("Englisch", "Deutsch"),
        ("English (US)", "German (Austria)"),
        ("eng_Latn", "deu_Latn"),
        ("text_en", "de_text"),
        ("source", "target"),
    ],
)
def test_columns_are_found_under_a_title_and_among_empty_rows(read, header):
    rows = [("My corpus",), ("Saved:", "Monday"), (), ("id", *header[::-1], "note")]
    for number, (source, target) in enumerate(PAIRS):
        rows += [(number, target, source, ""), ("", "", "", "")]
    events = Events()
    assert read("csv", "sep=;\n" + delimited(rows, delimiter=";"), report=events) == PAIRS
    assert "2 rows" in events.notes and "line 5" in events.notes


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("en-US,en-GB,de\ncolor,colour,Farbe\n", "en-GB,de"),
        ("1,colour,Farbe\n", "2,3"),
        ("A,B,C\nx,colour,Farbe\n", "B,C"),
        ("fr,it\ncolour,Farbe\n", "fr,it"),
    ],
)
def test_ambiguous_columns_are_listed_and_can_be_chosen(read, text, columns):
    with pytest.raises(InputError, match=rf"line 1: .*1 {text.split(',')[0]!r}.*--columns"):
        read("csv", text)
    assert read("csv", text, columns=columns) == [("colour", "Farbe")]


def test_a_row_with_a_cell_too_many_is_never_guessed_at(tmp_path):
    (tmp_path / "pairs.tsv").write_text("a\tA\nb\tB\tmore\nc\tC\n")
    corpus = open_corpus(str(tmp_path / "pairs.tsv"), DataConfig(src="en", tgt="de"))
    assert [pair.malformed for pair in corpus.pairs(Events())] == [False, True, False]
    with pytest.raises(InputError, match=r"line 2: .*quotes"):
        corpus.read_whole(Events())


@pytest.mark.parametrize("ending", ["tmx", "jsonl"])
@pytest.mark.parametrize(
    ("asked", "ours", "other"),
    [
        ("zh-CN", "zh_CN", "zh_TW"),
        ("zh-CN", "zh_Hans", "zh_Hant"),
        ("zho_Hant", "zh_HK", "zh_CN"),
        ("pt-BR", "PT_br", "pt_PT"),
        ("sr-Latn", "sr_Latn_RS", "sr_Cyrl"),
    ],
)
def test_a_region_or_script_is_respected_and_a_mixture_is_named(read, ending, asked, ours, other):
    records = [{"en": "a", other: "1"}, {"en": "b", ours: "2"}, {"en": "c", other: "3"}]
    text, events = "\n".join(map(json.dumps, records)), Events()
    if ending == "tmx":
        text = tmx("".join(unit(**record) for record in records))
    assert read(ending, text, tgt=asked, report=events) == [("b", "2")]
    assert "left out 2" in events.notes and not events.warnings
    assert len(read(ending, text, tgt=asked[:2], report=events)) == 3
    assert re.search(r"\(2 pairs\).*\(1 pair\).*--tgt", events.warnings)


@pytest.mark.parametrize(
    "header", ["en,pt-PT", "en-GB,pt_PT", "English,Portuguese (Portugal)", "en,European Portuguese"]
)
def test_a_column_of_another_region_is_not_taken(read, header):
    with pytest.raises(InputError, match="--columns"):
        read("csv", f"{header}\na,b\n", src="en-US", tgt="pt-BR")
    assert read("csv", f"{header},Portuguese (Brazil)\na,b,c\n", tgt="pt-BR") == [("a", "c")]
