"""Translated XLIFF, read back by lxml."""

import html

import lxml.etree
import lxml.html
import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt import InputError
from tests.documents.helpers import (
    nasty,
    prose,
    shape,
    shout,
    squeezed,
    translated,
    trees,
)

XLIFF = {
    1: '<xliff version="1.2"><file source-language="en"><body><trans-unit id="1"><source>@</source>'
    '</trans-unit><trans-unit id="2" translate="no"><source>No</source></trans-unit><trans-unit '
    'id="3"><source>A</source><target state="final">B</target></trans-unit></body></file></xliff>',
    2: '<xliff version="2.0" srcLang="en"><file id="f"><unit id="1"><segment><source>@</source>'
    '</segment></unit><unit id="2" translate="no"><segment><source>No</source></segment>'
    '</unit><unit id="3"><segment state="final">'
    "<source>A</source><target>B</target></segment></unit></file></xliff>",
}
CODES = {
    1: ['<g id="1">@</g>', '@<x id="2"/>', '<bpt id="3">&lt;b></bpt>@<ept id="3">&lt;/b></ept>'],
    2: ['<pc id="1">@</pc>', '@<ph id="2"/>', '<sc id="3"/>@<ec startRef="3"/>'],
}


def parsed(text):
    return lxml.etree.fromstring(text.encode())


def text_in(element):
    return squeezed("".join(element.itertext()))


@given(st.sampled_from([1, 2]), st.data(), nasty)
def test_xliff_gets_targets_with_the_sources_codes(version, data, answer):
    text = XLIFF[version].replace("@", data.draw(trees(prose.map(html.escape), CODES[version])))
    for each in (str, answer):
        root = parsed(translated(text, "xliff", each))
        source, (target, finished) = root.find(".//source"), root.findall(".//target")
        assert shape(target)[2] == shape(source)[2] and finished.text == "B"
        assert "needs-review" in target.get("state", target.getparent().get("subState"))
        assert each is answer or text_in(target) == text_in(source)


def test_only_the_marked_sentences_with_no_translation_are_filled():
    marks = '<mrk mtype="seg" mid="1">{}</mrk> <mrk mtype="seg" mid="2">{}</mrk>'.format
    unit = f"A b. C d.</source><seg-source>{marks('A b.', 'C d.')}</seg-source>"
    for target, expected in [
        ("", ["A B.", "C D."]),
        (f"<target>{marks('Mine.', '')}</target>", ["Mine.", "C D."]),
    ]:
        text = translated(XLIFF[1].replace("@</source>", unit + target), "xliff", shout)
        assert [mark.text for mark in parsed(text).find(".//target")] == expected


@pytest.mark.parametrize(
    ("state", "target", "expected"),
    [("new", "Dog", "DOG"), ("new", "Hund", "Hund"), ("needs-translation", "Dog", "DOG")],
)
def test_a_target_that_only_stands_in_for_a_translation_is_replaced(state, target, expected):
    text = XLIFF[1].replace("@</source>", f'Dog</source><target state="{state}">{target}</target>')
    assert parsed(translated(text, "xliff", shout)).findtext(".//target") == expected


def test_a_protected_span_is_copied():
    text = XLIFF[2].replace("@", 'Ask <sm id="1" translate="no"/>Acme<em startRef="1"/> now')
    assert text_in(parsed(translated(text, "xliff", shout)).find(".//target")) == "ASKAcmeNOW"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n<xliff>\n<file></xliff>", "file, line 3: .*export"),
        (XLIFF[2].replace('"en"', '"ja"'), r"file, line 1: .*\bja\b"),
        ('<!DOCTYPE x [<!ENTITY e SYSTEM "a.txt">]><xliff>&e;</xliff>', "(?i)entit"),
    ],
)
def test_a_broken_or_foreign_file_is_refused_at_its_line(text, message):
    with pytest.raises(InputError, match=message):
        translated(text, "xliff")


@pytest.mark.parametrize(
    ("name", "src", "tgt", "untranslated"),
    [("okapi-2.0.en-de.xlf", "en", "de", 0), ("ontram-1.2.de-en.xlf", "de", "en", 88)],
)
def test_a_real_file_gets_a_target_for_each_untranslated_unit(
    corpora, name, src, tgt, untranslated
):
    text = (corpora / "files" / name).read_text("utf-8-sig")
    root = parsed(translated(text, "xliff", str, src, tgt))
    targets = root.findall(".//{*}target[@state-qualifier='mt-suggestion']")
    assert len(targets) == untranslated
    assert not root.findall(".//*[@subState='amt:needs-review']")
    for target in targets:
        assert text_in(target) == text_in(target.getparent().find("{*}source"))


@pytest.mark.parametrize(
    ("target", "status", "expected"),
    [
        ("", "", "PRESS"),
        ('<x id="1"/>', "", "PRESS"),
        ('Press <x id="1"/>', 'origin="source"', "PRESS"),
        ('Press <x id="1"/>', 'conf="Translated"', "Press"),
        ('Drück <x id="1"/>', 'conf="Draft"', "Drück"),
        ("", 'locked="true"', ""),
    ],
)
def test_only_the_open_segments_of_a_trados_job_are_filled(target, status, expected):
    mark = '<mrk mtype="seg" mid="1_x0020_a">{}</mrk>'.format
    source = 'Press <x id="1"/>'
    unit = (
        f"{source}</source><seg-source>{mark(source)}</seg-source><target>{mark(target)}</target>"
        '<seg-defs xmlns="http://sdl.com/FileTypes/SdlXliff/1.0">'
        f'<seg id="1 a" {status}/></seg-defs>'
    )
    root = parsed(translated(XLIFF[1].replace("@</source>", unit), "xliff", shout))
    assert text_in(root.find(".//target")) == expected
    assert (root.find(".//{*}seg").get("origin") == "mt") == (expected == "PRESS")


@pytest.mark.parametrize(("status", "expected"), [('mq:locked="locked"', ""), ("", "DOG")])
def test_a_unit_that_memoq_locked_stays(status, expected):
    attributes = f'id="1" xmlns:mq="MQXliff" mq:status="NotStarted" {status}'
    text = XLIFF[1].replace('id="1"', attributes).replace("@</source>", "Dog</source><target/>")
    assert text_in(parsed(translated(text, "xliff", shout)).find(".//target")) == expected
