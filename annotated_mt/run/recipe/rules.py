"""The rules that choose each setting that the user has left open. `docs/training.md` explains them.

They depend on the corpus, the budget and the speed. The kind of device decides only how a step is
executed. Each `with_...` function fills in some keys, and leaves alone any that are given.
"""

import math
from typing import NamedTuple

from annotated_mt.config import DEFAULT_PRESET, Config, DataConfig, ModelConfig, TrainingConfig
from annotated_mt.languages import are_two_languages
from annotated_mt.run.budget import Budget
from annotated_mt.run.recipe.forecast import (
    CorpusFacts,
    Forecast,
    Resources,
    fitting_tokens,
    planned_samples,
)
from annotated_mt.runtime import Runtime
from annotated_mt.training.schedule import noam_rate


class ModelSize(NamedTuple):
    shape: ModelConfig
    pieces: int
    fewest_pairs: int  # With less data than this, the size below does as well.


def sized(d_model: int, d_ff: int, heads: int, encoder: int, decoder: int) -> ModelConfig:
    layers = {"encoder_layers": encoder, "decoder_layers": decoder}
    return ModelConfig.parse({"d_model": d_model, "d_ff": d_ff, "heads": heads} | layers)


# A second decoder layer and tied embeddings are each worth about a BLEU point at the smallest size.
SIZES = (
    ModelSize(sized(128, 384, 4, 3, 2), pieces=4000, fewest_pairs=0),
    ModelSize(sized(160, 320, 4, 4, 3), pieces=5000, fewest_pairs=20_000),
    ModelSize(sized(256, 1024, 4, 3, 3), pieces=8000, fewest_pairs=50_000),
    ModelSize(sized(512, 2048, 8, 6, 3), pieces=16_000, fewest_pairs=500_000),
    ModelSize(sized(512, 2048, 8, 6, 6), pieces=32_000, fewest_pairs=2_000_000),
)
TOKENS_PER_WEIGHT = 3  # A size is chosen only if the budget trains on this many for each weight.
PIECES_PER_ROOT_TOKEN = 20  # The vocabulary grows with the square root of an epoch's tokens.
TOKENS_PER_PIECE = 12  # A corpus gets at most one piece for so many target tokens.
MOST_CHEAP_PIECES = 16_000  # A cheap softmax alone is no reason for a larger vocabulary.
AUGMENTATION = 0.08  # The share of pairs that are changed into typed text.
MOST_SPLITTING = 0.15  # The highest chance of subword sampling.
MOST_SAMPLED_TOKENS = 5e6  # Subword sampling copies the corpus in each epoch, so it must be small.
MOST_LEFT_OUT = 0.35  # Beyond this, we would lose good pairs only for having rare words.

CURRICULUM_EPOCHS = 3  # In a longer run, the order of the first epoch hardly matters.
DROPOUT_EPOCHS = 5  # In a shorter run, nothing is memorised.
OVERFITTING_EPOCHS = 18  # From here on, it pays to spend time against overfitting.
RDROP_EPOCHS = 45  # From here on, even R-Drop's second pass pays.
TOTAL_DECAY = 6  # In such long runs, the best sum over all steps of rate * weight decay.

TWO_WAY_SHARE = 1 / 3  # Of the budget.
CURRICULUM_SHARE = 0.8  # Of the budget, at most.
WARMUP_SHARES = {"muon": 1 / 6, "adam": 1 / 3}  # Of the planned steps.
VALIDATED_SHARE = 0.01  # Of the pairs trained on. Validating a pair takes about 2.5 times as long.
PACKED_SHAPES = 2  # A corpus usually needs this many shapes of packed batch.


