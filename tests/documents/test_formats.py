"""Each format, read back by another library than the one that wrote it."""

import html
import io
import re
import shutil
import subprocess

import lxml.etree
import lxml.html
import pysubs2
import pytest
from babel.messages.pofile import read_po
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from annotated_mt import InputError
from annotated_mt.documents.passage import Job
from annotated_mt.documents.reading import parse
from annotated_mt.documents.translating import translate_document, warnings_of
from annotated_mt.events import silent
from tests.support import amt
from tests.translation.answering import answering

NASTY = "<script>\"a\" & 'b' </p> **c** [d](e) `f` | \\ # %z {g --> &amp; ]]>"
TRANSLATORS = {
    "markup": lambda text: f"{NASTY} {text} {NASTY}",
    "lossy": lambda text: "1. <g1> nur <x9/> das",
    "glued": lambda text: "a" + text.replace(" ", '"') + "b",
}
nasty = st.sampled_from(list(TRANSLATORS.values()))
WORDS = ["the", "Dog", "runs.", "a < b", "R&D", '"so"', "it's", "<g1>", "<x1/>", "猫", "é", "1."]
prose = st.lists(st.sampled_from(WORDS), min_size=1, max_size=5).map(" ".join)


def translated(text, kind, answer=str, src="en", tgt="de", asked=None):
    document = parse(text, kind, Job("file", src, tgt))
    return translate_document(document, answering(answer, asked), silent)


def shout(text):
    return re.sub(r"(<[^>]*>)|\w+", lambda found: found[1] or found[0].upper(), text)


def squeezed(text):
    return "".join(text.split())


def trees(leaves, wraps):
    def grow(inner):
        return st.tuples(st.sampled_from(wraps), st.lists(inner, min_size=1, max_size=3)).map(
            lambda each: each[0].replace("@", " ".join(each[1]))
        )

    return st.lists(st.recursive(leaves, grow, max_leaves=5), min_size=1, max_size=3).map(" ".join)


def shape(element):
    shown = {k: v for k, v in element.attrib.items() if k not in ("alt", "title")}
    return str(element.tag), sorted(shown.items()), sorted(map(shape, element))


def assert_same_html(before, after, same_text):
    before, after = (lxml.html.fromstring(f"<div>{each}</div>") for each in (before, after))
    assert shape(after) == shape(before)
    assert [c.text for c in after.iter("code", "script")] == [
        c.text for c in before.iter("code", "script")
    ]
    assert not same_text or squeezed(after.text_content()) == squeezed(before.text_content())


# gettext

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


# XLIFF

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


@given(st.sampled_from([1, 2]), st.data(), nasty)
def test_xliff_gets_targets_with_the_sources_codes(version, data, answer):
    text = XLIFF[version].replace("@", data.draw(trees(prose.map(html.escape), CODES[version])))
    for each in (str, answer):
        root = lxml.etree.fromstring(translated(text, "xliff", each).encode())
        source, (target, finished) = root.find(".//source"), root.findall(".//target")
        assert shape(target)[2] == shape(source)[2] and finished.text == "B"
        assert "needs-review" in target.get("state", target.getparent().get("subState"))
        assert each is answer or squeezed("".join(target.itertext())) == squeezed(
            "".join(source.itertext())
        )


# Subtitles

SRT = """1
00:00:01,000 --> 00:00:02,000  X1:10 X2:20 Y1:30 Y2:40
{\\an8}When the old dog had <i>crossed</i>

2
00:00:02,100 --> 00:00:04,000
the field, it lay down under a tree and
slept until it was dark.

3
00:00:09,000 --> 00:00:10,000
- Who?
- The dog.
"""


def test_a_sentence_over_two_cues_is_translated_whole_and_shared_out():
    asked = []
    text = translated(SRT, "srt", shout, asked=asked)
    assert asked[0].startswith("When the old dog") and asked[0].endswith("dark.")
    assert asked[1:] == ["Who?", "The dog."]
    assert text.startswith(SRT[: SRT.index("When")] + "WHEN THE OLD DOG HAD <i>CROSSED</i>\n\n2\n")
    assert text.endswith("- WHO?\n- THE DOG.\n")
    assert max(len(line) for line in text.splitlines() if line.isupper() and "X1" not in line) <= 42


