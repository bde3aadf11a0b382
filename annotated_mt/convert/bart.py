"""BART (Lewis et al., 2020) and mBART (Liu et al., 2020; Tang et al., 2020).

Both have learned positions, and a norm on the embeddings. BART is post-norm, and knows English.
mBART is pre-norm, and its tags stand in one of two ways:

    mBART      source </s> en_XX   ->   de_DE target </s>
    mBART-50   en_XX source </s>   ->   </s> de_DE target </s>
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
from annotated_mt.convert.language_names import DirectionRequest, choose_direction
from annotated_mt.convert.segmenters import json_segmenter
from annotated_mt.languages import are_two_languages
from annotated_mt.storage.spec import DirectionSet, ModelSpec
from annotated_mt.vocabulary.vocabulary import Vocabularies

# mBART-50's language tags in the order of their ids, which its SentencePiece model does not hold.
MBART50_TAGS = """
    ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT
    lv_LV my_MM ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN fa_IR he_IL
    hr_HR id_ID ka_GE km_KH mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN
    th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES sl_SI
"""
MBART_TAG_COUNT = 25  # The original mBART has only the first of those tags.
TAG = re.compile(r"[a-z]{2}_[A-Z]{2}")


def read_shape(config: TransformersConfig, tied: bool) -> dict[str, Any]:
    """The keys of our `[model]` for a BART or an mBART with this config.json.

    `tied` says whether the output matrix is the embeddings.
    """
    return layout.read_shape(config, tied) | {
        "norm": "pre" if config["model_type"] == "mbart" else "post",
        "embedding_norm": True,
        "positions": "learned",
        "learned_positions": config["max_position_embeddings"],
    }


def read_bart_tokenization(
    repository: Repository, config: TransformersConfig, request: DirectionRequest
) -> Tokenization:
    """Read BART's vocabularies, and choose the direction that the request asks for.

    BART has no language tags, so any two names will do for its sides. A summariser calls them
    `article` and `summary`, and raises an error if it is asked for two languages.
    """
    segmenter = json_segmenter(repository, "merges.txt")
    table = piece_table(segmenter.table, config["vocab_size"], segmenter.special)
    summarizes = "summarization" in (config.get("task_specific_params") or {})
    src, tgt = request.src, request.tgt
    has_other_names = src and tgt and not are_two_languages(src, tgt)  # Such as post and title.
    any_direction = DirectionSet()
    known_directions = any_direction
    if summarizes and not has_other_names:
        known_directions = DirectionSet(["article"], ["summary"])
    direction = choose_direction(
        repository.name, [known_directions], request, learnable=any_direction
    )

    start_id = config.get("decoder_start_token_id", 2)
    forced_id = config.get("forced_bos_token_id")
    if forced_id is None:
        # In training, each target began with <s>. So the search must be free to write one.
        target = make_vocabulary(segmenter, table, start_id, segmenter.special - {"<s>"})
    else:
        target = make_vocabulary(segmenter, table, start_id, segmenter.special, [table[forced_id]])
    source = make_vocabulary(segmenter, table, start_id, segmenter.special, prefix=["<s>"])
    return Tokenization("Bart", Vocabularies(source, target), direction)


def read_mbart_tokenization(
    repository: Repository, config: TransformersConfig, request: DirectionRequest
) -> Tokenization:
    """Read the vocabularies of mBART or mBART-50, with the tags of the requested direction.

    mBART-50 puts a tag before each sentence. mBART puts the source's tag after the source, and
    starts its decoder from the target's tag.
    """
    tokenizer_class = repository.json("tokenizer_config.json").get("tokenizer_class")
    is_mbart50 = "50" in (tokenizer_class or config.get("tokenizer_class") or "")
    known_tags = MBART50_TAGS.split()
    if not is_mbart50:
        known_tags = known_tags[:MBART_TAG_COUNT]
    segmenter = json_segmenter(repository, "sentencepiece.bpe.model", *known_tags, "<mask>")
    table = piece_table(segmenter.table, config["vocab_size"], segmenter.special)
    tags = [piece for piece in table if TAG.fullmatch(piece)]

    # A model that was fine-tuned for one target language starts its decoder from that tag.
    saved_start_id = config.get("decoder_start_token_id")
    direction_set = DirectionSet(tags, tags)
    if saved_start_id is not None and table[saved_start_id] in tags:
        direction_set = DirectionSet(tags, [table[saved_start_id]])
    direction = choose_direction(
        repository.name, [direction_set], request, learnable=DirectionSet(tags, tags)
    )

    markers = {*segmenter.special, *tags}
    if is_mbart50:
        start_id = table.index("</s>")
        source = make_vocabulary(segmenter, table, start_id, markers, prefix=[direction.model_src])
        target = make_vocabulary(segmenter, table, start_id, markers, prefix=[direction.model_tgt])
        return Tokenization("MBart50", Vocabularies(source, target), direction)
    start_id = table.index(direction.model_tgt)
    source = make_vocabulary(segmenter, table, start_id, markers, suffix=[direction.model_src])
    target = make_vocabulary(segmenter, table, start_id, markers)
    return Tokenization("MBart", Vocabularies(source, target), direction)


def export_tokenizer_and_config(spec: ModelSpec, folder: Path) -> TransformersConfig:
    """Write the tokeniser of a BART or an mBART for transformers, and return its config."""
    source, target = spec.vocabularies
    languages = {}
    if spec.family != "Bart":
        # mBART's tags are the source's suffix and the decoder's start. mBART-50's are prefixes.
        source_tag = (source.suffix or source.prefix)[0]
        target_tag = target.prefix[0] if target.prefix else target.special.bos
        languages = {"src_lang": source.table[source_tag], "tgt_lang": target.table[target_tag]}
    write_tokenizer(spec, folder, **languages)
    architecture = "MBart" if spec.shape.norm == "pre" else "Bart"
    return layout.config_of(spec) | {
        "model_type": architecture.lower(),
        "architectures": [f"{architecture}ForConditionalGeneration"],
        "max_position_embeddings": spec.shape.learned_positions,
    }


BART = Family(read_shape, read_bart_tokenization, layout.map_weight, export_tokenizer_and_config)
MBART = Family(read_shape, read_mbart_tokenization, layout.map_weight, export_tokenizer_and_config)
