"""A teacher and its student side by side: BLEU, size and speed, on the same sentences."""

from collections.abc import Sequence
from statistics import fmean
from time import monotonic
from typing import Any

import numpy as np
import torch

from annotated_mt.corpus.pair import Pair
from annotated_mt.events import silent
from annotated_mt.model.build import count_parameters
from annotated_mt.run.scoring import Scoring
from annotated_mt.translation.translator import Translator

MOST_COMPARED = 1000
TIMING_SAMPLE = 50  # These pairs show how many more fit into the time.
TEACHER_TO_STUDENT = 3  # The teacher has at least this many times the student's parameters.


def sample_to_compare(pairs: Sequence[Pair]) -> list[Pair]:
    """Some of the pairs in a fixed random order, so that the first few are a fair sample too."""
    order = np.random.default_rng(0).permutation(len(pairs))
    return [pairs[index] for index in order[:MOST_COMPARED]]


def measure(
    model: Translator, pairs: Sequence[Pair], scoring: Scoring, seconds: float = 0
) -> dict[str, Any]:
    """The model's BLEU, size and speed on the pairs, with its default search, so that a teacher and
    its student can be compared.

    Unless `seconds` is 0, we use only as many pairs as fit into that time, and `sentences` says
    how many. Pairs without a target give no BLEU, and several directions give their mean.
    """
    translations: dict[Pair, str] = {}

    def translate(some: Sequence[Pair]) -> None:
        for (src, tgt), group in scoring.by_direction(some).items():
            sources = [pair.source for pair in group]
            output = model.translate(sources, src=src, tgt=tgt, split="never", report=silent)
            translations.update(zip(group, output, strict=True))

    began = monotonic()
    count = min(TIMING_SAMPLE, len(pairs)) if seconds else len(pairs)
    translate(pairs[:count])
    if seconds:  # The first pairs have shown the speed, and so how many the time allows.
        affordable = min(int(count * seconds / (monotonic() - began)), len(pairs))
        translate(pairs[count:affordable])
        count = max(count, affordable)
    spent = monotonic() - began
    bleus = [
        scoring.with_translations(languages, group, [translations[pair] for pair in group]).bleu()
        for languages, group in scoring.by_direction(pairs[:count]).items()
        if any(pair.target for pair in group)
    ]
    with torch.device("meta"):  # An engine's own weights may be rearranged, or not be torch's.
        parameters = count_parameters(model.loaded.spec.build())
    return {
        "bleu": fmean(bleus) if bleus else None,
        "parameters": parameters,
        "sentences_per_second": count / spent,
        "sentences": count,
        "seconds": spent,
    }
