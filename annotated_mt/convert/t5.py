"""T5 (Raffel et al., 2020), and its heirs Flan-T5, mT5 and MADLAD-400.

It has RMSNorm, relative positions and no biases. Words before the source name the task: T5's
"translate English to German: ", or MADLAD's "<2de>". Two more differences are only in the scale
of the weights. T5 does not divide attention's scores by sqrt(d_k), so we multiply W_Q by that.
It divides its output by sqrt(d_model) where we multiply the embeddings, so we divide those.
"""

import re
from pathlib import Path
from typing import Any

from babel import Locale

from annotated_mt.config import ModelConfig
from annotated_mt.convert.family import (
    Family,
    Tokenization,
    TransformersConfig,
    WeightMapping,
    make_vocabulary,
    piece_table,
    renamed,
    write_tokenizer,
)
from annotated_mt.convert.hub import Repository
from annotated_mt.convert.language_names import (
    DirectionRequest,
    choose_direction,
    is_language,
)
from annotated_mt.convert.segmenters import json_segmenter
from annotated_mt.errors import InputError
from annotated_mt.languages import are_two_languages, language_code
from annotated_mt.storage.spec import DirectionSet, ModelSpec
from annotated_mt.vocabulary.tokenizer import SPACE_MARK
from annotated_mt.vocabulary.vocabulary import Vocabularies

# From our name for a weight to transformers', by these regular expressions in this order.
RENAMES = {
    r"^generator": "lm_head",
    r"embed\.pieces": "embed_tokens",
    r"coder\.norm": "coder.final_layer_norm",
    r"^(encoder.*)\.(ff_residual|feed_forward)": r"\1.layer.1.\2",
    r"^(decoder.*)\.(ff_residual|feed_forward)": r"\1.layer.2.\2",
    r"self_": "layer.0.self_",
    r"source_": "layer.1.source_",
    r"\w+_residual\.norm": "layer_norm",
    r"self_attention": "SelfAttention",
    r"source_attention": "EncDecAttention",
    r"feed_forward": "DenseReluDense",
    r"distances\.bias": "relative_attention_bias.weight",
    r"layers": "block",
    r"w_([qkvo])": r"\1",
    r"w_2": "wo",
    r"w_3": "wi_1",
}
# Our name for each value of T5's `feed_forward_proj`.
ACTIVATIONS = {
    "relu": "relu",
    "gelu": "gelu",
    "silu": "swish",
    "gated-gelu": "geglu",
    "gated-silu": "swiglu",
}
TRANSLATION_TASK = re.compile(r"translation_(.+)_to_(.+)")  # A key of `task_specific_params`.
MADLAD_TAG = re.compile(r"<2([a-z]{2,3}(?:[_-]\w+)*)>")  # Such as <2de> or <2zh_Hant>.


def read_shape(config: TransformersConfig, tied: bool) -> dict[str, Any]:
    """The keys of our `[model]` for a T5 or an mT5 with this config.json.

    `tied` says whether the output matrix is the embeddings.
    """
    is_t5 = config["model_type"] == "t5"
    activation = config.get("feed_forward_proj", "relu" if is_t5 else "gated-gelu")
    if activation not in ACTIVATIONS:
        raise InputError(f"Its activation is {activation}, and we have {', '.join(ACTIVATIONS)}.")
    return {
        "d_model": config["d_model"],
        "d_ff": config["d_ff"],
        "heads": config["num_heads"],
        "head_size": config["d_kv"],
        "encoder_layers": config["num_layers"],
        "decoder_layers": config.get("num_decoder_layers") or config["num_layers"],
        "activation": ACTIVATIONS[activation],
        "norm_type": "rms",
        "norm_epsilon": config.get("layer_norm_epsilon", 1e-6),
        "positions": "relative",
        "relative_buckets": config.get("relative_attention_num_buckets", 32),
        "relative_reach": config.get("relative_attention_max_distance", 128),
        "biases": False,
        "scale_embeddings": scales_output(config) or not tied,
        "tie_embeddings": tied,
        "dropout": config.get("dropout_rate", 0.1),
    }


def scales_output(config: TransformersConfig) -> bool:
    """Whether the model divides the decoder's output by sqrt(d_model), as the original T5 does.

    Until its version 5, transformers had no key for that, and did it whenever embeddings were tied.
    """
    scales = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
    return config["model_type"] == "t5" and bool(scales)


def map_weight(name: str, shape: ModelConfig) -> WeightMapping:
    """Where T5 keeps the weight that has this name in our model, and by how much ours is scaled.

    T5 scales neither its embeddings nor its attention scores, and our model scales both. So our
    embeddings and our W_Q carry the inverse factors.
    """
    w_1_name = "wi_0" if shape.activation.endswith("glu") else "wi"
    t5_name = renamed(name, RENAMES | {"w_1": w_1_name})
    if name.endswith("pieces.weight"):
        return WeightMapping(t5_name, 1 / shape.embedding_scale)
    if ".w_q." in name:
        return WeightMapping(t5_name, shape.d_k**0.5)
    return WeightMapping(t5_name)


