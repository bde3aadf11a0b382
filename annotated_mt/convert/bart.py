"""BART (Lewis et al., 2020) and mBART (Liu et al., 2020; Tang et al., 2020).

Both have learned positions, and a norm on the embeddings. BART is post-norm, and knows English.
mBART is pre-norm, and its tags stand in one of two ways:

    mBART      source </s> en_XX   ->   de_DE target </s>
    mBART-50   en_XX source </s>   ->   </s> de_DE target </s>
"""

import re
from pathlib import Path

from annotated_mt.convert import bart_layout as layout
from annotated_mt.convert.family import Family, Record, Text, table_of, vocabulary, write_tokenizer
from annotated_mt.convert.hub import Repository
from annotated_mt.convert.language_names import DirectionRequest, Offer, choose_direction
from annotated_mt.convert.segmenters import json_segmenter
from annotated_mt.languages import are_two_languages
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.vocabulary.vocabulary import Vocabularies

# In the order of their ids, which a SentencePiece model does not hold. mBART has the first 25.
CODES = """ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT
    lv_LV my_MM ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN fa_IR he_IL hr_HR
    id_ID ka_GE km_KH mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN th_TH tl_XX
    uk_UA ur_PK xh_ZA gl_ES sl_SI"""
TAG = re.compile(r"[a-z]{2}_[A-Z]{2}")


def shape(config: Record, tied: bool) -> Record:
    return layout.shape_of(config, tied) | {
        "norm": "pre" if config["model_type"] == "mbart" else "post",
        "embedding_norm": True,
        "positions": "learned",
        "learned_positions": config["max_position_embeddings"],
    }


def bart_text(repository: Repository, config: Record, request: DirectionRequest) -> Text:
    segmenter = json_segmenter(repository, "merges.txt")
    table = table_of(segmenter.table, config["vocab_size"], segmenter.special)
    summarizes = "summarization" in (config.get("task_specific_params") or {})
    if request.src and request.tgt and not are_two_languages(request.src, request.tgt):
        summarizes = False  # Then the user's names for the two sides are as good as ours.
    offer = Offer(["article"], ["summary"]) if summarizes else Offer()
    direction = choose_direction(repository.name, [offer], request, Offer())
    # Unless <s> is forced on it, the model is free to begin with one, as in its training.
    start, forced = config.get("decoder_start_token_id", 2), config.get("forced_bos_token_id")
    prefix = [] if forced is None else [table[forced]]
    markers = segmenter.special - (set() if prefix else {"<s>"})
    vocabularies = Vocabularies(
        vocabulary(segmenter, table, start, segmenter.special, ["<s>"]),
        vocabulary(segmenter, table, start, markers, prefix),
    )
    return Text("Bart", vocabularies, direction)


def mbart_text(repository: Repository, config: Record, request: DirectionRequest) -> Text:
    named = repository.json("tokenizer_config.json").get("tokenizer_class")
    is_50 = "50" in (named or config.get("tokenizer_class") or "")
    codes = CODES.split()[: None if is_50 else 25]
    segmenter = json_segmenter(repository, "sentencepiece.bpe.model", *codes, "<mask>")
    table = table_of(segmenter.table, config["vocab_size"], segmenter.special)
    tags, start = list(filter(TAG.fullmatch, table)), config.get("decoder_start_token_id")
    only = [table[start]] if start is not None and table[start] in tags else tags
    direction = choose_direction(repository.name, [Offer(tags, only)], request, Offer(tags, tags))
    source, target, markers = [direction.source], [direction.target], {*segmenter.special, *tags}
    start = table.index("</s>" if is_50 else direction.target)
    vocabularies = Vocabularies(
        vocabulary(segmenter, table, start, markers, *((source, []) if is_50 else ([], source))),
        vocabulary(segmenter, table, start, markers, target if is_50 else []),
    )
    return Text("MBart50" if is_50 else "MBart", vocabularies, direction)


def write(spec: ModelSpec, folder: Path) -> Record:
    (source, target), kind = spec.vocabularies, "MBart" if spec.shape.norm == "pre" else "Bart"
    tags = [*source.suffix, *source.prefix][0], [*target.prefix, target.special.bos][0]
    languages = {"src_lang": source.table[tags[0]], "tgt_lang": target.table[tags[1]]}
    write_tokenizer(spec, folder, **({} if spec.family == "Bart" else languages))
    return layout.config_of(spec) | {
        "model_type": kind.lower(),
        "architectures": [f"{kind}ForConditionalGeneration"],
        "max_position_embeddings": spec.shape.learned_positions,
    }


BART = Family(shape, bart_text, layout.place, write)
MBART = Family(shape, mbart_text, layout.place, write)
