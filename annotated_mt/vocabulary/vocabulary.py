"""From text to ids and back (section 5.1). A vocabulary is three things, kept apart:

    a segmenter   cuts text into pieces, and joins them again
    a table       gives each piece its id, which is its row in the embeddings
    special ids   mark a sentence's start and end, an unknown piece, and padding

In the vocabularies that we train, the table is the segmenter's own list of pieces. Public models
may have another, with rows for language tags, or one table for two segmenters.

A model of ours with several target languages reads a tag before each source, which says what to
write (Johnson et al., 2017). Another marks the sources that were back-translated (Caswell et al.,
2019).
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from annotated_mt.config import TokenizerConfig
from annotated_mt.errors import InputError
from annotated_mt.events import Report
from annotated_mt.languages import language_code
from annotated_mt.vocabulary.tokenizer import LINE_BREAKS, Segmenter, train_segmenter
from annotated_mt.vocabulary.tokenizer_json import JsonSegmenter

AnySegmenter = Segmenter | JsonSegmenter
COMMON = " .,!?'"
TARGET_TAG, SYNTHETIC_TAG = "<to:{}>", "<synthetic>"


class SpecialIds(NamedTuple):
    unk: int
    bos: int
    eos: int
    pad: int


class Vocabulary:
    prefix: Sequence[int] = ()  # The tags around each sentence.
    suffix: Sequence[int] = ()

    def __init__(self, segmenter: AnySegmenter, table: list[str], special: SpecialIds) -> None:
        self.segmenter, self.table, self.special = segmenter, table, special
        # Then the segmenter's ids are ours, and need not be looked up.
        self.in_own_order = table[: len(segmenter.pieces)] == segmenter.pieces

    @classmethod
    def of(cls, segmenter: Segmenter) -> "Vocabulary":
        """With its own pieces and markers. If it has no markers, one extra id serves for both."""
        table, own = list(segmenter.pieces), segmenter.processor
        if (eos := own.eos_id()) < 0:
            eos, table = len(table), [*table, "<amt:end>"]
        bos = own.bos_id() if own.bos_id() >= 0 else eos
        return cls(segmenter, table, SpecialIds(own.unk_id(), bos, eos, max(own.pad_id(), 0)))

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def ids(self) -> dict[str, int]:
        return {piece: index for index, piece in enumerate(self.table)}

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text, with its tags and the end marker."""
        unk, _, eos, _ = self.special
        if self.in_own_order and isinstance(self.segmenter, Segmenter):
            return [[*self.prefix, *ids, eos] for ids in self.segmenter.encode(texts)]
        split = self.segmenter.split(texts)
        return [[*self.prefix, *(self.ids.get(x, unk) for x in pieces), eos] for pieces in split]

    @cached_property
    def targets(self) -> dict[str, int]:
        """The languages that have a tag, with its id."""
        start, end = TARGET_TAG.split("{}")
        tags = (piece for piece in self.segmenter.markers() if piece.startswith(start))
        return {tag[len(start) : -len(end)]: self.ids[tag] for tag in tags}

    def tags(self, tgt: str, is_synthetic: bool = False) -> list[int]:
        """What goes before a source. The tag of `de` will do for `de-AT`, which has none."""
        alike = [
            at for name, at in self.targets.items() if language_code(name) == language_code(tgt)
        ]
        tags = [self.targets[tgt]] if tgt in self.targets else alike[:1]
        is_marked = is_synthetic and SYNTHETIC_TAG in self.ids
        return [*tags, self.ids[SYNTHETIC_TAG]] if is_marked else tags

    def with_prefix(self, prefix: Sequence[int]) -> "Vocabulary":
        other = copy(self)
        other.prefix = prefix
        return other

    def decode(self, ids: Sequence[int]) -> str:
        return self.segmenter.join([self.table[i] for i in ids if i != self.special.eos])

    @cached_property
    def texts(self) -> list[str]:
        """What each id shows."""
        return self.segmenter.texts(self.table)

    @cached_property
    def alphabet(self) -> frozenset[str]:
        """The characters that are pieces. The others are too rare for the model to have learned."""
        return frozenset(piece for piece in self.table if len(piece) == 1) | {*COMMON}

    def knows_all(self, text: str) -> bool:
        return self.alphabet.issuperset(text)

    def lacks(self, word: str) -> bool:
        """True of an unknown sign, and of a word in an unknown script."""
        return self.alphabet.isdisjoint(word + word.swapcase()) and not word.isascii()

    def banned_ids(self) -> list[int]:
        """Pieces that no translation may hold: markers, and line breaks."""
        markers = {self.ids.get(piece) for piece in self.segmenter.markers()}
        breaks = {index for index, text in enumerate(self.texts) if LINE_BREAKS.search(text)}
        banned = {*markers, *breaks, self.special.unk, self.special.bos} - {self.special.eos}
        return [index for index in range(len(self)) if index in banned]

    def blank_ids(self) -> list[int]:
        """Pieces that show nothing: white space, and the end marker."""
        return [self.special.eos] + [i for i, text in enumerate(self.texts) if not text.strip()]


class Vocabularies(NamedTuple):
    source: Vocabulary
    target: Vocabulary

    @property
    def joint(self) -> bool:
        """Whether both languages have one table, and so can share their embeddings."""
        return self.source.table is self.target.table

    @property
    def sizes(self) -> tuple[int, int | None]:
        return len(self.source), None if self.joint else len(self.target)

    @property
    def file_names(self) -> tuple[str, str]:
        is_one = self.source.segmenter is self.target.segmenter
        source, target = ("tokenizer",) * 2 if is_one else ("source", "target")
        return source + self.source.segmenter.ending, target + self.target.segmenter.ending

    def towards(self, tgt: str) -> "Vocabularies":
        """With the tag for this target language, if ours have any."""
        if not self.source.targets:
            return self
        return Vocabularies(self.source.with_prefix(self.source.tags(tgt)), self.target)

    def files(self) -> dict[str, bytes]:
        return {name: own.segmenter.proto for name, own in zip(self.file_names, self, strict=True)}

    @classmethod
    def load(cls, source: Path, target: Path | None = None) -> "Vocabularies":
        """Those of one SentencePiece model, or of one for each language."""
        first = Vocabulary.of(Segmenter.load(source))
        return cls(first, Vocabulary.of(Segmenter.load(target)) if target else first)

    @classmethod
    def from_folder(cls, folder: Path) -> "Vocabularies":
        if (folder / "source.model").exists():
            return cls.load(folder / "source.model", folder / "target.model")
        return cls.load(folder / "tokenizer.model")


def supplied_vocabularies(config: TokenizerConfig) -> Vocabularies | None:
    if config.model and (config.joint or config.target_model):
        target = Path(config.target_model) if config.target_model else None
        return Vocabularies.load(Path(config.model), target)
    if config.model or config.target_model:
        raise InputError(
            "Separate vocabularies of your own need both tokenizer.model (for the source) and "
            "tokenizer.target_model. For one joint vocabulary, set only tokenizer.model."
        )
    return None


def train_vocabularies(
    sources: list[str], targets: list[str], config: TokenizerConfig, report: Report
) -> Vocabularies:
    sides = [sources + targets] if config.joint else [sources, targets]
    trained = [Vocabulary.of(train_segmenter(texts, config, report)) for texts in sides]
    return Vocabularies(trained[0], trained[-1])
