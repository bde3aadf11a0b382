"""Text to pieces and back, by a `tokenizer.json` of the `tokenizers` library, as T5, NLLB and
BART have. Only the cutting and the joining are taken from it. The ids are the vocabulary's."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from annotated_mt.errors import InputError


class JsonSegmenter:
    ending = ".json"

    def __init__(self, proto: bytes) -> None:
        from tokenizers import Tokenizer

        self.proto, content = proto, json.loads(proto)
        model, added = content["model"], content["added_tokens"]
        ids = ids_of(model) | {each["content"]: each["id"] for each in added}
        self.table = {index: piece for piece, index in ids.items()}
        self.pieces = list(ids)
        self.special = {each["content"] for each in added if each["special"]}
        self.algorithm: Literal["bpe", "unigram"]
        self.algorithm = "unigram" if isinstance(model["vocab"], list) else "bpe"
        if self.algorithm == "unigram":  # No piece holds a space, so the text "</s>" stays text.
            model["vocab"] = [[" " * (p in self.special) + p, score] for p, score in model["vocab"]]
        bare: dict[str, Any] = {
            "added_tokens": [],
            "post_processor": None,
            "padding": None,
            "truncation": None,
        }
        self.tokenizer = Tokenizer.from_str(json.dumps(content | bare))
        self.tokenizer.add_tokens([each["content"] for each in added if not each["special"]])

    @classmethod
    def load(cls, path: Path) -> "JsonSegmenter":
        try:
            return cls(path.read_bytes())
        except Exception as error:  # `tokenizers` has no class of its own for its errors.
            raise InputError(
                f"{path} is missing or damaged ({error}). Fetch or copy the model again."
            ) from error

    def split(self, texts: Sequence[str]) -> list[list[str]]:
        return [self.tokenizer.encode(text).tokens for text in texts]

    def join(self, pieces: list[str]) -> str:
        return self.tokenizer.decoder.decode([p for p in pieces if p not in self.special])

    def texts(self, pieces: list[str]) -> list[str]:
        return [self.join([piece]) for piece in pieces]

    def normalize(self, text: str) -> str:
        normalizer = self.tokenizer.normalizer
        return normalizer.normalize_str(text) if normalizer else text

    def markers(self) -> list[str]:
        """The family says which they are, since BART may write its own."""
        return []

    def extended(self, characters: Iterable[str]) -> "JsonSegmenter":
        return self.in_order([*dict.fromkeys([*self.pieces, *characters])])

    def in_order(self, table: list[str]) -> "JsonSegmenter":
        """With these pieces, in this order. A new one is never chosen over an old."""
        content, ids = json.loads(self.proto), {piece: at for at, piece in enumerate(table)}
        model = content["model"]
        if self.algorithm == "unigram":
            scores, unknown = dict(model["vocab"]), model["vocab"][model["unk_id"]][0]
            least = min(scores.values())
            model["vocab"] = [[piece, scores.get(piece, least)] for piece in table]
            model["unk_id"] = ids[unknown]
        else:
            model["vocab"] = ids
        added = (each for each in content["added_tokens"] if each["content"] in ids)
        content["added_tokens"] = [each | {"id": ids[each["content"]]} for each in added]
        return JsonSegmenter(json.dumps(content, ensure_ascii=False).encode())


def ids_of(model: dict[str, Any]) -> dict[str, int]:
    pieces = model["vocab"]
    return pieces if isinstance(pieces, dict) else {p: at for at, (p, _) in enumerate(pieces)}
