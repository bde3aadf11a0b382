"""ROUGE (Lin, 2004), for summaries, by Google's `rouge-score`."""

from collections.abc import Sequence
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any

from annotated_mt.evaluation.word_splitting import words_of
from annotated_mt.extras import require

KINDS = ("rouge1", "rouge2", "rougeL")


class Rouge:
    def __init__(self) -> None:
        rouge = require("rouge_score.rouge_scorer", "rouge-score")
        # Its own tokeniser deletes every letter outside a to z. On ASCII text, ours is the same.
        tokenizer = SimpleNamespace(tokenize=lambda text: words_of(text.lower()))
        self.scorer = rouge.RougeScorer(KINDS, tokenizer=tokenizer)

    def score(
        self, outputs: Sequence[str], references: Sequence[Sequence[str | None]]
    ) -> dict[str, dict[str, Any]]:
        """The mean F1 of the lines, out of 100. Each line takes its best reference."""
        totals = dict.fromkeys(KINDS, 0.0)
        for output, *versions in zip(outputs, *references, strict=True):
            line = self.scorer.score_multi([text for text in versions if text is not None], output)
            for kind in KINDS:
                totals[kind] += line[kind].fmeasure
        signature = f"f1|case:lc|tok:unicode|stem:no|rouge-score:{version('rouge-score')}"
        return {
            kind: {"score": 100 * total / len(outputs), "signature": signature}
            for kind, total in totals.items()
        }
