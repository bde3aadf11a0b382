"""Which training pairs are dropped, and why. Validation and test pairs never are."""

import re

from annotated_mt.config import CleaningConfig
from annotated_mt.corpus.pair import Pair

# Each reason, in the order of trial, with the setting that keeps such pairs.
REASONS = {
    "malformed": "",
    "empty": "cleaning.empty=false",
    "too_long": "cleaning.max_length=0",
    "ratio": "cleaning.max_ratio=0",
    "copy": "cleaning.copies=false",
    "duplicate": "cleaning.duplicates=false",
}
DENSE = re.compile("[\u2e80-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff]+")
SENTENCE = re.compile(r"\s.+\s.*\w[.!?]$|[。！？]$")  # "Acme Inc." and "Save as..." are none.


def weighted_length(text: str) -> int:
    """Characters, where a Chinese, Japanese or Korean one counts 2.5: it says about that much."""
    if text.isascii():
        return len(text)
    return len(text) + 3 * (len(text) - len(DENSE.sub("", text))) // 2


def fault(pair: Pair, source_length: int, target_length: int, config: CleaningConfig) -> str | None:
    """The first rule that a pair breaks on its own. Duplicates are found later, among the rest."""
    source, target = pair.source, pair.target
    if pair.malformed:
        return "malformed"
    if config.empty and not (source and target):
        return "empty"
    if config.max_length and max(len(source), len(target)) > config.max_length:
        return "too_long"
    # The 10 spares short pairs, such as "No." and "Auf keinen Fall."
    shorter, longer = sorted((source_length + 10, target_length + 10))
    if config.max_ratio and source and target and longer > config.max_ratio * shorter:
        return "ratio"
    if config.copies and source == target and not is_label(source, config.short_copies):
        return "copy"
    return None


def is_label(text: str, most_words: int) -> bool:
    """Such as "OK", "Status" or a product's name, which are often the same in two languages."""
    is_short = 0 < len(text.split()) <= most_words and weighted_length(text) <= 12 * most_words
    return is_short and not SENTENCE.search(text)