def choose_settings(config: Config, corpus: CorpusFacts, resources: Resources) -> Config:
    """`config`, with a value for each automatic key that it lacks. Later rules follow earlier."""
    packing = packs(config.model, config.training, resources.runtime)
    translates = is_translation(config.data)
    config = config.with_defaults(
        training={
            "packing": packing,
            "sort_both_sides": True,
            "augmentation": AUGMENTATION if translates else 0.0,
            "counted_start": translates and not config.training.init,
            "shared_spelling": not config.training.init,
        }
    )
    config = with_model(config, corpus, resources)
    epochs = forecast_of(config, corpus, resources).pace().epochs
    config = with_regularization(config, epochs)
    config = config.with_defaults(
        training={
            "subword_sampling": splitting_chance(epochs, corpus, config.training),
            "left_out": share_left_out(epochs, config),
        }
    )
    config = with_schedule(config, forecast_of(config, corpus, resources), epochs)
    config = with_execution(config, forecast_of(config, corpus, resources))
    length_ratio = max(1.0, corpus.mean_target_tokens / corpus.mean_source_tokens)
    return config.with_defaults(
        validation={"choose_penalty": translates and not config.gives("decoding.length_penalty")},
        decoding={"max_length_ratio": round(1.5 * length_ratio, 1)},
    )


def forecast_of(config: Config, corpus: CorpusFacts, resources: Resources) -> Forecast:
    """The forecast for the model that the config has so far."""
    return Forecast(config.model, config.tokenizer.vocab_size, config.training, corpus, resources)


def is_translation(data: DataConfig) -> bool:
    """The two sides may also be another task's, such as an article and its summary."""
    return are_two_languages(*data.directions[0])


def with_model(config: Config, corpus: CorpusFacts, resources: Resources) -> Config:
    """The blocks, the size, the vocabulary and the dropout. They are chosen without a look at the
    user's other keys of `[model]`, so that each of those changes only itself."""
    training = config.training
    size = largest_size(training, corpus, resources)
    pieces = vocabulary_size(size.pieces, corpus, training)
    config = config.with_defaults(tokenizer={"vocab_size": pieces})
    shape = config.model if training.init else size.shape  # A base model has given its shape.
    forecast = Forecast(shape, config.tokenizer.vocab_size, training, corpus, resources)
    dropout = dropout_rate(forecast.pace().epochs, training)
    chosen = size.shape.model_dump(exclude_unset=True)
    return config.with_defaults(model=chosen | {"preset": DEFAULT_PRESET, "dropout": dropout})


def largest_size(training: TrainingConfig, corpus: CorpusFacts, resources: Resources) -> ModelSize:
    """The largest size that the corpus and the budget can train, and the device can hold."""

    def suits(size: ModelSize) -> bool:
        forecast = Forecast(size.shape, size.pieces, training, corpus, resources)
        return (
            corpus.pairs >= size.fewest_pairs
            and forecast.weights <= (training.max_parameters or math.inf)
            and forecast.tokens() >= TOKENS_PER_WEIGHT * forecast.weights
            and fitting_tokens(size.shape, size.pieces, resources.runtime) >= 2048
        )

    return [SIZES[0], *filter(suits, SIZES[1:])][-1]


def vocabulary_size(pieces: int, corpus: CorpusFacts, training: TrainingConfig) -> int:
    """A size's usual number of `pieces`, adjusted to the corpus.

    With a sampled softmax, more pieces cost little and make each sentence shorter. They are also
    nearer to whole words, which the counted start and attention can match one to one. Shared
    spelling and subword sampling make up for how rare they are. A large alphabet needs room of its
    own.
    """
    if planned_samples(training):
        by_corpus = PIECES_PER_ROOT_TOKEN * math.sqrt(corpus.epoch_tokens)
        pieces = max(pieces, min(1000 * round(by_corpus / 1000), MOST_CHEAP_PIECES))
    learnable = max(500, 100 * round(corpus.epoch_tokens / TOKENS_PER_PIECE / 100))
    return min(pieces, learnable) + corpus.alphabet // 500 * 500


def overfits(epochs: float, training: TrainingConfig) -> bool:
    """Whether to spend time against overfitting. Fine-tuning never does, since weight decay and a
    second direction would undo what the model knows. Nor does a run with no budget, which stops
    when it begins to overfit."""
    return epochs >= OVERFITTING_EPOCHS and not training.init and any(Budget.of(training))


def dropout_rate(epochs: float, training: TrainingConfig) -> float:
    """The more often the corpus is seen, the more the model must be kept from memorising it."""
    if epochs < DROPOUT_EPOCHS:
        return 0.0
    if overfits(epochs, training) and epochs < 100:
        return 0.15  # `with_regularization` takes over part of dropout's work.
    if epochs < 15:
        return 0.1
    return 0.2 if epochs < 40 else 0.3