@given(st.sampled_from(["srt", "vtt"]), st.data(), nasty)
def test_subtitles_keep_their_cues(kind, data, answer):
    plain = prose.filter(lambda text: "<" not in text and "&" not in text)
    bodies = data.draw(st.lists(trees(plain, ["<i>@</i>", "@\n- Yes"]), min_size=1, max_size=4))
    times = "00:00:0{0},000 --> 00:00:0{0},900".replace(",", "." if kind == "vtt" else ",")
    cues = (f"{n}\n{times.format(n)}\n{body}\n" for n, body in enumerate(bodies, 1))
    text = "WEBVTT\n\n" * (kind == "vtt") + "\n".join(cues)
    before, same, changed = (
        pysubs2.SSAFile.from_string(each, format_=kind)
        for each in (text, translated(text, kind), translated(text, kind, answer))
    )
    assert [(e.start, e.end) for e in changed] == [(e.start, e.end) for e in before]
    assert [squeezed(e.plaintext) for e in same] == [squeezed(e.plaintext) for e in before]


# HTML and Markdown


def test_a_page_is_translated_across_inline_tags_but_not_in_its_code():
    page = (
        '<html lang="en"><title>A page</title><style>p {a: b}</style><p>A <b>red</b> dog runs '
        '<code>ls</code> <img src="a.png" alt="A cat">.<p translate="no">Stay<script>a < b</script>'
    )
    asked = []
    assert translated(page, "html", shout, asked=asked) == (
        '<html lang="de"><title>A PAGE</title><style>p {a: b}</style><p>A <b>RED</b> DOG RUNS '
        '<code>ls</code> <img src="a.png" alt="A CAT">.<p translate="no">Stay<script>a < b</script>'
    )
    assert any(text.startswith("A <g1>red</g1> dog runs <x2/>") for text in asked)


INLINE = [
    "<b>@</b>",
    '<span title="A &quot;b">@</span>',
    "@<br>",
    "@ <code>x</code>",
    '<img alt="c">@',
]


@given(st.lists(trees(prose.map(html.escape), INLINE), min_size=1, max_size=3), nasty)
def test_html_keeps_its_structure(paragraphs, answer):
    page = "".join(f"<p>{each}</p>\n" for each in paragraphs)
    assert_same_html(page, translated(page, "html"), same_text=True)
    assert_same_html(page, translated(page, "html", answer), same_text=False)


MARKDOWN = """---
title: stays
---
## A day ##

> A paragraph that is
> wrapped, with [a link][ref], [short] and <https://example.org/a_b>.

- [ ] One **black** dog
  1. types `ls -l` ![a cat](cat.png "Cat")

| Name | Count |
|------|------:|
| a \\| b | $x$ |

```
code stays
```

<div>Some text</div>

[ref]: /a
[short]: /b
"""


def test_markdown_changes_only_its_words():
    wanted = MARKDOWN.replace("is\n> wrapped", "is wrapped").replace(
        "[short] and", "[SHORT][short] AND"
    )
    for words in (
        "A day",
        "A paragraph that is wrapped, with",
        "a link",
        "One",
        "black",
        "dog",
        "types",
        "a cat",
        "Name",
        "Count",
        "a \\| b",
        "Some text",
    ):
        wanted = wanted.replace(words, words.upper())
    assert translated(MARKDOWN, "markdown", shout) == wanted


MARKS = ["**@**", "_@_", "[@](/a_b)", "@ `c|d`", "~~@~~", "@\\*", "![@](c.png)", "@\nmore"]
BLOCKS = ["@", "# @", "> @", "- @\n- b", "1. @", "|a|b|\n|-|-|\n|@|c|", "@\n==="]


