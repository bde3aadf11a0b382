"""The PO parser and writer, checked against gettext's own compiler."""

import gettext
import io
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotated_mt import InputError
from annotated_mt.formats.po import parse_po, plural_function, statement_lines
from tests.support import read_pairs

needs_msgfmt = pytest.mark.skipif(
    not shutil.which("msgfmt"), reason="needs msgfmt, as from `apt-get install gettext`"
)


def header(charset="UTF-8"):
    return ['msgid ""', f'msgstr "Language: de\\nContent-Type: text/plain; charset={charset}\\n"']


def compiled(lines):
    """The translations that a program would get from these lines, or None if msgfmt refuses."""
    text = "\n".join(lines) + "\n"
    done = subprocess.run(["msgfmt", "-o", "-", "-"], input=text.encode(), capture_output=True)
    return None if done.returncode else gettext.GNUTranslations(io.BytesIO(done.stdout))


def with_translations(strings, charset="UTF-8"):
    """A catalogue of these escaped strings. Brackets keep msgfmt from minding a final `\\n`."""
    entries = (f'msgid "{number}"\nmsgstr "<{string}>"' for number, string in enumerate(strings))
    return [*header(charset), *"\n".join(entries).split("\n")]


def assert_read_as_by_msgfmt(lines):
    expected = compiled(lines)
    entries = parse_po(lines, "a.po").entries
    assert entries
    for entry in entries:
        assert entry.strings["msgstr"] == expected.gettext(entry.strings["msgid"])


# No digit or letter up to f follows an escape here, since that would make another escape of it.
ESCAPES = [rf"\{letter}" for letter in 'abfnrtv"\\']
ESCAPES += [r"\033", r"\33", r"\7", r"\1011", r"\x1b", r"\x7", r"\x0041", r"\303\274", r"\xc3\xa9"]
ESCAPES += ['\\303"\n"\\274', '\\1"\n"2', r"\\033", "[m", " ", "猫"]
escaped_strings = st.lists(st.sampled_from(ESCAPES), min_size=1, max_size=6).map("".join)


@needs_msgfmt
@settings(max_examples=15)
@given(st.lists(escaped_strings, max_size=10))
def test_escapes_mean_what_they_mean_to_gettext(strings):
    assert_read_as_by_msgfmt(with_translations([*ESCAPES, *strings]))


@needs_msgfmt
@pytest.mark.parametrize("charset", ["ISO-8859-1", "KOI8-R", "EUC-JP"])
def test_an_escaped_byte_is_in_the_charset_of_the_header(charset):
    assert_read_as_by_msgfmt(with_translations([r"T\306\374r"], charset))


def test_a_corpus_gets_the_characters_of_escapes(tmp_path):
    (tmp_path / "a.po").write_text('msgid "a \\033[1mb"\nmsgstr "gr\\303\\274n"\n')
    assert read_pairs(tmp_path / "a.po") == [("a \x1b[1mb", "grün")]


# gettext ends a string at a NUL, and uses U+0004 to join a context to its msgid.
characters = st.characters(codec="utf-8", exclude_characters="\0\4")
awkward = st.sampled_from([*'\n\r\t"\\\x1b 7', "a long word " * 5, "x" * 90])
texts = st.lists(characters | awkward, max_size=12).map(lambda parts: f"<{''.join(parts)}>")


@needs_msgfmt
@settings(max_examples=25)
@given(st.lists(texts, min_size=1, max_size=8))
def test_any_text_that_is_written_is_read_back_by_us_and_by_gettext(translations):
    lines = header()
    for number, translation in enumerate(translations):
        lines += [f'msgid "{number}"', *statement_lines("msgstr", translation)]
    assert [entry.strings["msgstr"] for entry in parse_po(lines, "a.po").entries] == translations
    assert_read_as_by_msgfmt(lines)


def test_an_entry_knows_its_lines_and_its_own_flags():
    text = """#, fuzzy
#~ msgid "Gone"
#~ msgstr "Weg"

#: a.c:1
#, c-format,no-wrap
msgctxt "menu"
msgid "One "
"file"
msgid_plural "%d files"

msgstr[0] "Eine"
msgstr[1] ""
msgid "Next"
msgstr "Weiter"
# The end."""
    catalogue = parse_po(text.split("\n"), "a.po")
    first, second = catalogue.entries
    assert (catalogue.header_entry, catalogue.obsolete) == (None, 1)
    assert (first.comments, first.flags) == ([4, 5], ["c-format", "no-wrap"])
    assert (first.start, first.places["msgid"], first.end) == (6, [7, 8], 12)
    assert (first.strings["msgid"], first.translations) == ("One file", {0: "Eine", 1: ""})
    assert (second.line_number("msgid"), second.translations) == (14, {0: "Weiter"})


@needs_msgfmt
@pytest.mark.parametrize(
    ("entry", "line"),
    [
        ('msgid "a"\nmsgstr "cut sh', 4),
        ('msgid "a"\nmsgstr "a "b""', 4),
        ('msgid "a"\nmsgstr "C:\\Users"', 4),
        ('msgid "a"\nmsgid "b"\nmsgstr "c"', 4),
        ('msgid "a"\n# A comment.\nmsgstr "b"', 4),
        ('\nmsgstr "b"', 4),
        ('\nmsgid "a"', 4),
        ('msgid "a"\nmsgstr[0] "b"', 3),
        ('msgid "a"\nmsgid_plural "b"\nmsgstr "c"', 3),
    ],
)
def test_what_gettext_refuses_is_refused_at_its_line(entry, line):
    lines = [*header(), *entry.split("\n")]
    assert compiled(lines) is None
    with pytest.raises(InputError, match=rf"a\.po, line {line}: "):
        parse_po(lines, "a.po")


def test_a_plural_rule_is_used_only_if_it_can_be_computed():
    polish = "n==1 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2"
    form_of = plural_function(f"Plural-Forms: nplurals=3; plural={polish};")
    assert [form_of(number) for number in (1, 2, 5, 12, 22)] == [0, 1, 2, 2, 1]
    for expression in ("EXPRESSION", "1/(n-3)", "n +"):
        assert plural_function(f"Plural-Forms: nplurals=2; plural={expression};") is None
