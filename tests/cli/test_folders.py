"""Translating a folder, again and again."""

import pytest

from annotated_mt.cli.folder import Folder
from annotated_mt.documents.folder import LEDGER
from annotated_mt.documents.passage import Job
from annotated_mt.errors import InputError
from annotated_mt.report.review import ReviewQueue
from tests.support import amt
from tests.translation.answering import answering


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def read(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != LEDGER)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def update(source, output, tgt="de", kind=None):
    """Translate a folder into capitals, and return the texts that the model was asked for."""
    asked = []
    folder = Folder(source, output, kind, "")
    folder.translate(Job("", "en", tgt), answering(str.upper, asked), ReviewQueue(None, 0))
    return asked


def test_a_second_run_translates_what_changed_and_spares_what_people_wrote(tmp_path, capsys):
    output = tmp_path / "de"  # It is within the input, and must not be translated itself.
    names = ["same", "changed", "edited", "both", "deleted", "foreign"]
    write(tmp_path, {f"a/{name}.md": name for name in names})
    write(output, {"a/foreign.md": "Von Hand"})
    assert len(update(tmp_path, output)) == 5
    write(tmp_path, {"a/changed.md": "newer", "a/both.md": "newest", "a/same.md": "same"})
    write(output, {"a/edited.md": "Besser", "a/both.md": "Am besten"})
    (output / "a/deleted.md").unlink()
    with (output / LEDGER).open("a") as ledger:
        ledger.write("<<<<<<< HEAD\n[]\n")
    capsys.readouterr()
    assert update(tmp_path, output) == ["newer", "deleted"]
    texts = ["SAME", "NEWER", "Besser", "Am besten", "DELETED", "Von Hand"]
    assert read(output) == {f"a/{name}.md": text for name, text in zip(names, texts, strict=True)}
    warnings = capsys.readouterr().err
    assert [name for name in names if f"{name}.md" in warnings] == ["both", "foreign"]
    assert update(tmp_path, output) == []
    with pytest.raises(InputError, match="en to de"):
        update(tmp_path, output, tgt="fr")
    update(tmp_path, tmp_path / "fr", tgt="fr")
    assert read(tmp_path / "fr").keys() == read(output).keys()


def test_plain_text_is_translated_only_if_asked_for(tmp_path):
    write(tmp_path / "en", {"a.txt": "  one\n\ntwo\n", "b.md": "three"})
    assert update(tmp_path / "en", tmp_path / "de") == ["three"]
    update(tmp_path / "en", tmp_path / "de", kind="text")
    assert read(tmp_path / "de") == {"a.txt": "  ONE\n\nTWO\n", "b.md": "THREE"}


def test_the_command_goes_on_after_a_broken_file_and_uses_the_memory(trained, tmp_path):
    entry = 'msgid "The dog."\nmsgstr ""\n'
    files = {
        "a.html": "<!-- a",
        "b/c.po": entry,
        "d.md": "# The dog.\n",
        "logo.png": "",
        ".x/e.md": "",
    }
    write(tmp_path / "en", files)
    write(tmp_path, {"old.tsv": "The dog.\tWau.\n"})
    command = ["-i", "en", "-o", "new/toy", "--memory", "old.tsv", "--review", "new/review.csv"]
    done = amt("translate", trained, *command, status=2, cwd=tmp_path)
    assert all(name in done.stderr for name in ("a.html, line 1", "logo.png", ".x"))
    written = read(tmp_path / "new/toy")
    assert written.keys() == {"b/c.po", "d.md"} and written["d.md"] == "# Wau.\n"
    assert written["b/c.po"].endswith(entry.replace('""', '"Wau."'))
    assert (tmp_path / "new/review.csv").read_text().count("Wau.") == 2