@given(trees(prose.map(html.escape), MARKS), st.sampled_from(BLOCKS), nasty)
@example("the", "@", lambda _: "---")
def test_markdown_keeps_its_structure(inline, block, answer):
    render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
    text = block.replace("@", inline) + "\n"
    for each in (str, answer):
        after = re.sub(r"(</?)del>", r"\1s>", render(translated(text, "markdown", each)))
        assert_same_html(render(text), after, same_text=each is str)


# All of them


@pytest.mark.parametrize(
    ("name", "kind", "languages"),
    [
        ("django-plurals.en-de.po", "po", ("en", "de")),
        ("okapi-2.0.en-de.xlf", "xliff", ("en", "de")),
        ("ontram-1.2.de-en.xlf", "xliff", ("de", "en")),
        ("okapi.en.srt", "srt", ("en", "de")),
        ("sintel.en.vtt", "vtt", ("en", "de")),
    ],
)
def test_real_files_come_back(corpora, name, kind, languages):
    text = (corpora / "files" / name).read_text("utf-8-sig")
    same = translated(text, kind, str, *languages)
    if kind == "xliff":
        sources = lxml.etree.fromstring(same.encode()).iterfind(".//{*}source")
        pairs = [(each, each.getparent().find("{*}target")) for each in sources]
        new = [
            (a, b)
            for a, b in pairs
            if b is not None and b.get("state-qualifier") == "mt-suggestion"
        ]
        assert len(new) == (88 if "ontram" in name else 0)
        assert all(
            squeezed("".join(a.itertext())) == squeezed("".join(b.itertext())) for a, b in new
        )
    else:
        assert squeezed(same) == squeezed(text)


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("po", 'msgid "a"\nmsgstr "b\n', "line 2: this is not valid PO"),
        (
            "po",
            'msgid ""\nmsgstr "Language: fr\\n"\n',
            "into fr, but the model translates en to de",
        ),
        ("xliff", "<xliff>\n<file></xliff>", "line 2: this is not valid XML"),
        ("xliff", XLIFF[2].replace('"en"', '"ja"'), "is in ja"),
        ("xliff", '<!DOCTYPE x [<!ENTITY e SYSTEM "a.txt">]><xliff>&e;</xliff>', "(?i)entit"),
        (
            "srt",
            SRT.replace("00:00:09,000 -->", "00:00:09,000 to"),
            "line 11: can't read the times",
        ),
        ("vtt", SRT, "line 1: a WebVTT file starts"),
        ("html", "<p>a\n<script>b", "line 2: this <script> never ends"),
        ("html", '<html lang="fr">a', "is in fr"),
    ],
)
def test_a_broken_or_foreign_document_is_refused_by_its_line(kind, text, message):
    with pytest.raises(InputError, match=message):
        translated(text, kind)


def test_warnings_name_the_entry():
    document = parse(PO, "po", Job("file", "en", "de"))
    translate_document(document, answering(lambda _: "50% nur"), silent)
    assert ('line 10 ("_Open %s")', "placeholder") in [
        (at, p.kind) for at, p in warnings_of(document)
    ]


def test_the_command_goes_by_the_ending_and_writes_nothing_of_a_broken_file(trained, tmp_path):
    line = amt("translate", trained, stdin=b"The dog sees the cat.").stdout.strip()
    page, out = tmp_path / "a.html", tmp_path / "b.html"
    page.write_text("<p>The dog sees\nthe cat.</p>\n")
    amt("translate", trained, "-i", page, "-o", out)
    assert out.read_text() == f"<p>{line}</p>\n"
    piped = amt("translate", trained, "--as", "markdown", stdin=b"# The dog sees the cat.\r\n")
    assert piped.stdout == f"# {line}\r\n"
    assert amt("translate", trained, "-i", page, "--as", "text").stdout.count("\n") == 2
    page.write_text("<p>The dog.\n<!-- a")
    assert (
        "a.html, line 2"
        in amt("translate", trained, "-i", page, "-o", tmp_path / "c", status=2).stderr
    )
    assert not (tmp_path / "c").exists()