def read_tokenization(
    repository: Repository, config: TransformersConfig, request: DirectionRequest
) -> Tokenization:
    """T5's vocabularies, with the pieces before the source that select the chosen direction.

    The model's directions are the tasks in its config or, for MADLAD, the tags in its vocabulary.
    A model with neither, such as mT5, takes any direction and has no prefix.
    """
    segmenter = json_segmenter(repository, "spiece.model")
    table = piece_table(segmenter.table, config["vocab_size"], segmenter.special)
    tasks = tasks_by_direction(config)
    # Each tag by its language, as {"de": "<2de>"}.
    tags = {match[1]: match[0] for match in map(MADLAD_TAG.fullmatch, table) if match}

    targets_by_source: dict[str, list[str]] = {}
    for src, tgt in tasks:
        targets_by_source.setdefault(src, []).append(tgt)
    task_directions = [DirectionSet([src], targets) for src, targets in targets_by_source.items()]
    tag_directions = DirectionSet((), list(tags))
    direction = choose_direction(
        repository.name, task_directions or [tag_directions], request, learnable=tag_directions
    )

    task = tasks.get((direction.model_src, direction.model_tgt), {})
    if direction.model_tgt in tags:
        # MADLAD's tokeniser puts a piece for a space before the tag, as it does before "<".
        space = segmenter.split(["<"])[0][:1]
        prefix = [*space, tags[direction.model_tgt]]
    else:
        words = task.get("prefix", config.get("prefix"))
        is_new_task = bool(tasks) and not task
        if is_new_task and are_two_languages(direction.src, direction.tgt):
            words = new_task_prefix(direction.src, direction.tgt)
        [prefix] = segmenter.split([(words or "").strip()])

    start_id = config.get("decoder_start_token_id") or 0
    markers = {*segmenter.special, *tags.values()}
    source = make_vocabulary(segmenter, table, start_id, markers, prefix)
    target = make_vocabulary(segmenter, table, start_id, markers)
    family = "T5" if config["model_type"] == "t5" else "MT5"
    return Tokenization(family, Vocabularies(source, target), direction, search=task)


def tasks_by_direction(config: TransformersConfig) -> dict[tuple[str, str], TransformersConfig]:
    """The prefix and search settings of each task in the config, by its source and target.

    Summarising counts as the direction from `article` to `summary`.
    """
    settings_by_task = config.get("task_specific_params") or {}
    tasks = {}
    for name, settings in settings_by_task.items():
        if match := TRANSLATION_TASK.fullmatch(name):
            tasks[match[1], match[2]] = settings
    if summarizing := settings_by_task.get("summarization"):
        tasks["article", "summary"] = summarizing
    return tasks


def new_task_prefix(src: str, tgt: str) -> str:
    """A prefix such as `translate English to Czech: `, for fine-tuning T5 on a new direction."""
    english_names = Locale("en").languages
    source, target = (
        english_names[language_code(name)] if is_language(name) else name for name in (src, tgt)
    )
    return f"translate {source} to {target}: "


def export_tokenizer_and_config(spec: ModelSpec, folder: Path) -> TransformersConfig:
    """Write the tokeniser of a T5 for transformers, and return its config.

    The config lists the model's direction as a task, so that its prefix can be found there.
    """
    source = spec.vocabularies.source
    sentinel_count = sum(piece.startswith("<extra_id_") for piece in source.table)
    write_tokenizer(spec, folder, tokenizer_class="T5Tokenizer", extra_ids=sentinel_count)
    words = "".join(source.table[index] for index in source.prefix).replace(SPACE_MARK, " ").strip()
    task = {"prefix": f"{words} " if words else "", "num_beams": spec.search.beam}
    return config_of(spec) | {
        "model_type": spec.family.lower(),
        "architectures": [f"{spec.family}ForConditionalGeneration"],
        "task_specific_params": {f"translation_{spec.src}_to_{spec.tgt}": task},
    }


def config_of(spec: ModelSpec) -> TransformersConfig:
    """A model's sizes and blocks, under the keys of T5's config.json."""
    shape = spec.shape
    t5_activations = {activation: t5_name for t5_name, activation in ACTIVATIONS.items()}
    return {
        "vocab_size": len(spec.vocabularies.source),
        "n_positions": spec.max_source,
        "d_model": shape.d_model,
        "d_ff": shape.d_ff,
        "num_heads": shape.heads,
        "d_kv": shape.d_k,
        "num_layers": shape.encoder_layers,
        "num_decoder_layers": shape.decoder_layers,
        "feed_forward_proj": t5_activations[shape.activation],
        "layer_norm_epsilon": shape.norm_epsilon,
        "relative_attention_num_buckets": shape.relative_buckets,
        "relative_attention_max_distance": shape.relative_reach,
        "tie_word_embeddings": shape.tie_embeddings and shape.scale_embeddings,
        "dropout_rate": shape.dropout,
    }


T5 = Family(read_shape, read_tokenization, map_weight, export_tokenizer_and_config)
