"""Finding where two sides slip out of step, from the lengths of their lines alone.

A long sentence has a long translation. So if the lengths on one side agree better with those a few
lines away on the other, a line was lost or split before there. That distance is the shift, and the
stretch of lines that has it is a slip.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from annotated_mt.events import plural

SHIFTS = tuple(shift for shift in range(-10, 11) if shift)  # The shifts that are tried.
CORRELATION = 0.85  # The assumed correlation between the log lengths of a true pair's sides.
MOST_SLIPS_PER_SHIFT = 20  # The search stops there, since only the first slips are reported.
MERGED_GAP = 30  # Two slips with the same shift and fewer lines between them are one slip.
DESCRIBED_SLIPS = 3  # The number of slips that a message names.


class Slip(NamedTuple):
    start: int  # The first pair that is out of step, counted from 0.
    shift: int  # From there on, source line i goes with target line i + shift.
    end: int | None  # The last pair that is out of step, or None if the slip lasts to the end.


def find_slips(
    source_lengths: ArrayLike,
    target_lengths: ArrayLike,
    shifts: Iterable[int] = SHIFTS,
    margin: float = 8.0,
) -> list[Slip]:
    """Find the stretches of a parallel corpus in which the two sides are out of step.

    They are those where the lines' lengths match better if the target is moved by one of `shifts`,
    a number of lines. Among many lines and shifts, some stretch looks shifted by chance. So a
    stretch's log-odds of being shifted must beat the log of their number, by `margin`.
    """
    source = standard_log_lengths(source_lengths)
    target = standard_log_lengths(target_lengths)
    shifts = list(shifts)
    line_count = min(len(source), len(target))
    # A shift must beat both the lines as they stand, and no relation at all, whose log-odds are 0.
    unshifted_odds = np.maximum(log_odds_of_pair(source[:line_count], target[:line_count]), 0)

    def gains_under(shift: int) -> NDArray[np.float32]:
        """How much the log-odds of each line grow if its target is the one `shift` lines on."""
        first = max(0, -shift)
        end = min(line_count, len(target) - shift)
        gains = np.zeros(line_count, dtype=np.float32)
        if first < end:
            shifted_odds = log_odds_of_pair(source[first:end], target[first + shift : end + shift])
            gains[first:end] = shifted_odds - unshifted_odds[first:end]
        return gains

    threshold = math.log(max(1, line_count * len(shifts))) + margin
    return convincing_slips(((shift, gains_under(shift)) for shift in shifts), threshold)


def convincing_slips(gains: Iterable[tuple[int, NDArray]], threshold: float) -> list[Slip]:
    """The stretches of misaligned lines whose evidence passes `threshold`, in order and disjoint.

    `gains` has each shift of the target side with an array that says, for each line, how much
    better that shift explains the line than no shift does. Of stretches that overlap, the one that
    reaches the threshold first is kept.
    """
    candidates = [
        candidate
        for shift, line_gains in gains
        for candidate in slips_with_shift(shift, line_gains, threshold)
    ]
    candidates.sort(key=lambda candidate: (candidate[0], candidate[1].start, candidate[1].shift))
    slips: list[Slip] = []
    for proven_at, slip in candidates:
        if not slips:
            slips.append(slip)
            continue
        previous = slips[-1]
        if previous.end is None or proven_at <= previous.end:
            continue
        if slip.shift == previous.shift and slip.start - previous.end < MERGED_GAP:
            slips[-1] = previous._replace(end=slip.end)
        else:
            slips.append(slip._replace(start=max(slip.start, previous.end + 1)))
    return slips


def slips_with_shift(shift: int, gains: NDArray, threshold: float) -> Iterator[tuple[int, Slip]]:
    """Yield each stretch whose targets are `shift` lines off, as (line that proves it, stretch).

    `gains` says how much better this shift explains each line than no shift does. The evidence is
    their running sum, as in a CUSUM test. A stretch starts where the sum begins to rise by
    `threshold`, is proven where it has, and ends where it begins to fall by as much.
    """
    evidence = np.concatenate([[0], np.cumsum(gains, dtype=float)])
    position = 0
    for _ in range(MOST_SLIPS_PER_SHIFT):
        rise = first_rise(evidence, position, threshold)
        if not rise:
            return
        start, proven_at = rise
        fall = first_rise(-evidence, proven_at, threshold)
        if not fall:
            yield proven_at, Slip(start, shift, end=None)
            return
        position, _ = fall
        yield proven_at, Slip(start, shift, end=position - 1)


def first_rise(values: NDArray, start: int, height: float) -> tuple[int, int] | None:
    """Find where `values[start:]` first rises by over `height` above its lowest value so far.

    The result has the index of that lowest value, and the index at which the height is passed. It
    is None if there is no such rise.
    """
    values = values[start:]
    has_risen = values - np.minimum.accumulate(values) > height
    if not has_risen.any():
        return None
    top = int(has_risen.argmax())
    bottom = top - int(values[top::-1].argmin())  # Of equally low values, this is the last.
    return start + bottom, start + top


def describe_slips(slips: Sequence[Slip], line_of: Callable[[int], int]) -> str:
    """Say where a corpus's sides are out of step: `from near line 7 to about line 90, by 1 line`.

    Only the first few places are named. `line_of` gives the line in the file for a pair's index.
    """
    parts = []
    for slip in slips[:DESCRIBED_SLIPS]:
        end = "the end" if slip.end is None else f"about line {line_of(slip.end):,}"
        distance = plural(abs(slip.shift), "line")
        parts.append(f"from near line {line_of(slip.start):,} to {end}, by {distance}")
    if len(slips) > DESCRIBED_SLIPS:
        parts.append("and again later")
    return "; ".join(parts)


def standard_log_lengths(lengths: ArrayLike) -> NDArray[np.float32]:
    """The logs of some lengths, scaled to mean 0 and variance 1 so that languages can be compared.

    10 is added to each length first, so that empty and very short lines are no outliers.
    """
    logs = np.log(np.asarray(lengths, dtype=np.float32) + 10)
    return (logs - logs.mean()) / max(logs.std(), 1e-3) if len(logs) else logs


def log_odds_of_pair(x: NDArray[np.float32], y: NDArray[np.float32]) -> NDArray[np.float32]:
    """The log-odds that a source and a target translate each other, judged by their lengths alone.

    x and y are their log lengths, standardised. The result is log p(x, y) - log p(x) p(y), for two
    standard normal variables with correlation r. It is clipped, so that no single odd line can
    decide.
    """
    r = CORRELATION
    odds = (2 * r * x * y - r * r * (x * x + y * y)) / (2 * (1 - r * r)) - math.log(1 - r * r) / 2
    return np.clip(odds, -3, 1.5)
