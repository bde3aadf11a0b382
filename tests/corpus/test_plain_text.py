import gzip

import pytest

from annotated_mt import InputError
from annotated_mt.config import CleaningConfig, DataConfig
from annotated_mt.corpus.plain_text import clean_lines, open_text
from tests.support import Events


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
        ("pairs.de.tsv", r"pairs\.de\.tsv .*plain text"),
        ("x.de", r"x\.de\b.*saved file"),
    ):
        with pytest.raises(InputError, match=message):
            open_text(str(tmp_path / name), data)
