import json

import pytest

from annotated_mt import train
from annotated_mt.corpus.residue import Residue
from annotated_mt.evaluation.caveats import find_caveats
from tests.support import Events, amt, read_pairs, write_corpus


def warnings(*pairs):
    residue = Residue()
    for line, pair in enumerate(pairs, start=1):
        residue.see(line, *pair)
    return "\n".join(residue.warnings("file", "pairs"))


@pytest.mark.parametrize(
    "text", ["it &apos;s", "Stra&szlig;e", "a&#39;b", "&#x27;", "T @-@ shirt", "un@@ fair", "▁a"]
)
def test_entities_and_marks(text):
    assert "1 of the 2 pairs hold entities" in warnings(("a", "b"), ("c", text))


@pytest.mark.parametrize(
    "text",
    [
        '<seg id="1">A dog',
        "<b>A</b> dog",
        "A<br>dog",
        "00:00:01,000 --> 00:00:02,000",
        'msgstr "Hund"',
        "dog ||| Hund",
        '{"text": "dog"}',
        "[a dog](https://example.org)",
    ],
)
def test_markup_in_a_scored_file(text):
    [warning] = find_caveats([("ref", ["A dog"]), ("hyp", [text])], 1, "13a")
    assert warning.startswith("hyp: 1 of the 1 lines hold markup")


@pytest.mark.parametrize("text", ["R&D; AT&T", "a < b and c > d", "me@example.org", "<none>", "@@"])
def test_plain_text_raises_no_alarm(text):
    assert not warnings((text, text))


def test_amt_data_and_training_tell_the_user(tmp_path, tiny):
    prefix = write_corpus(tmp_path, ["a &amp; b", "c", "d"], ["e &amp; f", "g @-@ h", "i"])
    facts = json.loads(amt("data", prefix, "--src", "en", "--tgt", "de", "--json").stdout)
    assert "2 of the 3 pairs hold entities" in facts["warnings"][0]
    files = {"data.tgt": "de", "data.train": str(prefix), "data.valid": str(prefix)}
    events = Events()
    train(out=tmp_path / "run", settings=tiny | files | {"training.steps": 1}, report=events)
    assert events.warnings.count("2 of the 3 pairs hold entities") == 2


def test_real_text(corpora):
    assert "6 of the 8 pairs" in warnings(*read_pairs(corpora / "typed/escaped"))
    assert "hold markup" in warnings(*read_pairs(corpora / "markup/val"))
    for name, src in (("multi30k", "de"), ("tatoeba", "de"), ("kftt", "ja")):
        assert not warnings(*read_pairs(corpora / name / "val", src=src, tgt="en"))
