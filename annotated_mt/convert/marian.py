"""Marian, the models of OPUS-MT (Tiedemann and Thottingal, 2020): the paper's own Transformer.

Each language has a SentencePiece model, and `vocab.json` gives the pieces of both their ids.
The decoder starts from the padding piece. A model with several targets reads a tag such as
`>>deu<<` before the source.
"""

import re
from pathlib import Path

from annotated_mt.convert import bart_layout as layout
from annotated_mt.convert.family import Family, Record, Text, table_of, vocabulary, write_tokenizer
from annotated_mt.convert.hub import Repository
from annotated_mt.convert.language_names import (
    DirectionRequest,
    Offer,
    choose_direction,
    is_language,
)
from annotated_mt.files import write_bytes, write_json
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.vocabulary.tokenizer import Segmenter
from annotated_mt.vocabulary.vocabulary import Vocabularies

TAG = re.compile(r">>(\w+)<<")


def shape(config: Record, tied: bool) -> Record:
    return layout.shape_of(config, tied) | {"norm": "post", "generator_bias": True}


def text(repository: Repository, config: Record, request: DirectionRequest) -> Text:
    def table(file: str, rows: int) -> list[str]:
        ids = repository.json(file, needed=True)
        return table_of({index: piece for piece, index in ids.items()}, rows, ())

    settings = repository.json("tokenizer_config.json")
    sources = targets = table("vocab.json", config["vocab_size"])
    if not config.get("share_encoder_decoder_embeddings", True):
        file = "target_vocab.json" if settings.get("separate_vocabs") else "vocab.json"
        targets = table(file, config.get("decoder_vocab_size") or config["vocab_size"])
    tags = {found[1]: found[0] for found in map(TAG.fullmatch, sources) if found}
    known = [languages(settings.get(key)) for key in ("source_lang", "target_lang")]
    offer = Offer(known[0], list(tags) or known[1])
    direction = choose_direction(repository.name, [offer], request, Offer((), list(tags)))
    prefix = [tags[direction.target]] if tags else []
    source, target = (Segmenter.load(repository.need(f"{s}.spm")) for s in ("source", "target"))
    start = config.get("decoder_start_token_id", targets.index("<pad>"))
    vocabularies = Vocabularies(
        vocabulary(source, sources, sources.index("<pad>"), tags.values(), prefix),
        vocabulary(target, targets, start, tags.values()),
    )
    return Text("Marian", vocabularies, direction)


def languages(name: str | None) -> list[str]:
    """Those of `de` or `da+sv`. A group such as `ROMANCE` does not say which it holds."""
    names = (name or "mul").split("+")
    return names if all(map(is_language, names)) else []


def write(spec: ModelSpec, folder: Path) -> Record:
    (source, target), joint = spec.vocabularies, spec.vocabularies.joint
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


MARIAN = Family(shape, text, layout.place, write)
