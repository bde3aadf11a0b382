import csv
import gzip
import io
import json
import re
import socket
import zipfile
from xml.sax.saxutils import escape

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt import InputError
from annotated_mt.config import DataConfig
from annotated_mt.corpus.corpus import open_corpus
from annotated_mt.corpus.readers import jsonfile, xlsx
from annotated_mt.formats.limits import MAX_TEXT
from tests.support import Events, read_pairs

PAIRS = [
    ("A dog, running.", "Ein Hund; er läuft."),
    ('"Stop," she said.', '"Halt", sagte sie.'),
    ("NA", "null"),
    ("None", "007"),
    ("Two\nlines", "Zwei\tZellen"),
    ("<b>1.50 & more</b>", "1,50"),
]
RECORDS = [{"en": source, "de": target} for source, target in PAIRS]


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def tmx(body, prolog=""):
    return f'<?xml version="1.0"?>\n{prolog}<tmx><header/><body>\n{body}</body></tmx>'


def unit(**texts):
    variants = (
        f'<tuv xml:lang="{k.replace("_", "-")}"><seg>{v}</seg></tuv>' for k, v in texts.items()
    )
    return f"<tu>{''.join(variants)}</tu>\n"


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def write(path, pairs):
    """Save pairs by the path's ending, with a writer that is not ours."""
    records = [{"en": source, "de": target} for source, target in pairs]
    rows = [("en", "de"), *pairs]
    if path.suffix == ".xlsx":
        workbook(path, pairs=rows)
    elif path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
    else:
        text = {
            ".csv": delimited(rows),
            ".tsv": delimited(rows, delimiter="\t"),
            ".json": json.dumps(records, indent=1),
            ".jsonl": "".join(json.dumps(r, ensure_ascii=False) + "\n" for r in records),
            ".tmx": tmx("".join(unit(en=escape(a), de=escape(b)) for a, b in pairs)),
        }[path.suffix]
        path.write_bytes(text.encode())
    return path


@pytest.fixture
def read(tmp_path):
    def read(ending, text, codec="utf-8", **settings):
        (tmp_path / f"pairs.{ending}").write_bytes(text.encode(codec))
        return read_pairs(tmp_path / f"pairs.{ending}", **settings)

    return read


endings = pytest.mark.parametrize(
    "ending", ["csv", "tsv", "json", "jsonl", "parquet", "xlsx", "tmx"]
)
awkward = st.sampled_from([*"\",;|\t\n'\\<&{[ 0aß猫😀\u2028\x85", "NA", '""'])
cells = st.lists(awkward, max_size=6).map(lambda parts: "".join(parts).strip()).filter(bool)


@endings
def test_every_form_gives_the_same_pairs(tmp_path, ending):
    path = write(tmp_path / f"pairs.{ending}", PAIRS)
    assert read_pairs(path) == PAIRS
    assert read_pairs(path, src="de", tgt="en") == [pair[::-1] for pair in PAIRS]
    assert read_pairs(path, src="x", tgt="y", columns="en,de") == PAIRS
    with pytest.raises(InputError, match=r"en and fr.* 1 'en', 2 'de'.*--columns"):
        read_pairs(path, tgt="fr")


@endings
@given(pairs=st.lists(st.tuples(cells, cells), min_size=1, max_size=5))
def test_any_text_survives_any_form(tmp_path, ending, pairs):
    assert read_pairs(write(tmp_path / f"pairs.{ending}", pairs)) == pairs


@endings
@given(cut=st.floats(0, 1), noise=st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path, ending, cut, noise):
    path = write(tmp_path / f"pairs.{ending}", PAIRS)
    content = path.read_bytes()
    at = int(cut * len(content))
    path.write_bytes(content[:at] + noise + content[at + 3 :])
    try:
        assert all(isinstance(side, str) for pair in read_pairs(path) for side in pair)
    except InputError as error:
        assert path.name in str(error)


