"""ROUGE (Lin, 2004), for summaries, by Google's `rouge-score`."""

from collections.abc import Sequence
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any

from annotated_mt.evaluation.word_splitting import words_of
from annotated_mt.extras import require

ROUGE_TYPES = ("rouge1", "rouge2", "rougeL")


class Rouge:
    def __init__(self) -> None:
        """Set up `rouge-score`'s scorer, or raise an error that says how to install it."""
        rouge_scorer = require("rouge_score.rouge_scorer", "rouge-score")
        # The library's tokeniser deletes every letter outside a to z. Ours keeps every script,
        # and gives the same words on ASCII text.
        tokenizer = SimpleNamespace(tokenize=lambda text: words_of(text.lower()))
        self.scorer = rouge_scorer.RougeScorer(ROUGE_TYPES, tokenizer=tokenizer)

    def score(
        self, outputs: Sequence[str], references: Sequence[Sequence[str | None]]
    ) -> dict[str, dict[str, Any]]:
        """ROUGE-1, ROUGE-2 and ROUGE-L, each as the mean F1 over the lines, out of 100.

        `references` has a list of lines for each set of references, with None where one is missing.
        Each line is scored against its best reference.
        """
        totals = dict.fromkeys(ROUGE_TYPES, 0.0)
        for output, *line_references in zip(outputs, *references, strict=True):
            present = [reference for reference in line_references if reference is not None]
            line_scores = self.scorer.score_multi(present, output)
            for rouge_type in ROUGE_TYPES:
                totals[rouge_type] += line_scores[rouge_type].fmeasure
        signature = f"f1|case:lc|tok:unicode|stem:no|rouge-score:{version('rouge-score')}"
        return {
            rouge_type: {"score": 100 * total / len(outputs), "signature": signature}
            for rouge_type, total in totals.items()
        }
