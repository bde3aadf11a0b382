"""Text to pieces and back, by a `tokenizer.json` of the `tokenizers` library.

T5, NLLB and BART come with such a file. Only the cutting and the joining are taken from it. The
ids, and the tags around a sentence, are the business of `Vocabulary`.
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from annotated_mt.errors import InputError


class JsonSegmenter:
    """Cuts text into pieces and joins them again, with the same methods as `Segmenter`."""

    ending = ".json"  # The ending of the file that it is saved in.

    def __init__(self, proto: bytes) -> None:
        """Load a tokeniser from `proto`, the content of its `tokenizer.json` file."""
        self.proto = proto
        content = json.loads(proto)
        added_tokens = content["added_tokens"]
        ids = piece_ids(content["model"]) | {
            token["content"]: token["id"] for token in added_tokens
        }
        self.table = {index: piece for piece, index in ids.items()}
        self.pieces = list(ids)
        self.special = {token["content"] for token in added_tokens if token["special"]}
        is_unigram = isinstance(content["model"]["vocab"], list)
        self.algorithm: Literal["bpe", "unigram"] = "unigram" if is_unigram else "bpe"
        self.tokenizer = text_only_tokenizer(content, self.special)

    @classmethod
    def load(cls, path: Path) -> "JsonSegmenter":
        """Read a `tokenizer.json` file. A damaged one is refused with a message for the user."""
        try:
            return cls(path.read_bytes())
        except Exception as error:  # `tokenizers` has no class of its own for its errors.
            raise InputError(
                f"{path} is missing or damaged ({error}). Fetch or copy the model again."
            ) from error

    def split(self, texts: Sequence[str]) -> list[list[str]]:
        """The pieces of each text."""
        return [self.tokenizer.encode(text).tokens for text in texts]

    def join(self, pieces: list[str]) -> str:
        """The text that these pieces spell. Special pieces, such as `</s>`, spell nothing."""
        text_pieces = [piece for piece in pieces if piece not in self.special]
        return self.tokenizer.decoder.decode(text_pieces)

    def texts(self, pieces: list[str]) -> list[str]:
        """The text that each piece spells when it is decoded alone."""
        return [self.join([piece]) for piece in pieces]

    def normalize(self, text: str) -> str:
        """A text as the tokeniser rewrites it before cutting it."""
        normalizer = self.tokenizer.normalizer
        return normalizer.normalize_str(text) if normalizer else text

    def markers(self) -> list[str]:
        """The pieces that stand for no text and must not be written, of which this names none.

        The file's special pieces can't be used for that, because BART writes its `<s>` itself. Such
        pieces are listed for each kind of public model instead, in `Conventions.markers`.
        """
        return []

    def extended(self, characters: Iterable[str]) -> "JsonSegmenter":
        """A copy with a piece for each of these characters that has none, after the old pieces."""
        return self.in_order(list(dict.fromkeys([*self.pieces, *characters])))

    def in_order(self, table: list[str]) -> "JsonSegmenter":
        """A copy whose file has exactly the pieces of `table`, with their indices as their ids.

        In a unigram model, a new piece gets the lowest score, so it is never chosen over an old.
        """
        content = json.loads(self.proto)
        model = content["model"]
        ids = {piece: index for index, piece in enumerate(table)}
        if self.algorithm == "unigram":
            scores = dict(model["vocab"])
            lowest_score = min(scores.values())
            unknown_piece, _ = model["vocab"][model["unk_id"]]
            model["vocab"] = [[piece, scores.get(piece, lowest_score)] for piece in table]
            model["unk_id"] = ids[unknown_piece]
        else:
            model["vocab"] = ids
        content["added_tokens"] = [
            token | {"id": ids[token["content"]]}
            for token in content["added_tokens"]
            if token["content"] in ids
        ]
        return JsonSegmenter(json.dumps(content, ensure_ascii=False).encode())


def piece_ids(model: dict[str, Any]) -> dict[str, int]:
    """The id of each piece, from the `model` section of a `tokenizer.json`.

    BPE stores this very dictionary. A unigram model stores a list of pieces with their scores.
    """
    vocab = model["vocab"]
    if isinstance(vocab, dict):
        return vocab
    return {piece: index for index, (piece, _score) in enumerate(vocab)}


def text_only_tokenizer(content: dict[str, Any], special_pieces: set[str]) -> Any:
    """A `tokenizers.Tokenizer` from the content of a `tokenizer.json`, which only cuts text.

    It neither adds tags, pads nor truncates. It never gives one of the special pieces either, so
    the text `</s>` in a sentence stays text.
    """
    from tokenizers import Tokenizer

    model = content["model"]
    if isinstance(model["vocab"], list):
        # A unigram model could match a special piece like any other. With a space before it, it
        # never matches, since the text's spaces have become marks by then.
        vocab = [
            [f" {piece}" if piece in special_pieces else piece, score]
            for piece, score in model["vocab"]
        ]
        model = model | {"vocab": vocab}
    changes: dict[str, Any] = {
        "model": model,
        "added_tokens": [],
        "post_processor": None,
        "padding": None,
        "truncation": None,
    }
    tokenizer = Tokenizer.from_str(json.dumps(content | changes))
    plain_tokens = [token["content"] for token in content["added_tokens"] if not token["special"]]
    tokenizer.add_tokens(plain_tokens)
    return tokenizer
