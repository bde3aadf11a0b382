"""What a model is, apart from its weights. It says nothing of how the model was trained, so one
that we trained, imported or exported is the same kind of thing."""

from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

from annotated_mt.config import DecodingConfig, ModelConfig
from annotated_mt.data.vocabulary import Vocabularies
from annotated_mt.model.build import build_model
from annotated_mt.model.transformer import Transformer


@dataclass(frozen=True)
class ModelSpec:
    shape: ModelConfig
    vocabularies: Vocabularies
    src: str
    tgt: str
    long_source: int  # In pieces: few of the sources that it knows are longer than this,
    longest_source: int  # and none is longer than this.
    search: DecodingConfig  # Its defaults.

    def build(self) -> Transformer:
        """A network of this shape, with fresh weights."""
        return build_model(self.shape, *self.vocabularies.sizes)

    @property
    def max_source(self) -> int:
        """The most pieces that are ever translated at once. Time grows with their square."""
        return max(1024, self.longest_source)

    @property
    def max_positions(self) -> int:
        """The rows that an export needs in its table of positions."""
        return max(self.max_source, self.length_limit(self.max_source)) + 1

    def length_limit(self, source_length: int) -> int:
        """The most pieces in a translation, which bounds a model that repeats itself."""
        return int(self.search.max_length_ratio * source_length) + 10


class Model(NamedTuple):
    spec: ModelSpec
    network: Transformer

    def copy(self) -> "Model":
        """With a network of its own, on the same device, ready to translate."""
        # A layer that is compiled for training has a `forward` of its own, tied to the original.
        network = deepcopy(self.network).eval()
        for part in network.modules():
            vars(part).pop("forward", None)
        return Model(self.spec, network)
