"""How far a score can be trusted, by the paired bootstrap (Koehn, 2004).

The test set is drawn again many times, with replacement. The spread of a system's scores is
its confidence interval. Its p-value is how often chance alone would put it as far from the
first system as it is.

The statistics, the draws and the formulas are sacreBLEU's. Its own `PairedTest` holds every
reference's n-grams and every resample in memory at once, so here they come a few at a time.
"""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.base import Metric
from sacrebleu.significance import estimate_ci

from annotated_mt.evaluation.scores import Scorer, check_lengths

RESAMPLES = 1000  # As in the `sacrebleu` command.
LINES_AT_ONCE = 200
RESAMPLES_AT_ONCE = 20

Table = NDArray[np.float64]


def compare(
    systems: Sequence[Sequence[str]], references: Sequence[Sequence[str | None]], scorer: Scorer
) -> list[dict[str, dict[str, Any]]]:
    """For each system and metric: the score, its signature, the bootstrap's mean and the half
    width of its 95% interval. Each system after the first also gets a p-value."""
    for system in systems:
        check_lengths(system, references)
    seed = os.environ.get("SACREBLEU_SEED", "12345").lower()
    tables = {
        (name, index): line_statistics(metric, system, references)
        for name, metric in scorer.metrics.items()
        for index, system in enumerate(systems)
    }
    sums = resampled_sums(list(tables.values()), None if seed == "none" else int(seed))
    scores: list[dict[str, dict[str, Any]]] = [{} for _ in systems]
    for ((name, index), table), resampled in zip(tables.items(), sums, strict=True):
        metric: Any = scorer.metrics[name]
        score = metric._compute_score_from_stats(table.sum(0).tolist()).score
        drawn = np.array([metric._compute_score_from_stats(row).score for row in resampled])
        mean, ci = estimate_ci(drawn)
        signature = metric.get_signature()
        signature.update("bs", RESAMPLES)
        signature.update("seed", seed)
        scores[index][name] = {
            "score": score,
            "signature": str(signature),
            "mean": float(mean),
            "ci": float(ci),
            "resamples": RESAMPLES,
        }
        if index == 0:
            first_score, first_drawn = score, drawn
        else:
            scores[index][name]["p_value"] = p_value(score - first_score, drawn - first_drawn)
    return scores


def line_statistics(
    metric: Metric, system: Sequence[str], references: Sequence[Sequence[str | None]]
) -> Table:
    """(lines, counts): what each line adds to the sums that the score is made from."""
    parts, numbers = [], set()
    inner: Any = metric
    for start in range(0, len(system), LINES_AT_ONCE):
        lines = slice(start, start + LINES_AT_ONCE)
        counts = inner._extract_corpus_statistics(system[lines], [r[lines] for r in references])
        parts.append(np.array(counts, dtype=np.float64))
        numbers.add(inner.num_refs)
    inner.num_refs = numbers.pop() if len(numbers) == 1 else -1  # For the signature: it varies.
    return np.concatenate(parts)


def resampled_sums(tables: Sequence[Table], seed: int | None) -> list[NDArray[np.float32]]:
    """For each table, (resamples, counts). All are summed over the same draws of lines."""
    random, lines = np.random.default_rng(seed), len(tables[0])
    times_drawn = np.empty((RESAMPLES_AT_ONCE, lines))
    sums: list[list[Table]] = [[] for _ in tables]
    for _ in range(RESAMPLES // RESAMPLES_AT_ONCE):
        for row in times_drawn:
            row[:] = np.bincount(random.choice(lines, size=lines), minlength=lines)
        for own, table in zip(sums, tables, strict=True):
            own.append(times_drawn @ table)
    return [np.concatenate(own).astype(np.float32) for own in sums]  # sacreBLEU's precision.


def p_value(difference: float, drawn_differences: NDArray[np.floating]) -> float:
    # sacreBLEU counts only resamples that differ by more than the systems do.
    # When they never differ, it finds none, and calls that significant.
    if not difference and not drawn_differences.any():
        return 1.0
    gaps = np.abs(drawn_differences)
    return (int(np.sum(gaps - gaps.mean() > abs(difference))) + 1) / (len(gaps) + 1)
