"""The spec of a public model, which needs no torch. Its family's file knows the particulars."""

from collections.abc import Iterator
from contextlib import contextmanager

from annotated_mt.config import DecodingConfig, ModelConfig
from annotated_mt.convert.bart import BART, MBART
from annotated_mt.convert.family import Family, Tokenization, TransformersConfig
from annotated_mt.convert.hub import FETCH_AGAIN, Repository
from annotated_mt.convert.language_names import DirectionRequest
from annotated_mt.convert.m2m import M2M
from annotated_mt.convert.marian import MARIAN
from annotated_mt.convert.t5 import T5
from annotated_mt.errors import InputError
from annotated_mt.host import host_memory
from annotated_mt.storage.spec import ModelSpec

# Each family by the `model_type` in a config.json.
FAMILY_BY_MODEL_TYPE = {
    "marian": MARIAN,
    "m2m_100": M2M,
    "bart": BART,
    "mbart": MBART,
    "t5": T5,
    "mt5": T5,
}
# Each family by the `family` of a `ModelSpec`, which is the name of transformers' tokeniser.
FAMILY_BY_NAME = {
    "Marian": MARIAN,
    "M2M100": M2M,
    "Nllb": M2M,
    "Bart": BART,
    "MBart": MBART,
    "MBart50": MBART,
    "T5": T5,
    "MT5": T5,
}
KNOWN_MODELS = "Marian (OPUS-MT), M2M-100, NLLB, BART, mBART, T5, Flan-T5, mT5 and MADLAD"

LONG_SOURCE = 64  # In pieces. These models learned from sentences, and skip parts of a paragraph.
DEFAULT_POSITIONS = 512  # T5's longest source in training, for a config that names no limit.
BYTES_PER_PARAMETER = 5  # Four for the weight itself, and some room to work in.
# If there is a generation_config.json, it alone settles these. Older models have them in
# config.json.
SEARCH_KEYS = {
    "num_beams",
    "max_length",
    "min_length",
    "length_penalty",
    "no_repeat_ngram_size",
    "early_stopping",
    "forced_eos_token_id",
    "renormalize_logits",
}
# Settings of transformers' search that ours lacks, each with the value at which it does nothing.
UNSUPPORTED_SEARCH = {
    "repetition_penalty": 1.0,
    "do_sample": False,
    "encoder_no_repeat_ngram_size": 0,
}


def read_spec(repository: Repository, request: DirectionRequest) -> ModelSpec:
    """Read all of a public model but its weights, for the direction that is asked for.

    This needs only small files. So a model of an unknown type, or one too large for this machine,
    raises its error here, before the long download.
    """
    name = repository.name
    config = read_config(repository)
    family = FAMILY_BY_MODEL_TYPE.get(str(config.get("model_type")))
    if not family:
        raise InputError(
            f"{name} is a model of the type {config.get('model_type')!r}, and `amt export` did "
            f"not write it. Of other libraries' models, amt runs {KNOWN_MODELS}."
        )
    if config.get("quantization_config"):
        raise InputError(f"{name} is quantised. Give the model that it was made from.")
    with explain_odd_files(name):
        shape = checked_shape(family, config, tied=config.get("tie_word_embeddings", True))
        check_memory(name, shape, config["vocab_size"])
        return make_spec(shape, config, family.read_tokenization(repository, config, request))


def read_config(repository: Repository) -> TransformersConfig:
    """A model's config.json, with the settings of its generation_config.json if it has one."""
    generation = repository.json("generation_config.json")
    config = repository.json("config.json", needed=True)
    if generation:
        config = {key: value for key, value in config.items() if key not in SEARCH_KEYS}
    return config | {key: value for key, value in generation.items() if value is not None}


@contextmanager
def explain_odd_files(model_name: str) -> Iterator[None]:
    """Turn the errors that a missing or wrong key in a model's JSON files causes into a message."""
    try:
        yield
    except InputError:  # It is a ValueError, but has its own message already.
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(
            f"The config or the tokeniser of {model_name} is not as its family's are: {problem}. "
            f"{FETCH_AGAIN}"
        ) from error


