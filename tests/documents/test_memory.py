"""Catalogues and XLIFF jobs from one release to the next."""

import gettext
import shutil
import subprocess

import pytest
from lxml import etree

from annotated_mt.config import DataConfig
from annotated_mt.decoding.options import Search
from annotated_mt.documents.passage import Job
from annotated_mt.documents.reading import parse
from annotated_mt.documents.translating import translate_document, warnings_of
from annotated_mt.events import silent
from annotated_mt.formats.po import parse_po
from annotated_mt.memory.reading import read_memory
from annotated_mt.translation.pipeline import translate_segments
from tests.translation.scripted import Scripted

needs_gettext = pytest.mark.skipif(not shutil.which("msgmerge"), reason="needs gettext")


def header(language="de", plurals="nplurals=2; plural=n != 1;"):
    return (
        f'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\nLanguage: {language}\\n'
        f'Plural-Forms: {plurals}\\n"\n\n'
    )


def translated(text, kind, old=None, tgt="de"):
    """The text as a model translates it that writes capitals, and the kinds of its warnings."""
    memory = None if old is None else read_memory(old, DataConfig(src="en", tgt=tgt), silent)
    engine, search = Scripted(str.upper, tgt), Search(memory=memory)
    document = parse(text, kind, Job("file", "en", tgt, memory=memory))
    output = translate_document(
        document, lambda texts, done: translate_segments(texts, engine, search, done), silent
    )
    return output, [problem.kind for _, problem in warnings_of(document)]


def entries(text):
    """Each entry's translations, with a ? in front if it is fuzzy."""
    return [
        ("?" if "fuzzy" in entry.flags else "") + "|".join(entry.translations.values())
        for entry in parse_po(text.split("\n"), "po").entries
    ]


def saved(path, text):
    path.write_text(text, encoding="utf-8")
    return path


OLD = r"""
msgid "Save schedule"
msgstr "Zeitplan speichern"

msgctxt "month"
msgid "May"
msgstr "Mai"

msgctxt "verb"
msgid "May"
msgstr "Darf"

msgid "Name: "
msgstr "Name:\t"

#, c-format
msgid "%s has %d%%"
msgstr "%2$i Prozent hat %1$s"

#, python-format
msgid "One page"
msgid_plural "%(n)d pages"
msgstr[0] "Eine Seite"
msgstr[1] "%(n)d Seiten"
"""


def template_of(text):
    kept = [line for line in text.split("\n") if not line.startswith("msgstr[1]")]
    return "\n".join(
        line.split(" ")[0] + ' ""' if line.startswith("msgstr") else line for line in kept
    )


@needs_gettext
def test_unchanged_entries_stay_approved_and_all_others_are_filled_and_fuzzy(tmp_path):
    broken = '#, python-format\nmsgid "Hi %(a)s"\nmsgstr "Hallo %(b)s"\n\n'
    old = saved(tmp_path / "old.po", header() + broken + OLD)
    new = (
        'msgctxt "menu"\nmsgid "Save schedule"\nmsgstr ""\n\nmsgid "the dog"\nmsgstr ""\n\n'
        '#, python-format\nmsgid "One page"\nmsgstr ""\nmsgid "a cat"\nmsgstr "Katze"\n'
    ).replace('msgid "One page"', 'msgctxt "y"\nmsgid "One page"')
    output, kinds = translated(template_of(broken + OLD) + new, "po", old)
    assert entries(output) == [
        "?HI %(a)s",
        *entries(OLD),
        "?Zeitplan speichern",
        "?THE DOG",
        "?Eine Seite",
        "Katze",
    ]
    assert "placeholder" in kinds
    assert output.count("# amt: from the memory, confidence 1.00\n") == 8
    assert output.count("# amt: from the model, confidence 0.") == 2
    assert translated(output, "po", old)[0] == output
    mo = tmp_path / "new.mo"
    subprocess.run(["msgfmt", "--check-format", "-o", mo, "-"], input=output.encode(), check=True)
    with mo.open("rb") as file:
        compiled = gettext.GNUTranslations(file)
    assert compiled.pgettext("verb", "May") == "Darf"
    assert compiled.ngettext("One page", "%(n)d pages", 3) == "%(n)d Seiten"


def test_plural_forms_follow_their_numbers_into_a_catalogue_with_another_rule(tmp_path):
    entry = 'msgid "cat"\nmsgid_plural "cats"\n'
    forms = 'msgstr[0] "viele"\nmsgstr[1] "eine"\nmsgstr[2] "zwei"\n'
    three = header(plurals="nplurals=3; plural=n==1 ? 1 : n==2 ? 2 : 0;")
    old = saved(tmp_path / "old.po", three + entry + forms)
    empty = entry + 'msgstr[0] ""\n'
    assert entries(translated(empty, "po", old)[0]) == ["viele|eine|zwei"]
    reordered = header(plurals="nplurals=3; plural=n==1 ? 0 : n==2 ? 1 : 2;")
    assert entries(translated(reordered + empty, "po", old)[0]) == ["eine|zwei|viele"]
    assert entries(translated(header() + empty, "po", old)[0])[0].startswith("?")


