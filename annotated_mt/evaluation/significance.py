"""How far a score can be trusted, by sacreBLEU's paired bootstrap (Koehn, 2004).

The test set is drawn again many times, with replacement. The spread of a system's scores is
its confidence interval. Its p-value is how often chance alone would put it as far from the
first system as it is.
"""

from collections.abc import Sequence
from typing import Any

from sacrebleu.significance import PairedTest

from annotated_mt.evaluation.scores import Scorer, check_lengths
from annotated_mt.events import Note, Report

RESAMPLES = 1000  # As in the `sacrebleu` command.
MOST_DRAWS = 20_000_000  # sacreBLEU holds all at once, at about 80 bytes each.


def compare(
    systems: Sequence[Sequence[str]],
    references: Sequence[Sequence[str | None]],
    scorer: Scorer,
    report: Report,
) -> list[dict[str, dict[str, Any]]]:
    """For each system and metric: the score, its signature, the bootstrap's mean and the half
    width of its 95% interval. Each system after the first also gets a p-value."""
    for system in systems:
        check_lengths(system, references)
    resamples = min(RESAMPLES, max(40, MOST_DRAWS // len(systems[0])))
    if resamples < RESAMPLES:
        report(Note(f"To fit in memory, the bootstrap has {resamples} resamples, not {RESAMPLES}."))
    named = [(str(number), system) for number, system in enumerate(systems)]
    scores: list[dict[str, dict[str, Any]]] = [{} for _ in systems]
    for name, metric in scorer.metrics.items():
        # Its annotation leaves out the None that its documentation asks for.
        test = PairedTest(named, {name: metric}, references, "bs", resamples)  # type: ignore[arg-type]
        columns: dict[str, Any] = test()[1]
        [results] = (column for title, column in columns.items() if title != "System")
        for index, result in enumerate(results):
            scores[index][name] = {
                "score": result.score,
                "signature": str(metric.get_signature()),
                "mean": float(result.mean),
                "ci": float(result.ci),
                "resamples": resamples,
            }
            if index:
                # sacreBLEU counts only resamples that differ by more than the systems do.
                # When they never differ, it finds none, and calls that significant.
                same = list(systems[index]) == list(systems[0]) or all(
                    getattr(result, fact) == getattr(results[0], fact)
                    for fact in ("score", "mean", "ci")
                )
                scores[index][name]["p_value"] = 1.0 if same else result.p_value
    return scores
