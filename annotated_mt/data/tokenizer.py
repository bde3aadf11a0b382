"""Text to pieces and back, with SentencePiece (section 5.1).

Our own vocabularies are lossless: nothing is normalised, and a character that has no
piece is spelled in bytes.
"""

import io
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import sentencepiece

from annotated_mt.config import TokenizerConfig
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report

SPACE_MARK = "\u2581"  # How SentencePiece writes a space inside a piece.
RESERVED = 4 + 256  # The markers and the bytes.
LINE_BREAKS = re.compile("\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")


class Tokenizer:
    def __init__(self, proto: bytes) -> None:
        self.proto = proto
        self.processor = sentencepiece.SentencePieceProcessor()
        self.processor.load_from_serialized_proto(proto)
        self.pieces: int = self.processor.get_piece_size()
        self.unk: int = self.processor.unk_id()
        # A user's model may lack the markers. One extra id then serves for both.
        self.eos: int = self.processor.eos_id() if self.processor.eos_id() >= 0 else self.pieces
        self.bos: int = self.processor.bos_id() if self.processor.bos_id() >= 0 else self.eos
        self.size = max(self.pieces, self.eos + 1)

    @classmethod
    def load(cls, path: Path) -> "Tokenizer":
        try:
            tokenizer = cls(path.read_bytes())
            if not tokenizer.pieces:
                raise ValueError("no pieces")
        except OSError as error:
            raise InputError(
                f"Can't read the SentencePiece model {path}: {error.strerror}. Check the path."
            ) from error
        except (RuntimeError, ValueError) as error:
            raise InputError(
                f"{path} is not a SentencePiece model, or is damaged. It should be the .model "
                "file that SentencePiece wrote, not the .vocab file."
            ) from error
        return tokenizer

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text, with the end marker."""
        encoded = self.processor.encode(list(texts), num_threads=1 if len(texts) < 64 else -1)
        for index, text in enumerate(texts):
            if SPACE_MARK in text and self.has_bytes:
                encoded[index] = self.encode_space_marks(text)
            encoded[index].append(self.eos)
        return encoded

    def encode_space_marks(self, text: str) -> list[int]:
        """SentencePiece would turn a real U+2581 into a space, so we spell it in bytes."""
        first, *others = text.split(SPACE_MARK)
        ids = self.processor.encode(first)
        for byte in b"".join((SPACE_MARK + part).encode() for part in others):
            ids.append(self.processor.piece_to_id(f"<0x{byte:02X}>"))
        return ids

    def decode(self, ids: Sequence[int]) -> str:
        return self.processor.decode([index for index in ids if index != self.eos])

    @cached_property
    def has_bytes(self) -> bool:
        return self.processor.is_byte(self.processor.piece_to_id("<0x00>"))

    @cached_property
    def texts(self) -> list[str]:
        return self.processor.decode([[index] for index in range(self.pieces)])

    @cached_property
    def names(self) -> list[str]:
        """Each id's piece, as SentencePiece writes it."""
        names = self.processor.id_to_piece(list(range(self.pieces)))
        return names + ["<amt:end>"] * (self.size - self.pieces)

    def banned_ids(self) -> list[int]:
        """Pieces that no translation may hold: markers, and line breaks."""
        return [
            index
            for index, text in enumerate(self.texts)
            if index != self.eos
            and (index == self.unk or self.processor.is_control(index) or LINE_BREAKS.search(text))
        ]

    def blank_ids(self) -> list[int]:
        return [self.eos] + [index for index, text in enumerate(self.texts) if not text.strip()]


class WordCache:
    """Encodes a corpus several times as fast, by asking SentencePiece about each word once.

    That is exact for the BPE models that we train, in which no piece spans a space.
    """

    MOST_WORDS = 500_000

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.known: dict[str, tuple[int, ...]] = {}

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        if len(self.known) > self.MOST_WORDS:
            self.known.clear()
        lines = [text.split(" ") for text in texts]
        new = list(set(chain.from_iterable(lines)).difference(self.known))
        for word, ids in zip(new, self.tokenizer.encode(new), strict=True):
            self.known[word] = tuple(ids[:-1])
        look_up, end = self.known.__getitem__, self.tokenizer.eos
        return [
            self.tokenizer.encode([text])[0]  # Spaces that are not between words need context.
            if "" in words or SPACE_MARK in text
            else [*chain.from_iterable(map(look_up, words)), end]
            for text, words in zip(texts, lines, strict=True)
        ]