@pytest.mark.parametrize("ending", ["csv", "tsv", "json", "jsonl", "tmx"])
def test_text_forms_may_be_utf16_with_crlf_and_gzipped(tmp_path, ending):
    text = write(tmp_path / f"clean.{ending}", PAIRS).read_text().replace("\n", "\r\n")
    (tmp_path / f"saved.{ending}.gz").write_bytes(gzip.compress(text.encode("utf-16")))
    assert read_pairs(tmp_path / f"saved.{ending}.gz") == PAIRS


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("header", [[], [("en", "de")]])
def test_csv_dialects(read, delimiter, quoting, header):
    assert read("csv", delimited([*header, *PAIRS], delimiter=delimiter, quoting=quoting)) == PAIRS


@pytest.mark.parametrize(
    "header",
    [
        ("EN", "DE"),
        ("en-US", "de_DE"),
        (" English ", "German"),
        ("Englisch", "Deutsch"),
        ("English (US)", "German (Austria)"),
        ("eng_Latn", "deu_Latn"),
        ("text_en", "de_text"),
        ("source", "target"),
    ],
)
def test_columns_are_found_under_a_title_and_among_empty_rows(read, header):
    rows = [("My corpus",), ("Saved:", "Monday"), (), ("id", *header[::-1], "note")]
    for number, (source, target) in enumerate(PAIRS):
        rows += [(number, target, source, ""), ("", "", "", "")]
    events = Events()
    assert read("csv", "sep=;\n" + delimited(rows, delimiter=";"), report=events) == PAIRS
    assert "skipped 2 rows above the header" in events.notes


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("en-US,en-GB,de\ncolor,colour,Farbe\n", "en-GB,de"),
        ("1,colour,Farbe\n", "2,3"),
        ("A,B,C\nx,colour,Farbe\n", "B,C"),
        ("fr,it\ncolour,Farbe\n", "fr,it"),
    ],
)
def test_ambiguous_columns_are_listed_and_can_be_chosen(read, text, columns):
    with pytest.raises(InputError, match=r"line 1: .* columns are: 1 .*--columns"):
        read("csv", text)
    assert read("csv", text, columns=columns) == [("colour", "Farbe")]


def test_an_ambiguous_delimiter_is_named_and_can_be_chosen(read):
    with pytest.raises(InputError, match=r"data\.delimiter"):
        read("csv", "Yes, sir;Jawohl\n")
    assert read("csv", "Yes, sir;Jawohl\n", delimiter=";") == [("Yes, sir", "Jawohl")]


@pytest.mark.parametrize(
    "pairs",
    [
        [('"Open', "Offen"), ("b", "B"), ("c", "C")],
        [('"Open', "Offen"), ("b", "B"), ('shut"', "zu")],
        [("Open", '"Offen'), ("shut", 'zu"')],
        [('"Hello."', '"Hallo."'), ("b", "B")],
        [('a 5" disk', '"Ja", sagte er'), ('""', "B")],
    ],
)
def test_stray_quotes_in_a_tsv_are_text(read, pairs):
    assert read("tsv", "".join(f"{a}\t{b}\n" for a, b in pairs)) == pairs


def test_doubtful_tsv_quotes_are_mentioned_and_can_be_decided(read):
    text, events = '"Hello."\tHallo.\nb\tB\n', Events()
    assert read("tsv", text, report=events)[0] == ('"Hello."', "Hallo.")
    assert "data.quotes=csv" in events.warnings
    assert read("tsv", text, quotes="csv")[0] == ("Hello.", "Hallo.")


def test_a_tsv_without_tabs_is_split_only_where_every_row_agrees(read):
    assert read("tsv", "Yes, sir;Ja\nNo;Nein\n") == [("Yes, sir", "Ja"), ("No", "Nein")]
    with pytest.raises(InputError, match="columns"):
        read("tsv", "Yes, sir\nNo\n")


def test_excel_wraps_the_tsv_cells_that_hold_commas(read):
    assert read("tsv", 'en\tde\n"Yes, sir"\tJawohl\n') == [("Yes, sir", "Jawohl")]


