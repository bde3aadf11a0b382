"""Translated HTML, read back by lxml."""

import html

import lxml.html
import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt import InputError
from tests.documents.helpers import (
    assert_same_html,
    assert_shouts,
    nasty,
    prose,
    shout,
    translated,
    trees,
    warned,
)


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
    "H<sub>2</sub>O @",
    "un<i>@</i>ly",
]


@given(st.lists(trees(prose.map(html.escape), INLINE), min_size=1, max_size=3), nasty)
def test_html_keeps_its_structure(paragraphs, answer):
    page = "".join(f"<p>{each}</p>\n" for each in paragraphs)
    assert_same_html(page, translated(page, "html", str.swapcase), same_text=True)
    assert_same_html(page, translated(page, "html", answer), same_text=False)


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<html><p>a", '<html lang="ar" dir="rtl"><p>&#1606;'),
        ("<head><meta charset=latin1><p>a", '<head><meta charset="utf-8"><p>ن'),
        ("<p>a", "<p>ن"),
    ],
)
def test_the_language_and_the_encoding_fit_the_translation(page, expected):
    assert translated(page, "html", lambda _: "ن", tgt="ar") == expected


def test_the_links_of_a_menu_are_translated_one_by_one():
    asked = []
    translated('<a href="a">Home</a> <a href="b">About us</a>', "html", asked=asked)
    assert asked == ["Home", "About us"]


@pytest.mark.parametrize(
    ("page", "message"),
    [("<p>a\n<script>b", "file, line 2: .*<script>"), ('<html lang="fr">a', r"line 1: .*\bfr\b")],
)
def test_a_broken_or_foreign_page_is_refused_at_its_line(page, message):
    with pytest.raises(InputError, match=message):
        translated(page, "html")


@pytest.mark.parametrize(
    "marked",
    [
        '<p>{% if a > 1 and b == "c" %}«Yes»{% else %}«No» {{ user|f("<") }}{% endif %}</p>',
        """<a href="{% url "a" %}" {% if a > b %}id=c{% endif %} alt='«Hi» {{ f("x") }}'>""",
        '<?php if ($a->b) { echo "<b>"; } ?><p>«It is» <?= $a ?> «or» <%= b && c %></p>',
        "{{#each dogs}}«A dog»{{/each}} {#if a}«Svelte»{/if}\n@if (a > b)\n«Blade»\n@endif",
        "{% block body_class %}home{% endblock %}{% block title %}«Home»{% endblock %}",
        "<script>if (a) {{ b() }</script><p>«Text»</p><script>}}</script>",
        '<i class="material-icons">home</i> «Back» <mat-icon>delete</mat-icon> <i>«home»</i>',
        "«Plants need» CO<sub>2</sub>«, 4» m<sup>2</sup> «and» get<wbr>Name",
        "«A»&#160;«dog» &copy; &product; <![CDATA[ a > b ]]>",
    ],
)
def test_only_the_prose_of_a_template_or_of_xhtml_changes(marked):
    assert_shouts(marked, "html")


def test_a_language_that_a_template_fills_in_stays():
    assert_shouts('<html lang="{{ language }}"><p>«Text»', "html")


@pytest.mark.parametrize(
    ("page", "seen", "answer", "expected"),
    [
        ("grand<wbr>mother", "grandmother", "Großmutter", "<wbr>Großmutter"),
        ("un<b>fair</b>", "unfair", "ungerecht", "<b>ungerecht</b>"),
        ("<b>H</b>ouse", "House", "Gebäude", "<b>G</b>ebäude"),
        ("<b>ho</b><i>use</i>", "house", "Haus", "<b>Haus</b><i></i>"),
    ],
)
def test_a_word_with_tags_inside_is_translated_whole(page, seen, answer, expected):
    assert translated(page, "html", lambda text: text.replace(seen, answer)) == expected


@pytest.mark.parametrize(
    ("page", "texts"),
    [
        ("Press <button>Save</button> to go", ["Press <g1>Save</g1> to go"]),
        ("Ask <my-tip>the dog</my-tip> now", ["Ask <g1>the dog</g1> now"]),
        ("Show <input> rows", ["Show <x1/> rows"]),
        ("<button>Yes</button> <button>No</button>", ["Yes", "No"]),
        ("Name <input> Age <input>", ["Name", "Age"]),
        ("Buy <select><option>red</select> shoes", ["red", "Buy <x1/> shoes"]),
    ],
)
def test_a_control_is_part_of_a_sentence_that_goes_on_after_it(page, texts):
    asked = []
    translated(page, "html", asked=asked)
    assert asked == texts


def test_a_form_submits_the_same_values():
    page = '<form><select name="a"><option> Red &amp;\n"hot"<option value="">None</select></form>'
    [select] = lxml.html.fromstring(translated(page, "html", str.upper))
    assert [(option.get("value"), option.text.split()) for option in select] == [
        ('Red & "hot"', ["RED", "&", '"HOT"']),
        ("", ["NONE"]),
    ]


def test_the_model_cannot_write_template_code():
    assert "{" not in translated("<p>a</p>", "html", lambda _: "{{ secret }} {% b %}")


def test_prose_that_is_copied_gets_a_warning():
    page = (
        '<p>{% trans "Log in" %}</p>\n<p>{% for dog in dogs %}</p>\n<textarea>Dear Ann,</textarea>'
    )
    assert warned(page, "html", str.upper) == [
        ("line 1", "untranslated"),
        ("line 3", "untranslated"),
    ]
