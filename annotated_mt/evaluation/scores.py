"""BLEU, chrF and TER, by sacreBLEU, with the tokeniser that suits the language."""

from collections.abc import Sequence
from typing import Any

from sacrebleu.metrics import BLEU, CHRF, TER
from sacrebleu.metrics.base import Metric

from annotated_mt.errors import InputError
from annotated_mt.evaluation.rouge import Rouge
from annotated_mt.events import Report, Warn
from annotated_mt.languages import language_code

TOKENIZERS = {"zh": "zh", "yue": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}
# Written without spaces, and with no word tokeniser in sacreBLEU.
TOKENIZERS |= dict.fromkeys(["th", "lo", "km", "my", "bo"], "char")
LABELS = {"bleu": "BLEU", "chrf": "chrF", "ter": "TER"}
LABELS |= {"rouge1": "ROUGE-1", "rouge2": "ROUGE-2", "rougeL": "ROUGE-L"}
MAX_TER_WORDS = 1000  # In a line. TER's search for shifts can take a minute at this length.


class Scorer:
    def __init__(
        self,
        language: str,
        tokenize: str = "",
        fallback: Report | None = None,
        *,
        ter: bool = False,
        rouge: bool = False,
    ) -> None:
        """With a `fallback` to warn through, a missing extra means BLEU on characters."""
        name = tokenize or TOKENIZERS.get(language_code(language), "13a")
        if name not in BLEU.TOKENIZERS:
            raise InputError(f"There is no tokeniser {name!r}. Use {', '.join(BLEU.TOKENIZERS)}.")
        try:
            self.bleu = BLEU(tokenize=name, force=True)
        except (RuntimeError, ImportError, OSError) as error:
            if not name.endswith("-mecab"):
                raise InputError(
                    f"sacreBLEU can't load its {name} tokeniser ({error}). Choose another."
                ) from error
            missing = f"BLEU with {name} needs an extra: pip install 'sacrebleu[{name[:2]}]'."
            if not fallback:
                raise InputError(f"{missing} Or score characters, with --tokenize char.") from error
            fallback(Warn(f"{missing} Until then, BLEU is counted on characters."))
            self.bleu, name = BLEU(tokenize="char", force=True), "char"
        self.tokenizer = name
        self.metrics: dict[str, Metric] = {"bleu": self.bleu, "chrf": CHRF()}
        if ter:  # By default it splits only at spaces, so a Chinese sentence would be one word.
            unspaced = name in ("zh", "ja-mecab")
            self.metrics["ter"] = TER(normalized=unspaced, asian_support=unspaced)
        self.rouge = Rouge() if rouge else None

    def check_limits(self, name: str, lines: Sequence[str]) -> None:
        """Refuse text that one of the metrics would not finish."""
        ter = self.metrics.get("ter")
        for number, line in enumerate(lines, start=1):
            if isinstance(ter, TER) and len(line) > MAX_TER_WORDS:
                words = len(ter.tokenizer(line).split())
                if words > MAX_TER_WORDS:
                    raise InputError(
                        f"{name}, line {number:,}: this has {words:,} words, over the limit of "
                        f"{MAX_TER_WORDS:,} for TER. Split it into sentences, or leave out --ter."
                    )

    def score(
        self, hypotheses: Sequence[str], references: Sequence[Sequence[str]]
    ) -> dict[str, dict[str, Any]]:
        """`references` has one whole list for each set of references."""
        check_lengths(hypotheses, references)
        return {
            name: {
                "score": metric.corpus_score(hypotheses, references).score,
                "signature": str(metric.get_signature()),
            }
            for name, metric in self.metrics.items()
        }


def check_lengths(hypotheses: Sequence[str], references: Sequence[Sequence[str | None]]) -> None:
    """sacreBLEU would score as many lines as the shortest has, and say nothing."""
    if any(len(reference) != len(hypotheses) for reference in references):
        raise ValueError("Each set of references needs one line for each hypothesis.")
