"""Every setting, described once. `docs/config.md` is generated from this file.

A section knows which of its keys were given. The others hold their defaults until the rules of
`run/recipe/` have had their say, and `complete` then fixes all of them.
"""

import re
from collections.abc import Mapping
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    field_validator,
    model_validator,
)

from annotated_mt.errors import InputError

Precision = Literal["auto", "fp32", "bf16", "fp16"]
Split = Literal["auto", "always", "never"]
EngineName = Literal["auto", "torch", "ctranslate2"]
Languages = tuple[str, str]  # A direction: from the first, into the second.
# These limits are far above real use, and turn a slip of the finger into a message.
WIDEST_BEAM = 1000
MOST_LAYERS = 1000
MOST_DIRECTIONS = 100
# What `model.preset` names. Relative positions do as well as rotary ones, and with the other two
# blocks they make the model exactly transformers' T5, so that it can be exported as one.
PRESETS: dict[str, dict[str, Any]] = {
    "t5": {"positions": "relative", "norm_type": "rms", "biases": False},
    "paper": {"positions": "sinusoidal", "norm_type": "layer", "biases": True},
}
DEFAULT_PRESET = "t5"
UNITS = {"d": 86400, "h": 3600, "min": 60, "m": 60, "sec": 1, "s": 1, "": 1}  # In seconds.


def key(default: Any, description: str, **limits: Any) -> Any:
    """Declare a setting with a fixed default. The description goes into the config reference, and
    `limits` are pydantic's, such as `ge=0`."""
    return Field(default, description=description, **limits)


def auto(default: Any, description: str, **limits: Any) -> Any:
    """Declare a setting that the rules of `run/recipe/` choose when the user does not. The
    description goes into the config reference, and `limits` are pydantic's, such as `ge=0`."""
    return Field(default, description=description, json_schema_extra={"auto": True}, **limits)


def seconds(duration: Any) -> Any:
    """A time such as `90`, `90s`, `10m`, `1.5h` or `1h30m`, in seconds. An empty text gives 0, and
    any other text a ValueError. What is not text is passed on, for pydantic to check."""
    if not isinstance(duration, str):
        return duration
    number = r"\d+(?:\.\d+)?"
    text = duration.replace(" ", "").lower()
    parts = re.findall(rf"({number})([a-z]*)", text)
    is_valid = re.fullmatch(rf"{number}|(?:{number}(?:sec|min|[smhd]))+", text)
    if text and not (is_valid and any(float(amount) for amount, _ in parts)):
        raise ValueError("should be a time such as 90s, 10m or 1h30m")
    return sum(float(amount) * UNITS[unit] for amount, unit in parts)


def duration_text(seconds: float) -> str:
    """A time as a config writes it, in the largest unit that divides it: 600 gives `10m`, and 0
    gives an empty text."""
    unit = next((unit for unit in "hm" if seconds % UNITS[unit] == 0), "s")
    amount = f"{max(seconds / UNITS[unit], 1e-6):f}".rstrip("0").rstrip(".")
    return amount + unit if seconds else ""


