"""PO, XLIFF, subtitles, WMT's test sets, `|||` lines and Tatoeba's export."""

import gzip
import io
import json
import socket
from xml.sax.saxutils import escape

import pysubs2
import pytest
from babel.messages.catalog import Catalog
from babel.messages.pofile import write_po
from hypothesis import given, settings
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU

from annotated_mt import InputError
from annotated_mt.evaluation.evaluate import read_outputs
from annotated_mt.formats import text as text_module
from tests.support import Events, amt, read_pairs

PAIRS = [("Fish & chips", "Fisch & Pommes"), ('A "big" café', "Ein großes Café"), ("42", "007")]
CREDIT = "CC-BY 2.0 (France) Attribution: tatoeba.org #1 (A) & #2 (B)"


def po(pairs, language="de"):
    catalogue, file = Catalog(locale=language, fuzzy=False), io.BytesIO()
    for number, (source, target) in enumerate(pairs):
        catalogue.add(source, target, context=str(number))
    write_po(file, catalogue, width=20)
    return file.getvalue().decode()


def sides(source, target):
    return f"<source>{escape(source)}</source><target>{escape(target)}</target>"


def xliff1(body, target="de"):
    return (
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2" xml:space="preserve">\n'
        f'<file source-language="en-US" target-language="{target}"><body>\n{body}</body></file>'
        "</xliff>"
    )


def xliff2(body, target="de"):
    return (
        '<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" xml:space="preserve" '
        f'srcLang="en" trgLang="{target}">\n<file><unit>{body}</unit></file></xliff>'
    )


def segs(texts, quote=escape):
    return "".join(f'<seg id="{n}">{quote(text)}</seg>\n' for n, text in enumerate(texts, 1))


def wmt(*documents):
    """Each document has its texts by their opening tag, such as `ref lang="de"`."""
    bodies = (
        "".join(f"<{tag}><p>{segs(texts)}</p></{tag[:3]}>" for tag, texts in each.items())
        for each in documents
    )
    inside = "".join(f'<doc id="d{n}">{body}</doc>' for n, body in enumerate(bodies))
    return f"<dataset>\n{inside}</dataset>"


def sgml(kind, *documents, order=1, quote=escape):
    docs = [f'<DOC docid="d{n}">\n{segs(each, quote)}</DOC>\n' for n, each in enumerate(documents)]
    return f'<{kind} srclang="any" trglang="de">\n{"".join(docs[::order])}</{kind}>\n'


def cues(kind, *timed):
    subtitles = pysubs2.SSAFile()
    for start, end, text in timed:
        subtitles.append(pysubs2.SSAEvent(int(start * 1000), int(end * 1000), text=text))
    return subtitles.to_string(kind)


def texts_of(form, pairs, language="de"):
    """The files that hold `pairs` in a form, by their names."""
    sources, targets = zip(*pairs, strict=True)
    if form in ("srt", "vtt"):
        timed = ([(n, n + 1, escape(x)) for n, x in enumerate(side)] for side in (sources, targets))
        return dict(zip((f"a.{form}", f"b.{form}"), (cues(form, *x) for x in timed), strict=True))
    if form == "sgm":
        return {"a.sgm": sgml("srcset", sources), "b.sgm": sgml("refset", targets)}
    units = [sides(*pair) for pair in pairs]
    text = {
        "po": lambda: po(pairs, language.replace("-", "_")),
        "xlf": lambda: xliff1("".join(f"<trans-unit>{u}</trans-unit>" for u in units), language),
        "xliff": lambda: xliff2("".join(f"<segment>{u}</segment>" for u in units), language),
        "xml": lambda: wmt({'src lang="en"': sources, f'ref lang="{language}"': targets}),
        "bars": lambda: "".join(f"{a} ||| {b}\n" for a, b in pairs),
        "txt": lambda: "".join(f"{a}\t{b}\t{CREDIT}\n" for a, b in pairs),
    }[form]()
    return {f"a.{form}": text}


@pytest.fixture
def save(tmp_path):
    def save(files, encode=str.encode):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(encode(text))
        return ",".join(str(tmp_path / name) for name in files)

    return save


FORMS = ["po", "xlf", "xliff", "xml", "sgm", "srt", "vtt", "bars", "txt"]
forms = pytest.mark.parametrize("form", FORMS)
awkward = st.sampled_from([*"\"'<>&#%; 0aß猫😀\u2028", "&amp;", "NOTE", "msgid", "-->", "\\t"])
texts = st.lists(awkward, max_size=6).map(lambda parts: "".join(parts).strip()).filter(bool)


