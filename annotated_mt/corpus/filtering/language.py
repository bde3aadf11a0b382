"""Lines that are in another language than the rest of their side.

A language identifier alone would not do. It knows only about 140 languages, errs on names and short
lines, and is too slow for every line of a large corpus. So we learn from a sample which words the
side has, and what the identifier calls it, rightly or not. Then we ask only about lines that have
few of those words, and believe only a clear answer that the side's ordinary lines never get.
"""

from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from annotated_mt.corpus.filtering.blocks import Mask, Side, by_id
from annotated_mt.lexicon.sentences import Floats
from annotated_mt.lexicon.stems import WORD

FEWEST_WORDS = 3  # A line needs this many words that are not names, to be identified.
LEAST_MAIN_SHARE = 0.2  # The language that the user named is the main one from this share of lines.
LEAST_LABEL_SHARE = 0.01  # A label is usual from this share of the lines with familiar words.
FAMILIARITY = 0.6  # A line is suspect below this much of the usual share of familiar words.
MOST_DOUBT = 0.02  # A foreign line has at most this probability of having one of the usual labels.
LEAST_CERTAINTY = 0.5  # And it has at least this probability of one other language.


class SideLanguage(NamedTuple):
    """What the ordinary lines of one side of a corpus are like."""

    is_familiar: Mask  # By id: the stems that such lines have.
    least_familiar: float  # A line with a smaller share of those stems is suspect.
    labels: set[str]  # The identifier's names for such lines.


@cache
def identifier() -> LanguageIdentifier:
    """py3langid's model (Lui and Baldwin, 2012), which takes half a second to load."""
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def learn_language(sample: Side, code: str, words: int) -> SideLanguage:
    """Describe a side by a `sample` of its lines. `code` is the language that the user said it is
    in, and `words` is the number of stems that have an id."""
    labels = np.array([identifier().classify(text)[0] for text in sample.texts])
    main = code if np.mean(labels == code) >= LEAST_MAIN_SHARE else commonest(labels.tolist())
    is_main = labels == main
    uses = np.bincount(sample.stems.ids, is_main[sample.stems.owners], words)
    # A line of the sample must not make its own words familiar.
    in_other_lines = uses[sample.stems.ids] > is_main[sample.stems.owners]
    shares = familiar_shares(sample, in_other_lines)
    least_familiar = FAMILIARITY * float(np.median(shares[is_main]))
    ordinary = Counter(labels[shares >= least_familiar].tolist())
    usual = {label for label in ordinary if ordinary[label] >= LEAST_LABEL_SHARE * ordinary.total()}
    return SideLanguage(uses > 0, least_familiar, usual | {main, code})


def commonest(labels: list[str]) -> str:
    return Counter(labels).most_common(1)[0][0]


def familiar_shares(side: Side, is_familiar: Mask) -> Floats:
    """For each line, the share of its words that are familiar. Words that the other side of the
    pair has too are left out, since names are the same in any language."""
    counted = side.is_word & ~side.is_shared
    return side.stems.sums(counted & is_familiar) / np.maximum(side.stems.sums(counted), 1)


def foreign_lines(side: Side, language: SideLanguage) -> Mask:
    """For each line of a `side`, whether it is in another language."""
    is_long = side.stems.sums(side.is_word & ~side.is_shared) >= FEWEST_WORDS
    shares = familiar_shares(side, by_id(language.is_familiar, side.stems))
    is_foreign = is_long & (shares < language.least_familiar)
    for number in np.flatnonzero(is_foreign).tolist():
        is_foreign[number] = is_clearly_foreign(side.texts[number], language)
    return is_foreign


def is_clearly_foreign(text: str, language: SideLanguage) -> bool:
    """Whether the identifier is sure that a line is not in its side's language.

    It is asked only if the line has enough words with no capital, since the others may be names.
    """
    uncapitalised = [
        stem for stem in WORD.findall(text) if stem[0].isalpha() and not stem[0].isupper()
    ]
    if len(uncapitalised) < FEWEST_WORDS:
        return False
    ranked = identifier().rank(text)
    doubt = sum(probability for label, probability in ranked if label in language.labels)
    return doubt <= MOST_DOUBT and ranked[0][1] >= LEAST_CERTAINTY
