"""How well a model's confidence ranks its translations, judged by their chrF against references."""

from collections.abc import Sequence
from typing import Any

import fastchrf
import numpy as np
from numpy.typing import ArrayLike, NDArray

BAD_CHRF = 25  # A translation with less is of little use.


def sentence_chrf(translations: Sequence[str], references: Sequence[str]) -> NDArray[np.float64]:
    """Each translation's chrF against its reference, from 0 to 100."""

    def unspaced(texts: Sequence[str]) -> list[list[str]]:
        """One batch for each text, without the white space that sacreBLEU's chrF ignores."""
        return [["".join(text.split())] for text in texts]

    return np.ravel(fastchrf.pairwise_chrf(unspaced(translations), unspaced(references)))


def ranks(values: ArrayLike) -> NDArray[np.float64]:
    """The rank of each value, from 1 for the lowest. Equal values share the mean of their ranks."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[places]


def spearman(first: ArrayLike, second: ArrayLike) -> float | None:
    """Spearman's correlation of ranks, or None if all the values of either list are the same."""
    both = np.stack([ranks(first), ranks(second)])
    return float(np.asarray(np.corrcoef(both))[0, 1]) if both.std(axis=1).all() else None


def judge_confidences(confidences: ArrayLike, chrf: NDArray[np.float64]) -> dict[str, Any]:
    """Compare some translations' confidences with their chrF, for `amt eval` and a run's summary.

    The result says how well they rank, whether they are as high as the chrF on average, and how
    many of the bad translations a person finds who reads only the least trusted fifth.
    """
    lowest_fifth = np.argsort(confidences, kind="stable")[: len(chrf) // 5]
    return {
        "spearman": spearman(confidences, chrf),
        "mean": float(np.asarray(confidences).mean()),
        "mean_chrf": float(chrf.mean()),
        "bad_lines": int((chrf < BAD_CHRF).sum()),
        "bad_in_lowest_fifth": int((chrf[lowest_fifth] < BAD_CHRF).sum()),
    }


def describe_ranking(judged: dict[str, Any]) -> str:
    """What `judge_confidences` found, in words that go on from "The confidence"."""
    text = f"averages {judged['mean']:.2f}, for a mean sentence chrF of {judged['mean_chrf']:.1f}."
    if judged["spearman"] is not None:
        text += f" Their rank correlation (Spearman) is {judged['spearman']:.2f}."
    if judged["bad_lines"]:
        text += (
            f" The lowest fifth holds {judged['bad_in_lowest_fifth']:,} of the "
            f"{judged['bad_lines']:,} lines under {BAD_CHRF} chrF."
        )
    return text