@forms
@settings(max_examples=25)
@given(pairs=st.lists(st.tuples(texts, texts), min_size=1, max_size=4))
def test_any_text_survives(save, form, pairs):
    assert read_pairs(save(texts_of(form, pairs))) == pairs


@forms
@settings(max_examples=25)
@given(cut=st.floats(0, 1), noise=st.binary(max_size=3), keep_rest=st.booleans())
def test_a_damaged_file_is_read_or_refused_by_name(save, form, cut, noise, keep_rest):
    def damage(text):
        raw, at = text.encode(), int(cut * len(text))
        return raw[:at] + noise + raw[at + 1 :] * keep_rest

    try:
        read_pairs(save(texts_of(form, PAIRS), damage))
    except InputError as error:
        assert f".{form}" in str(error)


@forms
@pytest.mark.parametrize(
    ("encode", "encoding"),
    [
        (lambda text: gzip.compress(text.replace("\n", "\r\n").encode("utf-16")), ""),
        (lambda text: text.replace("\n", "\r").rstrip().encode("utf-8-sig"), ""),
        (lambda text: f"\n{text}\n\n".encode("cp1252"), "cp1252"),
    ],
)
def test_files_as_other_systems_save_them(save, form, encode, encoding):
    assert read_pairs(save(texts_of(form, PAIRS), encode), encoding=encoding) == PAIRS


@pytest.mark.parametrize("form", ["po", "xlf", "xliff", "xml", "txt"])
def test_a_file_that_shows_its_languages_is_read_in_either_direction(save, form):
    assert read_pairs(save(texts_of(form, PAIRS)), src="de", tgt="en") == [p[::-1] for p in PAIRS]


@pytest.mark.parametrize("form", ["po", "xlf", "xliff", "xml"])
def test_another_region_or_language_is_not_taken(save, form):
    name = save(texts_of(form, PAIRS, "pt-PT"))
    for language in ("pt-BR", "de"):
        with pytest.raises(InputError, match=rf"a\.{form} .*pt.PT.*--tgt"):
            read_pairs(name, tgt=language)
    assert read_pairs(name, tgt="pt") == read_pairs(name, columns="en,pt-PT") == PAIRS


@pytest.mark.parametrize("form", ["po", "xml", "sgm", "srt"])
def test_a_file_that_is_read_whole_has_a_limit(save, monkeypatch, form):
    monkeypatch.setattr(text_module, "MAX_WHOLE_FILE", 50)
    with pytest.raises(InputError, match=rf"a\.{form} .*\b50\b.*Split"):
        read_pairs(save(texts_of(form, PAIRS)))


@pytest.mark.parametrize("form", ["xlf", "xliff", "xml"])
def test_no_entity_is_expanded_and_nothing_is_fetched(save, tmp_path, form):
    [(name, text)] = texts_of(form, [("HERE", "b")]).items()
    (tmp_path / "secret").write_text("secret")
    bomb = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    for declared in (f'<!ENTITY e9 SYSTEM "{tmp_path}/secret">', f'<!ENTITY e0 "ha">{bomb}'):
        with pytest.raises(InputError, match=r"line \d+: .*entity"):
            read_pairs(save({name: f"<!DOCTYPE x [{declared}]>{text.replace('HERE', '&e9;')}"}))
    with socket.create_server(("127.0.0.1", 0)) as server:
        doctype = f'<!DOCTYPE x SYSTEM "http://127.0.0.1:{server.getsockname()[1]}/x.dtd">'
        assert read_pairs(save({name: doctype + text})) == [("HERE", "b")]
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_po_counts_what_it_leaves_out_and_heeds_its_charset(save):
    text = r"""msgid ""
msgstr "Language: de\n"
"Content-Type: text/plain; charset=ISO-8859-1\n"

#, fuzzy, c-format
#| msgid "Older"
msgid "Old"
msgstr "Alt"

msgid "New"
msgstr ""

msgid "Two\n"
"lines"
msgstr	"Zwei\nZeilen"

msgid "Big"
msgstr "Groß"
msgid "Big"
msgstr "Dick"

#~| msgid "Lost"
#~ msgid "Gone"
#~ msgstr "Weg"
"""
    events = Events()
    pairs = read_pairs(save({"a.po": text}, lambda text: text.encode("latin-1")), events)
    assert pairs == [("Two\nlines", "Zwei\nZeilen"), ("Big", "Groß"), ("Big", "Dick")]
    assert all(f"1 {why}" in events.notes for why in ("fuzzy", "untranslated", "obsolete"))


