"""Every setting, described once. `docs/config.md` is generated from this file."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

Precision = Literal["auto", "fp32", "bf16", "fp16"]


def key(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


def auto(default: Any, description: str, **limits: Any) -> Any:
    """A key that `run/recipe.py` chooses when the user does not."""
    return Field(default, description=description, json_schema_extra={"auto": True}, **limits)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class DataConfig(Section):
    src: str = key("", "The source language, such as `en`. Names its file or column.")
    tgt: str = key("", "The target language. It also selects the tokeniser for BLEU.")
    train: list[str] = key([], "The training corpora, each in any DATA form.")
    weights: list[Annotated[float, Field(gt=0, le=1000)]] = key(
        [], "How many times an epoch shows each training corpus. Empty means once each."
    )
    valid: str = key("", "The validation pairs. Empty holds some training pairs out.")
    test: str = key("", "Pairs on which the best model is scored once, at the end.")
    columns: str = key("", "`SOURCE,TARGET`: the columns of tables, by name or number.")
    encoding: str = key("", "The encoding of text files. Empty means UTF-8 or UTF-16.")
    delimiter: str = key("", "What separates a CSV file's cells. Empty detects it.", max_length=1)
    quotes: Literal["auto", "text", "csv"] = key(
        "auto", "Whether quotes in a TSV or CSV file are part of the text, or wrap cells."
    )
    sheet: str = key("", "The sheet of a workbook. Empty takes the one that holds pairs.")
    store: str = key("", "A folder for tokenised text that runs can share. Empty means `RUN/data`.")

    @field_validator("train", mode="before")
    @classmethod
    def one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


class CleaningConfig(Section):
    empty: bool = key(True, "Drop training pairs with an empty side.")
    max_length: int = key(
        1000, "Drop pairs with a side of more characters than this. 0 keeps them.", ge=0
    )
    max_ratio: float = key(
        3.0, "Drop pairs with one side this many times as long as the other. 0 keeps them.", ge=0
    )
    copies: bool = key(True, "Drop pairs whose target is the same as their source.")
    duplicates: bool = key(True, "Drop repeats of an earlier pair.")

    @field_validator("max_ratio")
    @classmethod
    def above_one(cls, value: float) -> float:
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
        return self.joint and not self.target_model


class ModelConfig(Section):
    d_model: int = auto(256, "The width of embeddings and of every layer's output.", ge=2)
    d_ff: int = auto(1024, "The inner width of the feed-forward networks.", ge=1)
    heads: int = auto(4, "Attention heads.", ge=1)
    head_size: int = key(0, "The width of a head. 0 means `d_model / heads`.", ge=0)
    encoder_layers: int = auto(3, "Layers in the encoder.", ge=1)
    decoder_layers: int = auto(3, "Layers in the decoder.", ge=1)
    norm: Literal["pre", "post"] = key(
        "pre", "The norm before each sublayer, or after the residual sum as in the paper."
    )
    norm_type: Literal["layer", "rms"] = key("layer", "LayerNorm or RMSNorm.")
    embedding_norm: bool = key(False, "A norm on the embeddings too.")
    activation: Literal["relu", "gelu", "swiglu"] = key("relu", "Of the feed-forward networks.")
    positions: Literal["sinusoidal", "learned", "rotary", "none"] = key(
        "sinusoidal", "How the model learns of word order. `none` suits only `xl` attention."
    )
    learned_positions: int = key(
        512, "For `learned`: the rows of the table. Later positions share the last.", ge=1
    )
    attention: Literal["softmax", "linear", "performer", "sparse", "lsh", "xl"] = key(
        "softmax", "The kind of self-attention."
    )
    window: int = key(
        64, "The stride of `sparse`, the reach of `lsh` in a bucket, the segment of `xl`.", ge=1
    )
    features: int = key(64, "For `performer`: the number of random features.", ge=1)
    buckets: int = key(4, "For `lsh`: buckets in each round.", ge=2, multiple_of=2)
    hash_rounds: int = key(2, "For `lsh`: rounds of hashing.", ge=1)
    memory: int = key(1, "For `xl`: the segments that a segment remembers.", ge=0)
    tie_embeddings: bool = key(
        True, "One matrix for the output and for every embedding of the same vocabulary."
    )
    dropout: float = auto(0.1, "Dropout on embeddings and on each sublayer's output.", ge=0, lt=1)
    attention_dropout: float = key(0.0, "Dropout on attention weights.", ge=0, lt=1)
    ff_dropout: float = key(0.0, "Dropout inside the feed-forward networks.", ge=0, lt=1)

    @property
    def d_k(self) -> int:
        return self.head_size or self.d_model // self.heads


class TrainingConfig(Section):
    init: str = key("", "A model to start from, which supplies the shape and the tokeniser.")
    freeze: list[str] = key([], "Parts that are not trained, such as `encoder` or `embeddings`.")
    time: str = key("", "Budget for training and validation, such as `90s`, `10m` or `1h30m`.")
    steps: int = key(0, "Budget in updates. 0 means none.", ge=0)
    epochs: int = key(0, "Budget in passes over the training data. 0 means none.", ge=0)
    batch_tokens: int = auto(2048, "Padded tokens in a process's batch, on its longer side.", ge=1)
    accumulate: int = key(1, "Batches that each process takes for an update.", ge=1)
    optimizer: Literal["muon", "adam"] = key(
        "muon", "Muon for the layers' matrices and Adam for the rest, or Adam for everything."
    )
    muon_blocks: int = auto(
        1, "Muon treats each matrix as this many parts. More is cheaper and rougher.", ge=1
    )
    learning_rate: float = auto(0.004, "The rate at the end of warm-up.", gt=0)
    warmup: int = auto(400, "Updates over which the rate rises.", ge=1)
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
    two_way_epochs: int = auto(
        0, "In this many first epochs, half of the pairs run from target to source.", ge=0
    )
    rdrop: float = auto(
        0.0, "R-Drop's alpha, for the epochs after those. 0 makes one pass and not two.", ge=0
    )
    clip_norm: float = key(1.0, "The largest gradient norm. 0 does not clip.", ge=0)
    seed: int = key(1, "Seeds the weights, dropout and the order of batches.", ge=0, lt=2**63)
    device: str = key("auto", "`auto`, `cpu`, `cuda`, `cuda:N` or `mps`.")
    precision: Precision = key("auto", "Of matrix products. Weights are always fp32.")
    compile: bool = key(False, "Compile the layers with `torch.compile`. For long runs on a GPU.")
    checkpoint_activations: bool = key(
        False, "Save memory on long inputs, by running each layer again in the backward pass."
    )
    log_every: int = key(10, "Updates between lines of `metrics.jsonl`.", ge=1)
    tensorboard: bool = key(False, "Log to `RUN/tensorboard` too. Needs the extra of that name.")
    save_every: str = key("5m", "The longest time between checkpoints.")

    @field_validator("freeze", mode="before")
    @classmethod
    def list_or_commas(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value


class ValidationConfig(Section):
    every: int = auto(1000, "Updates between validations.", ge=1)
    patience: int = auto(
        0, "Stop after this many validations in a row without progress. 0 never stops.", ge=0
    )
    average: int = auto(
        1, "At the end, try the mean of the weights at this many last validations.", ge=1
    )
    samples: int = key(2, "Translations to show at each validation.", ge=0)
    tokenize: str = key("", "sacreBLEU's tokeniser. Empty chooses it by the target language.")


class DecodingConfig(Section):
    beam: int = key(4, "The model's default beam size. 1 is greedy.", ge=1)
    split: Literal["auto", "always", "never"] = key(
        "auto", "The model's default for `amt translate --split`."
    )
    length_penalty: float = key(1.0, "The exponent alpha of the length penalty.", ge=0, le=10)
    max_length_ratio: float = auto(
        2.0, "A translation has at most this many pieces per source piece, plus 10.", gt=0
    )


class Config(Section):
    data: DataConfig = DataConfig()
    cleaning: CleaningConfig = CleaningConfig()
    tokenizer: TokenizerConfig = TokenizerConfig()
    model: ModelConfig = ModelConfig()
    training: TrainingConfig = TrainingConfig()
    validation: ValidationConfig = ValidationConfig()
    decoding: DecodingConfig = DecodingConfig()


KEYS = {
    f"{name}.{field}": info
    for name, section in Config()
    for field, info in type(section).model_fields.items()
}
AUTO_KEYS = frozenset(name for name, info in KEYS.items() if info.json_schema_extra)
BUDGET_KEYS = ("training.time", "training.steps", "training.epochs")
