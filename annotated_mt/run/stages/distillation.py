"""A teacher and its student side by side: BLEU, size and speed, on the same sentences."""

from collections.abc import Sequence
from statistics import fmean
from time import monotonic
from typing import Any

import numpy as np
import torch

from annotated_mt.config import Config
from annotated_mt.corpus.directions import by_direction
from annotated_mt.corpus.pair import Pair
from annotated_mt.evaluation.scores import Scorer
from annotated_mt.events import silent
from annotated_mt.model.build import count_parameters
from annotated_mt.translation.translator import Translator

MOST_COMPARED, FIRST_COMPARED = 1000, 50
TEACHER_TO_STUDENT = 3  # In parameters, at least.


def compared(pairs: Sequence[Pair]) -> list[Pair]:
    """In a fixed random order, so that the first few are a fair sample."""
    return [pairs[index] for index in np.random.default_rng(0).permutation(len(pairs))][
        :MOST_COMPARED
    ]


def measure(
    model: Translator, pairs: Sequence[Pair], config: Config, seconds: float = 0
) -> dict[str, Any]:
    """With the model's own search. If `seconds` are given, on as many pairs as fit into them.

    Pairs without a target give no BLEU.
    """
    translations, began, done = dict[Pair, str](), monotonic(), 0
    count = min(FIRST_COMPARED, len(pairs)) if seconds else len(pairs)
    while count > done:
        for (src, tgt), group in by_direction(pairs[done:count], config.data).items():
            sources = [pair.source for pair in group]
            found = model.translate(sources, src=src, tgt=tgt, split="never", report=silent)
            translations |= zip(group, found, strict=True)
        spent = monotonic() - began
        fitting = min(int(count * seconds / spent), len(pairs))
        done, count = count, fitting if done == 0 else count
    bleus = [
        Scorer(tgt, config.validation.tokenize, fallback=silent)
        .bleu.corpus_score(
            [translations[pair] for pair in group], [[pair.target for pair in group]]
        )
        .score
        for (_, tgt), group in by_direction(pairs[:done], config.data).items()
        if any(pair.target for pair in group)
    ]
    with torch.device("meta"):
        parameters = count_parameters(model.loaded.spec.build())
    return {
        "bleu": fmean(bleus) if bleus else None,
        "parameters": parameters,
        "sentences_per_second": done / spent,
        "sentences": done,
        "seconds": spent,
    }
