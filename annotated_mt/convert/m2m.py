"""M2M-100 (Fan et al., 2021) and NLLB (NLLB Team, 2022): one network, and two tokenisers.

Both sentences start with their language's tag. The decoder starts from the end marker.
"""

import re
from pathlib import Path

from annotated_mt.convert import bart_layout as layout
from annotated_mt.convert.family import Family, Record, Text, table_of, vocabulary, write_tokenizer
from annotated_mt.convert.hub import Repository
from annotated_mt.convert.language_names import DirectionRequest, Offer, choose_direction
from annotated_mt.convert.segmenters import json_segmenter
from annotated_mt.files import write_bytes, write_json
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.vocabulary.tokenizer import Segmenter
from annotated_mt.vocabulary.vocabulary import AnySegmenter, Vocabularies

# M2M-100's tags follow its vocab.json in these orders, which its files need not state.
CODES = {
    "m2m100": """af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga
        gd gl gu ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk
        ml mn mr ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl
        tn tr uk ur uz vi wo xh yi yo zh zu""",
    "wmt21": "en ha is ja cs ru zh de",
}
NLLB_TAG, M2M_TAG = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}"), re.compile(r"__[a-z]{2,3}__")


def shape(config: Record, tied: bool) -> Record:
    return layout.shape_of(config, tied, "relu", scaled=True) | {"positions": "fairseq"}


def text(repository: Repository, config: Record, request: DirectionRequest) -> Text:
    settings = repository.json("tokenizer_config.json")
    segmenter: AnySegmenter
    if ids := repository.json("vocab.json"):
        family, segmenter = "M2M100", Segmenter.load(repository.need("sentencepiece.bpe.model"))
        codes = CODES[settings.get("language_codes", "m2m100")].split()
        tags = {code: f"__{code}__" for code in codes}
        pieces = {at: piece for piece, at in ids.items()} | dict(enumerate(tags.values(), len(ids)))
        markers = {"<s>", *tags.values()}
    else:
        listed = (repository.json("special_tokens_map.json") | settings).get
        family, extra = "Nllb", listed("additional_special_tokens") or []
        segmenter = json_segmenter(repository, "sentencepiece.bpe.model", *extra, "<mask>")
        pieces, markers = segmenter.table, segmenter.special
        tags = {piece: piece for piece in pieces.values() if NLLB_TAG.fullmatch(piece)}
    table = table_of(pieces, config["vocab_size"], markers)
    direction = choose_direction(repository.name, [Offer(list(tags), list(tags))], request)
    start, source = config.get("decoder_start_token_id", 2), [tags[direction.source]]
    around = ([], source) if settings.get("legacy_behaviour") else (source, [])
    vocabularies = Vocabularies(
        vocabulary(segmenter, table, start, markers, *around),
        vocabulary(segmenter, table, start, markers, [tags[direction.target]]),
    )
    return Text(family, vocabularies, direction)


def write(spec: ModelSpec, folder: Path) -> Record:
    source, target = spec.vocabularies
    src, tgt = (own.table[[*own.prefix, *own.suffix][0]] for own in (source, target))
    if spec.family == "Nllb":
        tags = list(filter(NLLB_TAG.fullmatch, target.table))
        settings = {"extra_special_tokens": tags, "legacy_behaviour": bool(source.suffix)}
        write_tokenizer(spec, folder, src_lang=src, tgt_lang=tgt, **settings)
    else:
        tags = list(filter(M2M_TAG.fullmatch, target.table))
        codes = next(name for name, each in CODES.items() if len(each.split()) == len(tags))
        write_bytes(folder / "sentencepiece.bpe.model", target.segmenter.proto)
        write_json(folder / "vocab.json", m2m_ids(target.table, tags))
        languages = {"src_lang": src.strip("_"), "tgt_lang": tgt.strip("_")}
        write_tokenizer(spec, folder, language_codes=codes, extra_special_tokens=tags, **languages)
    return layout.config_of(spec) | {
        "model_type": "m2m_100",
        "architectures": ["M2M100ForConditionalGeneration"],
    }


def m2m_ids(table: list[str], tags: list[str]) -> dict[str, int]:
    return {piece: at for at, piece in enumerate(table[: table.index(tags[0])])}


M2M = Family(shape, text, layout.place, write)
