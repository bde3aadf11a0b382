"""Fitting a finished model's confidence, and the limits of its last check, on validation pairs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annotated_mt.evaluation.ranking import judge_confidences, sentence_chrf
from annotated_mt.storage.calibration import UNFITTED, Calibration
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.checks.comparison import Comparison, compare_raw
from annotated_mt.translation.checks.confidence import features_of
from annotated_mt.translation.checks.counterparts import lone_words
from annotated_mt.translation.faults import length_ratio
from annotated_mt.translation.segment import Exchange

Floats = NDArray[np.float64]

FEWEST_TO_FIT = 50  # Pairs of a direction. With fewer, it keeps the defaults.
NEWTON_STEPS = 10  # The loss is convex, and five steps are usually enough.
# This draws the weights towards the defaults, about as strongly as twenty pairs draw the weight
# of the doubt. So few pairs, or pairs that are all alike, still leave a fit that suits other text.
PRIOR_STRENGTH = 1.0
LOW_SHARE = 0.25  # Of the validation pairs, that have less confidence than `low_confidence`.
GOOD_CHRF = 60  # A translation with more is good, and should get no warning.
LEAST_GOOD_SHARE = 0.1  # Of a weak model's translations, the best tenth counts as good.
WARNED_SHARE = 0.02  # Of the good translations, that each check of words may warn of.
LEAST_OMITTED_LETTERS = 4.0  # Less than this is a short word such as "is", which often has none.
LEAST_UNTRANSLATED_LETTERS = 2.0  # Many languages share words of two letters by chance.


def calibrate(
    exchanges: Sequence[Exchange], references: Sequence[str], spec: ModelSpec
) -> tuple[Calibration, dict[str, Any]]:
    """Calibrate one direction of a model on its outputs for the sources of the `references`.

    The second result says how well the confidence ranks those same outputs.
    """
    chrf = sentence_chrf([exchange.output for exchange in exchanges], references)
    is_good = chrf >= min(GOOD_CHRF, np.quantile(chrf, 1 - LEAST_GOOD_SHARE))
    ratios = [length_ratio(exchange.source, exchange.output) for exchange in exchanges]
    usual = Calibration(length_ratio=median(compress(ratios, is_good)))
    spec = replace(spec, calibrations={(spec.src, spec.tgt): usual})
    comparisons = [compare_raw(exchange, spec) for exchange in exchanges]
    limits = word_limits(compress(comparisons, is_good))

    features = [features_of(comparison) for comparison in comparisons]
    names = list(features[0])
    inputs = np.array([[1, *row.values()] for row in features])
    prior = np.array([UNFITTED.bias, *(UNFITTED.weights.get(name, 0) for name in names)])
    coefficients = logistic_regression(inputs, chrf / 100, prior)
    confidences = sigmoid(inputs @ coefficients)
    bias, *weights = coefficients.tolist()
    fit = {
        "bias": bias,
        "weights": dict(zip(names, weights, strict=True)),
        "low_confidence": float(np.quantile(confidences, LOW_SHARE)),
    }
    return usual.model_copy(update=limits | fit), judge_confidences(confidences, chrf)


def word_limits(good: Iterable[Comparison]) -> dict[str, float]:
    """The letters that a sentence may omit or leave untranslated, such that few of these good
    translations exceed them. A model with no lexicon has no use for such limits."""
    letters = [
        [words.letters for words in lone_words(each.source, each.translation, each.links)]
        for each in good
        if each.links
    ]
    if not letters:
        return {}
    omitted, untranslated = np.quantile(letters, 1 - WARNED_SHARE, axis=0).tolist()
    return {
        "omitted_letters": max(omitted, LEAST_OMITTED_LETTERS),
        "untranslated_letters": max(untranslated, LEAST_UNTRANSLATED_LETTERS),
    }


def logistic_regression(inputs: Floats, shares: Floats, prior: Floats) -> Floats:
    """The coefficients c for which sigmoid(inputs @ c) best predicts the shares, from 0 to 1.

    Newton's method minimises the cross-entropy plus PRIOR_STRENGTH / 2 * |c - prior|^2. It starts
    from zero, where the curvature is highest, so that its first steps can't overshoot.
    """
    coefficients = np.zeros_like(prior)
    for _ in range(NEWTON_STEPS):
        predicted = sigmoid(inputs @ coefficients)
        gradient = inputs.T @ (predicted - shares) + PRIOR_STRENGTH * (coefficients - prior)
        hessian = (inputs.T * predicted * (1 - predicted)) @ inputs
        coefficients -= np.linalg.solve(hessian + PRIOR_STRENGTH * np.eye(len(prior)), gradient)
    return coefficients


def sigmoid(logits: Floats) -> Floats:
    return (1 + np.tanh(logits / 2)) / 2
