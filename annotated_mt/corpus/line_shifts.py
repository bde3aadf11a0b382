"""Finding where two sides slip out of step, from the lengths of their lines alone.

A long sentence has a long translation. So if the lengths on one side agree better
with those a few lines away on the other, a line was lost or split before there.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from annotated_mt.events import plural

CORRELATION = 0.85  # Assumed between the log lengths of true pairs.
SHIFTS = tuple(shift for shift in range(-10, 11) if shift)
MOST_STRETCHES = 20  # Looked for with each shift.
NEAR = 30  # Stretches of one shift with fewer lines than this between them are one slip.


class Slip(NamedTuple):
    start: int  # The first pair that is out of step, counted from 0.
    shift: int  # Source line i then goes with target line i + shift.
    end: int | None  # The last such pair, or None if the slip lasts to the end.


def find_slips(
    source_lengths: ArrayLike,
    target_lengths: ArrayLike,
    shifts: Iterable[int] = SHIFTS,
    doubt: float = 8.0,
) -> list[Slip]:
    """The first few stretches whose log-odds of being shifted beat chance by `doubt`."""
    source, target = standardize(source_lengths), standardize(target_lengths)
    shifts, shared = list(shifts), min(len(source), len(target))
    # A shift must beat both the lines as they stand, and no relation at all.
    unshifted = np.maximum(log_odds(source[:shared], target[:shared]), 0)

    def gains(shift: int) -> NDArray[np.float32]:
        first, last = max(0, -shift), min(shared, len(target) - shift)
        found = np.zeros(shared, dtype=np.float32)
        if first < last:
            shifted = log_odds(source[first:last], target[first + shift : last + shift])
            found[first:last] = shifted - unshifted[first:last]
        return found

    threshold = math.log(max(1, shared * len(shifts))) + doubt
    return convincing_slips(((shift, gains(shift)) for shift in shifts), threshold)


def convincing_slips(gains: Iterable[tuple[int, NDArray]], threshold: float) -> list[Slip]:
    """`gains` says of each shift how much better than none it explains each line.

    A slip starts where the running sum begins to climb by `threshold`, and ends where it begins
    to fall by as much. Of slips that overlap, the one that convinces first is kept.
    """
    found = []
    for shift, gain in gains:
        evidence, at = np.concatenate([[0], np.cumsum(gain, dtype=float)]), 0
        for _ in range(MOST_STRETCHES):
            if not (rise := first_climb(evidence, at, threshold)):
                break
            start, convinced = rise
            fall = first_climb(-evidence, convinced, threshold)
            found.append((convinced, Slip(start, shift, fall[0] - 1 if fall else None)))
            at = fall[0] if fall else len(gain)
    slips: list[Slip] = []
    for convinced, slip in sorted(found, key=lambda each: (each[0], each[1][:2])):
        if not slips:
            slips.append(slip)
        elif (end := slips[-1].end) is None or convinced <= end:
            continue
        elif slip.shift == slips[-1].shift and slip.start - end < NEAR:
            slips[-1] = slips[-1]._replace(end=slip.end)
        else:
            slips.append(slip._replace(start=max(slip.start, end + 1)))
    return slips


def first_climb(values: NDArray, at: int, height: float) -> tuple[int, int] | None:
    """From index `at` on: the foot of the first climb of `height`, and where it gets that high."""
    values = values[at:]
    climbed = values - np.minimum.accumulate(values) > height
    if not climbed.any():
        return None
    top = int(climbed.argmax())
    return at + top - int(values[top::-1].argmin()), at + top


def describe_slips(slips: Sequence[Slip], line_of: Callable[[int], int]) -> str:
    """Such as `from near line 701 to about line 900, by 1 line`."""
    parts = [
        f"from near line {line_of(slip.start):,} to "
        f"{'the end' if slip.end is None else f'about line {line_of(slip.end):,}'}, "
        f"by {plural(abs(slip.shift), 'line')}"
        for slip in slips[:3]
    ]
    return "; ".join(parts) + "; and again later" * (len(slips) > 3)


def standardize(lengths: ArrayLike) -> NDArray[np.float32]:
    logs = np.log(np.asarray(lengths, dtype=np.float32) + 10)
    return (logs - logs.mean()) / max(logs.std(), 1e-3) if len(logs) else logs


def log_odds(a: NDArray[np.float32], b: NDArray[np.float32]) -> NDArray[np.float32]:
    """For each pair: correlated normals against independent ones, bounded against outliers."""
    r = CORRELATION
    odds = (2 * r * a * b - r * r * (a * a + b * b)) / (2 * (1 - r * r)) - math.log(1 - r * r) / 2
    return np.clip(odds, -3, 1.5)
