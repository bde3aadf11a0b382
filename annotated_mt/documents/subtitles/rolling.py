"""Rolling captions, as YouTube makes them: each cue repeats the line before, and adds a new one.

A line is translated once, and its repeats get the same translation, so that the text still rolls.
"""

from collections.abc import Sequence
from itertools import pairwise

from annotated_mt.formats.subtitles import CUE_MARKUP, WORD_TIME, Cue

MIN_ROLLING_SHARE = 0.5  # A file rolls if this share of its cues repeat a line of the cue before.


def repeated_lines(cues: Sequence[Cue]) -> dict[int, int]:
    """Map the index of each line that rolls on from the cue before to that of its first showing.

    It is empty for ordinary subtitles, in which a speaker may also say the same thing twice.
    """
    originals: dict[int, int] = {}
    rolling_cues = 0
    adds_a_line = False
    for before, cue in pairwise(cues):
        kept = overlap(
            [shown_text(line) for line in before.text], [shown_text(line) for line in cue.text]
        )
        if not kept:
            continue
        rolling_cues += 1
        adds_a_line = adds_a_line or kept < len(cue.text)
        for line, earlier in zip(line_indexes(cue), line_indexes(before)[-kept:], strict=False):
            originals[line] = originals.get(earlier, earlier)
    is_rolling = adds_a_line and rolling_cues >= MIN_ROLLING_SHARE * len(cues)
    return originals if is_rolling else {}


def as_repeat(line: str) -> str:
    """A line as the later cues show it: all at once, and so without the times of its words."""
    return shown_text(line) if WORD_TIME.search(line) else line


def overlap(earlier: Sequence[str], later: Sequence[str]) -> int:
    """How many lines at the end of one cue are those at the start of the next."""
    sizes = range(1, min(len(earlier), len(later)) + 1)
    return max((size for size in sizes if earlier[-size:] == later[:size]), default=0)


def line_indexes(cue: Cue) -> list[int]:
    return [index for block in cue.blocks for index in block]


def shown_text(line: str) -> str:
    """A line of a cue without its markup, and with single spaces."""
    return " ".join(CUE_MARKUP.sub("", line).split())