Duration = Annotated[float, BeforeValidator(seconds), PlainSerializer(duration_text)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], origins: Mapping[str, str] | None = None) -> Self:
        """The section with these `values`, or an `InputError` about the first that is wrong. For
        that message, `origins` says where each key was written."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first.get("ctx", {}).get("error")
            if isinstance(cause, InputError):  # One of our own checks has worded it already.
                raise cause from None
            name = ".".join(map(str, first["loc"][:2]))
            problem = first["msg"].removeprefix("Input ").removeprefix("Value error, ")
            if first["type"] == "extra_forbidden":
                problem = "there is no such setting"
            where = (origins or {}).get(name, "")
            raise InputError(f"{where}{name} is {first['input']!r}, but {problem}.") from error

    def complete(self) -> Self:
        """A copy in which every key counts as set, at its present value. Only now are all the keys
        checked against each other, so this may raise an `InputError`."""
        return self.parse(self.model_dump())

    @property
    def is_complete(self) -> bool:
        """Whether every key has been set, here and in each section within."""
        parts = [value for _, value in self if isinstance(value, Section)]
        has_all = self.model_fields_set == type(self).model_fields.keys()
        return has_all and all(part.is_complete for part in parts)


class DataConfig(Section):
    src: str = key("", "The source language, such as `en`. Names its file or column.")
    tgt: str = key("", "The target language. Either side may name several, as in `de,fr,cs`.")
    train: list[str] = key([], "The training corpora, each in any DATA form.")
    weights: list[Annotated[float, Field(gt=0, le=1000)]] = key(
        [], "How many times an epoch shows each training corpus. Empty means once each."
    )
    temperature: float = key(
        3.0, "A direction's share of an epoch is its size to the power of one over this.", ge=1
    )
    mono: list[str] = key([], "Plain text, to be back-translated or translated by the teacher.")
    synthetic: list[str] = key(
        [], "Corpora that are back-translated already. Their sources get a tag."
    )
    real_share: float = key(
        0.3,
        "Real pairs are repeated until they are this share, beside back-translated ones.",
        ge=0,
        lt=1,
    )
    least_reverse_bleu: float = key(
        15.0, "A reverse model below this validation BLEU back-translates nothing.", ge=0, le=100
    )
    valid: str = key("", "The validation pairs. Empty holds some training pairs out.")
    test: str = key("", "Pairs on which the best model is scored once, at the end.")
    general: str = key(
        "", "With `--init`: pairs of the kind that the model must not forget. Empty uses its own."
    )
    columns: str = key("", "`SOURCE,TARGET`: the columns of tables, by name or number.")
    encoding: str = key(
        "", "The encoding of text files. Empty means UTF-8, or what a byte-order mark shows."
    )
    delimiter: str = key("", "What separates a CSV file's cells. Empty detects it.", max_length=1)
    quotes: Literal["auto", "text", "csv"] = key(
        "auto", "Whether quotes in a TSV or CSV file are part of the text, or wrap cells."
    )
    sheet: str = key("", "The sheet of a workbook. Empty takes the one that holds pairs.")
    store: str = key("", "A folder for tokenised text that runs can share. Empty means `RUN/data`.")

    @field_validator("train", "mono", "synthetic", mode="before")
    @classmethod
    def one_or_many(cls, value: Any) -> Any:
        """Accept a single name where a list of them is expected."""
        return [value] if isinstance(value, str) else value

    @field_validator("src", "tgt")
    @classmethod
    def each_once(cls, value: str) -> str:
        """Strip the spaces from a list of languages such as `de, fr`, and refuse one that repeats a
        language or has an empty name."""
        names = [name.strip() for name in value.split(",")]
        if len(names) > 1 and (not all(names) or len({*names}) < len(names)):
            raise ValueError("should name each language once, as in de,fr")
        return ",".join(names) if len(names) > 1 else value

    @property
    def sources(self) -> list[str]:
        return self.src.split(",")

    @property
    def targets(self) -> list[str]:
        return self.tgt.split(",")

    @property
    def directions(self) -> list[Languages]:
        """The (source, target) languages of the run: each source with each other target. A language
        goes into itself only if it is the only one, as in summarising."""
        pairs = list(product(self.sources, self.targets))
        return [(src, tgt) for src, tgt in pairs if src != tgt or len(pairs) == 1]

    @property
    def has_lists(self) -> bool:
        """Whether `src` or `tgt` names several languages, which makes the run multilingual."""
        return "," in self.src + self.tgt

    def for_direction(self, src: str, tgt: str) -> Self:
        """These settings, for reading just one direction."""
        return self.model_copy(update={"src": src, "tgt": tgt})


class CleaningConfig(Section):
    empty: bool = key(True, "Drop training pairs with an empty side.")
    max_length: int = key(
        1000, "Drop pairs with a side of more characters than this. 0 keeps them.", ge=0
    )
    max_ratio: float = key(
        3.0, "Drop pairs with one side this many times as long as the other. 0 keeps them.", ge=0
    )
    copies: bool = key(True, "Drop pairs whose target is the same as their source.")
    short_copies: int = key(
        4, "Keep copies of up to this many words that are not sentences. 0 keeps none.", ge=0
    )
    duplicates: bool = key(True, "Drop repeats of an earlier pair.")
    language: bool = key(
        True, "Drop pairs with a side in another language than the rest, and near copies."
    )
    mismatch: bool = key(True, "Drop pairs whose sides do not translate each other.")

    @field_validator("max_ratio")
    @classmethod
    def above_one(cls, value: float) -> float:
        """Refuse a ratio of lengths so low that it would drop nearly every pair."""
        if 0 < value <= 1:
            raise ValueError("should be above 1, or 0 to keep all pairs")
        return value


class TokenizerConfig(Section):
    vocab_size: int = auto(8000, "Pieces in each vocabulary.", ge=1, le=1_000_000)
    algorithm: Literal["bpe", "unigram"] = key("bpe", "How SentencePiece finds the pieces.")
    joint: bool = key(True, "One vocabulary for both languages, or one for each.")
    sample_pairs: int = key(200_000, "The most pairs that SentencePiece learns from.", ge=1)
    extend: int = key(0, "With `--init`: new pieces to add to each vocabulary.", ge=0, le=500_000)
    model: str = key("", "Your own SentencePiece model, used instead of training one.")
    target_model: str = key("", "Your own model for the target language, if it has a separate one.")

    @property
    def is_joint(self) -> bool:
        """Whether both languages share one vocabulary. A `target_model` overrules `joint`."""
        return self.joint and not self.target_model


class ModelConfig(Section):
    """Left to itself, this is the paper's model. `amt train` asks for the `DEFAULT_PRESET`."""

    preset: Literal["t5", "paper"] = auto(
        "paper", "A set of values for `positions`, `norm_type` and `biases`, where you give none."
    )
    d_model: int = auto(
        256, "The width of embeddings and of every layer's output.", ge=2, le=65_536
    )
    d_ff: int = auto(1024, "The inner width of the feed-forward networks.", ge=1, le=1_000_000)
    heads: int = auto(4, "Attention heads.", ge=1, le=1024)
    head_size: int = key(0, "The width of a head. 0 means `d_model / heads`.", ge=0, le=65_536)
    encoder_layers: int = auto(3, "Layers in the encoder.", ge=1, le=MOST_LAYERS)
    decoder_layers: int = auto(3, "Layers in the decoder.", ge=1, le=MOST_LAYERS)
    norm: Literal["pre", "post"] = key(
        "pre", "The norm before each sublayer, or after the residual sum as in the paper."
    )
    norm_type: str = auto("layer", "The kind of norm.")
    norm_epsilon: float = key(1e-5, "Added to the variance in each norm.", gt=0)
    scale_embeddings: bool = key(True, "Multiply the embeddings by the root of `d_model`.")
    embedding_norm: bool = key(False, "A norm on the embeddings too.")
    activation: str = key("relu", "The activation of the feed-forward networks.")
    positions: str = auto(
        "sinusoidal", "How the model learns of word order. `none` suits only `xl` attention."
    )
    learned_positions: int = key(
        512,
        "For `learned`: the rows of the table. Later positions share the last.",
        ge=1,
        le=1_000_000,
    )
    relative_buckets: int = key(
        32, "For `relative`: the distances that are told apart.", ge=4, le=65_536
    )
    relative_reach: int = key(128, "For `relative`: longer distances share a bucket.", ge=2)
    attention: str = key("softmax", "The kind of self-attention.")
    window: int = key(
        64,
        "The stride of `sparse`, the reach of `lsh` in a bucket, the segment of `xl`.",
        ge=1,
        le=65_536,
    )
    features: int = key(64, "For `performer`: the number of random features.", ge=1, le=65_536)
    buckets: int = key(4, "For `lsh`: buckets in each round.", ge=2, le=65_536, multiple_of=2)
    hash_rounds: int = key(2, "For `lsh`: rounds of hashing.", ge=1, le=1000)
    memory: int = key(1, "For `xl`: the segments that a segment remembers.", ge=0, le=1000)
    biases: bool = auto(True, "Biases in the linear layers of both stacks.")
    generator_bias: bool = key(False, "A bias on the output's logits.")
    tie_embeddings: bool = key(
        True, "One matrix for the output and for every embedding of the same vocabulary."
    )
    dropout: float = auto(0.1, "Dropout on embeddings and on each sublayer's output.", ge=0, lt=1)
    attention_dropout: float = key(0.0, "Dropout on attention weights.", ge=0, lt=1)
    ff_dropout: float = key(0.0, "Dropout inside the feed-forward networks.", ge=0, lt=1)

    @model_validator(mode="before")
    @classmethod
    def with_blocks_of_preset(cls, values: Any) -> Any:
        """The given `values`, with the preset's positions, norm and biases where they have none."""
        if isinstance(values, dict) and isinstance(values.get("preset"), str):
            return PRESETS.get(values["preset"], {}) | values
        return values

    @property
    def nearest_preset(self) -> str:
        """The preset to record for a model that was not made from one: "t5" if it has T5's
        positions, norm and biases, and otherwise "paper"."""
        return "t5" if PRESETS["t5"].items() <= dict(self).items() else "paper"

    @property
    def d_k(self) -> int:
        """The width of one attention head."""
        return self.head_size or self.d_model // self.heads

    @property
    def embedding_scale(self) -> float:
        return self.d_model**0.5 if self.scale_embeddings else 1.0

    @model_validator(mode="after")
    def keys_agree(self) -> Self:
        """Refuse settings of the model that can't go together. The check waits until every key is
        set, since the rules may still change those that are not."""
        if not self.is_complete:
            return self
        if self.d_model % 2:
            raise InputError(
                f"model.d_model is {self.d_model}, but positions come in pairs of a sine and a "
                "cosine. Choose an even number that model.heads divides."
            )
        if self.d_model % self.heads and not self.head_size:
            fitting = [str(n) for n in range(1, 33) if self.d_model % n == 0]
            raise InputError(
                f"model.heads ({self.heads}) must divide model.d_model ({self.d_model}). "
                f"Set model.heads to one of {', '.join(fitting)}, or set model.head_size."
            )
        if self.positions == "rotary" and self.d_k % 2:
            raise InputError(
                f"Rotary positions turn pairs of values, but a head has {self.d_k}. Set "
                "model.head_size to an even number."
            )
        if self.positions == "rotary" and self.attention == "xl":
            raise InputError(
                "model.attention = xl has relative positions of its own. Set model.positions to "
                "sinusoidal, learned or none."
            )
        if self.positions == "relative" and self.attention != "softmax":
            raise InputError(
                f"model.attention = {self.attention} can't have relative positions, which add to "
                "the scores of softmax attention and are the default. Add --set "
                "model.positions=sinusoidal, or --set model.preset=paper for all the paper's "
                "blocks."
            )
        if self.positions == "relative" and self.relative_reach <= self.relative_buckets // 2:
            raise InputError(
                "Half of model.relative_buckets are for one distance each. Set "
                f"model.relative_reach above {self.relative_buckets // 2}."
            )
        if self.attention_dropout and self.attention in ("linear", "performer"):
            raise InputError(
                f"model.attention = {self.attention} never forms the weights that "
                "model.attention_dropout would drop. Set that to 0."
            )
        return self


