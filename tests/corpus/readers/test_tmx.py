import socket

import pytest

from annotated_mt import InputError
from annotated_mt.formats.limits import MAX_TEXT
from tests.corpus.readers.writers import tmx, unit, write
from tests.support import Events, read_pairs


def test_tmx_regions_codes_and_declared_encoding(read):
    marked = "A <bpt>&lt;b></bpt><hi>big</hi><ept>&lt;/b></ept> café"
    body = unit(EN_US=marked, fr="Un", de_DE="Groß") + unit(en_GB="Two", de="Zwei") + unit(en="3")
    text, events = tmx(body).replace('"1.0"', '"1.0" encoding="ISO-8859-1"'), Events()
    pairs = read("tmx", text, codec="latin-1", report=events)
    assert pairs == [("A big café", "Groß"), ("Two", "Zwei"), ("3", "")]
    assert "2 inline" in events.notes


@pytest.mark.parametrize(
    "doctype", ['[<!ENTITY e "text">]', '[<!ENTITY e SYSTEM "x">]', 'SYSTEM "x"']
)
def test_tmx_never_expands_an_entity(read, doctype):
    with pytest.raises(InputError, match="entity 'e'"):
        read("tmx", tmx(unit(en="&e;", de="b"), f"<!DOCTYPE tmx {doctype}>"))


def test_tmx_never_fetches_its_dtd(read):
    with socket.create_server(("127.0.0.1", 0)) as server:
        doctype = f'<!DOCTYPE tmx SYSTEM "http://127.0.0.1:{server.getsockname()[1]}/tmx14.dtd">'
        assert read("tmx", tmx(unit(en="a", de="b"), doctype)) == [("a", "b")]
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_tmx_limits(read):
    with pytest.raises(InputError, match="100 levels"):
        read("tmx", tmx(unit(en="<hi>" * 200 + "</hi>" * 200, de="b")))
    with pytest.raises(InputError, match="1,000,000 characters"):
        read("tmx", tmx(unit(en="a" * (MAX_TEXT + 1), de="b")))
    with pytest.raises(InputError, match=r"line 3: .*10,000,000"):
        read("tmx", tmx(unit(en="a", de="b") + "<note>a</note>" * 800_000))


@pytest.mark.parametrize(
    "root", ["<tmx>", '<tmx xmlns="http://www.lisa.org/tmx14">', '<tmx xsi:a="b" xml:id="1">']
)
def test_tmx_namespaces_comments_and_notes_change_no_text(read, root):
    body = unit(en="a<!-- b -->c<?d?><![CDATA[<e>]]>", de="<ph>f<sub>g</sub></ph>h<hi>i</hi>j")
    text = "\n" + tmx(body.replace("<seg>", "<note>k</note><seg>")).replace("<tmx>", root)
    assert read("tmx", text) == [("ac<e>", "hij")]


@pytest.mark.parametrize("bad", ["&nbsp;", "a & b", "<hi>", "\x01"])
@pytest.mark.parametrize("before", [0, 3000])
def test_bad_xml_is_refused_at_its_line(read, bad, before):
    good = unit(en="a", de="b").replace("<tu>", '<tu xml:id="1">')  # Each logs a lesser error.
    with pytest.raises(InputError, match=f"pairs.tmx, line {before + 3:,}: "):
        read("tmx", tmx(good * before + unit(en=bad, de="b") + good * 3000))


@pytest.mark.parametrize("length", [0, 10, -20])
def test_a_tmx_file_that_was_cut_short_is_refused(read, length):
    with pytest.raises(InputError, match=r"pairs\.tmx, line \d+: "):
        read("tmx", tmx(unit(en="a", de="b") * 2)[:length])


def test_tmx_is_read_across_chunks(tmp_path):
    pairs = [(f"{n} & {'é' * (n % 300)}.", str(n)) for n in range(3000)]
    assert read_pairs(write(tmp_path / "pairs.tmx", pairs)) == pairs


@pytest.mark.parametrize(
    ("marked", "text"),
    [
        ("one<ph>&lt;br/></ph>two", "one two"),
        ("End.<ph/><ph/>Start", "End. Start"),
        ("one <ph/> two", "one two"),
        ("(<ph/>one<ph/>).", "(one)."),
        ("<bpt>&lt;b></bpt>O<ept>&lt;/b></ept>ne", "One"),
        ("one<ept>&lt;/li></ept><bpt>&lt;li></bpt>two", "one two"),
        ("软<ph/>件", "软件"),
    ],
)
def test_a_tmx_code_neither_glues_nor_splits_words(read, marked, text):
    assert read("tmx", tmx(unit(en=marked, de="b"))) == [(text, "b")]


def test_no_variant_of_a_tmx_unit_is_lost_in_silence(read):
    events = Events()
    assert read("tmx", tmx(unit(en="a", de="b", de_AT="c")), report=events) == [("a", "b")]
    assert "de-AT on line 3" in events.warnings
    twice = tmx(unit(en="a", de="b", fr="c")).replace('"fr"', '"de"')
    assert read("tmx", twice, report=events) == [("a", "b"), ("a", "c")]
    assert "1 unit" in events.warnings
    with pytest.raises(InputError, match=r"line 3: .* limit of 100"):
        read("tmx", twice.replace("</tu>", '<tuv xml:lang="de"/>' * 99 + "</tu>"))
