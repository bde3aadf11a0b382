"""A surveyed corpus in a few figures and examples."""

from itertools import pairwise
from typing import Any

import numpy as np

from annotated_mt.corpus.corpus import Corpus
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.survey import KEPT, VERDICTS, Survey

EDGES = (0, 10, 20, 40, 60, 80, 120, 160, 240, 320, 480, 640, 1000)


def overview(survey: Survey) -> dict[str, Any]:
    shown = survey.draw(4, survey.kept)
    for code in range(KEPT + 1, len(VERDICTS)):
        shown |= survey.draw(2, survey.verdicts == code)
    samples, dropped = [], []
    for index, corpus, pair in survey.select(shown):
        if survey.verdicts[index] == KEPT:
            samples.append({"line": pair.line, "source": pair.source, "target": pair.target})
        else:
            dropped.append(dropped_pair(survey, index, corpus, pair))
    return {
        "read": len(survey.verdicts),
        "kept": int(survey.kept.sum()),
        "dropped": survey.dropped,
        "lengths": histogram(survey),
        "samples": samples,
        "dropped_samples": dropped,
    }


def dropped_pair(survey: Survey, index: int, corpus: Corpus, pair: Pair) -> dict[str, Any]:
    reason = VERDICTS[survey.verdicts[index]]
    where = {"data": pair.file or corpus.name, "line": pair.line, "reason": reason}
    return where | {"source": pair.source, "target": pair.target}


def histogram(survey: Survey) -> list[dict[str, int]]:
    sides = survey.source_lengths[survey.kept], survey.target_lengths[survey.kept]
    longest = int(max(side.max(initial=0) for side in sides))
    edges = [edge for edge in EDGES if edge <= longest] + [longest + 1]
    source, target = (np.histogram(side, edges)[0].tolist() for side in sides)
    return [
        {"from": low, "to": high - 1, "source": source[row], "target": target[row]}
        for row, (low, high) in enumerate(pairwise(edges))
    ]
