"""What the families of public models have in common. Each has a file beside this one."""

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from annotated_mt.config import ModelConfig
from annotated_mt.convert.hub import AGAIN, Repository
from annotated_mt.convert.language_names import Direction, DirectionRequest
from annotated_mt.errors import InputError
from annotated_mt.files import write_json
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.vocabulary.public import Conventions, PublicVocabulary
from annotated_mt.vocabulary.tokenizer_json import JsonSegmenter
from annotated_mt.vocabulary.vocabulary import AnySegmenter, SpecialIds, Vocabularies

Record = dict[str, Any]


class Text(NamedTuple):
    """How a model takes text in one direction."""

    family: str  # The name of transformers' tokeniser, which tells NLLB from M2M-100.
    vocabularies: Vocabularies
    direction: Direction
    search: Mapping[str, Any] = {}  # Settings for this direction, as transformers names them.


class Place(NamedTuple):
    """Where transformers keeps one of our weights: ours = theirs[skipped:] * factor."""

    name: str
    factor: float = 1.0
    skipped: int = 0


class Family(NamedTuple):
    shape: Callable[[Record, bool], Record]  # From config.json, and whether the output is tied.
    text: Callable[[Repository, Record, DirectionRequest], Text]
    place: Callable[[str, ModelConfig], Place]
    write: Callable[[ModelSpec, Path], Record]  # Writes the tokeniser, and gives config.json.


def renamed(name: str, renames: Mapping[str, str]) -> str:
    for ours, theirs in renames.items():
        name = re.sub(ours, theirs, name)
    return name


def table_of(pieces: Mapping[int, str], rows: int, markers: Collection[str]) -> list[str]:
    """A name for each row of the embeddings, of which some models have more than they use."""
    if beyond := [piece for at, piece in pieces.items() if at >= rows and piece not in markers]:
        raise InputError(
            f"The tokeniser has pieces such as {beyond[0]!r} that the model has no row for. {AGAIN}"
        )
    return [pieces.get(index, f"<unused_{index}>") for index in range(rows)]


def vocabulary(
    segmenter: AnySegmenter,
    table: list[str],
    start: int,
    markers: Collection[str],
    prefix: Sequence[str] = (),
    suffix: Sequence[str] = (),
) -> PublicVocabulary:
    """`start` is the id that the decoder reads first."""
    ids = {piece: index for index, piece in enumerate(table)}
    special = SpecialIds(ids["<unk>"], start, ids["</s>"], ids["<pad>"])
    silent = {*markers, "<unk>", "</s>", "<pad>"}
    rows = [at for at, piece in enumerate(table) if piece in silent or piece == f"<unused_{at}>"]
    before, after = ([ids[piece] for piece in pieces] for pieces in (prefix, suffix))
    return PublicVocabulary(segmenter, table, special, Conventions(before, after, rows))


def write_tokenizer(spec: ModelSpec, folder: Path, **settings: Any) -> None:
    """tokenizer_config.json and, if that is the model's kind, tokenizer.json."""
    source, target = spec.vocabularies
    if isinstance(target.segmenter, JsonSegmenter):
        content = json.loads(target.segmenter.in_order(target.table).proto)
        text = {"Sequence": {"id": "A", "type_id": 0}}
        prefix = (source.table[index] for index in source.prefix)
        before = [piece for piece in prefix if piece in target.segmenter.special]  # Not T5's words.
        after = [source.table[index] for index in (source.special.eos, *source.suffix)]
        single = [
            text if piece is None else {"SpecialToken": {"id": piece, "type_id": 0}}
            for piece in (*before, None, *after)
        ]
        content["post_processor"] = {
            "type": "TemplateProcessing",
            "single": single,
            "pair": [*single, {"Sequence": {"id": "B", "type_id": 0}}, single[-1]],
            "special_tokens": {
                p: {"id": p, "ids": [source.ids[p]], "tokens": [p]} for p in (*before, *after)
            },
        }
        write_json(folder / "tokenizer.json", content)
    common = {"tokenizer_class": f"{spec.family}Tokenizer", "model_max_length": spec.max_source}
    write_json(folder / "tokenizer_config.json", common | settings)