class TrainingConfig(Section):
    init: str = key("", "A model to start from, which supplies the shape and the tokeniser.")
    teacher: str = key("", "A model that translates the sources, for this one to learn from.")
    max_parameters: int = key(
        0, "The rules choose no size with more weights, except the smallest. 0 sets no limit.", ge=0
    )
    freeze: list[str] = key([], "Parts that are not trained, such as `encoder` or `embeddings`.")
    replay: float = auto(0.0, "With `--init`: general pairs shown for each new one.", ge=0, le=1000)
    anchor: float = auto(
        0.0,
        "With `--init`: the share by which a step at the peak rate pulls weights to their start.",
        ge=0,
        le=1,
    )
    keep_pieces: bool = auto(
        False, "Of the embeddings, train only the characters that a public model has gained."
    )
    lora: int = auto(
        0, "With `--init`: train only updates of this rank. 0 trains whole matrices.", ge=0, le=4096
    )
    time: Duration = key(
        0, "Budget for the whole command but its test, such as `90s` or `1h30m`.", ge=0
    )
    steps: int = key(0, "Budget in updates. 0 means none.", ge=0)
    epochs: int = key(0, "Budget in passes over the training data. 0 means none.", ge=0)
    batch_tokens: int = auto(2048, "Padded tokens in a process's batch, on its longer side.", ge=1)
    sort_both_sides: bool = auto(
        False, "Batch pairs by both their lengths, for less padding, and not only by the longer."
    )
    accumulate: int = key(1, "Batches that each process takes for an update.", ge=1)
    optimizer: Literal["muon", "adam"] = key(
        "muon", "Muon for the layers' matrices and Adam for the rest, or Adam for everything."
    )
    muon_blocks: int = auto(
        1, "Muon treats each matrix as this many parts. More is cheaper and rougher.", ge=1
    )
    learning_rate: float = auto(0.004, "The peak learning rate, at the end of the warm-up.", gt=0)
    embedding_rate: float = auto(1.0, "The embeddings' rate, as a share of `learning_rate`.", gt=0)
    relative_rate: bool = auto(
        False, "For Adam: multiply each tensor's rate by its root mean square at the start."
    )
    warmup: int = auto(400, "Updates over which the rate rises.", ge=1)
    warmup_deadline: float = auto(
        0.0,
        "The warm-up ends by this share of the budget at the latest. 0 sets no limit.",
        ge=0,
        le=1,
    )
    schedule: str = key("noam", "How the rate changes from step to step, before any cool-down.")
    cooldown: float = auto(
        0.0, "The last share of the budget, over which the rate falls to zero.", ge=0, le=1
    )
    adam_beta1: float = key(0.9, "Decay of Adam's mean of the gradient.", ge=0, lt=1)
    adam_beta2: float = key(0.98, "Decay of Adam's mean of the squared gradient.", ge=0, lt=1)
    adam_epsilon: float = key(1e-9, "Added to Adam's denominator.", gt=0)
    weight_decay: float = auto(0.2, "Decoupled weight decay on matrices.", ge=0)
    label_smoothing: float = key(
        0.1, "The share of each target spread over all pieces.", ge=0, lt=1
    )
    augmentation: float = auto(
        0.0, "The share of pairs that get lower case, markers to copy, and the like.", ge=0, le=1
    )
    counted_start: bool = auto(
        False, "Without `--init`: start the embeddings from counts of which pieces occur together."
    )
    shared_spelling: bool = auto(
        False, "The embeddings of pieces that are spelled alike learn together."
    )
    subword_sampling: float = auto(
        0.0,
        "The chance that an epoch splits a piece of a source in two. A target's has a third of it.",
        ge=0,
        lt=1,
    )
    left_out: float = auto(
        0.0, "The first epoch lacks this share of the pairs: the filter's lowest.", ge=0, lt=1
    )
    curriculum: float = auto(
        0.0, "Short pairs come first, and all lengths by this share of the first epoch.", ge=0, le=1
    )
    curriculum_deadline: float = auto(
        0.0,
        "All lengths come in by this share of the budget at the latest. 0 sets no limit.",
        ge=0,
        le=1,
    )
    sampled_pieces: int = auto(
        0, "The softmax has only a batch's own pieces and about this many more. 0 has all.", ge=0
    )
    two_way_epochs: int = auto(
        0, "In this many first epochs, half of the pairs run from target to source.", ge=0
    )
    two_way_deadline: float = auto(
        0.0,
        "Two-way epochs end by this share of the budget at the latest. 0 sets no limit.",
        ge=0,
        le=1,
    )
    rdrop: float = auto(
        0.0, "The weight of R-Drop's term, after any two-way epochs. 0 turns R-Drop off.", ge=0
    )
    sampled_rdrop: bool = auto(
        False, "R-Drop's updates follow `sampled_pieces` too, and do not have the whole softmax."
    )
    clip_norm: float = key(1.0, "The largest gradient norm. 0 does not clip.", ge=0)
    seed: int = key(1, "Seeds the weights, dropout and the order of batches.", ge=0, lt=2**63)
    device: str = key("auto", "`auto`, `cpu`, `cuda`, `cuda:N` or `mps`.")
    precision: Precision = key("auto", "The precision of matrix products. Weights are fp32.")
    packing: bool = auto(False, "Put several pairs in each row, so that batches have few shapes.")
    cuda_graphs: bool = key(True, "On CUDA and with packing, run each step as a CUDA graph.")
    compile: bool = auto(False, "Compile the step with `torch.compile`, which takes minutes.")
    checkpoint_activations: bool = key(
        False, "Save memory on long inputs, by running each layer again in the backward pass."
    )
    log_every: int = key(10, "Updates between lines of `metrics.jsonl`.", ge=1)
    tensorboard: bool = key(False, "Log to `RUN/tensorboard` too. Needs the extra of that name.")
    save_every: Duration = key(300, "The longest time between checkpoints.", gt=0)

    @field_validator("freeze", mode="before")
    @classmethod
    def list_or_commas(cls, value: Any) -> Any:
        """Accept a text such as `encoder, embeddings` where a list is expected."""
        return value.replace(",", " ").split() if isinstance(value, str) else value


