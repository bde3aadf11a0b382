"""How to search, as a caller asks for it. Each option is declared here, and nowhere else:
the flags of `amt translate` and the keywords of `Translator` are made from `Search`."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, get_args

from annotated_mt.config import WIDEST_BEAM, DecodingConfig, Split
from annotated_mt.errors import InputError

if TYPE_CHECKING:
    from annotated_mt.corpus.glossary import Glossary

MBR_TEMPERATURE = 0.5
MOST_SAMPLES = 10_000


def option(default: Any, metavar: str | None, help: str) -> Any:
    return field(default=default, metadata={"metavar": metavar, "help": help})


@dataclass(frozen=True)
class Search:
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
        None, None, "Split lines into sentences. auto splits those that are long for the model."
    )
    batch_tokens: int | None = option(None, "N", "Tokens in a batch.")
    raw: bool = option(
        False, None, "Hand each line to the model as it is: protect and recase nothing."
    )
    glossary: "Glossary | None" = None  # Its flag names a file, which each command reads.
    scores: bool = True  # No option: it tells an engine whether anyone will read them.

    def __post_init__(self) -> None:
        beam, heat = self.beam, self.temperature
        sampling = heat is not None or self.mbr > 0
        counts = (self.top_k, self.seed, self.mbr, self.no_repeat)
        sizes = (size for size in (beam, self.nbest, self.batch_tokens) if size is not None)
        rules = {
            "--beam, --nbest and --batch-tokens must be 1 or more.": min(sizes) >= 1,
            f"A beam, and --mbr, can be at most {WIDEST_BEAM:,} wide.": (
                max(beam or 1, self.mbr, 1 if sampling else self.nbest) <= WIDEST_BEAM
            ),
            f"--nbest gives at most {MOST_SAMPLES:,} samples.": self.nbest <= MOST_SAMPLES,
            "--length-penalty must be from 0 to 10.": 0 <= (self.length_penalty or 0) <= 10,
            "--top-k, --seed, --mbr and --no-repeat can't be negative.": min(counts) >= 0,
            "--temperature must be above 0. For greedy search, use --beam 1.": (
                heat is None or 0 < heat < math.inf
            ),
            "--top-p must be above 0, and at most 1.": 0 < self.top_p <= 1,
            "--top-k and --top-p shape sampling. Turn that on with --temperature.": (
                sampling or (self.top_k, self.top_p) == (0, 1)
            ),
            "Sampling has no beam. Leave out --beam, or --temperature and --mbr.": (
                not sampling or beam in (None, 1)
            ),
            f"A beam of {beam} can't give the {self.nbest} best. Widen --beam.": (
                sampling or beam is None or self.nbest <= beam
            ),
            "--mbr must be at least --nbest.": not 0 < self.mbr < self.nbest,
            "--split is auto, always or never.": self.split in (None, *get_args(Split)),
        }
        for message, holds in rules.items():
            if not holds:
                raise InputError(message)

    @classmethod
    def of(cls, **options: Any) -> "Search":
        """From a Python caller, for whom None means the default."""
        return cls(**{name: value for name, value in options.items() if value is not None})

    def with_defaults(self, model: DecodingConfig) -> "Search":
        alpha = model.length_penalty if self.length_penalty is None else self.length_penalty
        no_repeat = self.no_repeat or model.no_repeat
        split = self.split or model.split
        search = replace(self, split=split, length_penalty=alpha, no_repeat=no_repeat)
        if self.mbr or self.temperature:
            return replace(search, temperature=self.temperature or MBR_TEMPERATURE)
        return replace(search, beam=self.beam or max(model.beam, self.nbest))

    @property
    def alpha(self) -> float:
        return self.length_penalty or 0.0

    @property
    def width(self) -> int:
        """The hypotheses that a sentence has at once."""
        return self.mbr or max(self.beam or 1, self.nbest)
