"""Marian, the models of OPUS-MT (Tiedemann and Thottingal, 2020): the paper's own Transformer.

Each language has a SentencePiece model, and `vocab.json` gives the pieces of both their ids.
The decoder starts from the padding piece. A model with several targets reads a tag such as
`>>deu<<` before the source.
"""

import re
from pathlib import Path
from typing import Any

from annotated_mt.convert import bart_layout as layout
from annotated_mt.convert.family import (
    Family,
    Tokenization,
    TransformersConfig,
    make_vocabulary,
    piece_table,
    write_tokenizer,
)
from annotated_mt.convert.hub import Repository
from annotated_mt.convert.language_names import (
    DirectionRequest,
    choose_direction,
    is_language,
)
from annotated_mt.files import write_bytes, write_json
from annotated_mt.storage.spec import DirectionSet, ModelSpec
from annotated_mt.vocabulary.tokenizer import Segmenter
from annotated_mt.vocabulary.vocabulary import Vocabularies

TAG = re.compile(r">>(\w+)<<")


def read_shape(config: TransformersConfig, tied: bool) -> dict[str, Any]:
    """The keys of our `[model]` for a Marian model with this config.json.

    `tied` says whether the output matrix is the embeddings.
    """
    return layout.read_shape(config, tied) | {"norm": "post", "generator_bias": True}


def read_tokenization(
    repository: Repository, config: TransformersConfig, request: DirectionRequest
) -> Tokenization:
    """Read a Marian model's vocabularies, and choose the direction that the request asks for.

    If the model has several targets, the chosen one's tag is put before each source.
    """
    settings = repository.json("tokenizer_config.json")
    source_table = target_table = read_table(repository, "vocab.json", config["vocab_size"])
    if not config.get("share_encoder_decoder_embeddings", True):
        file = "target_vocab.json" if settings.get("separate_vocabs") else "vocab.json"
        rows = config.get("decoder_vocab_size") or config["vocab_size"]
        target_table = read_table(repository, file, rows)

    # Each tag by its language, as {"deu": ">>deu<<"}.
    tags = {match[1]: match[0] for match in map(TAG.fullmatch, source_table) if match}
    sources = listed_languages(settings.get("source_lang"))
    targets = list(tags) or listed_languages(settings.get("target_lang"))
    direction = choose_direction(
        repository.name,
        [DirectionSet(sources, targets)],
        request,
        learnable=DirectionSet((), list(tags)),
    )
    prefix = [tags[direction.model_tgt]] if tags else []

    source_segmenter = Segmenter.load(repository.need("source.spm"))
    target_segmenter = Segmenter.load(repository.need("target.spm"))
    source_pad_id = source_table.index("<pad>")
    start_id = config.get("decoder_start_token_id", target_table.index("<pad>"))
    source = make_vocabulary(source_segmenter, source_table, source_pad_id, tags.values(), prefix)
    target = make_vocabulary(target_segmenter, target_table, start_id, tags.values())
    return Tokenization("Marian", Vocabularies(source, target), direction)


def read_table(repository: Repository, file: str, rows: int) -> list[str]:
    """The piece for each of the `rows` of the embeddings, from a JSON file of ids by piece."""
    ids = repository.json(file, needed=True)
    return piece_table({index: piece for piece, index in ids.items()}, rows, markers=())


def listed_languages(name: str | None) -> list[str]:
    """The languages of one side of a Marian model, from a name such as `de` or `da+sv`.

    A group such as `ROMANCE` does not say which it holds. Then the list is empty, which allows any
    language.
    """
    names = (name or "mul").split("+")
    return names if all(map(is_language, names)) else []


def export_tokenizer_and_config(spec: ModelSpec, folder: Path) -> TransformersConfig:
    """Write the tokeniser of a Marian model for transformers, and return its config."""
    source, target = spec.vocabularies
    joint = spec.vocabularies.joint
    write_bytes(folder / "source.spm", source.segmenter.proto)
    write_bytes(folder / "target.spm", target.segmenter.proto)
    write_json(folder / "vocab.json", source.ids)
    if not joint:
        write_json(folder / "target_vocab.json", target.ids)
    write_tokenizer(
        spec, folder, source_lang=spec.src, target_lang=spec.tgt, separate_vocabs=not joint
    )
    return layout.config_of(spec) | {
        "model_type": "marian",
        "architectures": ["MarianMTModel"],
        "decoder_vocab_size": len(target),
        "share_encoder_decoder_embeddings": joint,
    }


MARIAN = Family(read_shape, read_tokenization, layout.map_weight, export_tokenizer_and_config)
