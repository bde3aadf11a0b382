"""Translated HTML, read back by lxml."""

import html

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt import InputError
from tests.documents.helpers import (
    assert_same_html,
    nasty,
    prose,
    shout,
    translated,
    trees,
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
]


@given(st.lists(trees(prose.map(html.escape), INLINE), min_size=1, max_size=3), nasty)
def test_html_keeps_its_structure(paragraphs, answer):
    page = "".join(f"<p>{each}</p>\n" for each in paragraphs)
    assert_same_html(page, translated(page, "html"), same_text=True)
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
