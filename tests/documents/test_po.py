"""Translated catalogues, read back by Babel and checked by msgfmt."""

import io
import re
import shutil
import subprocess

import pytest
from babel.messages.pofile import read_po
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt import InputError
from tests.documents.helpers import nasty, prose, shout, squeezed, translated, warned

PO = r"""# A comment.
msgid ""
msgstr ""
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#: a.c:1
#, c-format
msgctxt "menu"
msgid "  _Open %s\n"
msgstr ""

#, c-format
msgid "one file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""
"""


def msgfmt(text):
    if not shutil.which("msgfmt"):
        pytest.skip("needs msgfmt, as from `apt-get install gettext`")
    command = ["msgfmt", "--check-format", "--use-fuzzy", "-o", "-", "-"]
    done = subprocess.run(command, input=text.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr.decode() + text


def test_a_template_gets_the_targets_header_plurals_and_fuzzy_marks():
    asked = []
    text = translated(PO, "po", shout, tgt="ru", asked=asked)
    catalogue = read_po(io.StringIO(text))
    _, opening, files = catalogue
    assert asked == ["Open <x1/>", "<x1/> files"]
    assert (str(catalogue.locale), catalogue.num_plurals) == ("ru", 3)
    assert (opening.string, opening.context, opening.flags) == (
        "  _OPEN %s\n",
        "menu",
        {"fuzzy", "c-format", "python-format"},
    )
    assert files.string == ("%d FILES",) * 3  # In Russian, the first form is also that of 21.
    assert text.startswith("# A comment.") and "#: a.c:1" in text
    assert translated(text, "po", lambda _: "other", tgt="ru") == text
    msgfmt(text)


DIRECTIVES = {
    "c": ["%s", "%5.2f", "%%"],
    "python": ["%(a)s", "%(b)d"],
    "python-brace": ["{a}", "{0}"],
}


@given(st.sampled_from(list(DIRECTIVES)), st.data(), nasty)
def test_any_message_comes_back_and_any_translation_passes_msgfmt(language, data, answer):
    parts = prose | st.sampled_from([*DIRECTIVES[language], "\n", "\t", "  ", "\\", "word"])
    message = data.draw(st.lists(parts, min_size=1, max_size=6).map(" ".join))
    quoted = (
        message.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("\t", "\\t")
    )
    text = f'#, {language}-format\nmsgid "{quoted}"\nmsgstr ""\n'
    [_, same] = read_po(io.StringIO(translated(text, "po")))
    assert squeezed(same.string) == squeezed(message)
    assert same.string.count("\n") == message.count("\n")
    msgfmt(translated(text, "po", answer))


def translations(text, answer, tgt="de"):
    """The msgstr of each entry, as Babel reads it."""
    _, *messages = read_po(io.StringIO(translated(text, "po", answer, tgt=tgt)))
    return [message.string for message in messages]


def test_an_entry_with_other_directives_stays_empty_and_is_named_in_a_warning():
    assert translations(PO, lambda _: "50% nur") == ["", ("", "")]
    assert ('line 10 ("_Open %s")', "placeholder") in warned(PO, "po", lambda _: "50% nur")


@pytest.mark.parametrize(
    ("tgt", "forms"),
    [("de", ["ONE FILE", "%d FILES"]), ("ru", ["%d FILES"] * 3), ("zh", ["%d FILES"])],
)
def test_a_singular_without_its_number_is_used_only_for_one_thing(tgt, forms):
    text = translated(PO, "po", shout, tgt=tgt)
    assert re.findall(r'msgstr\[\d\] "(.*)"', text) == forms
    msgfmt(text)


@pytest.mark.parametrize(
    ("original", "seen", "answer", "expected"),
    [
        ("E&xit", "Exit", "Zum Text", "Zum Te&xt"),
        ("_File", "File", "Datei", "_Datei"),
        ("~Open", "Open", "Sofort ~laden", "S~ofort laden"),
        ("&File:", "File:", "文件：", "文件(&F)："),
        ("Call AT&T", "Call AT&T", "AT&T anrufen", "AT&T anrufen"),
    ],
)
def test_an_accelerator_is_hidden_from_the_model_and_put_back(original, seen, answer, expected):
    assert translations(f'msgid "{original}"\nmsgstr ""\n', {seen: answer}.get) == [expected]


def test_only_the_lines_of_new_translations_change():
    header = translated('msgid ""\nmsgstr ""\n', "po")
    done = '\nmsgid   "Do"\n  "ne"\nmsgstr "F\\145rtig"\n\n#~ msgid "Gone"\n#~ msgstr "Weg"\n'
    new = '\n#: a.c:1\n#| msgid "Old"\nmsgid "\\033[1mNew\\033[0m"\nmsgstr ""\n'
    filled = new.replace('#| msgid "Old"', "#, fuzzy").replace('""', '"\\033[1mNEW\\033[0m"')
    filled = filled.replace("#:", "# amt: from the model, confidence 1.00\n#:")
    assert translated(header + done + new, "po", shout) == header + done + filled


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('msgid "a"\nmsgstr "b\n', "file, line 2: .*msgfmt"),
        ('\nmsgid ""\nmsgstr "Language: fr\\n"\n', r"file, line 2: .*\bfr\b"),
        ("# Only a comment.\n", "file, line 1: "),
    ],
)
def test_a_broken_or_foreign_catalogue_is_refused_at_its_line(text, message):
    with pytest.raises(InputError, match=message):
        translated(text, "po")


