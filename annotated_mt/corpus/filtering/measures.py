"""What the lexicon says of each pair: how well each side accounts for the other."""

import re
from collections import Counter
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from annotated_mt.corpus.cleaning import LENGTH_SMOOTHING, weighted_length
from annotated_mt.corpus.filtering.blocks import Block, Mask, Side, by_id
from annotated_mt.lexicon.ibm1 import Table, evidence
from annotated_mt.lexicon.sentences import Floats

SHARED_NAME = 2.0  # The evidence of an unknown word that both sides have.
MISSING_NUMBER = -2.0  # The evidence of a number that the other side does not account for.
FEWEST_KNOWN = 2  # A pair is judged only if the lexicon knows this many words of each side.
DIGIT = re.compile("[1-9]")  # Zeros are left out, since 50,000 is 5万 in Japanese.


class Measures(NamedTuple):
    """Each of these has a value for each pair."""

    coverage: Floats  # The share of its words that the other side makes likelier.
    agreement: Floats  # The evidence of all its words, over the square root of their number.
    source_evidence: Floats  # The mean evidence of a word of the source,
    target_evidence: Floats  # and of the target.
    length_ratio: Floats  # The log of the target's length over the source's.
    can_be_judged: Mask  # The lexicon knows enough of its words.
    has_numbers: Mask  # Both sides have a number.
    numbers_conflict: Mask  # Each side has a number that the other does not account for.

    @property
    def scores(self) -> Floats:
        """What users are shown, from 0 to 1. Conflicting numbers halve it."""
        return np.where(self.numbers_conflict, self.coverage / 2, self.coverage)

    def compact(self) -> "Measures":
        """The same in single precision, which halves what is kept of each pair."""
        return Measures._make(
            column.astype(np.float32) if column.dtype == float else column for column in self
        )


class SideMeasures(NamedTuple):
    evidence: Floats  # The sum over each line.
    words: Floats
    known_words: Floats
    covered_words: Floats
    numbers: Floats
    missing_numbers: Floats
    length: Floats


def measure(block: Block, forward: Table, backward: Table) -> Measures:
    """Measure a block's pairs by tables that were counted without them."""
    source = measure_side(block.source, block.target, backward)
    target = measure_side(block.target, block.source, forward)
    numbers_conflict = (source.missing_numbers > 0) & (target.missing_numbers > 0)
    for number in np.flatnonzero(numbers_conflict).tolist():
        numbers_conflict[number] = digits_conflict(*(side.texts[number] for side in block))
    words = source.words + target.words
    return Measures(
        coverage=(source.covered_words + target.covered_words) / words,
        agreement=(source.evidence + target.evidence) / np.sqrt(words),
        source_evidence=source.evidence / source.words,
        target_evidence=target.evidence / target.words,
        length_ratio=np.log(target.length / source.length),
        can_be_judged=np.minimum(source.known_words, target.known_words) >= FEWEST_KNOWN,
        has_numbers=(source.numbers > 0) & (target.numbers > 0),
        numbers_conflict=numbers_conflict,
    )


def measure_side(side: Side, other: Side, table: Table) -> SideMeasures:
    """How well the `other` side accounts for this one. `table` has p(this side's stem | other's).

    A name or a number that both sides have speaks for the pair, though no table knows it. A number
    that is neither shared nor translated, as "5" is by "May" in a Japanese date, speaks against it.
    """
    stems = side.stems
    word_evidence = evidence(table, other.stems, stems)
    is_known = by_id(table.frequencies, stems) > 0
    word_evidence[side.is_shared & ~is_known] = SHARED_NAME
    is_missing = side.is_number & ~side.is_shared & (word_evidence <= 0)
    word_evidence[is_missing] = MISSING_NUMBER
    return SideMeasures(
        evidence=stems.sums(word_evidence),
        words=np.maximum(stems.lengths, 1.0),
        known_words=stems.sums(is_known & side.is_word),
        covered_words=stems.sums((word_evidence > 0) | side.is_shared),
        numbers=stems.sums(side.is_number),
        missing_numbers=stems.sums(is_missing),
        length=np.array([*map(weighted_length, side.texts)], float) + LENGTH_SMOOTHING,
    )


def digits_conflict(source: str, target: str) -> bool:
    """Whether each text has a digit that the other lacks. "1,500" and "1500" then still agree."""
    first, second = (Counter(DIGIT.findall(normalize("NFKC", text))) for text in (source, target))
    return bool(first - second and second - first)
