"""How to search, as a caller asks for it.

Each option is declared here and nowhere else. The flags of `amt translate` and the keywords of
`Translator` are made from the fields of `Search`.
"""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, get_args

from annotated_mt.config import WIDEST_BEAM, DecodingConfig, Split
from annotated_mt.errors import InputError

if TYPE_CHECKING:
    from annotated_mt.corpus.glossary import Glossary
    from annotated_mt.memory.memory import Memory

MBR_TEMPERATURE = 0.5  # That of the samples of --mbr, unless --temperature gives another.
MOST_SAMPLES = 10_000  # For one line. A larger --nbest is surely a slip, and would take hours.


def option(default: Any, metavar: str | None, help: str) -> Any:
    """A field of `Search` that gets a flag, with the name of its value and its text in `--help`."""
    return field(default=default, metadata={"metavar": metavar, "help": help})


@dataclass(frozen=True)
class Search:
    """The options of a search. None, and 0 for `no_repeat`, leave the choice to the model."""

    beam: int | None = option(None, "N", "The beam size; 1 is greedy. By default the model's own.")
    length_penalty: float | None = option(
        None, "ALPHA", "Larger gives longer output from a beam. By default the model's own."
    )
    nbest: int = option(1, "N", "Translations of each line.")
    temperature: float | None = option(None, "T", "Sample. Below 1 is tamer than the model.")
    top_k: int = option(0, "K", "Sample among the K likeliest pieces.")
    top_p: float = option(1.0, "P", "Sample among the likeliest pieces that add up to P.")
    seed: int = option(1, "N", "The seed for sampling.")
    mbr: int = option(
        0, "N", "Give the most typical of N samples. Use it for chrF: a beam gets more BLEU."
    )
    no_repeat: int = option(0, "N", "Never repeat a run of N pieces. 0 leaves it to the model.")
    split: Split | None = option(
        None, None, "Split lines into sentences. auto does, unless the model knows paragraphs."
    )
    full_vocabulary: bool = option(
        False, None, "Consider every piece, and not only the model's shortlist. It is slower."
    )
    batch_tokens: int | None = option(None, "N", "Tokens in a batch.")
    raw: bool = option(
        False, None, "Hand each line to the model as it is: protect and recase nothing."
    )
    glossary: "Glossary | None" = None  # Its flag names a file, which each command reads.
    memory: "Memory | None" = None  # So does this one's.
    scores: bool = True  # This has no flag. If nobody reads the scores, an engine may skip them.

    def __post_init__(self) -> None:
        self.check_ranges()
        self.check_combination()

    def check_ranges(self) -> None:
        """Refuse a value that its option can't take, or that would make the search endless."""
        sizes = [size for size in (self.beam, self.nbest, self.batch_tokens) if size is not None]
        if min(sizes) < 1:
            raise InputError("--beam, --nbest and --batch-tokens must be 1 or more.")
        beam_for_nbest = 1 if self.is_sampling else self.nbest  # A beam widens to fit --nbest.
        if max(self.beam or 1, self.mbr, beam_for_nbest) > WIDEST_BEAM:
            raise InputError(f"A beam, and --mbr, can be at most {WIDEST_BEAM:,} wide.")
        if self.nbest > MOST_SAMPLES:
            raise InputError(f"--nbest gives at most {MOST_SAMPLES:,} samples.")
        if not 0 <= self.alpha <= 10:
            raise InputError("--length-penalty must be from 0 to 10.")
        if min(self.top_k, self.seed, self.mbr, self.no_repeat) < 0:
            raise InputError("--top-k, --seed, --mbr and --no-repeat can't be negative.")
        if self.temperature is not None and not 0 < self.temperature < math.inf:
            raise InputError("--temperature must be above 0. For greedy search, use --beam 1.")
        if not 0 < self.top_p <= 1:
            raise InputError("--top-p must be above 0, and at most 1.")
        if self.split not in (None, *get_args(Split)):
            raise InputError("--split is auto, always or never.")

    def check_combination(self) -> None:
        """Refuse options that contradict each other, or of which one would have no effect."""
        if self.is_sampling:
            if self.beam not in (None, 1):
                raise InputError(
                    "Sampling has no beam. Leave out --beam, or --temperature and --mbr."
                )
            if 0 < self.mbr < self.nbest:
                raise InputError("--mbr must be at least --nbest.")
        elif self.top_k != 0 or self.top_p != 1:
            raise InputError("--top-k and --top-p shape sampling. Turn that on with --temperature.")
        elif self.beam is not None and self.nbest > self.beam:
            raise InputError(
                f"A beam of {self.beam} can't give the {self.nbest} best. Widen --beam."
            )

    @classmethod
    def of(cls, **options: Any) -> "Search":
        """A search from a Python caller's keywords, where None means an option's default."""
        return cls(**{name: value for name, value in options.items() if value is not None})

    def with_defaults(self, model: DecodingConfig) -> "Search":
        """This search, with the model's own settings for the options that were left open."""
        alpha = model.length_penalty if self.length_penalty is None else self.length_penalty
        no_repeat = self.no_repeat or model.no_repeat
        split = self.split or model.split
        search = replace(self, split=split, length_penalty=alpha, no_repeat=no_repeat)
        if self.is_sampling:
            return replace(search, temperature=self.temperature or MBR_TEMPERATURE)
        return replace(search, beam=self.beam or max(model.beam, self.nbest))

    @property
    def is_sampling(self) -> bool:
        """Whether pieces are drawn at random, as they also are for minimum Bayes risk (`mbr`)."""
        return self.temperature is not None or self.mbr > 0

    @property
    def uses_shortlist(self) -> bool:
        """Whether a model that has a shortlist keeps to it. Samples may have any piece."""
        return not (self.full_vocabulary or self.is_sampling)

    @property
    def alpha(self) -> float:
        """The length penalty's exponent, under the paper's name for it, or 0 if it is unset."""
        return self.length_penalty or 0.0

    @property
    def width(self) -> int:
        """How many hypotheses a sentence has at once: the beam size, or the number of samples."""
        return self.mbr or max(self.beam or 1, self.nbest)
