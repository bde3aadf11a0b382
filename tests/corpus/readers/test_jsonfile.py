import json

import pytest

from annotated_mt import InputError
from annotated_mt.config import DataConfig
from annotated_mt.corpus.corpus import open_corpus
from annotated_mt.formats import jsonfile
from annotated_mt.formats.limits import MAX_TEXT
from tests.corpus.readers.writers import PAIRS, RECORDS
from tests.support import Events


@pytest.mark.parametrize(
    "document",
    [
        [{"id": 1, "translation": record} for record in RECORDS],
        {"version": 2, "data": RECORDS},
        {"en": [a for a, _ in PAIRS], "de": [b for _, b in PAIRS]},
        {key: {n: record[key] for n, record in enumerate(RECORDS)} for key in ("en", "de")},
        {"columns": ["de", "en"], "data": [pair[::-1] for pair in PAIRS]},
        dict(enumerate(RECORDS)),
        PAIRS,
    ],
)
def test_json_layouts(read, document):
    assert read("json", json.dumps(document)) == PAIRS


def test_json_lines_keep_numbers_as_written_and_missing_sides_are_empty(read):
    text = '{"de": "x"}\n{"en": 1.50, "de": NaN}\n\n\ufeff{"DE": 1e3, "EN": "a\tb"}\n'
    assert read("jsonl", text) == [("", "x"), ("1.50", ""), ("a\tb", "1e3")]


@pytest.mark.parametrize("number", ["1e3", "1.50", "0.00000001", "1.5e1", "007", "NaN", "1" * 5000])
def test_a_json_number_that_would_be_rewritten_is_refused(read, number):
    first = '{"en": 1984, "de": "007", "score": 0.50}'
    assert read("json", f"[{first}]") == [("1984", "007")]
    with pytest.raises(InputError, match=r"pairs\.json, line 2: "):
        read("json", f'[{first},\n{{"en": "a", "de": {number}}}]')


def test_json_records_may_follow_each_other_over_several_lines(read):
    text = "".join(json.dumps(record, indent=2) for record in RECORDS)
    assert read("json", text) == PAIRS
    with pytest.raises(InputError, match=r"pairs\.jsonl, line 1: .*ending \.json\b"):
        read("jsonl", text)


def test_json_lines_may_be_rows_or_one_array(read):
    assert read("jsonl", "\n".join(map(json.dumps, PAIRS))) == PAIRS
    assert read("jsonl", json.dumps(RECORDS)) == PAIRS


def test_a_json_array_is_streamed_with_its_lines_and_must_end(tmp_path):
    (tmp_path / "pairs.json").write_text(json.dumps(RECORDS, indent=1).removesuffix("]"))
    corpus = open_corpus(str(tmp_path / "pairs.json"), DataConfig(src="en", tgt="de"))
    pairs = corpus.pairs(Events())
    assert [next(pairs).line for _ in RECORDS] == [2, 6, 10, 14, 18, 22]
    with pytest.raises(InputError, match=r"pairs\.json, line 26: "):
        next(pairs)


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: {"data": x}])
def test_json_is_read_across_chunks(read, wrap):
    records = [
        {"en": f"{n} " + "é" * (n % 900), "de": "x" * (150_000 * (n == 9))} for n in range(999)
    ]
    pairs = [(record["en"].strip(), record["de"]) for record in records]
    assert read("json", json.dumps(wrap(records), indent=1)) == pairs


BAD_RECORDS = {
    "no comma": '{"en": "a" "de": "b"}',
    "open string": '{"en": "a", "de": "b}',
    "repeated key": '{"en": "a", "en": "b", "de": "c"}',
    "list": '{"en": ["a"], "de": "b"}',
    "half a character": '{"en": "\\ud800", "de": "b"}',
    "no record": '"a"',
    "deep object": '{"a":' * 150 + "1" + "}" * 150,
    "deep array": "[" * 200_000,
    "long text": json.dumps({"en": "a" * (MAX_TEXT + 1), "de": "b"}),
}


@pytest.mark.parametrize("ending", ["json", "jsonl"])
@pytest.mark.parametrize("fault", BAD_RECORDS)
def test_bad_json_is_refused_at_its_line(read, ending, fault):
    with pytest.raises(InputError, match=rf"pairs\.{ending}, line 2: "):
        read(ending, f'{{"en": "a", "de": "b"}}\n{BAD_RECORDS[fault]}')


def test_an_oversized_json_value_is_refused(read, monkeypatch):
    monkeypatch.setattr(jsonfile, "MAX_JSON_VALUE", 100_000)
    with pytest.raises(InputError, match=r"pairs\.json, line 1: .*JSON Lines"):
        read("json", json.dumps({"data": RECORDS * 5000}))
