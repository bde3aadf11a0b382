import json

import pytest

from annotated_mt.config import CleaningConfig, DataConfig
from annotated_mt.corpus.cleaning import REASONS
from annotated_mt.corpus.corpus import open_corpus
from annotated_mt.corpus.survey import VERDICTS, survey_corpora
from annotated_mt.settings import load_config, parse_assignments
from tests.support import Events, amt, write_corpus

CASES = [
    ("A dog runs.", "Ein Hund läuft.", None),
    ("", "Nichts.", "empty"),
    ("word " * 300, "Wort " * 300, "too_long"),
    ("Yes.", "Das ist ein sehr viel längerer Satz, der etwas ganz anderes sagt.", "ratio"),
    ("Close the door.", "Close the door.", "copy"),
    ("A dog runs.", "Ein Hund läuft.", "duplicate"),
    ("A dog runs.", "Ein Hund rennt.", None),
    ("No.", "Auf gar keinen Fall.", None),
    (
        "The international community should strengthen environmental protection.",
        "国际社会应加强环保。",
        None,
    ),
    (
        "Thank you very much for your continued support and encouragement.",
        "ご支援に感謝します。",
        None,
    ),
    ("Yes.", "这是一个长得多的句子，它说的完全是另一回事，与原文无关。", "ratio"),
]


@pytest.fixture
def prefix(tmp_path):
    return write_corpus(tmp_path, [case[0] for case in CASES], [case[1] for case in CASES])


def verdicts(prefix, config):
    corpus = open_corpus(str(prefix), DataConfig(src="en", tgt="de"))
    return [VERDICTS[code] for code in survey_corpora([corpus], config, Events()).verdicts]


def test_each_pair_gets_its_reason(prefix):
    assert verdicts(prefix, CleaningConfig()) == [reason for _, _, reason in CASES]


@pytest.mark.parametrize("rule", [reason for reason, switch in REASONS.items() if switch])
def test_each_rule_can_be_switched_off(prefix, rule):
    config = load_config(None, parse_assignments([REASONS[rule]])).cleaning
    assert verdicts(prefix, config) == [None if why == rule else why for _, _, why in CASES]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [(label, None) for label in ("OK", "Status", "Microsoft Excel 97", "Acme Inc.", "東京")]
    + [(text, "copy") for text in ("The file could not be opened", "你好吗？", "東京" * 12)],
)
def test_a_short_copy_is_kept_unless_it_is_a_sentence(tmp_path, text, verdict):
    prefix = write_corpus(tmp_path, [text], [text])
    assert verdicts(prefix, CleaningConfig()) == [verdict]
    assert verdicts(prefix, CleaningConfig(short_copies=0)) == ["copy"]


def test_software_strings_keep_their_copies(corpora):
    assert verdicts(corpora / "libreoffice/train", CleaningConfig()).count("copy") < 10


def test_amt_data_counts_and_lists(prefix):
    command = ("data", prefix, "--src", "en", "--tgt", "de")
    facts = json.loads(amt(*command, "--json").stdout)
    assert (facts["read"], facts["kept"]) == (11, 5)
    dropped = {"malformed": 0, "empty": 1, "too_long": 1, "ratio": 2, "copy": 1, "duplicate": 1}
    assert facts["dropped"] == dropped | {"language": 0, "mismatch": 0}
    assert sum(row["source"] for row in facts["lengths"]) == 5

    kept = map(json.loads, amt(*command, "--pairs").stdout.splitlines())
    assert list(kept) == [
        {"source": a, "target": b, "score": None} for a, b, reason in CASES if not reason
    ]
    listed = map(json.loads, amt(*command, "--dropped").stdout.splitlines())
    expected = [(line, reason) for line, (_, _, reason) in enumerate(CASES, 1) if reason]
    assert [(pair["line"], pair["reason"]) for pair in listed] == expected


def test_text_can_not_command_the_terminal(tmp_path):
    prefix = write_corpus(tmp_path, ["\x1b[2J [bold]hi[/bold] {x}"], ["\x9b31m rot"])
    page = amt("data", prefix, "--src", "en", "--tgt", "de").stdout
    assert "\\x1b[2J [bold]hi[/bold] {x}" in page
    assert not {"\x1b", "\x9b"} & set(page)
