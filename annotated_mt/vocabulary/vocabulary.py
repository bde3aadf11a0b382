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
from annotated_mt.vocabulary.tokenizer import LINE_BREAKS, SPACE_MARK, Segmenter, train_segmenter
from annotated_mt.vocabulary.tokenizer_json import JsonSegmenter

AnySegmenter = Segmenter | JsonSegmenter
ALWAYS_KNOWN = " .,!?'"  # These characters count as known even where no piece is one alone.
TARGET_TAG = "<to:{}>"  # The tag that asks for a target language.
SYNTHETIC_TAG = "<synthetic>"  # The tag of a back-translated source.


class SpecialIds(NamedTuple):
    unk: int
    bos: int
    eos: int
    pad: int


class Vocabulary:
    """Turns the text of one side, the source or the target, into ids and back."""

    prefix: Sequence[int] = ()  # The ids of the tags that go before each sentence.
    suffix: Sequence[int] = ()  # The ids of those that go after its end marker.
    seen_characters: frozenset[str] | None = None  # Those that this side had in training, if known.

    def __init__(self, segmenter: AnySegmenter, table: list[str], special: SpecialIds) -> None:
        self.segmenter = segmenter
        self.table = table
        self.special = special
        # If the table starts with the segmenter's pieces, their ids need not be looked up in it.
        self.has_segmenters_ids = table[: len(segmenter.pieces)] == segmenter.pieces

    @classmethod
    def of(cls, segmenter: Segmenter) -> "Vocabulary":
        """The vocabulary whose table and special ids are those of a SentencePiece model.

        A user's model may lack some special pieces, and gives -1 for those. It then gets an extra
        row for the end marker, which also serves as the start marker, and pads with id 0.
        """
        table = list(segmenter.pieces)
        processor = segmenter.processor
        eos = processor.eos_id()
        if eos < 0:
            eos = len(table)
            table.append("<amt:end>")
        bos = processor.bos_id() if processor.bos_id() >= 0 else eos
        pad = max(processor.pad_id(), 0)
        return cls(segmenter, table, SpecialIds(processor.unk_id(), bos, eos, pad))

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def ids(self) -> dict[str, int]:
        """The id of each piece, which is the inverse of `table`."""
        return {piece: index for index, piece in enumerate(self.table)}

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text: any language tags, its pieces, and the end marker.

        There is no start marker.
        """
        if self.has_segmenters_ids and isinstance(self.segmenter, Segmenter):
            encoded = self.segmenter.encode(texts)
        else:
            encoded = [
                [self.ids.get(piece, self.special.unk) for piece in pieces]
                for pieces in self.segmenter.split(texts)
            ]
        return [[*self.prefix, *ids, self.special.eos] for ids in encoded]

    @cached_property
    def targets(self) -> dict[str, int]:
        """The id of each target language's tag, by the language: `de` for `<to:de>`."""
        start, end = TARGET_TAG.split("{}")
        tags = (piece for piece in self.segmenter.markers() if piece.startswith(start))
        return {tag.removeprefix(start).removesuffix(end): self.ids[tag] for tag in tags}

    def tags(self, tgt: str, is_synthetic: bool = False) -> list[int]:
        """The ids of the tags that go before a source, as far as the vocabulary has them.

        One asks for the language `tgt`, and another marks a back-translated source. If `de-AT` has
        no tag, the first of the same language will do, such as that of `de`.
        """
        same_language = [
            tag
            for language, tag in self.targets.items()
            if language_code(language) == language_code(tgt)
        ]
        tags = [self.targets[tgt]] if tgt in self.targets else same_language[:1]
        if is_synthetic and SYNTHETIC_TAG in self.ids:
            tags.append(self.ids[SYNTHETIC_TAG])
        return tags

    def with_prefix(self, prefix: Sequence[int]) -> "Vocabulary":
        """A copy that puts these tag ids before each sentence that it encodes."""
        tagged = copy(self)
        tagged.prefix = prefix
        return tagged

    def with_seen_characters(self, characters: str | None) -> "Vocabulary":
        """A copy that knows only these characters. With None, it knows all that have a piece."""
        restricted = copy(self)
        restricted.seen_characters = None if characters is None else frozenset(characters)
        vars(restricted).pop("alphabet", None)  # It was cached for other characters.
        return restricted

    def decode(self, ids: Sequence[int]) -> str:
        """The text that these ids spell. End markers among them are ignored."""
        pieces = [self.table[index] for index in ids if index != self.special.eos]
        return self.segmenter.join(pieces)

    def decode_all(self, sentences: Sequence[Sequence[int]]) -> list[str]:
        """The text that each list of ids spells. This is `decode` for many, and is faster."""
        segmenter = self.segmenter
        has_same_ids = bool(sentences) and self.table == segmenter.pieces
        if has_same_ids and isinstance(segmenter, Segmenter) and segmenter.has_bytes:
            return segmenter.processor.decode(list(sentences), num_threads=1)
        return [self.decode(ids) for ids in sentences]

    @cached_property
    def texts(self) -> list[str]:
        """The text that each id spells when it is decoded alone."""
        return self.segmenter.texts(self.table)

    @cached_property
    def alphabet(self) -> frozenset[str]:
        """The characters that the model has learned on this side.

        One with no piece was too rare to learn. A joint vocabulary also has pieces for characters
        that only the other side had.
        """
        with_pieces = frozenset(piece for piece in self.table if len(piece) == 1)
        if self.seen_characters is not None:
            with_pieces &= self.seen_characters
        return with_pieces | set(ALWAYS_KNOWN)

    def knows_all(self, text: str) -> bool:
        """Whether every character of a text is one that the model has learned."""
        return self.alphabet.issuperset(text)

    def lacks(self, word: str) -> bool:
        """Whether the model knows no character of a word, in either case, so can't translate it.

        That is so of an unknown sign and of a word in an unknown script. The letters and digits of
        ASCII never count, since they turn up in any language.
        """
        is_ascii_word = word.isascii() and any(map(str.isalnum, word))
        return self.alphabet.isdisjoint(word + word.swapcase()) and not is_ascii_word

    def can_spell(self, text: str) -> bool:
        """Whether a text can be encoded without `<unk>`, if only in bytes."""
        return self.special.unk not in self.encode([text])[0]

    def banned_ids(self) -> list[int]:
        """The ids that search must never write.

        They are `<unk>`, pieces with a line break, and the pieces that stand for no text, such as
        the start marker and language tags. The end marker is allowed.
        """
        markers = {self.ids.get(piece) for piece in self.segmenter.markers()}
        breaks = {index for index, text in enumerate(self.texts) if LINE_BREAKS.search(text)}
        banned = {*markers, *breaks, self.special.unk, self.special.bos} - {self.special.eos}
        return [index for index in range(len(self)) if index in banned]

    def spelling_ids(self) -> list[int]:
        """The ids of the pieces whose names are their own text, unlike `</s>`, `<to:de>` or the
        byte `<0xC3>`."""
        return [
            index
            for index, (piece, text) in enumerate(zip(self.table, self.texts, strict=True))
            if piece.replace(SPACE_MARK, " ").strip() == text.strip()
        ]

    def blank_ids(self) -> list[int]:
        """The ids that add no visible text to a translation: the end marker, and white space."""
        white_space = [index for index, text in enumerate(self.texts) if not text.strip()]
        return [self.special.eos, *white_space]