def test_a_table_approves_only_entries_without_context_and_keeps_their_ends():
    template = 'msgid " Open\\n"\nmsgstr ""\nmsgctxt "state"\nmsgid "Open"\nmsgstr ""\n'
    assert entries(translated(template, "po", [("Open", "Öffnen")])[0]) == [" Öffnen\n", "?Öffnen"]


@needs_gettext
@pytest.mark.parametrize(("flags", "has_memory"), [(["--previous"], False), ([], True)])
def test_what_msgmerge_copied_is_translated_again_and_kept_in_a_comment(
    tmp_path, flags, has_memory
):
    unsure = '\n#, fuzzy\nmsgid "Store"\nmsgstr "Zeitplan speichern"\n'
    old = saved(tmp_path / "old.po", header() + OLD + unsure)
    new = (
        template_of(OLD + unsure).replace("Save schedule", "Save schedules").replace("#, fuzzy", "")
    )
    merge = ["msgmerge", "-q", *flags, old, saved(tmp_path / "new.pot", new)]
    merged = subprocess.run(merge, capture_output=True, check=True).stdout.decode()
    assert entries(merged)[0] == "?Zeitplan speichern"
    output, _ = translated(merged, "po", old if has_memory else None)
    assert entries(output)[0].upper() == "?SAVE SCHEDULES"
    assert entries(output)[1:] == entries(merged)[1:]
    assert '# amt: earlier translation: "Zeitplan speichern"\n' in output and "#|" not in output
    assert translated(output, "po", old)[0] == output


@pytest.mark.parametrize(
    "entry",
    [
        '#, fuzzy\nmsgid "Save changes"\nmsgstr "Sichern"\n',
        '#, fuzzy\n#| msgctxt "a"\n#| msgid "Save"\nmsgid "Save"\nmsgstr "Sichern"\n',
        '#, fuzzy\n#| msgid "Save schedule"\nmsgid "Save changes"\nmsgstr "Änderungen speichern"\n',
        '#| msgid "Save schedule"\nmsgid "Save changes"\nmsgstr "Zeitplan speichern"\n',
        '#, fuzzy\nmsgid "Save schedule"\nmsgstr "Plan sichern"\n',
    ],
)
def test_what_a_person_wrote_for_the_present_source_stays(tmp_path, entry):
    old = saved(tmp_path / "old.po", header() + OLD)
    assert translated(header() + entry, "po", old)[0].endswith(entry)


def xliff(version, *units):
    if version == "2.0":
        body = "".join(f'<unit id="{n}"><segment>{u}</segment></unit>' for n, u in enumerate(units))
        start = f'version="2.0" srcLang="en" trgLang="de"><file id="f">{body}'
    else:
        body = "".join(f'<trans-unit id="{n}">{u}</trans-unit>' for n, u in enumerate(units))
        start = f'version="1.2"><file source-language="en" target-language="de"><body>{body}</body>'
    return f'<xliff xmlns="urn:oasis:names:tc:xliff:document:{version}" {start}</file></xliff>'


def texts_of(output, name):
    return ["".join(each.itertext()) for each in etree.fromstring(output.encode()).iter(name)]


@pytest.mark.parametrize(("version", "tag"), [("1.2", "g"), ("2.0", "pc")])
def test_xliff_reuses_units_with_their_codes_but_never_its_own_drafts(tmp_path, version, tag):
    sources = [f'<source>a <{tag} id="1">red</{tag}> hat</source>', "<source>the cat</source>"]
    targets = [f'<target>Hut, <{tag} id="1">rot</{tag}></target>', "<target>Katze</target>"]
    old = saved(tmp_path / "old.xlf", xliff(version, *map(str.__add__, sources, targets)))
    job = xliff(version, *sources, "<source>the dog</source>")
    output, _ = translated(job, "xliff", old)
    assert texts_of(output, "{*}target") == ["Hut, rot", "Katze", "THE DOG"]
    assert texts_of(output, f"{{*}}{tag}") == ["red", "rot"]
    assert output.count("exact-match") == 2 and output.count("needs-review") == 1
    again, _ = translated(job, "xliff", saved(tmp_path / "drafted.xlf", output))
    for text in (output, again):
        origins = [note.split(",")[0] for note in texts_of(text, "{*}note")]
        assert origins == ["from the memory", "from the memory", "from the model"]


def test_xliff_replaces_a_target_only_if_it_was_made_for_another_source():
    def unit(source, target, more=""):
        return f'<source>{source}</source><target state="needs-translation">{target}</target>{more}'

    match = "<alt-trans><source>a red hat</source><target>Hut</target></alt-trans>"
    units = [unit("the cat", "Katze"), unit("the dogs", "Hund"), unit("a red cat", "Hut", match)]
    job = xliff("1.2", *units, unit("a boy", "a boy"))
    output, _ = translated(job, "xliff", [("the dog", "Hund"), ("the cat", "Kater")])
    assert texts_of(output, "{*}target") == ["Katze", "THE DOGS", "A RED CAT", "Hut", "A BOY"]
    assert "earlier translation: Hund" in texts_of(output, "{*}note")