class Tokenizers(NamedTuple):
    """The two languages' tokenisers, which are one object when the vocabulary is joint."""

    source: Tokenizer
    target: Tokenizer

    @property
    def joint(self) -> bool:
        return self.source is self.target

    @property
    def sizes(self) -> tuple[int, int | None]:
        return self.source.size, None if self.joint else self.target.size

    def files(self) -> dict[str, bytes]:
        if self.joint:
            return {"tokenizer.model": self.source.proto}
        return {"source.model": self.source.proto, "target.model": self.target.proto}

    @classmethod
    def load(cls, source: Path, target: Path | None = None) -> "Tokenizers":
        first = Tokenizer.load(source)
        return cls(first, Tokenizer.load(target) if target else first)

    @classmethod
    def from_folder(cls, folder: Path) -> "Tokenizers":
        if (folder / "source.model").exists():
            return cls.load(folder / "source.model", folder / "target.model")
        return cls.load(folder / "tokenizer.model")


def supplied_tokenizers(config: TokenizerConfig) -> Tokenizers | None:
    if config.model and (config.joint or config.target_model):
        target = Path(config.target_model) if config.target_model else None
        return Tokenizers.load(Path(config.model), target)
    if config.model or config.target_model:
        raise InputError(
            "Separate vocabularies of your own need both tokenizer.model (for the source) and "
            "tokenizer.target_model. For one joint vocabulary, set only tokenizer.model."
        )
    return None


def train_tokenizers(
    sources: list[str], targets: list[str], config: TokenizerConfig, report: Report
) -> Tokenizers:
    if config.joint:
        joint = train_tokenizer(sources + targets, config, report)
        return Tokenizers(joint, joint)
    return Tokenizers(*(train_tokenizer(side, config, report) for side in (sources, targets)))


def train_tokenizer(texts: list[str], config: TokenizerConfig, report: Report) -> Tokenizer:
    """Learn a vocabulary of the size asked for, or as near to it as the text allows."""
    # SentencePiece skips long lines, and its BPE can't count past 65,535 characters in a word.
    lines = [text[start : start + 1000] for text in texts for start in range(0, len(text), 1000)]
    size = max(config.vocab_size, RESERVED + 1)
    try:
        tokenizer = run_sentencepiece(lines, size, config.algorithm)
    except (RuntimeError, ValueError) as error:
        # Only the trainer knows how many characters it wants pieces for.
        needed = re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error))
        if not needed:
            raise InputError(
                f"SentencePiece can't learn a vocabulary from this text ({error}). Check that "
                "the corpus holds sentences, with `amt data`."
            ) from error
        alphabet = int(needed[1]) - RESERVED
        tokenizer = run_sentencepiece(lines, RESERVED + alphabet * 3 // 2 + 1, config.algorithm)
    if tokenizer.size != config.vocab_size:
        reason = "text has no more" if tokenizer.size < config.vocab_size else "alphabet needs them"
        report(
            Note(
                f"The vocabulary has {tokenizer.size:,} pieces, not {config.vocab_size:,}, "
                f"because the {reason}."
            )
        )
    return tokenizer


def run_sentencepiece(lines: list[str], size: int, algorithm: str) -> Tokenizer:
    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=proto,
        model_type=algorithm,
        vocab_size=size,
        hard_vocab_limit=False,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        byte_fallback=True,
        character_coverage=0.9999,
        pad_id=0,
        unk_id=1,
        bos_id=2,
        eos_id=3,
        num_threads=4,  # Fixed, because a unigram model depends on it.
        minloglevel=2,
    )
    return Tokenizer(proto.getvalue())
