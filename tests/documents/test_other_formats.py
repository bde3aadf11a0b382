"""Files that must not be translated line by line, and files that only look a little like them."""

import pytest

from annotated_mt import InputError
from annotated_mt.documents.other_formats import refuse_other_format
from annotated_mt.documents.reading import format_of


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("a.json", "{}", "JSON.*--as text"),
        ("a.docx", "PK", "office.*--as text"),
        ("a.txt", '\ufeff{\n  "title": "A dog"\n}', "JSON"),
        ("a", '<resources>\n  <string name="a">A dog</string>', "XML"),
        ("a.txt", '<?xml version="1.0"?>\n<xliff>', "--as xliff"),
        ("a.php", "<!DOCTYPE html>\n<p>", "--as html"),
        ("a.txt", "1\r\n00:00:01,000 --> 00:00:02,000\r\n", "--as srt"),
        ("a.txt", '# A comment\n\nmsgid ""\n', "--as po"),
    ],
)
def test_another_format_is_refused_with_a_way_out(tmp_path, name, text, advice):
    (tmp_path / name).write_text(text, "utf-8")
    with pytest.raises(InputError, match=advice):
        refuse_other_format(tmp_path / name, "")


@pytest.mark.parametrize(
    "text", ["", "<b>Bold</b> words\n<i>More</i>", "{name} is here", '["Hi"] he said', "1\n2\n"]
)
def test_lines_that_start_with_markup_are_text(tmp_path, text):
    (tmp_path / "a.en").write_text(text)
    refuse_other_format(tmp_path / "a.en", "")


def test_each_ending_names_its_format(tmp_path):
    endings = [".sdlxliff", ".mqxliff", ".markdown", ".MDX", ".xhtml"]
    formats = [format_of(tmp_path / f"a{ending}") for ending in endings]
    assert formats == ["xliff", "xliff", "markdown", "markdown", "html"]
