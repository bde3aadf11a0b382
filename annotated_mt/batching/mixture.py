"""How often an epoch shows each corpus. It shows every pair at least once, unless told not to."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from annotated_mt.config import DataConfig

MOST_REPEATS = 20  # Of real pairs beside synthetic ones. More would only be learned by heart.


class Part(NamedTuple):
    """What one DATA gives in one direction."""

    pairs: int
    origin: int  # Its place in `data.train`.
    languages: tuple[str, ...] = ()
    is_synthetic: bool = False


def epoch_weights(parts: Sequence[Part], data: DataConfig) -> list[float]:
    """Real pairs are repeated up to `data.real_share` of their direction. Then a direction of n
    pairs gets a share in proportion to n^(1/T) (Arivazhagan et al., 2019). `data.weights` come on
    top of both."""
    real, synthetic = Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
    for part in parts:
        (synthetic if part.is_synthetic else real)[part.languages] += part.pairs
    odds = data.real_share / (1 - data.real_share)
    repeats = {
        own: min(max(1, odds * synthetic[own] / max(real[own], 1)), MOST_REPEATS) for own in real
    }
    sizes = {own: max(real[own] * repeats[own] + synthetic[own], 1) for own in real}

    def weight(part: Part) -> float:
        balance = (max(sizes.values()) / sizes[part.languages]) ** (1 - 1 / data.temperature)
        if part.is_synthetic:
            return balance
        asked = data.weights[part.origin] if data.weights else 1.0
        return balance * repeats[part.languages] * asked

    return list(map(weight, parts))