@pytest.mark.parametrize(
    ("rule", "originals"),
    [("n != 1", "SP"), ("0", "P"), ("n==1 ? 0 : n<5 ? 1 : 2", "SPP"), ("n<3 ? n : 3", "PSPP")],
)
def test_each_plural_form_goes_with_its_original(save, rule, originals):
    text = f'msgid ""\nmsgstr "Plural-Forms: plural={rule};"\n\nmsgid "S"\nmsgid_plural "P"\n'
    text += "".join(f'msgstr[{n}] "{n}"\n' for n in range(len(originals)))
    assert read_pairs(save({"a.po": text})) == [(x, str(n)) for n, x in enumerate(originals)]


@pytest.mark.parametrize(
    "bad", ['msgid "a"\nmsgstr "cut sh', 'msgid "a"\nmsgstr "a "b""', '\nmsgstr "b"', '\nmsgid "a"']
)
def test_a_bad_po_entry_is_refused_at_its_line(save, bad):
    with pytest.raises(InputError, match=r"a\.po, line 4: "):
        read_pairs(save({"a.po": f'msgid "x"\nmsgstr "y"\n{bad}'}))


def test_a_folder_of_catalogues_gives_those_of_the_language(save, tmp_path):
    bare = 'msgid "Close it now."\nmsgstr "{}"\n'
    save({"x/zh_CN/LC_MESSAGES/app.po": bare.format("1"), "x/zh_TW.po": bare.format("2")})
    save({"x/other.po": po([("a", "3")], "zh_CN"), "x/fr/app.po": bare.format("4")})
    save({"x/.venv/zh.po": bare.format("5"), "x/de.po": bare.format("Close it now.")})
    events = Events()
    assert [pair[1] for pair in read_pairs(tmp_path / "x", events, tgt="zh-CN")] == ["3", "1"]
    assert "1 in zh_TW" in events.notes and not events.warnings
    assert len(read_pairs(tmp_path / "x", events, tgt="zh")) == 3
    assert all(part in events.warnings for part in ("zh_CN (2", "zh_TW (1", "--tgt"))
    listed = amt("data", "x", "--src", "en", "--tgt", "de", "--dropped", cwd=tmp_path).stdout
    assert json.loads(listed)["data"] == "x/de.po"


def test_msgids_are_english_unless_no_catalogue_fits_that_way(save, tmp_path):
    save({f"{code}.po": po([("a", code)], code) for code in ("de", "en", "fr")})
    events = Events()
    assert read_pairs(tmp_path, events) == [("a", "de")] and not events.warnings
    assert read_pairs(tmp_path / "en.po", events, src="de", tgt="en") == [("a", "en")]
    assert "en.po" in events.warnings and "--src" in events.warnings
    with pytest.raises(InputError, match="--src or --tgt"):
        read_pairs(tmp_path, src="fr")


def test_xliff_1_takes_only_translations(save):
    marks = '<mrk mtype="seg" mid="{}">{}</mrk>'.format
    units = [
        "<source>One<x/>two <g>big</g></source><target>Eins<ph>&lt;br/></ph>zwei</target>",
        f"<source>a</source><alt-trans>{sides('a', 'suggested')}</alt-trans>",
        '<source>b</source><target state="new">b</target>',
        f"<source>C. D.</source><seg-source>{marks(1, 'C.')} {marks(2, 'D.')}</seg-source>"
        f"<target>{marks(2, 'd.')} {marks(1, 'c.')}</target>",
    ]
    body = "".join(f"<trans-unit>{unit}</trans-unit>" for unit in units)
    body += f'<group translate="no"><trans-unit>{sides("e", "e")}</trans-unit></group>'
    events = Events()
    pairs = read_pairs(save({"a.sdlxliff": xliff1(body)}), events)
    assert pairs == [("One two big", "Eins zwei"), ("C.", "c."), ("D.", "d.")]
    assert "2 untranslated" in events.notes and "1 not to be" in events.notes


