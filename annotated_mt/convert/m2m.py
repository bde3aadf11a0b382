"""M2M-100 (Fan et al., 2021) and NLLB (NLLB Team, 2022): one network, and two tokenisers.

Both sentences start with their language's tag. The decoder starts from the end marker.
"""

import re
from pathlib import Path
from typing import Any, NamedTuple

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
from annotated_mt.convert.language_names import DirectionRequest, choose_direction
from annotated_mt.convert.segmenters import json_segmenter
from annotated_mt.files import write_bytes, write_json
from annotated_mt.storage.spec import DirectionSet, ModelSpec
from annotated_mt.vocabulary.tokenizer import Segmenter
from annotated_mt.vocabulary.vocabulary import AnySegmenter, Vocabularies

# The ids of M2M-100's language tags follow those of its vocab.json, in one of these two orders.
# Its files only name the order.
LANGUAGE_CODES = {
    "m2m100": """af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga
        gd gl gu ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk
        ml mn mr ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl
        tn tr uk ur uz vi wo xh yi yo zh zu""",
    "wmt21": "en ha is ja cs ru zh de",
}
NLLB_TAG = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}")  # Such as deu_Latn.
M2M_TAG = re.compile(r"__[a-z]{2,3}__")  # Such as __de__.


class TaggedTokenizer(NamedTuple):
    """What is read from the files of M2M-100's tokeniser, or from those of NLLB's."""

    family: str
    segmenter: AnySegmenter
    pieces: dict[int, str]  # By id.
    markers: set[str]  # The pieces that stand for no text.
    tags: dict[str, str]  # Each language's tag, by the model's name for that language.


def read_shape(config: TransformersConfig, tied: bool) -> dict[str, Any]:
    """The keys of our `[model]` for an M2M-100 or an NLLB with this config.json.

    `tied` says whether the output matrix is the embeddings.
    """
    shape = layout.read_shape(config, tied, default_activation="relu", default_scaled=True)
    return shape | {"positions": "fairseq"}


def read_tokenization(
    repository: Repository, config: TransformersConfig, request: DirectionRequest
) -> Tokenization:
    """The vocabularies of M2M-100 or NLLB, each with its language's tag.

    The two have the same `model_type`, so we tell them apart by vocab.json, which NLLB lacks.
    """
    settings = repository.json("tokenizer_config.json")
    read_tokenizer = read_m2m_tokenizer if repository.json("vocab.json") else read_nllb_tokenizer
    family, segmenter, pieces, markers, tags = read_tokenizer(repository, settings)
    table = piece_table(pieces, config["vocab_size"], markers)
    direction = choose_direction(repository.name, [DirectionSet(list(tags), list(tags))], request)
    start_id = config.get("decoder_start_token_id", 2)
    source_tag = tags[direction.model_src]
    if settings.get("legacy_behaviour"):  # Early NLLB tokenisers put the tag after the source.
        source = make_vocabulary(segmenter, table, start_id, markers, suffix=[source_tag])
    else:
        source = make_vocabulary(segmenter, table, start_id, markers, prefix=[source_tag])
    target_tag = tags[direction.model_tgt]
    target = make_vocabulary(segmenter, table, start_id, markers, prefix=[target_tag])
    return Tokenization(family, Vocabularies(source, target), direction)


def read_m2m_tokenizer(repository: Repository, settings: dict[str, Any]) -> TaggedTokenizer:
    """Read M2M-100's SentencePiece model, its pieces' ids in vocab.json, and its language tags.

    `settings` is its tokenizer_config.json. No file lists the tags, whose ids follow the pieces'.
    """
    segmenter = Segmenter.load(repository.need("sentencepiece.bpe.model"))
    codes = LANGUAGE_CODES[settings.get("language_codes", "m2m100")].split()
    tags = {code: f"__{code}__" for code in codes}
    ids = repository.json("vocab.json")
    pieces = {index: piece for piece, index in ids.items()}
    pieces.update(enumerate(tags.values(), start=len(ids)))
    return TaggedTokenizer("M2M100", segmenter, pieces, {"<s>", *tags.values()}, tags)


def read_nllb_tokenizer(repository: Repository, settings: dict[str, Any]) -> TaggedTokenizer:
    """Read NLLB's pieces and language tags, from its tokenizer.json or its SentencePiece model.

    A SentencePiece model lacks the tags, so they are then taken from special_tokens_map.json or
    from `settings`, which is the tokenizer_config.json.
    """
    all_settings = repository.json("special_tokens_map.json") | settings
    listed_tags = all_settings.get("additional_special_tokens") or []
    segmenter = json_segmenter(repository, "sentencepiece.bpe.model", *listed_tags, "<mask>")
    tags = {piece: piece for piece in segmenter.table.values() if NLLB_TAG.fullmatch(piece)}
    return TaggedTokenizer("Nllb", segmenter, segmenter.table, segmenter.special, tags)


def export_tokenizer_and_config(spec: ModelSpec, folder: Path) -> TransformersConfig:
    """Write the tokeniser of an M2M-100 or an NLLB for transformers, and return its config."""
    source, target = spec.vocabularies
    source_tag = source.table[(source.prefix or source.suffix)[0]]
    target_tag = target.table[target.prefix[0]]
    if spec.family == "Nllb":
        write_tokenizer(
            spec,
            folder,
            src_lang=source_tag,
            tgt_lang=target_tag,
            extra_special_tokens=[piece for piece in target.table if NLLB_TAG.fullmatch(piece)],
            legacy_behaviour=bool(source.suffix),
        )
    else:
        tags = [piece for piece in target.table if M2M_TAG.fullmatch(piece)]
        # The config names the list of languages, and the number of tags tells which list it is.
        [language_list] = [
            name for name, codes in LANGUAGE_CODES.items() if len(codes.split()) == len(tags)
        ]
        before_tags = target.table[: target.table.index(tags[0])]
        write_bytes(folder / "sentencepiece.bpe.model", target.segmenter.proto)
        write_json(folder / "vocab.json", {piece: index for index, piece in enumerate(before_tags)})
        write_tokenizer(
            spec,
            folder,
            language_codes=language_list,
            extra_special_tokens=tags,
            src_lang=source_tag.strip("_"),
            tgt_lang=target_tag.strip("_"),
        )
    return layout.config_of(spec) | {
        "model_type": "m2m_100",
        "architectures": ["M2M100ForConditionalGeneration"],
    }


M2M = Family(read_shape, read_tokenization, layout.map_weight, export_tokenizer_and_config)
