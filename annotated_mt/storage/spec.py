"""What a model is, apart from its weights. It says nothing of how the model was trained, so one
that we trained, imported or exported is the same kind of thing.

CTranslate2 needs a spec but no torch, so what builds a network is imported only when it is used.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from annotated_mt.config import DecodingConfig, Languages, ModelConfig
from annotated_mt.languages import are_two_languages
from annotated_mt.lexicon.lexicon import Lexicon
from annotated_mt.lexicon.shortlist import Shortlist
from annotated_mt.storage.calibration import UNFITTED, Calibration
from annotated_mt.storage.usage import Usage, usage_by_unicode
from annotated_mt.vocabulary.vocabulary import Vocabularies

if TYPE_CHECKING:
    from annotated_mt.model.transformer import Transformer


class DirectionSet(NamedTuple):
    """Each of these sources goes to each of these targets. An empty list takes any name."""

    sources: Sequence[str] = ()
    targets: Sequence[str] = ()

    def __str__(self) -> str:
        sources, targets = (", ".join(side) or "any language" for side in self)
        is_square = len(self.sources) > 1 and sources == targets
        return f"between any two of {sources}" if is_square else f"{sources} to {targets}"


@dataclass(frozen=True)
class ModelSpec:
    shape: ModelConfig
    vocabularies: Vocabularies
    src: str
    tgt: str
    long_source: int  # In pieces. Few of the sources that it was trained on are longer than this,
    longest_source: int  # and none is longer than this.
    search: DecodingConfig  # Its defaults for translating.
    family: str = ""  # Of a public model, and of what is fine-tuned from one: "T5", "Marian".
    # All the directions of a model that has several. `src` and `tgt` are the one in use.
    direction_sets: tuple[DirectionSet, ...] = ()
    usages: tuple[Usage, ...] = ()  # What was usual in its training text, for each direction.
    # For each direction, by its source and target language, how to judge its translations.
    calibrations: Mapping[Languages, Calibration] = field(default_factory=dict)
    lexicons: Mapping[Languages, Lexicon] = field(default_factory=dict, repr=False)
    shortlist: Shortlist | None = field(default=None, repr=False)  # One serves all directions.

    @property
    def lexicon(self) -> Lexicon | None:
        """Which words translate which in the direction in use. A public model has no lexicon."""
        return self.lexicons.get((self.src, self.tgt))

    @property
    def calibration(self) -> Calibration:
        """How to judge translations in the direction in use: as the run fitted, or by default."""
        return self.calibrations.get((self.src, self.tgt), UNFITTED)

    @property
    def usage(self) -> Usage:
        """What is usual in the direction in use, by the training text or else by Unicode."""
        for usage in self.usages:
            if (usage.src, usage.tgt) == (self.src, self.tgt):
                return usage
        return usage_by_unicode(self.src, self.tgt)

    @property
    def directions(self) -> list[Languages]:
        """The directions that `for_direction` can switch to. A public model has only its present
        one, since another needs other prefixes and so has to be loaded anew."""
        direction_sets = () if self.family else self.direction_sets
        pairs = [
            (src, tgt) for sources, targets in direction_sets for src in sources for tgt in targets
        ]
        return pairs or [(self.src, self.tgt)]

    def for_direction(self, src: str, tgt: str) -> "ModelSpec":
        """The same model, set up for another of its `directions`."""
        return replace(self, src=src, tgt=tgt, vocabularies=self.vocabularies.for_direction(tgt))

    def with_usages(self, usages: Sequence[Usage]) -> "ModelSpec":
        """The same model with this record of its training text. Its source vocabulary then knows
        only the characters that the sources had, though it may have pieces for the targets' too."""
        spec = replace(self, usages=tuple(usages))
        source, target = self.vocabularies
        source = source.with_seen_characters(spec.usage.characters)
        return replace(spec, vocabularies=Vocabularies(source, target))

    def build(self) -> "Transformer":
        """A network of this shape, with fresh weights."""
        from annotated_mt.model.build import build_model

        return build_model(self.shape, *self.vocabularies.sizes)

    def allocate(self) -> "Transformer":
        """A network of this shape whose weights are left uninitialised, for a caller that is about
        to load them. To draw them first would take seconds."""
        from annotated_mt.storage.weights import WithoutRandomWeights

        with WithoutRandomWeights():
            return self.build()

    @property
    def max_source(self) -> int:
        """The most source pieces that are translated at once, since time grows with their square. A
        public model takes no more than it was trained on."""
        return self.longest_source if self.family else max(1024, self.longest_source)

    @property
    def summarizes(self) -> bool:
        """Whether the model is for a task such as summarising, rather than for translating. Its
        output then need not keep the source's numbers, layout or length."""
        return self.search.split == "never" and not are_two_languages(self.src, self.tgt)

    @property
    def overflows_fp16(self) -> bool:
        """Whether the model can't run in fp16. T5 was trained in bf16, and its activations grow
        past fp16's largest number, 65,504."""
        return self.family in ("T5", "MT5")

    @property
    def has_foreign_pad(self) -> bool:
        """Whether `<pad>` must be left out of the output's softmax. Marian trains without that
        piece, and transformers adds a row for it, whose untrained logit may well be the largest."""
        return self.family == "Marian"

    @property
    def max_positions(self) -> int:
        """The most positions that a source or its translation can need. A model that is converted
        to another library's format gets a table of positions with this many rows."""
        return max(self.max_source, self.length_limit(self.max_source)) + 1

    def length_limit(self, source_length: int) -> int:
        """The most pieces in the translation of a source of so many pieces. This stops a model that
        repeats itself."""
        limit = max(int(self.search.max_length_ratio * source_length), self.search.min_length) + 10
        return min(limit, self.search.max_length or limit)


class Model(NamedTuple):
    spec: ModelSpec
    network: "Transformer"

    def copy(self) -> "Model":
        """A copy on the same device that is ready to translate, with any LoRA merged in."""
        from annotated_mt.training.lora import merge_lora

        # A layer that is compiled for training has a `forward` of its own, tied to the original.
        network = deepcopy(self.network).eval()
        for part in network.modules():
            vars(part).pop("forward", None)
        merge_lora(network)
        return Model(self.spec, network)
