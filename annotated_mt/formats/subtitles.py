"""Subtitles (SRT and WebVTT): their cues, each with the lines on which its text stands.

    7                                   A cue's name. In SRT it is a number. It may be missing.
    00:01:02,500 --> 00:01:04,000       The timing line, which may also give a position.
    <i>The text,</i> on one line        The text, which may hold tags for styles.
    or on several.

Blank lines should part the cues, but real files lack some and have others within a cue's text. So
cues are found by their timing lines, and a cue's text is what lies before the next cue.

pysubs2 can't be used here. It takes WebVTT's notes and cue names for text, and its output loses
those, the positions and the styles.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from annotated_mt.errors import InputError

# The start of a timing line. Word processors turn its arrow's hyphens into a dash.
TIMING_LINE = re.compile(r"-?\d+:\d[\d:.,]*+\s*[-–—]+ ?>")
# A line with two times on it that is not a timing line, because its arrow is damaged.
DAMAGED_TIMING_LINE = re.compile(r"\d+:\d\d[:.][\d:]{0,12}[,.]?\d+\s.*\d:\d\d")
# Hours, minutes, seconds and their fraction. WebVTT may leave the hours out.
TIMESTAMP = {
    "srt": re.compile(r"(\d{1,4}):(\d{1,2}):(\d{1,2})[.,](\d{1,3})"),
    "vtt": re.compile(r"(?:(\d{1,4}):)?(\d\d):(\d\d)\.(\d{2,3})"),
}
EXAMPLE_TIMING = {"srt": "00:01:02,500 --> 00:01:04,000", "vtt": "00:01:02.500 --> 00:01:04.000"}
# The start of a block of a WebVTT file that is not a cue.
VTT_METADATA = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)\b")
# What is markup in a cue's text: a ruby annotation (a hint on pronunciation) with its text, a tag
# such as `<i>`, a time at which the next word is shown, or a style such as `{\an8}`.
CUE_MARKUP = re.compile(r"(<rt>[^<]*(?:</rt>)?|</?[A-Za-z][^<>]*>|<\d[\d:.]*>|\{\\[^{}]*\})")
WORD_TIME = re.compile(r"<\d[\d:.]*>")  # The time at which the next word is shown.


class Cue(NamedTuple):
    """A text that is shown from one time to another."""

    name: str  # As in the file, or else its number among the cues.
    start: int  # In milliseconds.
    end: int
    text: list[str]  # Its lines with their markup, and without blank ones.
    line: int  # The number of its timing line, counted from 1.
    blocks: list[range]  # The indexes of those lines, in runs with no blank line inside.


class Subtitles(NamedTuple):
    cues: list[Cue]
    # The numbers of the lines that seem to start a cue, but have no times. If such a line comes
    # after a cue, it is in that cue's text, since it may as well follow a stray blank line.
    untimed_lines: list[int]


def parse_subtitles(lines: Sequence[str], kind: str, name: str) -> Subtitles:
    """Parse the lines of a subtitle file into its cues, the texts with their times.

    `kind` is `srt` or `vtt`. Times that can't be read are refused, with an error that calls the
    file `name`.
    """
    # Joining files can leave a byte-order mark at the start of any line.
    lines = [line.lstrip("\ufeff").strip() for line in lines]
    timings = [index for index, line in enumerate(lines) if TIMING_LINE.match(line)]
    name_lines = {timing: find_name_line(lines, timing, kind) for timing in timings}
    # Each cue reaches from its name, or else from its timing line, to the start of the next cue.
    starts = [timing if line is None else line for timing, line in name_lines.items()]
    bounds = [*starts, len(lines)]

    preamble = text_blocks(lines, range(bounds[0]), kind, name)
    untimed_lines = [block[0] + 1 for block in preamble]
    cues: list[Cue] = []
    for timing, (start, next_start) in zip(timings, pairwise(bounds), strict=True):
        times = parse_times(lines[timing], kind)
        if len(times) != 2:
            raise unreadable_times(name, timing + 1, kind)
        blocks = list(text_blocks(lines, range(timing + 1, next_start), kind, name))
        # A number with text below it, after a cue that has its text, is a cue without its times.
        for block in blocks[1:]:
            if lines[block[0]].isdecimal() and len(block) > 1:
                untimed_lines.append(block[0] + 1)
        cues.append(
            Cue(
                name=lines[start] if start < timing else str(len(cues) + 1),
                start=times[0],
                end=times[1],
                text=[lines[index] for block in blocks for index in block],
                line=timing + 1,
                blocks=[range(block[0], block[-1] + 1) for block in blocks],
            )
        )
    return Subtitles(cues, untimed_lines)


def find_name_line(lines: Sequence[str], timing: int, kind: str) -> int | None:
    """The index of the line with a cue's number or name, or None if the cue has none.

    `timing` is the index of the cue's `start --> end` line, and `kind` is `srt` or `vtt`.
    """

    def line_above(distance: int) -> str:
        return lines[timing - distance] if timing >= distance else ""

    if line_above(1).isdecimal():
        return timing - 1
    # WebVTT allows any name. Only the blank line above tells it from the text of the cue before.
    is_name = line_above(1) and not line_above(2) and not TIMING_LINE.match(line_above(1))
    if kind == "vtt" and is_name and timing > 1:
        return timing - 1
    # Converting line ends twice puts a blank line after every line, the cue's number included.
    # But a number that is all the text of the cue before, such as a year, is no name.
    stands_alone = line_above(2).isdecimal() and not line_above(1) and not line_above(3)
    if kind == "srt" and stands_alone and not TIMING_LINE.match(line_above(4)):
        return timing - 2
    return None


def text_blocks(lines: Sequence[str], indexes: range, kind: str, name: str) -> Iterator[list[int]]:
    """Group these lines of a subtitle file into blocks between blank lines, as lists of indexes.

    WebVTT's header and notes are left out. A block with a damaged timing line is refused, since two
    cues would otherwise become one. `kind` is `srt` or `vtt`, and `name` is the file's.
    """
    for has_text, group in groupby(indexes, lambda index: bool(lines[index])):
        if not has_text:
            continue
        block = list(group)
        # Right below a timing line, even "NOTE" is the text of the cue.
        starts_cue_text = block[0] == indexes.start > 0
        if kind == "vtt" and not starts_cue_text and VTT_METADATA.match(lines[block[0]]):
            continue
        for index in block:
            if DAMAGED_TIMING_LINE.match(lines[index]):
                raise unreadable_times(name, index + 1, kind)
        yield block


def parse_times(timing_line: str, kind: str) -> list[int]:
    """The times on a cue's `start --> end` line, in milliseconds. `kind` is `srt` or `vtt`."""
    times = []
    for hours, minutes, seconds, fraction in TIMESTAMP[kind].findall(timing_line):
        whole_seconds = 3600 * int(hours or 0) + 60 * int(minutes) + int(seconds)
        times.append(1000 * whole_seconds + int(fraction.ljust(3, "0")))
    return times


def unreadable_times(name: str, line: int, kind: str) -> InputError:
    """The error for a damaged `start --> end` line in the subtitle file `name`."""
    return InputError(
        f"{name}, line {line:,}: can't read the times of this cue. Write them as "
        f"{EXAMPLE_TIMING[kind]}."
    )