@pytest.mark.parametrize(("ending", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_odd_characters_stay_in_their_cell(read, ending, delimiter):
    odd = "a\rb\u2028c\x85d\fe\0f"
    assert read(ending, f"en{delimiter}de\n{odd}{delimiter}x\n") == [(odd, "x")]


def test_an_unclosed_csv_quote_is_refused_at_its_line(read):
    with pytest.raises(InputError, match=r"line 3: .*data\.quotes=text"):
        read("csv", 'en,de\na,A\n"b,B\nc,C\n')


def test_a_row_with_a_cell_too_many_is_never_guessed_at(tmp_path):
    (tmp_path / "pairs.tsv").write_text("a\tA\nb\tB\tmore\nc\tC\n")
    corpus = open_corpus(str(tmp_path / "pairs.tsv"), DataConfig(src="en", tgt="de"))
    assert [pair.malformed for pair in corpus.pairs(Events())] == [False, True, False]
    with pytest.raises(InputError, match=r"line 2: .*more cells"):
        corpus.read_whole(Events())


@pytest.mark.parametrize(
    "document",
    [
        [{"id": 1, "translation": record} for record in RECORDS],
        {"version": 2, "data": RECORDS},
        {"en": [a for a, _ in PAIRS], "de": [b for _, b in PAIRS]},
        {key: {n: record[key] for n, record in enumerate(RECORDS)} for key in ("en", "de")},
        {"columns": ["de", "en"], "data": [pair[::-1] for pair in PAIRS]},
        dict(enumerate(RECORDS)),
        PAIRS,
    ],
)
def test_json_layouts(read, document):
    assert read("json", json.dumps(document)) == PAIRS


def test_json_numbers_stay_as_written_and_missing_sides_are_empty(read):
    text = '{"de": "x"}\n{"en": 1.50, "de": null}\n\n{"DE": 1e3, "EN": "a"}\n'
    assert read("jsonl", text) == [("", "x"), ("1.50", ""), ("a", "1e3")]


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: {"data": x}])
def test_json_is_read_across_chunks(read, wrap):
    records = [
        {"en": f"{n} " + "é" * (n % 900), "de": "x" * (150_000 * (n == 9))} for n in range(999)
    ]
    pairs = [(record["en"].strip(), record["de"]) for record in records]
    assert read("json", json.dumps(wrap(records), indent=1)) == pairs


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ('{"en": "a" "de": "b"}', "not valid JSON"),
        ('{"en": "a", "de": "b}', "not valid JSON"),
        ('{"en": "a", "en": "b", "de": "c"}', "same key twice"),
        ('{"en": ["a"], "de": "b"}', "holds a list"),
        ('{"en": "\\ud800", "de": "b"}', "not valid Unicode"),
        ('"a"', "not a record"),
        ('{"a":' * 150 + "1" + "}" * 150, "100 levels"),
        ("[" * 200_000, "100 levels"),
        (json.dumps({"en": "a" * (MAX_TEXT + 1), "de": "b"}), "1,000,000 characters"),
    ],
    ids=range(9),
)
def test_bad_json_is_refused_at_its_line(read, second, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        read("jsonl", f'{{"en": "a", "de": "b"}}\n{second}')


def test_an_oversized_json_value_is_refused(read, monkeypatch):
    monkeypatch.setattr(jsonfile, "MAX_JSON_VALUE", 100_000)
    with pytest.raises(InputError, match="as JSON Lines"):
        read("json", json.dumps({"data": RECORDS * 5000}))


def test_a_workbooks_sheet_is_found_or_chosen(tmp_path):
    path, rows = tmp_path / "pairs.xlsx", [("en", "de"), *PAIRS]
    workbook(path, cover=[("Read me",)], pairs=[("Title",), (), *rows], blank=[])
    assert read_pairs(path) == PAIRS
    workbook(path, first=rows[:2], second=rows)
    with pytest.raises(InputError, match=r"'first', 'second'.*data\.sheet"):
        read_pairs(path)
    assert read_pairs(path, sheet="second") == PAIRS


def test_a_workbooks_numbers_read_as_they_are_shown(tmp_path):
    book = workbook(tmp_path / "pairs.xlsx", pairs=[("en", "de"), (7, 1.5), (2024, 0.25)])
    for cell, shape in (("A2", "000"), ("B2", "0.00"), ("B3", "0%")):
        book["pairs"][cell].number_format = shape
    book.save(tmp_path / "pairs.xlsx")
    assert read_pairs(tmp_path / "pairs.xlsx") == [("007", "1.50"), ("2024", "25%")]


def test_a_workbook_that_unpacks_too_large_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "MAX_WORKBOOK", 1 << 20)
    path = write(tmp_path / "pairs.xlsx", PAIRS)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(2 << 20))
    with pytest.raises(InputError, match="limit of 1 MiB"):
        read_pairs(path)


