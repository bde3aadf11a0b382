"""Our own models as Hugging Face folders, which load without our package or any remote code.

With relative positions, RMSNorm and no biases, our model is exactly transformers' T5. With the
paper's blocks it is Pegasus or, with post-norm, Marian. No class there has rotary positions and
our other blocks.
"""

from pathlib import Path
from typing import Any

from annotated_mt.config import PRESETS, ModelConfig
from annotated_mt.convert import bart_layout as layout
from annotated_mt.convert import t5
from annotated_mt.convert.expressible import AllowedValues, check_expressible, refused_settings
from annotated_mt.convert.family import renamed
from annotated_mt.convert.hub import AMT_FOLDER, EXPORTED_BY, Repository
from annotated_mt.convert.huggingface_tokenizer import can_be_converted, convert_tokenizer
from annotated_mt.convert.public_weights import network_from_weights, weights_for_transformers
from annotated_mt.errors import InputError
from annotated_mt.extras import require
from annotated_mt.storage.spec import Model, ModelSpec
from annotated_mt.storage.spec_files import WEIGHTS, load_spec, save_spec
from annotated_mt.storage.weights import load_weights, weights_of

# The values of `[model]` that transformers' classes can express.
BOTH_TAKE = {"embedding_norm": (False,), "scale_embeddings": (True,), "generator_bias": (False,)}
T5_TAKES = {
    "activation": tuple(t5.ACTIVATIONS.values()),
    "norm": ("pre",),
    "norm_type": ("rms",),
    "biases": (False,),
    "tie_embeddings": (True,),
}
PEGASUS_TAKES = {
    "positions": ("sinusoidal",),
    "activation": ("relu", "gelu", "swish"),
    "norm_type": ("layer",),
    "norm_epsilon": (1e-5,),
    "biases": (True,),
}


def write_huggingface(model: Model, folder: Path) -> None:
    """Save a model that amt trained as a T5, a Pegasus or a Marian of transformers'.

    The folder also gets the tokeniser, the search settings, and what amt needs to read it back. A
    model that none of those classes can express raises an error.
    """
    spec = model.spec
    shape = spec.shape
    is_t5 = shape.positions == "relative"
    if is_t5:
        check_fits_t5(spec)
    else:
        check_expressible(shape, "transformers", allowed_by_pegasus(shape))
    transformers = require("transformers")
    transformers.logging.disable_progress_bar()
    if not spec.vocabularies.joint:
        raise InputError(
            "A Hugging Face folder has one tokeniser, so it can't express tokenizer.joint = false. "
            "Export to ctranslate2, or train with a joint vocabulary."
        )
    source, target = spec.vocabularies
    tokenizer = convert_tokenizer(source, transformers, spec.max_source)
    marker_ids = {
        "pad_token_id": tokenizer.pad_token_id,
        "eos_token_id": target.special.eos,
        "decoder_start_token_id": target.special.bos,
    }
    convert = as_t5 if is_t5 else as_pegasus_or_marian
    converted = convert(model, transformers, marker_ids)
    converted.generation_config = transformers.GenerationConfig(
        **search_settings(spec), **marker_ids
    )
    converted.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    (folder / AMT_FOLDER).mkdir()
    save_spec(folder / AMT_FOLDER, spec)


def allowed_by_pegasus(shape: ModelConfig) -> AllowedValues:
    """The values of `[model]` that Pegasus and Marian take, with a head size that suits `shape`."""
    head_sizes = (0, shape.d_model / shape.heads)  # A `head_size` of 0 means the same.
    return {**BOTH_TAKE, **PEGASUS_TAKES, "head_size": head_sizes}


def check_fits_t5(spec: ModelSpec) -> None:
    """Raise an error if transformers' T5 can't express a model that has relative positions.

    The error advises the paper's preset, but only if that alone would make the export succeed.
    """
    allowed: AllowedValues = {**BOTH_TAKE, **T5_TAKES}
    remedy = ""
    if refused_settings(spec.shape, allowed) and paper_preset_would_export(spec):
        remedy = (
            "For a model that can be exported, train a new one with `--set model.preset=paper`, "
            "and leave model.positions, model.norm_type and model.biases to that preset."
        )
    check_expressible(spec.shape, "transformers' T5", allowed, remedy)