class ValidationConfig(Section):
    every: int = auto(1000, "Updates between validations.", ge=1)
    patience: int = auto(
        0, "Stop after this many validations in a row without progress. 0 never stops.", ge=0
    )
    average: int = auto(
        1, "At the end, try the mean of the weights at this many last validations.", ge=1
    )
    choose_penalty: bool = auto(
        False, "At the end, give the model the length penalty with the best validation BLEU."
    )
    samples: int = key(2, "Translations to show at each validation.", ge=0)
    tokenize: str = key("", "sacreBLEU's tokeniser. Empty chooses it by the target language.")


class DecodingConfig(Section):
    beam: int = key(4, "The model's default beam size. 1 is greedy.", ge=1, le=WIDEST_BEAM)
    split: Split = key("auto", "The model's default for `amt translate --split`.")
    length_penalty: float = key(1.0, "The exponent alpha of the length penalty.", ge=0, le=10)
    max_length_ratio: float = auto(
        2.0, "A translation has at most this many pieces per source piece, plus 10.", gt=0, le=1000
    )
    max_length: int = key(0, "The most pieces in a translation. 0 sets no such limit.", ge=0)
    min_length: int = key(0, "A translation can't end before it has this many pieces.", ge=0)
    no_repeat: int = key(0, "The model's default for `amt translate --no-repeat`.", ge=0)
    renormalize: bool = key(
        False,
        "Share out the probability of what `min_length` and `no_repeat` forbid among the rest.",
    )
    beam_rule: Literal["narrowing", "full", "full-early"] = key(
        "narrowing", "The paper's beam search, or transformers', without or with `early_stopping`."
    )


