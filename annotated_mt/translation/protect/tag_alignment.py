"""Placing tags that the model never saw, by asking it which words they were around.

A word of the translation belongs to a phrase of the source if it is likely given that phrase
alone, and unlikely given all but that phrase (after Li et al., 2019):

    evidence(word) = log p(word | the phrase) - log p(word | the rest)

This needs only scores, so it works with any model and either engine.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import regex

from annotated_mt.translation.protect.markers import Edit
from annotated_mt.translation.protect.patterns import ALNUM
from annotated_mt.vocabulary.vocabulary import Vocabulary

UNIT = regex.compile(rf"{ALNUM}++(?:[-'’]{ALNUM}++)*+|\X(?<=\S)", regex.V1)
ALONE, LEAST, WIDTH = 0.3, 2.0, 1.0  # Chosen on the validation set of Hanneman and Dinu (2020).


class Pair(NamedTuple):
    """Two stand-ins, of which one is empty if it lies in another sentence."""

    opening: str
    closing: str
    start: int  # What lies between them in the source.
    end: int


class Unit(NamedTuple):
    start: int
    end: int


def units_of(output: str, edits: Sequence[Edit]) -> list[Unit]:
    """Words and signs. No tag goes inside one, nor inside a span."""
    units: list[Unit] = []
    for start, end in sorted([*(m.span() for m in UNIT.finditer(output)), *(e[:2] for e in edits)]):
        if units and start < units[-1].end:
            start, end = units[-1].start, max(end, units.pop().end)
        units.append(Unit(start, end))
    return units


def owners(output: str, ids: list[int], units: list[Unit], vocabulary: Vocabulary) -> list[int]:
    """For each piece, the unit that it begins or goes on with."""
    starts = [len(vocabulary.decode(ids[:n])) for n in range(len(ids))]
    return np.searchsorted([unit.end for unit in units], starts, side="right").tolist()


def evidence(
    whole: list[float], alone: list[float], without: list[float], owned: list[int], count: int
) -> list[float]:
    """From the log-probabilities of the pieces, given the whole source, the phrase and the rest."""

    def by_unit(scores: list[float]) -> np.ndarray:
        return np.bincount(owned[:-1], scores[:-1], count + 1)[:count]

    given_whole = by_unit(whole)
    needs_it = np.minimum(given_whole - by_unit(without), 12)
    needs_more = np.clip(given_whole - by_unit(alone), -3, 8)
    return (needs_it - ALONE * needs_more - LEAST).tolist()


def place_pairs(
    pairs: Sequence[Pair], scores: Sequence[list[float]], units: list[Unit], shares: Sequence[float]
) -> list[Edit]:
    """Each pair gets the run of units with the most evidence, within that of the pair around it
    and apart from the others. So the pairs nest as they did. `shares` are their expected sizes."""
    bounds = [0, *(unit.end for unit in units)]
    children: dict[int, list[int]] = {-1: []}
    stack: list[int] = []
    for n in sorted(range(len(pairs)), key=lambda n: (pairs[n].start, -pairs[n].end)):
        while stack and pairs[stack[-1]].end < pairs[n].end:
            stack.pop()
        children[stack[-1] if stack else -1].append(n)
        children[n] = []
        stack.append(n)

    def best_run(
        n: int, free: list[tuple[int, int]], low: int, high: int
    ) -> tuple[float, int, int]:
        sums, size = [0.0, *accumulate(scores[n])], max(1.0, shares[n] * len(units))
        runs = [
            (sums[b] - sums[a] - WIDTH * abs(np.log((b - a) / size)), a, b)
            for first, last in free
            for a in range(first, last)
            for b in range(a + 1, last + 1)
            if (pairs[n].opening or a == low) and (pairs[n].closing or b == high)
        ]
        at = low if not pairs[n].opening else free[-1][1]
        return max(runs, default=(-np.inf, at, at))

    def place(parent: int, low: int, high: int) -> list[Edit]:
        free, placed = [(low, high)], []

        def urgency(n: int) -> tuple[bool, float]:
            return bool(pairs[n].opening and pairs[n].closing), -max(scores[n], default=0)

        for n in sorted(children[parent], key=urgency):
            _, a, b = best_run(n, free, low, high)
            cuts = sorted([*(x for each in free for x in each), a, b])
            free = list(pairwise(cuts))[::2]
            placed.append((a, b, bool(pairs[n].opening), not pairs[n].closing, n))
        edits = []
        for a, b, *_, n in sorted(placed):
            start = units[a].start if a < b or a == low < high else bounds[a]
            end = max(start, bounds[b])
            inside = ((min(max(e.start, start), end), e.text) for e in place(n, a, b))
            inner = [Edit(at, at, text) for at, text in inside]
            edits += [
                Edit(start, start, pairs[n].opening),
                *inner,
                Edit(end, end, pairs[n].closing),
            ]
        return edits

    return place(-1, 0, len(units))


def by_position(stand_in: str, text: str, output: str, units: list[Unit], is_prefix: bool) -> Edit:
    """For a span that the model would not copy: as far into the translation as into the source."""
    at = text.index(stand_in)
    words = [unit for unit in units if output[unit.start].isalnum()]
    if not words:
        return Edit(0, 0, stand_in)
    if not any(map(str.isalpha, text[at:])) and not is_prefix:
        return Edit(words[-1].end, words[-1].end, f" {stand_in}")
    wanted = sum(map(str.isalpha, text[:at])) and at / len(text) * len(output)
    start = min((word.start for word in words), key=lambda start: abs(start - wanted))
    return Edit(start, start, stand_in + " " * (not is_prefix))


def edited(output: str, edits: Sequence[Edit]) -> str:
    """Insertions at one place keep their order."""
    parts, done = [], 0
    for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
        before = output[done:start]
        parts += [before.removesuffix(" ") if start < end and not text else before, text]
        done = max(done, end)
    return "".join([*parts, output[done:]]).strip()
