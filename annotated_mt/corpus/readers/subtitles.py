"""Two subtitle files (SRT or WebVTT), paired by their times.

Translators split and join cues, so neither their numbers nor their order can be trusted.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pysubs2

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair, cell_pair, trim
from annotated_mt.corpus.readers.tally import Tally, check_labels
from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn
from annotated_mt.formats.text import ending_of, read_all_lines, unescape
from annotated_mt.languages import language_in_name

TIMING = re.compile(r"-?\d+:\d[\d:.,]*+\s*[-–—]+ ?>")
STYLE = re.compile(r"<rt>[^<]*|</?[A-Za-z][^<>]*>|<\d[\d:.]*>|\{\\[^{}]*\}")
# What stands between two timing lines, and is not text: the next cue's name, and WebVTT's notes.
NEXT_NAME = {"srt": re.compile(r"\n\d+\Z|\n\n\d+\n\Z"), "vtt": re.compile(r"\n\d+\Z|\n\n.+\Z")}
NOTE = re.compile(r"\n\n(?:NOTE|STYLE|REGION)\b.*(?:\n.+)*")
MOST_CUES = 4  # Of one file, in one pair.


class Cue(NamedTuple):
    start: int
    end: int
    line: int
    text: str


def read_subtitles(paths: Sequence[Path], config: DataConfig, report: Report) -> Iterator[Pair]:
    check_labels(paths, [language_in_name(path.name) for path in paths], config, report)
    name = ",".join(map(str, paths))
    tally, agreement = Tally(name, config), 0.0
    sides = [sorted(read_cues(path, config.encoding, tally, report)) for path in paths]
    for sources, targets in groups(sides):
        fit = shared(span(sources), span(targets)) if sources and targets else 0
        if fit < 0.4 or max(len(sources), len(targets)) > MOST_CUES:
            tally.left_out["with no partner at the same time"] += len(sources) + len(targets)
            continue
        agreement += fit * (len(sources) + len(targets))
        tally.taken["", ""] += 1
        source, target = (" ".join(cue.text for cue in cues) for cues in (sources, targets))
        yield cell_pair(source, target, name, sources[0].line)
    if agreement < 0.6 * sum(map(len, sides)):
        report(
            Warn(
                f"{name}: the times of the two files agree poorly, so many pairs may be wrong. "
                "Use subtitles made for the same cut of the film, or synchronise them first."
            )
        )
    tally.tell("cue", report)


def read_cues(path: Path, encoding: str, tally: Tally, report: Report) -> Iterator[Cue]:
    """pysubs2 reads the times. It would take WebVTT's notes and cue names for text."""
    lines = [trim(line) for line in read_all_lines(path, encoding)]
    starts = [index for index, line in enumerate(lines) if TIMING.match(line)]
    kind = ending_of(path)[1:]
    if not starts:
        raise InputError(f"{path} holds no subtitles. Check that it is the right file.")
    for start, following in pairwise([*starts, len(lines)]):
        events = pysubs2.SSAFile.from_string(lines[start], format_=kind)
        if not events:
            example = "00:01:02,500 --> 00:01:04,000".replace(",", "." if kind == "vtt" else ",")
            raise InputError(
                f"{path}, line {start + 1:,}: can't read these times. Write them as {example}."
            )
        body = "\n".join(lines[start + 1 : following])
        if following < len(lines):
            body = NEXT_NAME[kind].sub("", f"\n{body}")
        if kind == "vtt":
            body = NOTE.sub("", body)
        text, codes = STYLE.subn("", body)
        tally.codes += codes
        if text := " ".join(filter(None, map(str.strip, unescape(text).split("\n")))):
            yield Cue(events[0].start, max(events[0].end, events[0].start + 1), start + 1, text)
        else:
            tally.left_out["empty"] += 1


def groups(sides: Sequence[Sequence[Cue]]) -> Iterator[tuple[list[Cue], list[Cue]]]:
    """Each cue is tied to the other file's that fits it best. What is tied together is a group."""
    ties: dict[tuple[int, int], set[tuple[int, int]]] = {
        (side, index): set() for side, cues in enumerate(sides) for index in range(len(cues))
    }
    for side, index in ties:
        cue, others = sides[side][index], sides[1 - side]
        middle = bisect_left(others, (cue.start,))
        near = range(max(0, middle - MOST_CUES), min(len(others), middle + MOST_CUES))
        if fits := [(shared(cue, others[other]), other) for other in near]:
            best = max(fits)[1]
            if overlap(cue, others[best]) >= (cue.end - cue.start) / 3:
                ties[side, index].add((1 - side, best))
                ties[1 - side, best].add((side, index))
    seen: set[tuple[int, int]] = set()
    for first in ties:
        group, waiting = [], [first]
        while waiting:
            if (member := waiting.pop()) not in seen:
                seen.add(member)
                group.append(member)
                waiting.extend(ties[member])
        if group:
            cues = [(side, sides[side][index]) for side, index in sorted(group)]
            yield [cue for side, cue in cues if not side], [cue for side, cue in cues if side]


def span(cues: Sequence[Cue]) -> Cue:
    return cues[0]._replace(end=max(cue.end for cue in cues))


def overlap(a: Cue, b: Cue) -> int:
    return min(a.end, b.end) - max(a.start, b.start)


def shared(a: Cue, b: Cue) -> float:
    """The share of their whole time for which both are shown."""
    return overlap(a, b) / (max(a.end, b.end) - min(a.start, b.start))
