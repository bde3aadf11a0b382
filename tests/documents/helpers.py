"""Stand-ins for a model, and strategies and comparisons for the tests of documents."""

import re

import lxml.etree
import lxml.html
from hypothesis import strategies as st

from annotated_mt.documents.passage import Job
from annotated_mt.documents.reading import parse
from annotated_mt.documents.site import Site
from annotated_mt.documents.translating import translate_document, warnings_of
from annotated_mt.events import silent
from tests.translation.answering import answering

NO_SITE = Site()
NASTY = "<script>\"a\" & 'b' </p> **c** [d](e) `f` | \\ # %z {g --> &amp; ]]>"
TRANSLATORS = {
    "markup": lambda text: f"{NASTY} {text} {NASTY}",
    "lossy": lambda text: "1. <g1> nur <x9/> das",
    "glued": lambda text: "a" + text.replace(" ", '"') + "b",
}
nasty = st.sampled_from(list(TRANSLATORS.values()))
WORDS = ["the", "Dog", "runs.", "a < b", "R&D", '"so"', "it's", "<g1>", "<x1/>", "猫", "é", "1."]
prose = st.lists(st.sampled_from(WORDS), min_size=1, max_size=5).map(" ".join)


def translated(text, kind, answer=str, src="en", tgt="de", asked=None, name="file", site=NO_SITE):
    """The document as `answer` translates it. The texts that it is given are added to `asked`."""
    document = parse(text, kind, Job(name, src, tgt, site))
    return translate_document(document, answering(answer, asked), silent)


def warned(text, kind, answer):
    """The place and the kind of each warning."""
    document = parse(text, kind, Job("file", "en", "de"))
    translate_document(document, answering(answer), silent)
    return [(place, problem.kind) for place, problem in warnings_of(document)]


def shout(text):
    """A stand-in for a model, whose output can be foreseen: it puts the words in capitals."""
    return re.sub(r"(<[^>]*>)|\w+", lambda found: found[1] or found[0].upper(), text)


def assert_shouts(marked, kind, name="file"):
    """Check that just the parts of a document between « and » are translated, and nothing moves."""
    source = re.sub("[«»]", "", marked)
    expected = re.sub("«(.*?)»", lambda part: part[1].upper(), marked)
    assert translated(source, kind, str.upper, name=name) == expected


def squeezed(text):
    return "".join(text.split())


def trees(leaves, wraps):
    """A strategy for nested markup. Each of the `wraps` has an @ where its content goes."""

    def grow(inner):
        return st.tuples(st.sampled_from(wraps), st.lists(inner, min_size=1, max_size=3)).map(
            lambda each: each[0].replace("@", " ".join(each[1]))
        )

    return st.lists(st.recursive(leaves, grow, max_leaves=5), min_size=1, max_size=3).map(" ".join)


def shape(element):
    """All of an element's tree that a translation must keep: not its text, nor its order."""
    shown = {k: v for k, v in element.attrib.items() if k not in ("alt", "title")}
    return str(element.tag), sorted(shown.items()), sorted(map(shape, element))


def assert_same_html(before, after, same_text):
    before, after = (lxml.html.fromstring(f"<div>{each}</div>") for each in (before, after))
    assert shape(after) == shape(before)
    assert [c.text for c in after.iter("code", "script")] == [
        c.text for c in before.iter("code", "script")
    ]
    assert (
        not same_text
        or squeezed(after.text_content()).lower() == squeezed(before.text_content()).lower()
    )
