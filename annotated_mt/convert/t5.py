"""T5 (Raffel et al., 2020), and its heirs Flan-T5, mT5 and MADLAD-400.

It has RMSNorm, relative positions and no biases. Words before the source name the task: T5's
"translate English to German: ", or MADLAD's "<2de>". Two more differences are only in the scale
of the weights. T5 does not divide attention's scores by sqrt(d_k), so we multiply W_Q by that.
It divides its output by sqrt(d_model) where we multiply the embeddings, so we divide those.
"""

import re
from pathlib import Path

from babel import Locale

from annotated_mt.config import ModelConfig
from annotated_mt.convert.family import (
    Family,
    Place,
    Record,
    Text,
    renamed,
    table_of,
    vocabulary,
    write_tokenizer,
)
from annotated_mt.convert.hub import Repository
from annotated_mt.convert.language_names import (
    DirectionRequest,
    Offer,
    choose_direction,
    is_language,
)
from annotated_mt.convert.segmenters import json_segmenter
from annotated_mt.errors import InputError
from annotated_mt.languages import are_two_languages, language_code
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.vocabulary.vocabulary import Vocabularies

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
ACTIVATIONS = {
    "relu": "relu",
    "gelu": "gelu",
    "silu": "swish",
    "gated-gelu": "geglu",
    "gated-silu": "swiglu",
}
TASK, TAG = re.compile(r"translation_(.+)_to_(.+)"), re.compile(r"<2([a-z]{2,3}(?:[_-]\w+)*)>")


def shape(config: Record, tied: bool) -> Record:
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


def scales_output(config: Record) -> bool:
    """Until its version 5, transformers said so by `tie_word_embeddings`."""
    scales = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
    return config["model_type"] == "t5" and bool(scales)


def place(name: str, shape: ModelConfig) -> Place:
    inner = "wi_0" if shape.activation.endswith("glu") else "wi"
    theirs = renamed(name, RENAMES | {"w_1": inner})
    if name.endswith("pieces.weight"):
        return Place(theirs, 1 / shape.embedding_scale)
    return Place(theirs, shape.d_k**0.5 if ".w_q." in name else 1.0)


def text(repository: Repository, config: Record, request: DirectionRequest) -> Text:
    segmenter = json_segmenter(repository, "spiece.model")
    table = table_of(segmenter.table, config["vocab_size"], segmenter.special)
    tasks = tasks_of(config)
    tags = {found[1]: found[0] for found in map(TAG.fullmatch, table) if found}
    sources = dict.fromkeys(source for source, _ in tasks)
    offers = [Offer([each], [t for s, t in tasks if s == each]) for each in sources]
    offers = offers or [Offer((), list(tags))]
    direction = choose_direction(repository.name, offers, request, Offer((), list(tags)))
    task = tasks.get((direction.source, direction.target), {})
    if direction.target in tags:
        prefix = [*segmenter.split(["<"])[0][:1], tags[direction.target]]  # A space comes first.
    else:
        is_new = tasks and not task and are_two_languages(direction.src, direction.tgt)
        words = order(direction.src, direction.tgt) if is_new else config.get("prefix")
        [prefix] = segmenter.split([(task.get("prefix", words) or "").strip()])
    start, markers = config.get("decoder_start_token_id") or 0, {*segmenter.special, *tags.values()}
    vocabularies = Vocabularies(
        vocabulary(segmenter, table, start, markers, prefix),
        vocabulary(segmenter, table, start, markers),
    )
    return Text("T5" if config["model_type"] == "t5" else "MT5", vocabularies, direction, task)


def tasks_of(config: Record) -> dict[tuple[str, str], Record]:
    tasks = {}
    for name, settings in (config.get("task_specific_params") or {}).items():
        if found := TASK.fullmatch(name):
            tasks[found[1], found[2]] = settings
    if summarizing := (config.get("task_specific_params") or {}).get("summarization"):
        tasks["article", "summary"] = summarizing
    return tasks


def order(src: str, tgt: str) -> str:
    """For a direction that is still to be learned, in the words of those that T5 knows."""
    names = Locale("en").languages
    source, target = (names[language_code(x)] if is_language(x) else x for x in (src, tgt))
    return f"translate {source} to {target}: "


def write(spec: ModelSpec, folder: Path) -> Record:
    source = spec.vocabularies.source
    sentinels = sum(piece.startswith("<extra_id_") for piece in source.table)
    write_tokenizer(spec, folder, tokenizer_class="T5Tokenizer", extra_ids=sentinels)
    words = "".join(source.table[index] for index in source.prefix).replace("\u2581", " ").strip()
    task = {"prefix": f"{words} " if words else "", "num_beams": spec.search.beam}
    return config_of(spec) | {
        "model_type": spec.family.lower(),
        "architectures": [f"{spec.family}ForConditionalGeneration"],
        "task_specific_params": {f"translation_{spec.src}_to_{spec.tgt}": task},
    }


def config_of(spec: ModelSpec) -> Record:
    shape = spec.shape
    return {
        "vocab_size": len(spec.vocabularies.source),
        "n_positions": spec.max_source,
        "d_model": shape.d_model,
        "d_ff": shape.d_ff,
        "num_heads": shape.heads,
        "d_kv": shape.d_k,
        "num_layers": shape.encoder_layers,
        "num_decoder_layers": shape.decoder_layers,
        "feed_forward_proj": {ours: name for name, ours in ACTIVATIONS.items()}[shape.activation],
        "layer_norm_epsilon": shape.norm_epsilon,
        "relative_attention_num_buckets": shape.relative_buckets,
        "relative_attention_max_distance": shape.relative_reach,
        "tie_word_embeddings": shape.tie_embeddings and shape.scale_embeddings,
        "dropout_rate": shape.dropout,
    }


T5 = Family(shape, text, place, write)
