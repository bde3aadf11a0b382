"""Where the cues of a subtitle file are, and how a cue's text is broken into lines."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import pysubs2

from annotated_mt.corpus.readers.subtitles import TIMING
from annotated_mt.documents.codes import Piece, is_space, plain, words
from annotated_mt.documents.passage import Job

WIDTH = 42  # Columns in a line. A Chinese character takes two.
TIME = re.compile(r"\d+:\d\d[:.][\d:]*[,.]?\d+\s.*\d:\d\d")
NOT_A_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)(\s|\Z)")


class Cue(NamedTuple):
    name: str
    start: int  # In milliseconds.
    end: int
    first: int  # Its text is in `lines[first:last]`.
    last: int
    text: list[str]


def read_cues(lines: Sequence[str], kind: str, job: Job) -> list[Cue]:
    """pysubs2 reads the times. Writing with it would lose positions, styles, names and notes."""
    lines = [line.strip() for line in lines]
    starts = [index for index, line in enumerate(lines) if TIMING.match(line)]
    example = "00:01:02,500 --> 00:01:04,000".replace(",", "." if kind == "vtt" else ",")
    no_times = f"can't read the times of this cue. Write them as {example}."
    if not starts and kind == "srt":
        raise job.error(1, "there are no subtitles in this file. Check that it is the right one.")

    def name_before(index: int) -> str:
        name = lines[index - 1] if 0 < index < len(lines) else ""
        stands_alone = kind == "vtt" and index > 1 and not lines[index - 2]
        return name if name.isdecimal() or stands_alone else ""

    cues: list[Cue] = []
    for timing, following in pairwise([-1, *starts, len(lines)]):
        between = range(timing + 1, following - bool(name_before(following)))
        blocks = [
            list(block) for filled, block in groupby(between, lambda n: bool(lines[n])) if filled
        ]
        body: list[int] = []
        for block in blocks:
            is_first = block[0] == timing + 1 > 0
            if kind == "vtt" and not is_first and NOT_A_CUE.match(lines[block[0]]):
                continue
            if broken := [index for index in block if TIME.match(lines[index])]:
                raise job.error(broken[0] + 1, no_times)
            if not is_first and (timing < 0 or kind == "vtt" or lines[block[0]].isdecimal()):
                raise job.error(block[0] + 1, f"this has no times. Add them, as in {example}.")
            body += block
        if timing >= 0:
            if not (events := pysubs2.SSAFile.from_string(lines[timing], format_=kind)):
                raise job.error(timing + 1, no_times)
            name = name_before(timing) or str(len(cues) + 1)
            last, text = max(body, default=timing) + 1, [lines[index] for index in body]
            cues.append(Cue(name, events[0].start, events[0].end, timing + 1, last, text))
    return cues


def wrap(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """As few lines as fit, of about the same width."""
    runs = [(space, list(run)) for space, run in groupby(words(pieces), is_space)]
    widths = [bool(plain(run)) if space else width(plain(run)) for space, run in runs]

    def lines_of(most: int) -> list[list[Piece]]:
        lines: list[list[Piece]] = [[]]
        used = 0
        for index, (is_between, run) in enumerate(runs):
            following = widths[index + 1] if index + 1 < len(runs) else 0
            if not is_between:
                lines[-1] += run
            elif not used or not following:  # Only codes lie on one side.
                lines[-1] += [" "] * (bool(used) and index + 2 < len(runs))
                continue
            elif used + widths[index] + following > most:
                lines.append([])
                used = 0
                continue
            else:
                lines[-1].append(" " * widths[index])
            used += widths[index]
        return lines

    count = len(lines_of(WIDTH))
    even = (lines_of(most) for most in range(min(sum(widths) // count, WIDTH), WIDTH + 1))
    return next(lines for lines in even if len(lines) == count)


def width(text: str) -> int:
    shown = (each for each in text if not unicodedata.combining(each))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in shown)
