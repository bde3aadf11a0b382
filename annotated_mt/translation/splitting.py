"""A line may be a paragraph, but a model knows sentences. Split, and join again afterwards."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import sentencex

from annotated_mt.languages import language_code

# Where to cut what is too long, from the best place to the worst.
BREAKS = [r"[.!?]\s+|[。！？]", r"[,;:]\s+|[，、；：]", r"\s+"]
UNSPACED = {"zh", "yue", "ja"}  # These put no space between sentences.


class Hypothesis(NamedTuple):
    text: str
    score: float


def split_sentences(text: str, language: str) -> list[str]:
    parts = [part.strip() for part in sentencex.segment(language_code(language), text)]
    if "".join("".join(parts).split()) != "".join(text.split()):
        return [text]  # Better unsplit than with a character lost.
    return [part for part in parts if part]


def cut_to_fit(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Halve a sentence, at the best break near its middle, until each part fits."""
    if len(text) == 1 or fits(text):
        return [text]
    middle = cut = len(text) // 2
    for pattern in BREAKS:
        ends = (match.end() for match in re.finditer(pattern, text))
        if near := [end for end in ends if 0.15 < end / len(text) < 0.85]:
            cut = min(near, key=lambda end: abs(end - middle))
            break
    return cut_to_fit(text[:cut].strip(), fits) + cut_to_fit(text[cut:].strip(), fits)


def join_best(parts: Sequence[list[Hypothesis]], language: str, nbest: int) -> list[Hypothesis]:
    """The best ways to pick one translation of each part, by the mean of their scores."""
    if not parts:
        return [Hypothesis("", 0.0)]
    best = parts[0]
    for part in parts[1:]:
        ways = sorted(((a, b) for a in best for b in part), key=lambda w: -w[0].score - w[1].score)
        best = [
            Hypothesis(join(a.text, b.text, language), a.score + b.score) for a, b in ways[:nbest]
        ]
    return [Hypothesis(text, total / len(parts)) for text, total in best]


def join(first: str, second: str, language: str) -> str:
    unspaced = language_code(language) in UNSPACED and not (first[-1:] + second[:1]).isascii()
    return f"{first}{'' if unspaced else ' '}{second}"
