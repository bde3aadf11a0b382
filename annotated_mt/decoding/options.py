"""How to search, as a caller asks for it."""

import math
from dataclasses import dataclass, replace
from typing import Literal, TypedDict, get_args

from annotated_mt.config import DecodingConfig
from annotated_mt.errors import InputError

Split = Literal["auto", "always", "never"]
EngineName = Literal["auto", "torch", "ctranslate2"]
MBR_TEMPERATURE = 0.5


class Options(TypedDict, total=False):
    """The keywords that `Translator`'s methods take. `Search` describes them."""

    nbest: int
    temperature: float | None
    top_k: int
    top_p: float
    seed: int
    mbr: int
    no_repeat: int
    split: Split | None
    batch_tokens: int | None


@dataclass(frozen=True)
class Search:
    beam: int | None = None  # None is the model's own.
    nbest: int = 1
    temperature: float | None = None  # Giving it turns on sampling.
    top_k: int = 0  # Sample among this many likeliest pieces. 0 is all.
    top_p: float = 1.0  # Sample among the likeliest pieces that make up this probability.
    seed: int = 1
    mbr: int = 0  # Draw this many samples, and choose the most typical.
    no_repeat: int = 0  # No run of this many pieces occurs twice. 0 allows all.
    split: Split | None = None  # None is the model's own.
    batch_tokens: int | None = None

    def __post_init__(self) -> None:
        beam, heat = self.beam, self.temperature
        sampling = heat is not None or self.mbr > 0
        counts = (self.top_k, self.seed, self.mbr, self.no_repeat)
        sizes = (size for size in (beam, self.nbest, self.batch_tokens) if size is not None)
        rules = {
            "--beam, --nbest and --batch-tokens must be 1 or more.": min(sizes) >= 1,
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

    def with_defaults(self, model: DecodingConfig) -> "Search":
        split = self.split or model.split
        if self.mbr or self.temperature:
            return replace(self, split=split, temperature=self.temperature or MBR_TEMPERATURE)
        return replace(self, split=split, beam=self.beam or max(model.beam, self.nbest))

    @property
    def width(self) -> int:
        """The hypotheses that a sentence has at once."""
        return self.mbr or max(self.beam or 1, self.nbest)
