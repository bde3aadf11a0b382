"""A translation's confidence: the chrF to expect of it, as a share from 0 to 1.

    confidence = sigmoid(bias + sum of weight * feature)

A run fits the bias and the weights on its validation pairs (`run/calibration.py`).
"""

import math
from statistics import fmean

from annotated_mt.corpus.cleaning import weighted_length
from annotated_mt.lexicon.lexicon import Lexicon
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.checks.counterparts import UNKNOWN_STEM, strongest_links, word_stems
from annotated_mt.translation.faults import length_ratio
from annotated_mt.translation.segment import Translated, Translation

# The features and these three were chosen on the validation pairs of Tatoeba and Multi30k.
SURPRISAL_FLOOR = 0.02  # It is added to the nats for each character, which may be next to none.
SHORT_OUTPUT = 10  # In characters. The source's coverage has a weight of 1 in such an output.
LINK_FLOOR = 0.01  # It is added to a link's probability, so that a missing link has a logarithm.


def with_confidences(result: Translated, spec: ModelSpec) -> Translated:
    """The model's outputs for a sentence, as they came from a search, each with its confidence."""
    estimated = (
        output._replace(confidence=confidence_from(features_of(output, spec), spec))
        for output in result.translations
    )
    return result._replace(translations=tuple(estimated))


def confidence_from(features: dict[str, float], spec: ModelSpec) -> float:
    """The confidence of an output with these features, by the model's calibration."""
    calibration = spec.calibration
    terms = (calibration.weights.get(name, 0) * value for name, value in features.items())
    logit = calibration.bias + sum(terms)
    return (1 + math.tanh(logit / 2)) / 2  # This is the sigmoid, in a form that can't overflow.


def features_of(output: Translation, spec: ModelSpec) -> dict[str, float]:
    """What can be measured of one output of the model without a reference, by name.

    `doubt` is the log of the negative log-probability for each character. chrF counts characters
    too, and this ranks translations better than the score, which counts pieces. `shortfall` is the
    log of how much shorter than usual the output is, and is 0 for a longer one.
    """
    [exchange] = output.exchanges
    surprisal = max(-exchange.log_probability, 0)
    ratio = length_ratio(exchange.source, output.text) / spec.calibration.length_ratio
    features = {
        "doubt": math.log(surprisal / (weighted_length(output.text) + 1) + SURPRISAL_FLOOR),
        "shortfall": max(-math.log(ratio), 0),
    }
    if spec.lexicon:
        features |= lexicon_features(exchange.source, output.text, spec.lexicon)
    return features


def lexicon_features(source: str, output: str, lexicon: Lexicon) -> dict[str, float]:
    """How well the lexicon explains each side by the other, and how common their words are.

    The source's coverage is the mean log of each word's strongest link, and it counts for more in
    a short output, which one wrong word spoils. The output's coverage is the share of its letters
    that have a link, where a weak link counts in part. A rare word raises the doubt even if it is
    translated well, and the two logs of counts let the fit allow for that.
    """
    source_stems = word_stems(source) or ["."]
    output_stems = word_stems(output) or ["."]
    source_links, output_links = strongest_links(source_stems, output_stems, lexicon)
    log_links = [math.log(source_links[stem] + LINK_FLOOR) for stem in source_stems]
    brevity = 2 * SHORT_OUTPUT / (weighted_length(output) + SHORT_OUTPUT)
    linked_letters = sum(len(stem) * math.sqrt(output_links[stem]) for stem in output_stems)
    source_pairs = [lexicon.source.get(stem, UNKNOWN_STEM).pairs for stem in source_stems]
    output_pairs = [lexicon.target.get(stem, UNKNOWN_STEM).pairs for stem in output_stems]
    return {
        "source_coverage": fmean(log_links) * brevity,
        "output_coverage": linked_letters / sum(map(len, output_stems)),
        "source_frequency": fmean([math.log1p(pairs) for pairs in source_pairs]),
        "rarest_output_word": math.log1p(min(output_pairs)),
    }