def with_regularization(config: Config, epochs: float) -> Config:
    """Two-way epochs and R-Drop, for a run of many `epochs`."""
    data, training = config.data, config.training
    is_reversible = config.tokenizer.is_joint and are_two_languages(data.src, data.tgt)
    is_reversible = is_reversible and not (data.has_lists or data.synthetic)
    two_way_epochs, deadline = 0, 0.0
    if overfits(epochs, training) and is_reversible:
        two_way_epochs = int(TWO_WAY_SHARE * epochs)
        is_open = not any(config.gives(f"training.two_way_{key}") for key in ("epochs", "deadline"))
        if has_only_time(training) and is_open:
            # The clock ends them. The count is generous, so that a faster run gets its share too.
            two_way_epochs, deadline = int(epochs), round(TWO_WAY_SHARE, 2)
    has_rdrop = overfits(epochs, training) and epochs >= RDROP_EPOCHS and config.model.dropout > 0
    return config.with_defaults(
        training={
            "two_way_epochs": two_way_epochs,
            "two_way_deadline": deadline,
            "rdrop": 2.0 if has_rdrop else 0.0,
            "sampled_rdrop": True,
        }
    )


def splitting_chance(epochs: float, corpus: CorpusFacts, training: TrainingConfig) -> float:
    """The chance of subword sampling, which makes sentences longer. It pays only where a new model
    sees a small corpus many times."""
    if training.init or epochs < DROPOUT_EPOCHS or corpus.epoch_tokens > MOST_SAMPLED_TOKENS:
        return 0.0
    return round(min(epochs / 100, MOST_SPLITTING), 2)


def share_left_out(epochs: float, config: Config) -> float:
    """The share of the pairs that a new model will have no time for, up to a limit. The forecast
    may be too low, so it gets a tenth more."""
    has_scores = config.cleaning.language or config.cleaning.mismatch
    if config.training.init or not has_scores or not any(Budget.of(config.training)):
        return 0.0
    return round(min(max(1 - 1.1 * epochs, 0.0), MOST_LEFT_OUT), 2)


def has_only_time(training: TrainingConfig) -> bool:
    return bool(training.time) and not (training.steps or training.epochs)


def with_schedule(config: Config, forecast: Forecast, epochs_without_rdrop: float) -> Config:
    """The batch, the learning rate's course, the curriculum and when to validate.

    With a budget in time, a phase whose length we choose also gets a deadline, since the run may
    be slower than the forecast. A length that the user gives is kept as it is.
    """
    training = config.training
    has_budget = any(Budget.of(training))
    # R-Drop's two passes, over two thirds of the time, leave two thirds of the tokens.
    batch, steps, epochs = forecast.pace(cost=1.5 if training.rdrop else 1)
    warmup_share = WARMUP_SHARES[training.optimizer]
    has_curriculum = has_budget and is_translation(config.data) and not training.init
    curriculum = curriculum_share(epochs / (1 - training.left_out)) if has_curriculum else 0.0
    warmup_deadline = curriculum_deadline = 0.0
    if training.time and not config.gives("training.warmup"):
        warmup_deadline = 1.5 * warmup_share
    if training.time and curriculum and not config.gives("training.curriculum"):
        curriculum_deadline = CURRICULUM_SHARE
    config = config.with_defaults(
        training={
            "batch_tokens": batch,
            "warmup": min(max(int(steps * warmup_share), 1), 4000),
            "warmup_deadline": warmup_deadline,
            "curriculum": curriculum,
            "curriculum_deadline": curriculum_deadline,
            # Averaging gains as much as a cool-down, but needs many checkpoints. So it is for
            # runs whose end is not known.
            "cooldown": 0.5 if has_budget else 0.0,
        }
    )
    config = config.with_defaults(training=learning_rates(config.model, config.training))
    decay = 0.2
    if overfits(epochs_without_rdrop, training):
        sum_of_rates = steps * config.training.learning_rate / 2  # The mean rate is about half.
        decay = round(min(max(TOTAL_DECAY / sum_of_rates, 0.2), 0.7), 2)
    return config.with_defaults(
        training={"weight_decay": decay},
        validation={
            "every": validation_interval(steps, epochs, forecast.corpus, has_budget),
            "patience": 0 if has_budget else 5,
            "average": 1 if config.training.cooldown else 5,
        },
    )


