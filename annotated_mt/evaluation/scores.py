"""BLEU, chrF and TER, by sacreBLEU, with the tokeniser that suits the language."""

from collections.abc import Sequence
from typing import Any

from sacrebleu.metrics import BLEU, CHRF, TER
from sacrebleu.metrics.base import Metric

from annotated_mt.errors import InputError
from annotated_mt.evaluation.rouge import Rouge
from annotated_mt.events import Report, Warn
from annotated_mt.languages import language_code

# sacreBLEU's tokeniser for each language that its default, 13a, does not suit. Those that get
# `char` are written without spaces, and sacreBLEU has no word tokeniser for them.
TOKENIZERS = {
    "zh": "zh",
    "yue": "zh",
    "ja": "ja-mecab",
    "ko": "ko-mecab",
    "th": "char",
    "lo": "char",
    "km": "char",
    "my": "char",
    "bo": "char",
}
METRIC_LABELS = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "ter": "TER",
    "rouge1": "ROUGE-1",
    "rouge2": "ROUGE-2",
    "rougeL": "ROUGE-L",
}
MAX_TER_WORDS = 1000  # In a line. TER's search for shifts can take a minute at this length.

# One system's results by metric, such as {"bleu": {"score": 36.6, "signature": "..."}}.
MetricResults = dict[str, dict[str, Any]]


class Scorer:
    """The metrics for one target language: BLEU and chrF, and TER and ROUGE if they are wanted."""

    def __init__(
        self,
        language: str,
        tokenize: str = "",
        report_fallback: Report | None = None,
        *,
        ter: bool = False,
        rouge: bool = False,
    ) -> None:
        """Set up the metrics for translations into `language`.

        `tokenize` names one of sacreBLEU's tokenisers, in place of the language's usual one. Those
        for Japanese and Korean need a package, without which this raises an error. If
        `report_fallback` is given, that gets a warning instead, and BLEU is counted on characters.
        """
        tokenizer = tokenize or TOKENIZERS.get(language_code(language), "13a")
        self.tokenizer, self.bleu = load_bleu(tokenizer, report_fallback)
        self.metrics: dict[str, Metric] = {"bleu": self.bleu, "chrf": CHRF()}
        if ter:
            # By default TER splits only at spaces, so a Chinese sentence would be one word.
            unspaced = self.tokenizer in ("zh", "ja-mecab")
            self.metrics["ter"] = TER(normalized=unspaced, asian_support=unspaced)
        self.rouge = Rouge() if rouge else None

    def check_line_lengths(self, name: str, lines: Sequence[str]) -> None:
        """If TER is wanted, refuse a line of the text `name` that is too long for it."""
        ter = self.metrics.get("ter")
        if not isinstance(ter, TER):
            return
        for number, line in enumerate(lines, start=1):
            if len(line) <= MAX_TER_WORDS:  # It can't have more words than characters.
                continue
            words = len(ter.tokenizer(line).split())
            if words > MAX_TER_WORDS:
                raise InputError(
                    f"{name}, line {number:,}: this has {words:,} words, over the limit of "
                    f"{MAX_TER_WORDS:,} for TER. Split it into sentences, or leave out --ter."
                )

    def score(
        self, hypotheses: Sequence[str], references: Sequence[Sequence[str]]
    ) -> MetricResults:
        """The score and signature of each of sacreBLEU's metrics, with no confidence interval.

        `references` has a list of lines for each set of references, not a list for each line.
        """
        check_lengths(hypotheses, references)
        return {
            name: {
                "score": metric.corpus_score(hypotheses, references).score,
                "signature": str(metric.get_signature()),
            }
            for name, metric in self.metrics.items()
        }


def load_bleu(tokenizer: str, report_fallback: Report | None) -> tuple[str, BLEU]:
    """Make sacreBLEU's BLEU with this tokeniser, and return the name of the one used with it.

    A tokeniser that can't be loaded raises an error. But if it is MeCab and `report_fallback` is
    given, that gets a warning and `char` is used, since a missing package is no reason to stop
    training.
    """
    if tokenizer not in BLEU.TOKENIZERS:
        raise InputError(f"There is no tokeniser {tokenizer!r}. Use {', '.join(BLEU.TOKENIZERS)}.")
    try:
        # `force` turns off sacreBLEU's own warning about tokenised text, since we give our own.
        return tokenizer, BLEU(tokenize=tokenizer, force=True)
    except (RuntimeError, ImportError, OSError) as error:
        if not tokenizer.endswith("-mecab"):
            raise InputError(
                f"sacreBLEU can't load its {tokenizer} tokeniser ({error}). Choose another."
            ) from error
        extra = tokenizer.removesuffix("-mecab")
        missing = f"BLEU with {tokenizer} needs an extra: pip install 'sacrebleu[{extra}]'."
        if not report_fallback:
            raise InputError(f"{missing} Or score characters, with --tokenize char.") from error
        report_fallback(Warn(f"{missing} Until then, BLEU is counted on characters."))
        return "char", BLEU(tokenize="char", force=True)


def check_lengths(hypotheses: Sequence[str], references: Sequence[Sequence[str | None]]) -> None:
    """Refuse texts of unequal length, which sacreBLEU would cut to the shortest in silence."""
    if any(len(reference) != len(hypotheses) for reference in references):
        raise ValueError("Each set of references needs one line for each hypothesis.")
