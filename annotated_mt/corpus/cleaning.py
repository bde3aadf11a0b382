"""Which training pairs are dropped, and why. Validation and test pairs never are."""

import re

from annotated_mt.config import CleaningConfig
from annotated_mt.corpus.pair import Pair

# Each reason to drop a pair, in the order of checking, with the setting that keeps such pairs.
REASONS = {
    "malformed": "",
    "empty": "cleaning.empty=false",
    "too_long": "cleaning.max_length=0",
    "ratio": "cleaning.max_ratio=0",
    "copy": "cleaning.copies=false",
    "duplicate": "cleaning.duplicates=false",
    "language": "cleaning.language=false",  # These two are the filter's, in `filtering/`.
    "mismatch": "cleaning.mismatch=false",
}
# Both lengths of a ratio grow by this, to spare short pairs such as "No." and "Auf keinen Fall."
LENGTH_SMOOTHING = 10
# A label may have this many characters for each word that it is allowed. Counting words is not
# enough, because a Chinese sentence has no spaces.
LABEL_WORD_LENGTH = 12
CJK = re.compile("[\u2e80-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff]+")
# Three words with a final mark, or a CJK final mark. "Acme Inc." and "Save as..." don't match.
SENTENCE = re.compile(r"\s.+\s.*\w[.!?]$|[。！？]$")


def weighted_length(text: str) -> int:
    """The length of a text in characters, where a Chinese, Japanese or Korean one counts 2.5.

    Such a character says about as much as 2.5 letters, so lengths can be compared across scripts.
    """
    if text.isascii():
        return len(text)
    cjk_characters = len(text) - len(CJK.sub("", text))
    return len(text) + int(1.5 * cjk_characters)


def reason_to_drop(
    pair: Pair, source_length: int, target_length: int, config: CleaningConfig
) -> str | None:
    """The name of the first cleaning rule that a pair breaks, or None if it is to be kept.

    The lengths are its sides' characters, as `weighted_length` counts them. Duplicates can't be
    told from one pair, and are found later among the pairs that pass.
    """
    source, target = pair.source, pair.target
    if pair.malformed:
        return "malformed"
    if config.empty and not (source and target):
        return "empty"
    if config.max_length and max(len(source), len(target)) > config.max_length:
        return "too_long"
    shorter, longer = sorted((source_length + LENGTH_SMOOTHING, target_length + LENGTH_SMOOTHING))
    if config.max_ratio and source and target and longer > config.max_ratio * shorter:
        return "ratio"
    if config.copies and source == target and not is_short_label(source, config.short_copies):
        return "copy"
    return None


def is_short_label(text: str, most_words: int) -> bool:
    """Whether a text has at most `most_words` words and is no sentence.

    Such a text, like "OK", "Status" or a product's name, is often rightly the same in two
    languages, whereas a copied sentence was left untranslated.
    """
    has_few_words = 0 < len(text.split()) <= most_words
    is_short = weighted_length(text) <= LABEL_WORD_LENGTH * most_words
    return has_few_words and is_short and not SENTENCE.search(text)
