"""Translated subtitles, read back by pysubs2."""

import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt import InputError
from tests.documents.helpers import WORDS, nasty, shout, squeezed, translated, trees, warned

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
    words = st.sampled_from([word for word in WORDS if "<" not in word and "&" not in word])
    plain = st.lists(words, min_size=1, max_size=5).map(" ".join)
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


def two_cues(first, second, pause=0):
    return (
        f"1\n00:00:01,000 --> 00:00:02,000\n{first}\n\n"
        f"2\n00:00:0{2 + pause},000 --> 00:00:09,000\n{second}\n"
    )


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        (two_cues("The dog", "runs."), ["The dog runs."]),
        (two_cues("The dog...", "...runs."), ["The dog runs."]),
        (two_cues("The dog...", "Run!"), ["The dog...", "Run!"]),
        (two_cues("The dog", "runs.", pause=3), ["The dog", "runs."]),
        (two_cues("The dog", "ANN: runs."), ["The dog", "runs."]),
    ],
)
def test_a_sentence_goes_on_unless_a_pause_a_speaker_or_its_end_comes_between(text, sentences):
    asked = []
    assert squeezed(translated(text, "srt", shout, asked=asked)) == squeezed(text.upper())
    assert asked == sentences


def test_a_style_that_now_spans_two_cues_is_closed_and_opened_again():
    def all_in_italics(text):
        opening, _, closing = text[:3]  # Each tag is one character here.
        return f"{opening}Ein Tier{closing}"

    text = translated(two_cues("<i>A</i> dog", "is here."), "srt", all_in_italics)
    assert squeezed(text) == squeezed(two_cues("<i>Ein</i>", "<i>Tier</i>"))


def test_a_translation_that_does_not_fit_its_cues_gets_a_warning():
    text = two_cues("The dog", "runs.")
    assert translated(text, "srt", lambda _: "Lauf") == two_cues("Lauf", "Lauf")
    for answer in ("Lauf", "Der Hund läuft. " * 20):
        assert warned(text, "srt", lambda _, answer=answer: answer) == [
            ("line 3 (cues 1 to 2)", "length")
        ]


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("srt", SRT.replace("09,000 -->", "09,000 to"), "file, line 11: .*-->"),
        ("srt", SRT.replace("00:00:09,000 --> 00:00:10,000\n", ""), "file, line 10: .*-->"),
        ("vtt", SRT, "file, line 1: .*--as srt"),
        ("vtt", "WEBVTT\nLanguage: fr\n", r"file, line 2: .*\bfr\b"),
    ],
)
def test_broken_or_foreign_subtitles_are_refused_at_their_line(kind, text, message):
    with pytest.raises(InputError, match=message):
        translated(text, kind)


@pytest.mark.parametrize("name", ["okapi.en.srt", "sintel.en.vtt"])
def test_real_files_come_back(corpora, name):
    text = (corpora / "files" / name).read_text("utf-8-sig")
    assert squeezed(translated(text, name[-3:])) == squeezed(text)


def cues_of(*texts):
    """A WebVTT file with these cues, one each second."""
    cues = (f"00:{n:02}.000 --> 00:{n + 1:02}.000\n{text}\n" for n, text in enumerate(texts))
    return "WEBVTT\n\n" + "\n".join(cues)


def test_rolling_captions_translate_each_line_once_and_keep_rolling():
    def captions(first, first_timed, second_timed):
        return cues_of(f" \n{first_timed}", f"{first}\n ", f"{first}\n{second_timed}")

    source = captions("we cook", "we<00:00.500><c> cook</c>", "it<00:02.500><c> burns</c>")
    answer = {"we cook": "wir kochen", "it burns": "es brennt"}.get
    assert translated(source, "vtt", answer) == captions(
        "wir kochen", "wir<00:00.500><c> kochen</c>", "es<00:02.500><c> brennt</c>"
    )


def test_the_times_of_words_neither_add_a_space_nor_take_one_away():
    text = translated(cues_of("猫<00:00.500><c>来</c>"), "vtt", lambda _: "Katze kommt")
    assert text == cues_of("Katze<00:00.500><c> kommt</c>")


@pytest.mark.parametrize(
    ("texts", "sentences"),
    [
        (["(dog barking)\nwhere is it?"], ["dog barking", "where is it?"]),
        (["- (softly) Go. [door shuts]"], ["softly", "Go.", "door shuts"]),
        (["Ann (my aunt) is here."], ["Ann (my aunt) is here."]),
        (["hello all", "we cook", "wash up"], ["hello all", "we cook", "wash up"]),
        (["Hi.", "Yes.", "we cook", "wash up"], ["Hi.", "Yes.", "we cook", "wash up"]),
        (["\nBelow a blank line.\n\nAnd another."], ["Below a blank line.", "And another."]),
    ],
)
def test_labels_and_cues_without_punctuation_are_translated_apart(texts, sentences):
    asked = []
    assert translated(cues_of(*texts), "vtt", str.upper, asked=asked) == cues_of(*texts).upper()
    assert asked == sentences


def test_a_number_below_a_blank_line_is_the_text_of_its_cue():
    text = two_cues("\n1908", "Yes.")
    assert translated(text, "srt", str.upper) == text.upper()


def test_a_translation_that_would_become_a_cue_is_rejected():
    text = two_cues("One.", "Two.")
    answer = {"One.": "0:00:05,000 bis 0:06", "Two.": "Zwei."}.get
    assert translated(text, "srt", answer) == two_cues("One.", "Zwei.")
    assert warned(text, "srt", answer) == [("line 3 (cue 1)", "untranslated")]
