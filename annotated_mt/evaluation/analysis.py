"""Where a system goes wrong: by sentence length, by word, and line by line."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from annotated_mt.evaluation.word_splitting import tokens_of, words_of

FAULTS = {
    "empty": "The output is blank.",
    "copied": "The output is the source, and the reference is not.",
    "looping": "Some words come three times in a row or more, and not so in the reference.",
    "numbers": "The output's numbers are neither those of the source nor of a reference.",
}
NUMBER = re.compile(r"\d+(?:[.,'\u00a0\u202f\u066b\u066c]\d+| \d{3}\b)*")


class WordCount(NamedTuple):
    word: str
    produced: int
    wanted: float  # The mean over the sets of references.


def length_groups(lines: Sequence[str], most: int = 5) -> list[tuple[str, list[int]]]:
    """Groups of about equal size, by length in words: each one's label and line numbers."""
    lengths = np.array([len(words_of(line)) for line in lines])
    ends = np.unique(np.quantile(lengths, np.arange(1, most + 1) / most, method="lower"))
    groups = [np.flatnonzero(ends.searchsorted(lengths) == n) for n in range(len(ends))]
    spans = [(lengths[group].min(), lengths[group].max()) for group in groups]
    labels = [f"{low}" if low == high else f"{low} to {high}" for low, high in spans]
    return [(label, group.tolist()) for label, group in zip(labels, groups, strict=True)]


def word_gaps(
    system: Sequence[str], references: Sequence[Sequence[str | None]], most: int = 10
) -> tuple[list[WordCount], list[WordCount]]:
    """The words that a system uses too often, and those that it uses too seldom."""
    produced = Counter(word for line in system for word in words_of(line))
    wanted: dict[str, float] = {}
    for versions in zip(*references, strict=True):
        present = [line for line in versions if line is not None]
        for word in words_of(" ".join(present)):
            wanted[word] = wanted.get(word, 0) + 1 / len(present)
    counts = [WordCount(w, produced[w], round(wanted.get(w, 0), 1)) for w in {*produced, *wanted}]
    over = sorted(counts, key=lambda each: (each.wanted - each.produced, each.word))[:most]
    under = sorted(counts, key=lambda each: (each.produced - each.wanted, each.word))[:most]
    return [c for c in over if c.produced > c.wanted], [c for c in under if c.produced < c.wanted]


def faults(output: str, source: str | None, references: Sequence[str]) -> list[str]:
    """Which of `FAULTS` one output has."""
    allowed = [numbers(text) for text in (source, *references) if text is not None]
    found = {
        "empty": not output,
        "copied": output and output == source and output not in references,
        "looping": loops(output) and not any(map(loops, references)),
        "numbers": output and numbers(output) not in allowed,
    }
    return [name for name, holds in found.items() if holds]


def loops(text: str) -> bool:
    words = np.array(words_of(text.casefold()), dtype=object)
    for period in range(1, min(len(words) // 3, 20) + 1):
        if b"\1" * 2 * period in (words[period:] == words[:-period]).tobytes():
            return True
    return bool(re.search(r"([^\W\d]{2,20}?)\1{3}", text))  # Pieces can loop within a word too.


def numbers(text: str) -> list[str]:
    """Their digits alone, since languages write 1,000.5 in many ways and in many scripts."""
    found = NUMBER.findall(text)
    return sorted("".join(str(unicodedata.decimal(c, "")) for c in each) for each in found)


def differences(reference: str, outputs: Sequence[str]) -> list[list[str]]:
    """The reference and then each output, cut into stretches that agree and differ by turns.

    An output differs where it leaves the reference; the reference, where all outputs do.
    """
    wanted = tokens_of(reference)
    reached, marked = np.zeros(len(wanted), dtype=bool), []
    solid = [index for index, token in enumerate(wanted) if not token.isspace()]
    matcher = SequenceMatcher(b=[wanted[index] for index in solid], autojunk=len(solid) > 1000)
    for output in outputs:
        tokens = tokens_of(output)
        own = [index for index, token in enumerate(tokens) if not token.isspace()]
        agrees = np.zeros(len(tokens), dtype=bool)
        matcher.set_seq1([tokens[index] for index in own])
        for ours, theirs, size in matcher.get_matching_blocks():
            agrees[own[ours : ours + size]] = reached[solid[theirs : theirs + size]] = True
        marked.append(stretches(tokens, agrees.tolist()))
    return [stretches(wanted, reached.tolist()), *marked]


def stretches(tokens: list[str], agrees: list[bool]) -> list[str]:
    parts = [""]
    for index, token in enumerate(tokens):
        if token.isspace():  # It differs only between two words that do.
            agrees[index] = (
                not 0 < index < len(tokens) - 1 or agrees[index - 1] or agrees[index + 1]
            )
        if agrees[index] != len(parts) % 2:
            parts.append("")
        parts[-1] += token
    return parts