def test_a_real_catalogue_that_is_translated_stays(corpora):
    text = (corpora / "files/django-plurals.en-de.po").read_text("utf-8")
    assert translated(text, "po", shout) == text


@pytest.mark.parametrize(
    ("original", "seen", "expected"),
    [
        ("Call :py:func:`go` or ``a b``", "Call <x1/> or <x2/>", "CALL :py:func:`go` OR ``a b``"),
        ("See :ref:`the start <top>`.", "See <g1>the start</g1>.", "SEE :ref:`THE START <top>`."),
        (
            "On `our page <http://a>`_ now",
            "On <g1>our page</g1> now",
            "ON `OUR PAGE <http://a>`_ NOW",
        ),
        ("Like this::", "Like this:", "LIKE THIS::"),
        ("{% if a %}Yes{% endif %}", "Yes", "{% if a %}YES{% endif %}"),
    ],
)
def test_the_markup_of_sphinx_and_of_templates_stays(original, seen, expected):
    asked = []
    text = translated(f'msgid "{original}"\nmsgstr ""\n', "po", str.upper, asked=asked)
    assert asked == [seen] and f'msgstr "{expected}"' in text


def test_a_role_stays_a_role_or_its_entry_stays_empty():
    text = 'msgid "Use :mod:`os` now"\nmsgstr ""\n'
    assert translations(text, lambda text: text.upper().replace(" ", "")) == [
        r"USE\ :mod:`os`\ NOW"
    ]
    assert translations(text, lambda text: f"*{text}*") == [""]
    assert warned(text, "po", lambda text: f"*{text}*")[0][1] == "untranslated"


@pytest.mark.parametrize(
    ("charset", "escaped", "word"),
    [("ISO-8859-1", r"T\374r", "Tür"), ("Shift_JIS", r"\203A", "ア")],
)
def test_escaped_bytes_keep_their_meaning_in_utf8(charset, escaped, word):
    header = f'msgid ""\nmsgstr "Content-Type: text/plain; charset={charset}\\n"\n'
    entries = 'msgid "Door"\nmsgstr "@ \\\\374"\n\n#~ msgid "Gate"\n#~ msgstr "@"\n'
    text = translated(header + entries.replace("@", escaped), "po")
    assert "charset=UTF-8" in text and text.endswith(entries.replace("@", word))
