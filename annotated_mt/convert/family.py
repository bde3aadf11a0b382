"""What the families of public models have in common. Each has a file beside this one."""

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from annotated_mt.config import ModelConfig
from annotated_mt.convert.hub import FETCH_AGAIN, Repository
from annotated_mt.convert.language_names import ChosenDirection, DirectionRequest
from annotated_mt.errors import InputError
from annotated_mt.files import write_json
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.vocabulary.public import Conventions, PublicVocabulary
from annotated_mt.vocabulary.tokenizer_json import JsonSegmenter
from annotated_mt.vocabulary.vocabulary import AnySegmenter, SpecialIds, Vocabularies, Vocabulary

TransformersConfig = dict[str, Any]  # The content of a config.json, or a part of it.


class Tokenization(NamedTuple):
    """How a public model reads and writes text in one direction."""

    family: str  # The name of transformers' tokeniser, which tells NLLB from M2M-100.
    vocabularies: Vocabularies  # With the tags for this direction.
    direction: ChosenDirection
    search: Mapping[str, Any] = {}  # Settings for this direction, as transformers names them.


class WeightMapping(NamedTuple):
    """One of our weights is transformers' weight `name`, as `weight[skipped_rows:] * factor`."""

    name: str
    factor: float = 1.0
    skipped_rows: int = 0


class Family(NamedTuple):
    """The four things that differ between families, each as a function."""

    # The keys of our `[model]`, from config.json and from whether the output matrix is tied.
    read_shape: Callable[[TransformersConfig, bool], dict[str, Any]]
    # The vocabularies, with the tags for the direction that is asked for.
    read_tokenization: Callable[[Repository, TransformersConfig, DirectionRequest], Tokenization]
    # Where transformers keeps the weight that has this name in our model.
    map_weight: Callable[[str, ModelConfig], WeightMapping]
    # For `amt export`: writes the tokeniser's files into a folder, and returns the config.
    export_tokenizer_and_config: Callable[[ModelSpec, Path], TransformersConfig]


def renamed(name: str, renames: Mapping[str, str]) -> str:
    """transformers' name for one of our weights, made by applying each of `renames` in turn.

    `renames` maps a regular expression to its replacement.
    """
    for pattern, replacement in renames.items():
        name = re.sub(pattern, replacement, name)
    return name


def piece_table(pieces: Mapping[int, str], rows: int, markers: Collection[str]) -> list[str]:
    """The piece for each of the `rows` of a model's embeddings, from its tokeniser's pieces by id.

    Some models have more rows than pieces, and those rows get made-up names. A piece without a row
    raises an error, unless it is one of the `markers`, which no text is split into.
    """
    for index, piece in pieces.items():
        if index >= rows and piece not in markers:
            raise InputError(
                f"The tokeniser has pieces such as {piece!r} that the model has no row for. "
                f"{FETCH_AGAIN}"
            )
    return [pieces.get(index, f"<unused_{index}>") for index in range(rows)]


def make_vocabulary(
    segmenter: AnySegmenter,
    table: list[str],
    start_id: int,
    markers: Collection[str],
    prefix: Sequence[str] = (),
    suffix: Sequence[str] = (),
) -> PublicVocabulary:
    """The vocabulary for one side of a public model.

    `table` has the piece for each id. The decoder reads `start_id` first. `markers` are the pieces
    that stand for no text, such as language tags. The pieces of `prefix` go before each sentence,
    and those of `suffix` after its end marker.
    """
    ids = {piece: index for index, piece in enumerate(table)}
    special = SpecialIds(unk=ids["<unk>"], bos=start_id, eos=ids["</s>"], pad=ids["<pad>"])
    all_markers = {*markers, "<unk>", "</s>", "<pad>"}
    marker_ids = [
        index
        for index, piece in enumerate(table)
        if piece in all_markers or piece == f"<unused_{index}>"
    ]
    prefix_ids = [ids[piece] for piece in prefix]
    suffix_ids = [ids[piece] for piece in suffix]
    conventions = Conventions(prefix_ids, suffix_ids, marker_ids)
    return PublicVocabulary(segmenter, table, special, conventions)


def write_tokenizer(spec: ModelSpec, folder: Path, **settings: Any) -> None:
    """Write the files from which transformers loads a public model's tokeniser.

    They are tokenizer_config.json, which gets the `settings`, and tokenizer.json if the model has
    one.
    """
    source, target = spec.vocabularies
    if isinstance(target.segmenter, JsonSegmenter):
        content = json.loads(target.segmenter.in_order(target.table).proto)
        content["post_processor"] = marker_template(source, target.segmenter.special)
        write_json(folder / "tokenizer.json", content)
    common = {"tokenizer_class": f"{spec.family}Tokenizer", "model_max_length": spec.max_source}
    write_json(folder / "tokenizer_config.json", common | settings)


def marker_template(source: Vocabulary, special_pieces: Collection[str]) -> dict[str, Any]:
    """The `post_processor` of a tokenizer.json, which puts the tags and end marker around a source.

    T5's prefix is ordinary words, which transformers' users write themselves. So only the
    `special_pieces` of a prefix are added.
    """
    prefix = [source.table[index] for index in source.prefix]
    before = [piece for piece in prefix if piece in special_pieces]
    after = [source.table[index] for index in (source.special.eos, *source.suffix)]

    def marker(piece: str) -> dict[str, Any]:
        return {"SpecialToken": {"id": piece, "type_id": 0}}

    # "A" stands for the text, and "B" for the second text of a pair.
    single = [*map(marker, before), {"Sequence": {"id": "A", "type_id": 0}}, *map(marker, after)]
    return {
        "type": "TemplateProcessing",
        "single": single,
        "pair": [*single, {"Sequence": {"id": "B", "type_id": 0}}, marker(after[-1])],
        "special_tokens": {
            piece: {"id": piece, "ids": [source.ids[piece]], "tokens": [piece]}
            for piece in (*before, *after)
        },
    }