def test_xliff_2_takes_only_translations(save):
    body = f"<matches><match>{sides('a', 'b')}</match></matches>"
    body += f"<ignorable>{sides(':', ':')}</ignorable><segment><source>c</source></segment>"
    body += "<segment><source><pc>D</pc>og<ph/>s</source><target>e\n  f</target></segment>"
    text = xliff2(body).replace("preserve", "default")
    assert read_pairs(save({"a.xlf": text})) == [("Dog s", "e f")]


def test_subtitles_are_paired_by_time_and_not_by_number(save):
    english = [(0, 1, "[music]"), (2, 4, "One,"), (4, 6, "two."), (6, 6.8, "Hm?"), (7, 9, "End")]
    german = [(2.2, 6.3, r"{\i1}Eins,{\i0}\Nzwei."), (6.2, 6.9, "Was?"), (7.2, 9.1, r"Ende\N2")]
    events = Events()
    name = save({"a.en.srt": cues("srt", *english), "a.de.vtt": cues("vtt", *german)})
    pairs = [("One, two.", "Eins, zwei."), ("Hm?", "Was?"), ("End", "Ende 2")]
    assert read_pairs(name, events) == pairs
    assert "1 with no partner" in events.notes and not events.warnings
    read_pairs(name, events, src="de", tgt="en")
    assert "a.en.srt" in events.warnings and "--src" in events.warnings


def test_subtitles_of_another_cut_get_a_warning(save):
    timed = ([(n * 3 + late, n * 3 + late + 2, "a") for n in range(9)] for late in (0, 1.2))
    events = Events()
    read_pairs(save({f"{n}.srt": cues("srt", *each) for n, each in enumerate(timed)}), events)
    assert "0.srt" in events.warnings and "synchronise" in events.warnings


def test_only_the_cues_of_webvtt_are_text(save):
    text = (
        "WEBVTT\n\nSTYLE\n::cue { color: red }\n\nintro\n00:01.000 --> 00:02.000 line:0\n"
        "<v Ann>Go<00:01.500> on</v> &amp; on\n\nNOTE one\ntwo\n\nempty\n00:02.000 --> 00:03.000\n"
        "\nlast\n00:03.000 --> 00:04.000\nIn\n1984\n\nNOTE the end\n"
    )
    pairs = read_pairs(save({"a.vtt": text, "b.vtt": text}))
    assert pairs == [("Go on & on",) * 2, ("In 1984",) * 2]
    with pytest.raises(InputError, match=r"b\.vtt, line 17: .*00:01:02\.500 -->"):
        read_pairs(save({"a.vtt": text, "b.vtt": text.replace("00:04.000", "soon")}))


@pytest.mark.parametrize("ending", ["", ".txt", ".csv", ".en-de"])
def test_triple_bars_under_any_ending(save, ending):
    name = save({f"a{ending}": "a, b | c ||| d, e\n\nf |||\n"})
    assert read_pairs(name) == [("a, b | c", "d, e"), ("f", "")]


def test_tatoebas_export_with_a_title_or_another_delimiter(save):
    text = texts_of("txt", PAIRS)["a.txt"]
    assert read_pairs(save({"a.txt": f"Exported\t2024\n{text}"})) == PAIRS
    assert read_pairs(save({"a.txt": text.replace("\t", ";")})) == PAIRS


def test_bars_in_a_table_are_text(save):
    assert read_pairs(save({"a.tsv": "a ||| b\tc ||| d\n"})) == [("a ||| b", "c ||| d")]
    assert read_pairs(save({"a.csv": "en,de\na ||| b,c\nd ||| e,f\n"}))[0] == ("a ||| b", "c")


TEST_SET = wmt(
    {'src lang="en"': ["No reference"]},
    {
        'src lang="en"': ["a", "b"],
        'ref lang="de" translator="A"': ["A1", "A2"],
        'ref lang="de" translator="B"': ["B1", "B2"],
        'hyp lang="de" system="X"': ["X1", "X2"],
        'hyp lang="de" system="Y"': ["Y1", "Y2"],
    },
    {'src lang="en"': ["c"], 'ref lang="de" translator="B"': ["B3"]}
    | {f'hyp lang="de" system="{name}"': [f"{name}3"] for name in "XY"},
)


def test_wmt_xml_as_data(save):
    events = Events()
    assert read_pairs(save({"a.xml": TEST_SET}), events) == [("a", "A1"), ("b", "A2"), ("c", "B3")]
    assert "2 in a further reference, 1 with no reference" in events.notes