def curriculum_share(epochs: float) -> float:
    """The share of the first epoch by which all lengths have come in, for a run of `epochs`.

    It is at most 0.3. A longer curriculum would use up the short pairs, and the model would then
    forget how to stop.
    """
    if epochs >= CURRICULUM_EPOCHS:
        return 0.0
    return round(min(max(CURRICULUM_SHARE * epochs, 0.01), 0.3), 2)


def learning_rates(model: ModelConfig, training: TrainingConfig) -> dict[str, float]:
    """The peak rate, which like the paper's is lower for a wider model and a longer warm-up, and
    the embeddings' share of it."""
    if training.optimizer == "muon":
        factor, warmup = 1.6, max(training.warmup, 200)
    else:  # At Muon's rates, Adam learns the target language and is slow to look at the source.
        factor, warmup = 1.0, max(training.warmup, 2000)
    rate = float(f"{factor * noam_rate(warmup, model.d_model, warmup):.2g}")
    if training.init:  # A trained model has more to lose, most of all if it is to keep it.
        return {"learning_rate": rate / (8 if training.replay else 2), "embedding_rate": 1.0}
    if training.counted_start and training.optimizer == "muon":
        # At Muon's rate, Adam would soon shake out of the embeddings what the counts have put in.
        return {"learning_rate": float(f"{1.25 * rate:.2g}"), "embedding_rate": 0.4}
    return {"learning_rate": rate, "embedding_rate": 1.0}


def validation_interval(steps: int, epochs: float, corpus: CorpusFacts, has_budget: bool) -> int:
    """The steps between validations, as a multiple of 50. A run with no budget validates each
    epoch, to know when to stop. Others do so rarely, since each takes dozens of steps' time."""
    fewest = 2 if steps < 1500 else 4
    affordable = VALIDATED_SHARE * epochs * corpus.pairs / max(corpus.valid_pairs, 1)
    validations = max(fewest, min(epochs / 2, affordable, 8)) if has_budget else epochs
    return min(max(50 * math.ceil(steps / max(validations, 1) / 50), 100), 2000)


def packs(model: ModelConfig, training: TrainingConfig, runtime: Runtime) -> bool:
    """Whether batches are packed. CUDA needs few shapes for its graphs, and on MPS torch's memory
    grows with each new shape. A CPU is faster with length buckets."""
    if "packing" in training.model_fields_set:
        return training.packing
    is_gpu = runtime.device.type != "cpu"
    return is_gpu and model.attention == "softmax" and not training.sampled_pieces


def records_graphs(model: ModelConfig, training: TrainingConfig, runtime: Runtime) -> bool:
    """Whether each step will run as a CUDA graph."""
    is_cuda = runtime.device.type == "cuda"
    return is_cuda and training.cuda_graphs and packs(model, training, runtime)


def with_execution(config: Config, forecast: Forecast) -> Config:
    """The ways to save time that pay on one kind of device only."""
    training, device = config.training, forecast.resources.runtime.device.type
    samples = planned_samples(training) if device == "cpu" and not training.packing else 0
    # On a CPU, whole matrices of this width would cost Muon a sixth of each step.
    muon_blocks = 2 if device == "cpu" and config.model.d_model >= 256 else 1
    compiles = device == "cuda" and training.packing and repays_compiling(forecast)
    return config.with_defaults(
        training={"sampled_pieces": samples, "muon_blocks": muon_blocks, "compile": compiles}
    )


def repays_compiling(forecast: Forecast) -> bool:
    """We expect compiling to save two fifths of a GPU's time. But each shape of batch is compiled
    anew, and once more when the two-way epochs end, and then there is the optimiser."""
    phases = 2 if forecast.training.two_way_epochs else 1
    programs = PACKED_SHAPES * phases + 1
    layers = forecast.shape.encoder_layers + forecast.shape.decoder_layers
    seconds_each = 60 + 15 * layers  # This is a guess.
    return 0.4 * forecast.arithmetic_seconds() > programs * seconds_each
