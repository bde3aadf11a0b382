"""Pairs from two subtitle files (SRT or WebVTT), whose cues are matched by their times.

Translators split and join cues, so neither their numbers nor their order can be trusted.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair, cell_pair
from annotated_mt.corpus.readers.orientation import warn_of_other_languages
from annotated_mt.corpus.readers.tally import Tally
from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn
from annotated_mt.formats.subtitles import CUE_MARKUP, Cue, parse_subtitles
from annotated_mt.formats.text import ending_of, read_all_lines, unescape
from annotated_mt.languages import language_in_name

MAX_CUES_PER_SIDE = 4  # A side of a pair is made of at most this many cues.
MIN_LINK_OVERLAP = 1 / 3  # A cue is linked to another only if that covers this share of its time.
MIN_PAIR_AGREEMENT = 0.4  # The least `time_agreement` of the two sides of a pair.
MIN_FILE_AGREEMENT = 0.6  # Below this mean over all cues, the files seem to be of different cuts.


class TimedText(NamedTuple):
    """The plain text of one cue, or of several in a row. These sort by their start."""

    start: int  # In milliseconds.
    end: int
    line: int
    text: str


def read_subtitles(paths: Sequence[Path], config: DataConfig, report: Report) -> Iterator[Pair]:
    """Stream pairs from a source and a target subtitle file, by matching cues shown at one time.

    Cues with no partner are left out, with a note. If the times agree poorly, the user is warned.
    """
    warn_of_other_languages(paths, [language_in_name(path.name) for path in paths], config, report)
    name = ",".join(map(str, paths))
    tally = Tally(name, config)
    sides = [read_timed_texts(path, config.encoding, tally) for path in paths]
    total_agreement = 0.0  # Each cue adds that of its pair, and one without a partner adds 0.
    for sources, targets in linked_groups(sides):
        cue_count = len(sources) + len(targets)
        agreement = time_agreement(merged(sources), merged(targets)) if sources and targets else 0
        if agreement < MIN_PAIR_AGREEMENT or max(len(sources), len(targets)) > MAX_CUES_PER_SIDE:
            tally.left_out["with no partner at the same time"] += cue_count
            continue
        total_agreement += agreement * cue_count
        tally.taken["", ""] += 1  # Cues have no labels for their languages.
        yield cell_pair(merged(sources).text, merged(targets).text, name, sources[0].line)
    if total_agreement < MIN_FILE_AGREEMENT * sum(map(len, sides)):
        report(
            Warn(
                f"{name}: the times of the two files agree poorly, so many pairs may be wrong. "
                "Use subtitles made for the same cut of the film, or synchronise them first."
            )
        )
    tally.report_counts("cue", report)


def read_timed_texts(path: Path, encoding: str, tally: Tally) -> list[TimedText]:
    """The plain text of a file's cues, in order of time. The tally counts what is left out."""
    lines = read_all_lines(path, encoding)
    cues = parse_subtitles(lines, ending_of(path).removeprefix("."), str(path)).cues
    if not cues:
        raise InputError(f"{path} holds no subtitles. Check that it is the right file.")
    timed_texts = []
    for cue in cues:
        text, markup_count = without_markup(cue)
        tally.codes += markup_count
        if text:
            end = max(cue.end, cue.start + 1)  # `time_agreement` divides by the duration.
            timed_texts.append(TimedText(cue.start, end, cue.line, text))
        else:
            tally.left_out["empty"] += 1
    return sorted(timed_texts)


def without_markup(cue: Cue) -> tuple[str, int]:
    """A cue's text on one line, and the number of tags and styles that were taken out of it."""
    text, markup_count = CUE_MARKUP.subn("", "\n".join(cue.text))
    lines = [line.strip() for line in unescape(text).split("\n")]
    return " ".join(filter(None, lines)), markup_count


def linked_groups(
    sides: Sequence[Sequence[TimedText]],
) -> Iterator[tuple[list[TimedText], list[TimedText]]]:
    """Link each cue to its best match in the other file, and yield the groups that this forms.

    A group is a connected component of the links, given as its source cues and its target cues.
    So a cue that the translator split in two comes with both halves. A cue may also be alone.
    """
    # A node of the graph is a side (0 for the source, 1 for the target) and an index in that side.
    links: dict[tuple[int, int], set[tuple[int, int]]] = {
        (side, index): set() for side, cues in enumerate(sides) for index in range(len(cues))
    }
    for side, index in links:
        other_side = 1 - side
        match = best_match(sides[side][index], sides[other_side])
        if match is not None:
            links[side, index].add((other_side, match))
            links[other_side, match].add((side, index))

    visited: set[tuple[int, int]] = set()
    for first in links:
        if first in visited:
            continue
        group = []
        to_visit = [first]
        while to_visit:
            node = to_visit.pop()
            if node not in visited:
                visited.add(node)
                group.append(node)
                to_visit.extend(links[node])
        sources = [sides[side][index] for side, index in sorted(group) if side == 0]
        targets = [sides[side][index] for side, index in sorted(group) if side == 1]
        yield sources, targets


def best_match(cue: TimedText, candidates: Sequence[TimedText]) -> int | None:
    """The index of the other file's subtitle whose time agrees best with `cue`.

    `candidates` are sorted by time. The result is None if even the best overlaps the cue too
    little.
    """
    middle = bisect_left(candidates, cue.start, key=lambda candidate: candidate.start)
    nearby = range(
        max(0, middle - MAX_CUES_PER_SIDE), min(len(candidates), middle + MAX_CUES_PER_SIDE)
    )
    if not nearby:
        return None
    _, best = max((time_agreement(cue, candidates[index]), index) for index in nearby)
    covered_share = overlap(cue, candidates[best]) / (cue.end - cue.start)
    return best if covered_share >= MIN_LINK_OVERLAP else None


def merged(cues: Sequence[TimedText]) -> TimedText:
    """Cues in order of time as one text, which lasts until the last of them ends."""
    end = max(cue.end for cue in cues)
    return cues[0]._replace(end=end, text=" ".join(cue.text for cue in cues))


def overlap(a: TimedText, b: TimedText) -> int:
    """For how many milliseconds two subtitles are both shown. It is negative if they are apart."""
    return min(a.end, b.end) - max(a.start, b.start)


def time_agreement(a: TimedText, b: TimedText) -> float:
    """How well the times of two subtitles agree, up to 1: their intersection over their union."""
    return overlap(a, b) / (max(a.end, b.end) - min(a.start, b.start))
