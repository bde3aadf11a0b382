"""Finding where two sides slip out of step, from the lengths of their lines alone.

A long sentence has a long translation. So if the lengths on one side agree better
with those a few lines away on the other, a line was lost or split before there.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

CORRELATION = 0.85  # Assumed between the log lengths of true pairs.
SHIFTS = tuple(shift for shift in range(-10, 11) if shift)


class Slip(NamedTuple):
    start: int  # The first pair that is out of step, counted from 0.
    shift: int  # Source line i then goes with target line i + shift.


def find_slip(
    source_lengths: ArrayLike,
    target_lengths: ArrayLike,
    shifts: Iterable[int] = SHIFTS,
    doubt: float = 8.0,
) -> Slip | None:
    """The first stretch whose log-odds of being shifted beat chance by `doubt`."""
    source, target = standardize(source_lengths), standardize(target_lengths)
    shifts, shared = list(shifts), min(len(source), len(target))
    # A shift must beat both the lines as they stand, and no relation at all.
    unshifted = np.maximum(log_odds(source[:shared], target[:shared]), 0)
    threshold = math.log(max(1, shared * len(shifts))) + doubt
    slips = []
    for shift in shifts:
        first, last = max(0, -shift), min(shared, len(target) - shift)
        if last <= first:
            continue
        shifted = log_odds(source[first:last], target[first + shift : last + shift])
        evidence = np.concatenate([[0], np.cumsum(shifted - unshifted[first:last], dtype=float)])
        convincing = evidence - np.minimum.accumulate(evidence) > threshold
        if convincing.any():
            end = int(convincing.argmax())
            slips.append((end, Slip(first + int(evidence[:end].argmin()), shift)))
    return min(slips)[1] if slips else None


def standardize(lengths: ArrayLike) -> NDArray[np.float32]:
    logs = np.log(np.asarray(lengths, dtype=np.float32) + 10)
    return (logs - logs.mean()) / max(logs.std(), 1e-3) if len(logs) else logs


def log_odds(a: NDArray[np.float32], b: NDArray[np.float32]) -> NDArray[np.float32]:
    """For each pair: correlated normals against independent ones, bounded against outliers."""
    r = CORRELATION
    odds = (2 * r * a * b - r * r * (a * a + b * b)) / (2 * (1 - r * r)) - math.log(1 - r * r) / 2
    return np.clip(odds, -3, 1.5)
