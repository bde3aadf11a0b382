"""A surveyed corpus in a few figures and examples, which `amt data` shows."""

from itertools import pairwise
from typing import Any

import numpy as np

from annotated_mt.corpus.corpus import Corpus
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.survey import KEPT, VERDICTS, Survey

KEPT_EXAMPLES = 4
DROPPED_EXAMPLES = 2  # For each reason to drop a pair.
# The length in characters at which each bar of the histogram starts.
BIN_STARTS = (0, 10, 20, 40, 60, 80, 120, 160, 240, 320, 480, 640, 1000)


def overview(survey: Survey) -> dict[str, Any]:
    """The counts, the lengths and a few random kept and dropped pairs, for `amt data --json`."""
    examples = survey.draw(KEPT_EXAMPLES, survey.kept)
    for verdict in range(KEPT + 1, len(VERDICTS)):
        examples |= survey.draw(DROPPED_EXAMPLES, survey.verdicts == verdict)
    kept = []
    dropped = []
    for index, corpus, pair in survey.select(examples):
        if survey.verdicts[index] == KEPT:
            kept.append({"line": pair.line, "source": pair.source, "target": pair.target})
        else:
            dropped.append(dropped_pair(survey, index, corpus, pair))
    return {
        "read": len(survey.verdicts),
        "kept": int(survey.kept.sum()),
        "dropped": survey.dropped,
        "lengths": length_histogram(survey),
        "samples": kept,
        "dropped_samples": dropped,
    }


def dropped_pair(survey: Survey, index: int, corpus: Corpus, pair: Pair) -> dict[str, Any]:
    """The JSON record of a pair that cleaning dropped: where it is, the reason, and its text.

    `index` is its position among all the pairs that the survey read.
    """
    return {
        "data": pair.file or corpus.name,
        "line": pair.line,
        "reason": VERDICTS[survey.verdicts[index]],
        "source": pair.source,
        "target": pair.target,
    }


def length_histogram(survey: Survey) -> list[dict[str, int]]:
    """A histogram of the lengths, in characters, of the sources and targets that cleaning keeps.

    Each bar has its range of lengths, and the number of sources and of targets in that range.
    """
    source_lengths = survey.source_lengths[survey.kept]
    target_lengths = survey.target_lengths[survey.kept]
    longest = int(max(source_lengths.max(initial=0), target_lengths.max(initial=0)))
    edges = [start for start in BIN_STARTS if start <= longest] + [longest + 1]
    source_counts, _ = np.histogram(source_lengths, edges)
    target_counts, _ = np.histogram(target_lengths, edges)
    bins = zip(pairwise(edges), source_counts.tolist(), target_counts.tolist(), strict=True)
    return [
        {"from": start, "to": end - 1, "source": sources, "target": targets}
        for (start, end), sources, targets in bins
    ]