class Vocabularies(NamedTuple):
    """A model's two vocabularies, which are often one and the same."""

    source: Vocabulary
    target: Vocabulary

    @property
    def joint(self) -> bool:
        """Whether both languages have one table, and so can share their embeddings."""
        return self.source.table is self.target.table

    @property
    def sizes(self) -> tuple[int, int | None]:
        """The sizes of the source and target vocabulary. The second is None if they are joint."""
        target_size = None if self.joint else len(self.target)
        return len(self.source), target_size

    @property
    def file_names(self) -> tuple[str, str]:
        """The names under which the two segmenters are saved. A shared one is saved once."""
        source, target = self.source.segmenter, self.target.segmenter
        if source is target:
            return f"tokenizer{source.ending}", f"tokenizer{source.ending}"
        return f"source{source.ending}", f"target{target.ending}"

    def for_direction(self, tgt: str) -> "Vocabularies":
        """Vocabularies that start each source with the tag for `tgt`, if the model uses tags."""
        if not self.source.targets:
            return self
        return Vocabularies(self.source.with_prefix(self.source.tags(tgt)), self.target)

    def files(self) -> dict[str, bytes]:
        """The content of each segmenter's file, by the name under which it is saved."""
        source_name, target_name = self.file_names
        return {source_name: self.source.segmenter.proto, target_name: self.target.segmenter.proto}

    @classmethod
    def load(cls, source: Path, target: Path | None = None) -> "Vocabularies":
        """Load a SentencePiece model for each side. Without `target`, both share one."""
        source_vocabulary = Vocabulary.of(Segmenter.load(source))
        target_vocabulary = Vocabulary.of(Segmenter.load(target)) if target else source_vocabulary
        return cls(source_vocabulary, target_vocabulary)

    @classmethod
    def from_folder(cls, folder: Path) -> "Vocabularies":
        """Load the SentencePiece models that were saved in a folder under `file_names`."""
        if (folder / "source.model").exists():
            return cls.load(folder / "source.model", folder / "target.model")
        return cls.load(folder / "tokenizer.model")


def supplied_vocabularies(config: TokenizerConfig) -> Vocabularies | None:
    """The SentencePiece models that the user named in the settings, or None if they named none."""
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
    """Learn one vocabulary from the text of both languages, or one from each, as `config` says."""
    if config.joint:
        joint = Vocabulary.of(train_segmenter(sources + targets, config, report))
        return Vocabularies(joint, joint)
    return Vocabularies(
        Vocabulary.of(train_segmenter(sources, config, report)),
        Vocabulary.of(train_segmenter(targets, config, report)),
    )