def paper_preset_would_export(spec: ModelSpec) -> bool:
    """Whether a model could be exported to transformers, had it been trained with that preset.

    A model with only some of T5's blocks had them set one by one, and a preset does not override
    those. Nor does a preset help a model whose tokeniser can't be exported.
    """
    if spec.shape.nearest_preset != "t5":
        return False
    paper_shape = spec.shape.model_copy(update=PRESETS["paper"])
    if refused_settings(paper_shape, allowed_by_pegasus(paper_shape)):
        return False
    return spec.vocabularies.joint and can_be_converted(spec.vocabularies.source)


def search_settings(spec: ModelSpec) -> dict[str, Any]:
    """The settings with which transformers' `generate` comes closest to our own search."""
    search = spec.search
    target = spec.vocabularies.target
    return {
        "num_beams": search.beam,
        # transformers refuses to save a length penalty beside a beam of 1.
        "length_penalty": search.length_penalty if search.beam > 1 else None,
        # Under a strong penalty, its beam would otherwise go on to ever longer hypotheses.
        "early_stopping": search.beam > 1 and search.length_penalty > 1,
        "max_length": spec.length_limit(spec.longest_source) + 1,  # It counts the start marker.
        "min_new_tokens": search.min_length or None,
        "no_repeat_ngram_size": search.no_repeat or None,
        "renormalize_logits": search.renormalize or None,
        "suppress_tokens": target.banned_ids(),
        "begin_suppress_tokens": [target.special.eos],
    }


def as_t5(model: Model, transformers: Any, marker_ids: dict[str, int]) -> Any:
    """transformers' T5, with the weights of a model of ours that has T5's blocks.

    `transformers` is that module, and `marker_ids` has the config's keys such as `eos_token_id`.
    """
    config = transformers.T5Config(
        **t5.config_of(model.spec), **marker_ids, exported_by=EXPORTED_BY
    )
    converted = transformers.T5ForConditionalGeneration(config)
    weights = weights_for_transformers(model, t5.T5)
    for tied_name in ("shared.weight", "decoder.embed_tokens.weight", "lm_head.weight"):
        weights[tied_name] = weights["encoder.embed_tokens.weight"]
    converted.load_state_dict(weights)
    return converted


def as_pegasus_or_marian(model: Model, transformers: Any, marker_ids: dict[str, int]) -> Any:
    """transformers' Pegasus (for pre-norm) or Marian (for post-norm), with our model's weights.

    `transformers` is that module, and `marker_ids` has the config's keys such as `eos_token_id`.
    """
    settings = layout.config_of(model.spec) | {"max_position_embeddings": model.spec.max_positions}
    model_type = "pegasus" if model.spec.shape.norm == "pre" else "marian"
    config = transformers.AutoConfig.for_model(
        model_type, **settings, **marker_ids, forced_eos_token_id=None
    )
    converted = transformers.AutoModelForSeq2SeqLM.from_config(config)
    weights = {
        renamed(name, layout.RENAMES): weight for name, weight in model.network.state_dict().items()
    }
    weights["model.shared.weight"] = weights["model.decoder.embed_tokens.weight"]
    # We store neither of these. transformers has computed the same sinusoids, and a bias of 0.
    for name, weight in converted.state_dict().items():
        if "embed_positions" in name or "final_logits_bias" in name:
            weights[name] = weight
    converted.load_state_dict(weights)
    return converted


def read_huggingface(repository: Repository) -> Model:
    """Load a model of ours from the folder that `amt export --to huggingface` wrote.

    The weights come from transformers' file, so any training done there since is kept. This needs
    no transformers.
    """
    repository.need(f"{AMT_FOLDER}/tokenizer.model")
    spec = load_spec(repository.folder / AMT_FOLDER)
    saved = repository.weights()
    if spec.shape.positions == "relative":
        return Model(spec, network_from_weights(spec, t5.T5, saved, repository.name))
    network = spec.allocate()
    weights = {}
    for name in weights_of(network):
        saved_name = renamed(name, layout.RENAMES)
        if saved_name not in saved and name.endswith("pieces.weight"):
            saved_name = "model.shared.weight"  # transformers saves tied embeddings once, as this.
        if saved_name in saved:
            weights[name] = saved[saved_name]
    load_weights(network, weights, repository.folder / WEIGHTS)
    return Model(spec, network.eval())
