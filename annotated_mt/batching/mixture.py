"""How often an epoch shows each corpus. It shows every pair at least once, unless told not to."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from annotated_mt.config import DataConfig

MOST_REPEATS = 20  # Of real pairs beside synthetic ones. More would only be learned by heart.


class CorpusPart(NamedTuple):
    """What one DATA gives in one direction."""

    pairs: int
    origin: int  # Its place in `data.train`.
    languages: tuple[str, ...] = ()  # This is empty in a run with only one direction.
    is_synthetic: bool = False


def epoch_weights(parts: Sequence[CorpusPart], data: DataConfig) -> list[float]:
    """How many times an epoch shows each part.

    Real pairs are repeated until they are `data.real_share` of their direction. Then a direction
    of n pairs gets a share of the epoch in proportion to n^(1/T), where T is `data.temperature`
    (Arivazhagan et al., 2019). The user's `data.weights` come on top of both.
    """
    real = Counter[tuple[str, ...]]()  # The pairs of each direction.
    synthetic = Counter[tuple[str, ...]]()
    for part in parts:
        counts = synthetic if part.is_synthetic else real
        counts[part.languages] += part.pairs
    real_per_synthetic = data.real_share / (1 - data.real_share)
    repeats, sizes = {}, {}
    for direction, pairs in real.items():
        wanted = real_per_synthetic * synthetic[direction] / max(pairs, 1)
        repeats[direction] = min(max(1, wanted), MOST_REPEATS)
        sizes[direction] = max(pairs * repeats[direction] + synthetic[direction], 1)

    def weight(part: CorpusPart) -> float:
        balance = (max(sizes.values()) / sizes[part.languages]) ** (1 - 1 / data.temperature)
        if part.is_synthetic:
            return balance
        asked = data.weights[part.origin] if data.weights else 1.0
        return balance * repeats[part.languages] * asked

    return [weight(part) for part in parts]
