"""Text to pieces and back, with SentencePiece (section 5.1).

Our own vocabularies are lossless: nothing is normalised, and a character that has no
piece is spelled in bytes.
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
RESERVED = 4 + 256  # The markers and the bytes.
LINE_BREAKS = re.compile("\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")


class Segmenter:
    ending = ".model"

    def __init__(self, proto: bytes) -> None:
        self.proto = proto
        self.processor = sentencepiece.SentencePieceProcessor()
        self.processor.load_from_serialized_proto(proto)
        self.pieces: list[str] = self.processor.id_to_piece(list(range(len(self.processor))))

    @classmethod
    def load(cls, path: Path) -> "Segmenter":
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
        """The pieces of each text. Text that has no piece stands for itself."""
        return [
            [self.pieces[index] for index in self.encode_space_marks(text)]
            if SPACE_MARK in text and self.has_bytes
            else self.processor.encode(text, out_type=str)
            for text in texts
        ]

    def join(self, pieces: list[str]) -> str:
        text = self.processor.decode_pieces(pieces) if pieces else ""
        # A piece of the table that is not this model's own comes back as it is.
        return text if self.has_bytes else text.replace(SPACE_MARK, " ")

    def texts(self, pieces: list[str]) -> list[str]:
        """What each piece shows by itself."""
        return self.processor.decode_pieces([[piece] for piece in pieces])

    def normalize(self, text: str) -> str:
        return self.processor.normalize(text)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """`split`, with each piece's place in `pieces` for the piece. That is faster."""
        encoded = self.processor.encode(list(texts), num_threads=1 if len(texts) < 64 else -1)
        for index, text in enumerate(texts):
            if SPACE_MARK in text and self.has_bytes:
                encoded[index] = self.encode_space_marks(text)
        return encoded

    def encode_space_marks(self, text: str) -> list[int]:
        """SentencePiece would turn a real U+2581 into a space, so we spell it in bytes."""
        first, *others = text.split(SPACE_MARK)
        ids = self.processor.encode(first)
        for byte in b"".join((SPACE_MARK + part).encode() for part in others):
            ids.append(self.processor.piece_to_id(f"<0x{byte:02X}>"))
        return ids

    @cached_property
    def has_bytes(self) -> bool:
        return self.processor.is_byte(self.processor.piece_to_id("<0x00>"))

    def markers(self) -> list[str]:
        """The pieces that stand for no text."""
        return [piece for at, piece in enumerate(self.pieces) if self.processor.is_control(at)]

    def parse(self) -> Any:
        from sentencepiece.sentencepiece_model_pb2 import ModelProto

        return ModelProto.FromString(self.proto)

    @property
    def algorithm(self) -> Literal["bpe", "unigram"]:
        settings = self.parse().trainer_spec
        return "bpe" if settings.model_type == settings.BPE else "unigram"

    def extended(self, characters: Iterable[str]) -> "Segmenter":
        model, known = self.parse(), set(self.pieces)
        least = min(each.score for each in model.pieces)
        for character in characters:
            if character not in known:
                model.pieces.add(piece=character, score=least)
        return Segmenter(model.SerializeToString())

    def with_markers(self, markers: Iterable[str]) -> "Segmenter":
        """No text is ever split into one of these, even if it spells one."""
        model = self.parse()
        for marker in markers:
            if marker not in self.pieces:
                piece = model.pieces.add(piece=marker, score=0)
                piece.type = piece.CONTROL
        return Segmenter(model.SerializeToString())


def train_segmenter(texts: list[str], config: TokenizerConfig, report: Report) -> Segmenter:
    """Learn a vocabulary of the size asked for, or as near to it as the text allows."""
    # SentencePiece skips long lines, and its BPE can't count past 65,535 characters in a word.
    lines = [text[start : start + 1000] for text in texts for start in range(0, len(text), 1000)]
    size = max(config.vocab_size, RESERVED + 1)
    try:
        segmenter = run_sentencepiece(lines, size, config.algorithm)
    except (RuntimeError, ValueError) as error:
        # Only the trainer knows how many characters it wants pieces for.
        needed = re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error))
        if not needed:
            raise InputError(
                f"SentencePiece can't learn a vocabulary from this text ({error}). Check that "
                "the corpus holds sentences, with `amt data`."
            ) from error
        alphabet = int(needed[1]) - RESERVED
        segmenter = run_sentencepiece(lines, RESERVED + alphabet * 3 // 2 + 1, config.algorithm)
    if (size := len(segmenter.pieces)) != config.vocab_size:
        reason = "text has no more" if size < config.vocab_size else "alphabet needs them"
        report(
            Note(
                f"The vocabulary has {size:,} pieces, not {config.vocab_size:,}, "
                f"because the {reason}."
            )
        )
    return segmenter


def run_sentencepiece(lines: list[str], size: int, algorithm: str) -> Segmenter:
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
    return Segmenter(proto.getvalue())
