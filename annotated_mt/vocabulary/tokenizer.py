"""Text to pieces and back, with SentencePiece (section 5.1).

The vocabularies that we train are lossless: nothing is normalised, and a character that has no
piece is spelled in bytes, for each of which there is a piece.
"""

import io
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import sentencepiece

from annotated_mt.config import TokenizerConfig
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report

SPACE_MARK = "\u2581"  # How SentencePiece writes a space inside a piece.
RESERVED_PIECES = 4 + 256  # Padding, unknown, start and end, and a piece for each byte.
# Longer texts are cut up for training, because SentencePiece skips long lines, and its BPE can't
# count past 65,535 characters in a word.
LONGEST_TRAINING_LINE = 1000
FEWEST_TEXTS_FOR_THREADS = 64  # For fewer texts, starting threads costs more than it saves.
# All that `str.splitlines` takes for the end of a line.
LINE_BREAKS = re.compile("\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")


class Segmenter:
    """A SentencePiece model, which cuts text into pieces and joins them again."""

    ending = ".model"  # The ending of the file that it is saved in.

    def __init__(self, proto: bytes) -> None:
        """Load a SentencePiece model from `proto`, the content of its `.model` file."""
        self.proto = proto
        self.processor = sentencepiece.SentencePieceProcessor()
        self.processor.load_from_serialized_proto(proto)
        self.pieces: list[str] = self.processor.id_to_piece(list(range(len(self.processor))))

    @classmethod
    def load(cls, path: Path) -> "Segmenter":
        """Read a `.model` file. Any other file is refused with a message for the user."""
        try:
            segmenter = cls(path.read_bytes())
            if not segmenter.pieces:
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
        return segmenter

    def split(self, texts: Sequence[str]) -> list[list[str]]:
        """The pieces of each text. Characters that the model lacks come back as they are."""
        return [
            [self.pieces[index] for index in self.encode_space_marks(text)]
            if SPACE_MARK in text and self.has_bytes
            else self.processor.encode(text, out_type=str)
            for text in texts
        ]

    def join(self, pieces: list[str]) -> str:
        """The text that these pieces spell."""
        text = self.processor.decode_pieces(pieces) if pieces else ""
        # A public model's table may have pieces that its segmenter lacks, and SentencePiece leaves
        # the space marks in those. In a model with bytes, a space mark here is real text.
        return text if self.has_bytes else text.replace(SPACE_MARK, " ")

    def texts(self, pieces: list[str]) -> list[str]:
        """The text that each piece spells when it is decoded alone."""
        return self.processor.decode_pieces([[piece] for piece in pieces], num_threads=1)

    def normalize(self, text: str) -> str:
        """A text as the model rewrites it before cutting it, with a mark for each space."""
        return self.processor.normalize(text)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Cut each text into pieces, given as SentencePiece's own ids, with no start or end marker.

        This is faster than `split`, which gives the pieces as strings.
        """
        if len(texts) < FEWEST_TEXTS_FOR_THREADS:  # Given a list, it starts at least one thread.
            encoded = [self.processor.encode(text) for text in texts]
        else:
            encoded = self.processor.encode(list(texts), num_threads=-1)  # On all the cores.
        for index, text in enumerate(texts):
            if SPACE_MARK in text and self.has_bytes:
                encoded[index] = self.encode_space_marks(text)
        return encoded

    def encode_space_marks(self, text: str) -> list[int]:
        """Encode a text that itself holds U+2581, which SentencePiece would decode as a space.

        The text from the first such character on is spelled in byte pieces, and so survives.
        """
        before, mark, after = text.partition(SPACE_MARK)
        ids = self.processor.encode(before)
        for byte in (mark + after).encode():
            ids.append(self.processor.piece_to_id(f"<0x{byte:02X}>"))
        return ids

    @cached_property
    def has_bytes(self) -> bool:
        """Whether the model has byte fallback: a piece for each byte, to spell any character."""
        return self.processor.is_byte(self.processor.piece_to_id("<0x00>"))

    def markers(self) -> list[str]:
        """The pieces that stand for no text, such as `</s>` and language tags."""
        is_control = self.processor.is_control
        return [piece for index, piece in enumerate(self.pieces) if is_control(index)]

    def parse(self) -> Any:
        """A copy of the model as a protobuf message, whose pieces and settings can be edited."""
        from sentencepiece.sentencepiece_model_pb2 import ModelProto

        return ModelProto.FromString(self.proto)

    @property
    def algorithm(self) -> Literal["bpe", "unigram"]:
        settings = self.parse().trainer_spec
        return "bpe" if settings.model_type == settings.BPE else "unigram"

    def extended(self, characters: Iterable[str]) -> "Segmenter":
        """A copy with a piece for each of these characters that has none.

        The new pieces get the lowest score, so text without them is cut as before.
        """
        model = self.parse()
        known = set(self.pieces)
        lowest_score = min(piece.score for piece in model.pieces)
        for character in characters:
            if character not in known:
                model.pieces.add(piece=character, score=lowest_score)
        return Segmenter(model.SerializeToString())

    def with_markers(self, markers: Iterable[str]) -> "Segmenter":
        """A copy with these markers as control pieces, which no text is ever cut into.

        So a sentence that holds the text `<to:de>` can't pass it off as a tag.
        """
        model = self.parse()
        for marker in markers:
            if marker not in self.pieces:
                piece = model.pieces.add(piece=marker, score=0)
                piece.type = piece.CONTROL
        return Segmenter(model.SerializeToString())


def train_segmenter(texts: list[str], config: TokenizerConfig, report: Report) -> Segmenter:
    """Learn a SentencePiece model of `config.vocab_size` pieces, or as near as the text allows.

    A note tells the user if the size had to differ. Text from which nothing can be learned is
    refused.
    """
    lines = [
        text[start : start + LONGEST_TRAINING_LINE]
        for text in texts
        for start in range(0, len(text), LONGEST_TRAINING_LINE)
    ]
    size = max(config.vocab_size, RESERVED_PIECES + 1)
    try:
        segmenter = run_sentencepiece(lines, size, config.algorithm)
    except (RuntimeError, ValueError) as error:
        # The size may be too small for the alphabet. Only the trainer's error says by how much.
        needed = re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error))
        if not needed:
            raise InputError(
                f"SentencePiece can't learn a vocabulary from this text ({error}). Check that "
                "the corpus holds sentences, with `amt data`."
            ) from error
        alphabet_size = int(needed[1]) - RESERVED_PIECES
        longer_pieces = alphabet_size // 2 + 1
        size = RESERVED_PIECES + alphabet_size + longer_pieces
        segmenter = run_sentencepiece(lines, size, config.algorithm)
    size = len(segmenter.pieces)
    if size != config.vocab_size:
        reason = "text has no more" if size < config.vocab_size else "alphabet needs them"
        report(
            Note(
                f"The vocabulary has {size:,} pieces, not {config.vocab_size:,}, "
                f"because the {reason}."
            )
        )
    return segmenter


def run_sentencepiece(lines: list[str], size: int, algorithm: str) -> Segmenter:
    """Train a lossless SentencePiece model of at most `size` pieces, in memory."""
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
        num_threads=4,  # The number is fixed, because a unigram model depends on it.
        minloglevel=2,
    )
    return Segmenter(proto.getvalue())
