"""A translation's confidence: the chrF to expect of it, as a share from 0 to 1.

    confidence = sigmoid(bias + sum of weight * feature)

A run fits the bias and the weights on its validation pairs (`run/closing/calibration.py`).
"""

import math
from collections.abc import Iterable

from annotated_mt.corpus.cleaning import weighted_length
from annotated_mt.storage.calibration import Calibration
from annotated_mt.translation.checks.comparison import Comparison
from annotated_mt.translation.checks.counterparts import UNKNOWN_STEM, Links
from annotated_mt.translation.segment import Translated

# The features and these three were chosen on the validation pairs of Tatoeba and Multi30k.
SURPRISAL_FLOOR = 0.02  # It is added to the nats for each character, which may be next to none.
SHORT_OUTPUT = 10  # In characters. The source's coverage has a weight of 1 in such an output.
LINK_FLOOR = 0.01  # It is added to a link's probability, so that a missing link has a logarithm.

NO_WORDS = {".": 0.0}  # A text with no words counts as one mark that has no link.


def with_confidences(
    result: Translated, comparisons: Iterable[Comparison], calibration: Calibration
) -> Translated:
    """The translations of one sentence, each with the confidence that its comparison gives."""
    estimated = (
        translation._replace(confidence=estimate_confidence(comparison, calibration))
        for translation, comparison in zip(result.translations, comparisons, strict=True)
    )
    return result._replace(translations=tuple(estimated))


def estimate_confidence(comparison: Comparison, calibration: Calibration) -> float:
    """The confidence of one translation, from its features."""
    logit = calibration.bias
    for name, value in features_of(comparison).items():
        logit += calibration.weights.get(name, 0) * value
    return (1 + math.tanh(logit / 2)) / 2  # This is the sigmoid, in a form that can't overflow.


def features_of(comparison: Comparison) -> dict[str, float]:
    """What can be measured of a translation without a reference, by name.

    `doubt` is the log of the negative log-probability for each character. chrF counts characters
    too, and this ranks translations better than the score, which counts pieces. `shortfall` is the
    log of how much shorter than usual the translation is, and is 0 for a longer one.
    """
    characters = weighted_length(comparison.exchange.output)
    surprisal = max(-comparison.exchange.log_probability, 0)
    features = {
        "doubt": math.log(surprisal / (characters + 1) + SURPRISAL_FLOOR),
        "shortfall": max(-math.log(comparison.relative_length), 0),
    }
    if comparison.links:
        features |= lexicon_features(comparison.links, characters)
    return features


def lexicon_features(links: Links, characters: int) -> dict[str, float]:
    """How well the lexicon explains each side by the other, and how common their words are.

    The source's coverage is the mean log of each word's strongest link. It counts for more in an
    output of few `characters`, which one wrong word spoils. The output's coverage is the share of
    its letters that have a link, where a weak link counts in part. A rare word raises the doubt
    even if it is translated well, and the two logs of counts let the fit allow for that.
    """
    lexicon = links.lexicon
    source = links.source or NO_WORDS
    output = links.target or NO_WORDS
    log_links = [math.log(strength + LINK_FLOOR) for strength in source.values()]
    brevity = 2 * SHORT_OUTPUT / (characters + SHORT_OUTPUT)
    linked_letters = [len(stem) * math.sqrt(strength) for stem, strength in output.items()]
    source_pairs = [lexicon.source.get(stem, UNKNOWN_STEM).pairs for stem in source]
    output_pairs = [lexicon.target.get(stem, UNKNOWN_STEM).pairs for stem in output]
    return {
        "source_coverage": sum(log_links) / len(source) * brevity,
        "output_coverage": sum(linked_letters) / sum(map(len, output)),
        "source_frequency": sum(map(math.log1p, source_pairs)) / len(source),
        "rarest_output_word": math.log1p(min(output_pairs)),
    }
