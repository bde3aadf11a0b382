"""The subtitle parser, on files that pysubs2 wrote and on untidy ones."""

import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt import InputError
from annotated_mt.formats.subtitles import parse_subtitles

kinds = st.sampled_from(["srt", "vtt"])
LINES = ["A dog.", "- Who?", "1984", "NOTE this", "a --> b", "At 10:30", "猫", "WEBVTT"]
cue_texts = st.lists(st.sampled_from(LINES), min_size=1, max_size=3)
milliseconds = st.integers(0, 99 * 3_600_000)
timed_texts = st.lists(st.tuples(milliseconds, milliseconds, cue_texts), min_size=1, max_size=5)


def written(kind, timed):
    subtitles = pysubs2.SSAFile()
    for start, end, text in timed:
        subtitles.append(pysubs2.SSAEvent(start, end, text=r"\N".join(text)))
    return subtitles.to_string(kind).split("\n")


def parsed(text, kind):
    return parse_subtitles(text.split("\n"), kind, f"a.{kind}")


@given(kinds, timed_texts.map(sorted))
def test_what_pysubs2_writes_is_read_back(kind, timed):
    cues, untimed_lines = parse_subtitles(written(kind, timed), kind, "a")
    assert [(cue.start, cue.end, cue.text) for cue in cues] == timed
    assert [cue.name for cue in cues] == [str(number + 1) for number in range(len(timed))]
    assert not untimed_lines


@given(kinds, timed_texts.map(sorted), cue_texts)
def test_replacing_the_lines_at_each_place_changes_only_the_text(kind, timed, new_text):
    lines = written(kind, timed)
    for cue in reversed(parse_subtitles(lines, kind, "a").cues):
        assert "-->" in lines[cue.line - 1]
        [place] = cue.blocks
        lines[place.start : place.stop] = new_text
    assert lines == written(kind, [(start, end, new_text) for start, end, _ in timed])


TIDY = "7\n00:00:01,000 --> 00:00:02,500\nOne\ntwo\n\n8\n00:00:03,000 --> 00:00:04,000\nThree\n"


@pytest.mark.parametrize(
    "untidy",
    [
        TIDY.replace("\n\n", "\n"),
        TIDY.replace("\n", "\n\n"),
        TIDY.replace("\n", " \n"),
        TIDY.replace("\n8", "\n\ufeff8"),
        TIDY.replace(" --> ", "—>"),
        TIDY.replace("00:00:02,500", "0:0:2.5  X1:10 X2:20"),
    ],
)
def test_untidy_srt_gives_the_same_cues(untidy):
    cues, untimed_lines = parsed(untidy, "srt")
    assert [(cue.name, cue.start, cue.end, cue.text) for cue in cues] == [
        ("7", 1000, 2500, ["One", "two"]),
        ("8", 3000, 4000, ["Three"]),
    ]
    assert not untimed_lines


def test_the_header_notes_and_names_of_webvtt_are_not_text():
    text = (
        "WEBVTT\nKind: captions\n\nSTYLE\n::cue { color: red }\n\nintro\n00:01.000 --> 00:02.000\n"
        "One\n\nNOTE one\ntwo\n\n00:02.000 --> 00:03.000\n\nlast\n01:00:03.000 --> 01:00:04.000\n"
        "Two\n\nNOTE the end\n"
    )
    cues, untimed_lines = parsed(text, "vtt")
    assert [(cue.name, cue.start, cue.text) for cue in cues] == [
        ("intro", 1000, ["One"]),
        ("2", 2000, []),
        ("last", 3_603_000, ["Two"]),
    ]
    assert not untimed_lines


def test_text_that_has_no_times_is_pointed_out():
    lost_times = TIDY.replace("00:00:03,000 --> 00:00:04,000\n", "")
    assert parsed(f"A title\n\n{lost_times}", "srt").untimed_lines == [1, 8]


@pytest.mark.parametrize(
    "timing", ["00:00:03,000 to 00:00:04,000", "00:00:03,000 --> soon", "00:00:03 --> 00:00:04"]
)
def test_damaged_times_are_refused_at_their_line_with_an_example(timing):
    with pytest.raises(InputError, match=r"a\.srt, line 7: .*00:01:02,500 -->"):
        parsed(TIDY.replace("00:00:03,000 --> 00:00:04,000", timing), "srt")