def test_tmx_regions_codes_and_declared_encoding(read):
    marked = "A <bpt>&lt;b></bpt><hi>big</hi><ept>&lt;/b></ept> café"
    body = unit(EN_US=marked, fr="Un", de_DE="Groß") + unit(en_GB="Two", de="Zwei") + unit(en="3")
    text, events = tmx(body).replace('"1.0"', '"1.0" encoding="ISO-8859-1"'), Events()
    pairs = read("tmx", text, codec="latin-1", report=events)
    assert pairs == [("A big café", "Groß"), ("Two", "Zwei"), ("3", "")]
    assert "2 inline formatting codes" in events.notes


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
    with pytest.raises(InputError, match=r"line 3: no <tu> ends .* 10,000,000 characters"):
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
    with pytest.raises(InputError, match=f"line {before + 3:,}: this is not valid XML"):
        read("tmx", tmx(good * before + unit(en=bad, de="b") + good * 3000))


@pytest.mark.parametrize("length", [0, 10, -20])
def test_a_tmx_file_that_was_cut_short_is_refused(read, length):
    with pytest.raises(InputError, match="not valid XML"):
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
    assert "left out 1 text, such as the de-AT on line 3" in events.warnings
    twice = tmx(unit(en="a", de="b", fr="c")).replace('"fr"', '"de"')
    assert read("tmx", twice, report=events) == [("a", "b"), ("a", "c")]
    assert "1 unit with several texts" in events.warnings
    with pytest.raises(InputError, match=r"line 3: .* limit of 100"):
        read("tmx", twice.replace("</tu>", '<tuv xml:lang="de"/>' * 99 + "</tu>"))


@pytest.mark.parametrize("ending", ["tmx", "jsonl"])
@pytest.mark.parametrize(
    ("asked", "ours", "other"),
    [
        ("zh-CN", "zh_CN", "zh_TW"),
        ("zh-CN", "zh_Hans", "zh_Hant"),
        ("zho_Hant", "zh_HK", "zh_CN"),
        ("pt-BR", "PT_br", "pt_PT"),
        ("sr-Latn", "sr_Latn_RS", "sr_Cyrl"),
    ],
)
def test_a_region_or_script_is_respected_and_a_mixture_is_named(read, ending, asked, ours, other):
    records = [{"en": "a", other: "1"}, {"en": "b", ours: "2"}, {"en": "c", other: "3"}]
    text, events = "\n".join(map(json.dumps, records)), Events()
    if ending == "tmx":
        text = tmx("".join(unit(**record) for record in records))
    assert read(ending, text, tgt=asked, report=events) == [("b", "2")]
    assert "left out 2" in events.notes and not events.warnings
    assert len(read(ending, text, tgt=asked[:2], report=events)) == 3
    assert re.search(r"mixes \S+ \(2 pairs\), \S+ \(1 pair\)", events.warnings)


@pytest.mark.parametrize(
    "header", ["en,pt-PT", "en-GB,pt_PT", "English,Portuguese (Portugal)", "en,European Portuguese"]
)
def test_a_column_of_another_region_is_not_taken(read, header):
    with pytest.raises(InputError, match="--columns"):
        read("csv", f"{header}\na,b\n", src="en-US", tgt="pt-BR")
    assert read("csv", f"{header},Portuguese (Brazil)\na,b,c\n", tgt="pt-BR") == [("a", "c")]