def test_wmt_xml_for_scoring_beside_plain_files(save, tmp_path):
    save({"a.xml": TEST_SET, "all": "0\n1\n2\n3\n", "some": "1\n2\n3\n\n", "short": "1\n2\n"})
    xml, whole, some, short = (tmp_path / name for name in ("a.xml", "all", "some", "short"))
    outputs = read_outputs([xml, whole, some], [xml], xml, "", Events())
    lines = ["".join(text.lines) for text in (*outputs.systems, *outputs.references)]
    assert lines == ["X1X2X3", "Y1Y2Y3", "123", "123", "A1A2", "B1B2B3"]
    assert outputs.sources == ["a", "b", "c"]
    with pytest.raises(InputError, match=r"short .*\b2\b.*\b3\b"):
        read_outputs([short], [xml], None, "", Events())
    save({"a.xml": TEST_SET.replace('"de" translator="A"', '"fr" translator="A"')})
    with pytest.raises(InputError, match=r"a\.xml .*fr, de"):
        read_outputs([some], [xml], None, "", Events())
    assert len(read_outputs([some], [xml], None, "", Events(), "de").references) == 1


def test_sgml_is_scored_by_its_text_and_matched_by_its_ids(save, tmp_path):
    wanted = [["R&B is <loud> music for a party", "a < b & c"], ["The dog runs on the grass ."]]
    output = [["R&B is <loud> music at a party", "a < b"], ["A dog runs on the grass ."]]
    save({"ref.sgm": sgml("refset", *wanted, quote=str), "cut.sgm": sgml("tstset", output[0])})
    save({"hyp.txt": sgml("tstset", *output, order=-1, quote=str)})
    command = ("eval", "--ref", "ref.sgm", "--tgt", "de", "--json", "--hyp")
    [system] = json.loads(amt(*command, "hyp.txt", cwd=tmp_path).stdout)["systems"]
    expected = BLEU().corpus_score([*output[0], *output[1]], [[*wanted[0], *wanted[1]]])
    assert system["bleu"]["score"] == expected.score
    with pytest.raises(InputError, match=r"cut\.sgm .*'d1'"):
        read_pairs(f"{tmp_path}/cut.sgm,{tmp_path}/ref.sgm")
    open_comment = sgml("srcset", *output).replace("</DOC>", "<!--", 1)
    with pytest.raises(InputError, match=r"cut\.sgm, line 5: "):
        read_pairs(f"{save({'cut.sgm': open_comment})},{tmp_path}/ref.sgm")
    unclosed = sgml("srcset", *output).replace("</seg>", "", 1)
    with pytest.raises(InputError, match=r"cut\.sgm, line 3: .*</seg>"):
        read_pairs(f"{save({'cut.sgm': unclosed})},{tmp_path}/ref.sgm")


@pytest.mark.parametrize(
    ("names", "tgt", "count"),
    [
        ("django-plurals.en-de.po", "de", 67),
        ("okapi-2.0.en-de.xlf", "de", 7),
        ("omegat-tags.en-fr.tmx", "fr", 25),
        ("okapi.en.srt,okapi.en.srt", "en", 3),
        ("sintel.en.vtt,sintel.de.vtt", "de", 14),
        ("wmt-src-ref.xml", "ha", 1000),
        ("wmt-system.sgm,wmt-ref.sgm", "en", 2525),
        ("triple-bar.en-fr.src-tgt", "fr", 447),
        ("manythings.en-ko.txt", "ko", 200),
    ],
)
def test_real_files(corpora, monkeypatch, names, tgt, count):
    monkeypatch.chdir(corpora / "files")
    pairs = read_pairs(names, src="de" if tgt == "en" else "en", tgt=tgt)
    assert len(pairs) == count and all(map(all, pairs))


def test_a_real_untranslated_job(corpora):
    with pytest.raises(InputError, match="88 untranslated"):
        read_pairs(corpora / "files/ontram-1.2.de-en.xlf", src="de", tgt="en")


def test_a_real_sgml_system(corpora):
    files = ([corpora / f"files/wmt-{name}.sgm"] for name in ("system", "ref"))
    outputs = read_outputs(*files, None, "", Events())
    score = BLEU().corpus_score(outputs.systems[0].lines, outputs.reference_sets()).score
    assert round(score, 2) == 20.32