class Config(Section):
    data: DataConfig = DataConfig()
    cleaning: CleaningConfig = CleaningConfig()
    tokenizer: TokenizerConfig = TokenizerConfig()
    model: ModelConfig = ModelConfig()
    training: TrainingConfig = TrainingConfig()
    validation: ValidationConfig = ValidationConfig()
    decoding: DecodingConfig = DecodingConfig()

    def __getitem__(self, name: str) -> Any:
        """The value of a key such as `model.d_model`."""
        section, _, field = name.partition(".")
        return getattr(getattr(self, section), field)

    def gives(self, name: str) -> bool:
        """Whether the user or a rule has set this key, as against its holding a default."""
        section, _, field = name.partition(".")
        return field in getattr(self, section).model_fields_set

    def update(self, **sections: Mapping[str, Any]) -> "Config":
        """A copy with other values for some keys, as in `update(model={"heads": 8})`."""
        given = self.model_dump(exclude_unset=True)
        merged = {name: {**given.get(name, {}), **values} for name, values in sections.items()}
        return self.parse(given | merged)

    def with_defaults(self, **sections: Mapping[str, Any]) -> "Config":
        """A copy with values for some keys, as in `with_defaults(model={"heads": 8})`. A key that
        the user or an earlier rule has set keeps its value."""
        given = self.model_dump(exclude_unset=True)
        merged = {name: {**values, **given.get(name, {})} for name, values in sections.items()}
        return self.update(**merged)

    @model_validator(mode="after")
    def keys_agree(self) -> Self:
        """Refuse settings that can't go together, mostly from different sections. The later checks
        wait until every key is set, since the rules may still change those that are not."""
        training, model = self.training, self.model
        if self.tokenizer.extend and not training.init:
            raise InputError(
                "tokenizer.extend adds to the vocabulary of --init MODEL. For a new model, set "
                "tokenizer.vocab_size."
            )
        keys = ("replay", "anchor", "keep_pieces", "lora")
        for name in ("data.general", *(f"training.{key}" for key in keys)):
            if self[name] and not training.init:
                raise InputError(f"{name} is for fine-tuning. Add --init MODEL, or leave it out.")
        if (count := len(self.data.directions)) > MOST_DIRECTIONS:
            raise InputError(
                f"--src and --tgt make {count:,} directions, over the limit of {MOST_DIRECTIONS}. "
                "Name fewer languages."
            )
        if training.two_way_epochs and (self.data.has_lists or self.data.synthetic):
            raise InputError(
                "training.two_way_epochs is for real pairs in one direction. Set it to 0. For "
                "both directions in one model, name each language in --src and in --tgt."
            )
        if not self.is_complete:
            return self
        if training.relative_rate and training.optimizer != "adam":
            raise InputError(
                "training.relative_rate is for Adam. Set training.optimizer to adam, or this to "
                "false."
            )
        if training.cooldown and not any(self[name] for name in BUDGET_KEYS):
            raise InputError(
                "training.cooldown needs to know when the run ends. Give --time, --steps or "
                "--epochs."
            )
        if training.two_way_epochs and not self.tokenizer.is_joint:
            raise InputError(
                "training.two_way_epochs needs one vocabulary for both languages. Set it to 0, or "
                "use a joint vocabulary."
            )
        if training.packing and model.attention != "softmax":
            raise InputError(
                f"model.attention = {model.attention} can't keep the pairs of a row apart. Set "
                "training.packing to false."
            )
        if training.packing and training.sampled_pieces:
            raise InputError(
                "training.sampled_pieces needs batches of many shapes. Set it to 0, or "
                "training.packing to false."
            )
        if training.rdrop and not (model.dropout or model.attention_dropout or model.ff_dropout):
            raise InputError(
                "training.rdrop compares two passes under dropout, but this run has no dropout. "
                "Set model.dropout to 0.1 or more, or training.rdrop to 0."
            )
        return self


KEYS = {
    f"{name}.{field}": info
    for name, section in Config()
    for field, info in type(section).model_fields.items()
}
AUTO_KEYS = frozenset(name for name, info in KEYS.items() if info.json_schema_extra)
BUDGET_KEYS = ("training.time", "training.steps", "training.epochs")
