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

from annotated_mt.evaluation.scores import MetricResults, Scorer, check_lengths

RESAMPLES = 1000  # As in the `sacrebleu` command.
DEFAULT_SEED = "12345"  # That command's too, and as there, SACREBLEU_SEED overrides it.
# These two bound the memory, and change no result.
LINES_AT_ONCE = 200
RESAMPLES_AT_ONCE = 20

LineStatistics = NDArray[np.float64]  # (lines, counts)


def paired_bootstrap(
    systems: Sequence[Sequence[str]], references: Sequence[Sequence[str | None]], scorer: Scorer
) -> list[MetricResults]:
    """Score each system's lines by each of the scorer's metrics, with a confidence interval.

    A result holds the score, its signature, the mean of the resamples, and half the width of
    their 95% interval. For each system after the first, it also holds a p-value against the first.
    """
    for system in systems:
        check_lengths(system, references)
    seed = os.environ.get("SACREBLEU_SEED", DEFAULT_SEED).lower()
    statistics = {
        (name, index): line_statistics(metric, system, references)
        for name, metric in scorer.metrics.items()
        for index, system in enumerate(systems)
    }
    fixed_seed = None if seed == "none" else int(seed)
    sums = resampled_sums(list(statistics.values()), fixed_seed)
    resamples = dict(zip(statistics, sums, strict=True))

    results: list[MetricResults] = [{} for _ in systems]
    for name, metric in scorer.metrics.items():
        signature = metric.get_signature()
        signature.update("bs", RESAMPLES)
        signature.update("seed", seed)
        for index in range(len(systems)):
            score = score_of_counts(metric, statistics[name, index].sum(0).tolist())
            resampled = np.array([score_of_counts(metric, row) for row in resamples[name, index]])
            mean, half_width = estimate_ci(resampled)
            result = {
                "score": score,
                "signature": str(signature),
                "mean": float(mean),
                "ci": float(half_width),
                "resamples": RESAMPLES,
            }
            if index == 0:
                baseline_score = score
                baseline_resampled = resampled
            else:
                result["p_value"] = p_value(score - baseline_score, resampled - baseline_resampled)
            results[index][name] = result
    return results


def line_statistics(
    metric: Metric, system: Sequence[str], references: Sequence[Sequence[str | None]]
) -> LineStatistics:
    """For each line, the counts from which the metric is computed, such as BLEU's matching n-grams.

    The score of any set of lines follows from the sum of their counts, so a resample need not
    read any text again.
    """
    parts = []
    reference_counts = set()
    for start in range(0, len(system), LINES_AT_ONCE):
        lines = slice(start, start + LINES_AT_ONCE)
        some_references: Any = [reference[lines] for reference in references]
        counts = metric._extract_corpus_statistics(system[lines], some_references)
        parts.append(np.array(counts, dtype=np.float64))
        reference_counts.add(metric.num_refs)
    # The signature gives the number of references of a line, where -1 means that it varies.
    # sacreBLEU has set it for the last part alone.
    metric.num_refs = reference_counts.pop() if len(reference_counts) == 1 else -1
    return np.concatenate(parts)


def score_of_counts(metric: Metric, counts: Any) -> float:
    """The metric's score for a set of lines, from the sum of their `line_statistics`."""
    return metric._compute_score_from_stats(counts).score


def resampled_sums(tables: Sequence[LineStatistics], seed: int | None) -> list[NDArray[np.float32]]:
    """Draw the bootstrap's resamples of the lines, and sum each table's counts over each.

    A (lines, counts) table gives a (resamples, counts) result. All tables are summed over the same
    resamples, which is what makes the test paired.
    """
    random = np.random.default_rng(seed)
    line_count = len(tables[0])
    times_drawn = np.empty((RESAMPLES_AT_ONCE, line_count))
    sums: list[list[NDArray[np.float64]]] = [[] for _ in tables]
    for _ in range(RESAMPLES // RESAMPLES_AT_ONCE):
        for resample in times_drawn:
            drawn_lines = random.choice(line_count, size=line_count)
            resample[:] = np.bincount(drawn_lines, minlength=line_count)
        for table_sums, table in zip(sums, tables, strict=True):
            table_sums.append(times_drawn @ table)
    # sacreBLEU's sums are in float32, and we want its results to the last digit.
    return [np.concatenate(table_sums).astype(np.float32) for table_sums in sums]


def p_value(difference: float, resampled_differences: NDArray[np.floating]) -> float:
    """How likely chance alone is to put two systems' scores `difference` or more apart.

    The resamples' differences are centred on zero, as if the systems were equally good, and we
    count those that exceed the real difference.
    """
    # If the systems never differ, no resample exceeds that. sacreBLEU then reports the smallest
    # possible p-value, which calls identical systems significantly different.
    if not difference and not resampled_differences.any():
        return 1.0
    distances = np.abs(resampled_differences)
    exceeding = int(np.sum(distances - distances.mean() > abs(difference)))
    return (exceeding + 1) / (len(distances) + 1)
