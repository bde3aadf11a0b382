"""Targets that were left untranslated, but are not exact copies of their sources.

Names and code are rightly copied, and so is most of a text between close languages. So we count
only the words that this corpus usually translates.
"""

import numpy as np

from annotated_mt.corpus.cleaning import is_short_label
from annotated_mt.corpus.filtering.blocks import Block, Mask, by_id
from annotated_mt.lexicon.alignment import Alignment

FEWEST_USES = 5  # Fewer don't tell what is usual for a word.
MOST_COPIED = 0.4  # A word is usually translated if at most this share of its uses are copied.
FEWEST_WORDS = 2  # A near copy has left at least this many such words as they were.
NEARLY_ALL = 0.85


def usually_translated(alignment: Alignment) -> Mask:
    """By id, whether a source stem is seldom found in its pair's target too."""
    source, target, words = alignment.source, alignment.target, len(alignment.ids)
    is_copied = source.is_in(target)
    uses = np.bincount(source.ids, minlength=words)
    return (uses >= FEWEST_USES) & (np.bincount(source.ids, is_copied, words) <= MOST_COPIED * uses)


def near_copies(block: Block, is_usually_translated: Mask, label_words: int) -> Mask:
    """For each pair, whether its two sides have nearly the same words, though they should not.

    A label of up to `label_words` words never counts, as with exact copies.
    """
    source, target = block
    translatable = source.is_word & by_id(is_usually_translated, source.stems)
    left = source.stems.sums(translatable & source.is_shared)
    taken_over = target.stems.sums(target.is_word & target.is_shared)
    is_copy = (
        (left >= FEWEST_WORDS)
        & (left >= NEARLY_ALL * source.stems.sums(translatable))
        & (taken_over >= NEARLY_ALL * target.stems.sums(target.is_word))
    )
    for number in np.flatnonzero(is_copy).tolist():
        is_copy[number] = not is_short_label(source.texts[number], label_words)
    return is_copy