def checked_shape(
    family: Family, config: TransformersConfig, tied: bool, **changes: bool
) -> ModelConfig:
    """Our `[model]` for a public model's config, or an error if we can't build such a model.

    `tied` says whether the output matrix is the embeddings. `changes` overrides keys of the result.
    """
    try:
        return ModelConfig.parse(family.read_shape(config, tied) | changes).complete()
    except InputError as error:
        raise InputError(f"amt can't run this {config['model_type']} model. {error}") from error


def check_memory(model_name: str, shape: ModelConfig, vocab_size: int) -> None:
    """Refuse a model whose matrices, counted from its shape alone, would not fit in memory."""
    attention = 4 * shape.d_model * shape.heads * shape.d_k
    feed_forward_matrices = 3 if shape.activation.endswith("glu") else 2
    feed_forward = feed_forward_matrices * shape.d_model * shape.d_ff
    embedding_matrices = 1 if shape.tie_embeddings else 2
    parameters = (
        shape.encoder_layers * (attention + feed_forward)
        + shape.decoder_layers * (2 * attention + feed_forward)
        + embedding_matrices * vocab_size * shape.d_model
    )
    needed = BYTES_PER_PARAMETER * parameters
    if needed > host_memory():
        raise InputError(
            f"{model_name} has {parameters / 1e9:.1f} billion parameters, which need "
            f"{needed / 2**30:.1f} GiB of memory, and this machine has "
            f"{host_memory() / 2**30:.1f}. Choose a smaller model of its family."
        )


def make_spec(
    shape: ModelConfig, config: TransformersConfig, tokenization: Tokenization
) -> ModelSpec:
    """Put a public model's spec together, with the lengths and the search that suit its task.

    A summariser reads a whole article at once. A translator gets long lines sentence by sentence.
    """
    family, vocabularies, direction, task_search = tokenization
    positions = (
        config.get("max_position_embeddings") or config.get("n_positions") or DEFAULT_POSITIONS
    )
    summarizes = family == "Bart" or direction.model_tgt == "summary"
    long_source = positions if summarizes else LONG_SOURCE + len(vocabularies.source.prefix)
    return ModelSpec(
        shape=shape,
        vocabularies=vocabularies,
        src=direction.src,
        tgt=direction.tgt,
        long_source=min(long_source, positions),
        longest_source=positions,
        search=read_search({**config, **task_search}, positions, summarizes),
        family=family,
        direction_sets=tuple(direction.direction_sets),
    )


def read_search(
    settings: TransformersConfig, max_positions: int, summarizes: bool
) -> DecodingConfig:
    """Our `[decoding]` for a model's search `settings`, which are under transformers' names.

    No output may be longer than the model's `max_positions`. transformers' `min_length` and
    `max_length` count the start marker, and ours don't. `summarizes` says that the model is a
    summariser, whose input is never split into sentences.
    """
    max_with_start = settings.get("max_length") or max_positions + 1
    max_length = settings.get("max_new_tokens") or max_with_start - 1
    if settings.get("forced_eos_token_id") is not None:  # The last place is then the end marker's.
        max_length -= 1
    max_length = min(max_length, max_positions)
    min_with_start = settings.get("min_length") or 1
    min_length = settings.get("min_new_tokens") or min_with_start - 1
    decoding = {
        "beam": settings.get("num_beams") or 1,
        "beam_rule": "full-early" if settings.get("early_stopping") is True else "full",
        "length_penalty": settings.get("length_penalty", 1.0),
        "no_repeat": settings.get("no_repeat_ngram_size") or 0,
        "renormalize": settings.get("renormalize_logits") is True,
        "min_length": min_length,
        "max_length": max_length,
        # A summary's length does not follow its source's, so that ratio is set too high to matter.
        "max_length_ratio": float(max_length) if summarizes else 3.0,
        "split": "never" if summarizes else "auto",
    }
    return DecodingConfig.parse(decoding).complete()
