"""The rules that choose each setting that the user has left open. `docs/training.md` lists them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from annotated_mt.config import AUTO_KEYS, Config, ModelConfig
from annotated_mt.corpus.cleaning import weighted_length
from annotated_mt.corpus.pair import Pair
from annotated_mt.languages import are_two_languages
from annotated_mt.run.budget import Budget
from annotated_mt.runtime import Runtime
from annotated_mt.training.schedule import noam_rate


class Size(NamedTuple):
    d_model: int
    d_ff: int
    heads: int
    encoder_layers: int
    decoder_layers: int
    vocab_size: int
    min_pairs: int  # With less data than this, the size below does as well.


# A second decoder layer and tied embeddings are each worth about a BLEU point at the smallest size.
SIZES = (
    Size(128, 384, 4, 3, 2, 4000, 0),
    Size(160, 320, 4, 4, 3, 5000, 20_000),
    Size(256, 1024, 4, 3, 3, 8000, 50_000),
    Size(512, 2048, 8, 6, 3, 16000, 500_000),
    Size(512, 2048, 8, 6, 6, 32000, 2_000_000),
)
# Relative positions do as well as rotary ones, which no class of transformers has beside our other
# blocks. With this norm and no biases, the model is its T5.
T5_BLOCKS = {"positions": "relative", "norm_type": "rms", "biases": False}
PAPER_BLOCKS = {name: ModelConfig.model_fields[name].default for name in T5_BLOCKS}
SAMPLED_PIECES, SHORT_RUN_PIECES, MOST_PIECES = 512, 8000, 16_000
TOKENS_PER_PARAMETER = 3  # A size is chosen only if the budget can feed it this many.
OPEN_ENDED_EPOCHS, OPEN_ENDED_SECONDS = 20, 8 * 3600  # What we plan for, given no budget.
MANY_PASSES, RDROP_PASSES = 25, 45  # Epochs from which overfitting is worth spending time on.
DROPOUT_PASSES = 5  # With fewer, nothing is memorised.
FEW_PASSES = 3  # With more, the order of the first hardly matters.
AUGMENTATION = 0.08
TOTAL_DECAY = 6  # Over so many passes, the best sum of rate * weight decay over all steps.


class CorpusFacts(NamedTuple):
    pairs: float  # In an epoch.
    source_tokens: float  # In a pair, estimated at four characters each.
    target_tokens: float
    alphabet: int
    valid_pairs: int = 0

    @classmethod
    def of(cls, pairs: float, sample: Sequence[Pair]) -> "CorpusFacts":
        sample = sample[:: 1 + len(sample) // 30_000]
        sides = [pair.source for pair in sample], [pair.target for pair in sample]
        source, target = (1 + sum(map(weighted_length, side)) / len(side) / 4 for side in sides)
        return cls(pairs, source, target, len(set("".join(sides[0] + sides[1]))))

    @property
    def epoch_tokens(self) -> float:
        return self.pairs * self.target_tokens


def choose_settings(
    config: Config, corpus: CorpusFacts, runtime: Runtime, world_size: int = 1
) -> Config:
    """`config`, with a value for each automatic key that it lacks. Later rules follow earlier."""
    has_budget, training = any(Budget.of(config.training)), config.training
    can_replay = runtime.device.type == "cuda" and config.model.attention == "softmax"
    can_replay = can_replay and not (training.curriculum or training.sampled_pieces)
    translates = are_two_languages(*config.data.directions[0])
    augmentation = AUGMENTATION if translates else 0.0
    config = config.with_defaults(training={"packing": can_replay, "augmentation": augmentation})
    config = for_a_fresh_model(config, runtime, translates)
    forecast = Forecast(config, corpus, runtime, world_size)
    size = forecast.largest_size()
    passes = forecast.tokens(size, size.vocab_size) / corpus.epoch_tokens
    pieces = vocabulary_size(size, corpus, bool(config.training.sampled_pieces), passes)
    d_model = config.model.d_model if config.gives("model.d_model") else size.d_model
    shape = {name: getattr(size, name) for name in ("heads", "encoder_layers", "decoder_layers")}
    config = config.with_defaults(
        model=shape | {"d_model": d_model, "d_ff": d_model * size.d_ff // size.d_model},
        tokenizer={"vocab_size": pieces},
    )

    *_, passes = Forecast(config, corpus, runtime, world_size).pace(cost=1)
    # Fine-tuning is left out: decay and a second direction would undo what the model knows.
    overfits = passes >= MANY_PASSES and not training.init
    config = against_overfitting(config, passes, overfits)
    # R-Drop's two passes, over two thirds of the time, leave two thirds of the tokens.
    cost = 1.5 if config.training.rdrop else 1
    batch, steps, epochs = Forecast(config, corpus, runtime, world_size).pace(cost)

    warmup = min(max(steps // (6 if training.optimizer == "muon" else 3), 1), 4000)
    config = config.with_defaults(training={"batch_tokens": batch, "warmup": warmup})
    rate = peak_rate(config.model, training.optimizer, config.training.warmup)
    # A trained model has more to lose from large steps, most of all if it is to keep what it knows.
    if training.init:
        rate /= 8 if training.replay else 2
    # At Muon's rate, Adam would soon shake out of the embeddings what the counts have put in.
    spares = config.training.counted_start and training.optimizer == "muon" and not training.init
    rate = float(f"{1.25 * rate:.2g}") if spares else rate
    # Averaging gains as much as a cool-down, but needs many checkpoints. So it is for runs
    # whose end is not known.
    cooldown = 0.5 if has_budget else 0.0
    config = config.with_defaults(training={"learning_rate": rate, "cooldown": cooldown})
    is_ordered = has_budget and translates and not (training.init or config.training.packing)
    curriculum = curriculum_share(epochs) if is_ordered else 0.0
    ratio = max(1.0, corpus.target_tokens / corpus.source_tokens)
    return config.with_defaults(
        training={
            "embedding_rate": 0.4 if spares else 1.0,
            "curriculum": curriculum,
            "compile": Forecast(config, corpus, runtime, world_size).repays_compiling(),
            "weight_decay": weight_decay(steps, config.training.learning_rate, overfits),
            # On a CPU, whole matrices of this width would cost Muon a sixth of each step.
            "muon_blocks": 2 if runtime.device.type == "cpu" and d_model >= 256 else 1,
        },
        validation={
            "every": validation_interval(steps, epochs, has_budget),
            "patience": 0 if has_budget else 5,
            "average": 1 if config.training.cooldown else 5,
            "choose_penalty": translates and not config.gives("decoding.length_penalty"),
        },
        decoding={"max_length_ratio": round(1.5 * ratio, 1)},
    )


def for_a_fresh_model(config: Config, runtime: Runtime, translates: bool) -> Config:
    """Whoever names a block of their own gets the paper's for the rest, which go with any."""
    named = {f"model.{name}" for name in config.model.model_fields_set}
    sizes = AUTO_KEYS - {f"model.{name}" for name in T5_BLOCKS}
    # A bias on the scores would cost a GPU its fastest attention, so packing keeps the paper's too.
    is_open = named <= sizes and not config.training.packing
    is_fresh = not config.training.init
    samples = is_fresh and runtime.device.type == "cpu" and not config.training.packing
    return config.with_defaults(
        model=T5_BLOCKS if is_open else PAPER_BLOCKS,
        training={
            "counted_start": is_fresh and translates,
            "sampled_pieces": SAMPLED_PIECES if samples else 0,
        },
    )


@dataclass(frozen=True)
class Forecast:
    """How much a run will train on, from its budget and the device's speed."""

    config: Config
    corpus: CorpusFacts
    runtime: Runtime
    world_size: int

    @property
    def batches(self) -> int:
        return self.config.training.accumulate * self.world_size

    @property
    def replays(self) -> bool:
        training = self.config.training
        return training.packing and training.cuda_graphs and self.runtime.device.type == "cuda"

    def batch(self, shape: Size | ModelConfig, pieces: int, wanted: float = math.inf) -> int:
        """The user's batch, or else the `wanted` one as far as the device and the corpus allow."""
        if self.config.gives("training.batch_tokens"):
            return self.config.training.batch_tokens
        most = min(32768, max(2048, self.corpus.epoch_tokens / 50 / self.batches))
        most = 4096 if self.runtime.device.type == "cpu" else most
        # R-Drop has two passes. A graph keeps its memory, and checking it needs as much again.
        copies = (2 if self.config.training.rdrop else 1) * (2 if self.replays else 1)
        fits = fitting_tokens(shape, pieces, self.runtime, self.config.training.lora) / copies
        return max(int(min(wanted, most, fits)) // 256, 1) * 256

    def tokens(self, shape: Size | ModelConfig, pieces: int, cost: float = 1) -> float:
        batch, budget = self.batch(shape, pieces), Budget.of(self.config.training)
        plan = budget if any(budget) else Budget(OPEN_ENDED_SECONDS, 0, OPEN_ENDED_EPOCHS)
        if samples := self.config.training.sampled_pieces:  # Adam still visits every piece.
            pieces = min(pieces, 2 * samples + pieces // 8)
        # A weight costs 2 operations forward and 4 backward, for each token.
        seconds = cost * batch * 6 * count_weights(shape, pieces) / self.runtime.nominal_flops()
        rate = self.world_size * batch / max(seconds, self.shortest_step(shape))
        by_steps, by_epochs = (
            plan.steps * batch * self.batches,
            plan.epochs * self.corpus.epoch_tokens,
        )
        return min(limit for limit in (plan.seconds * rate, by_steps, by_epochs) if limit)

    def shortest_step(self, shape: Size | ModelConfig) -> float:
        layers = shape.encoder_layers + shape.decoder_layers
        return self.runtime.nominal_step_seconds(layers, self.replays)

    def repays_compiling(self) -> bool:
        """We expect it to save two fifths of a GPU's time. On a CPU it saves nothing."""
        model, pieces = self.config.model, self.config.tokenizer.vocab_size
        operations = self.tokens(model, pieces) * 6 * count_weights(model, pieces)
        seconds = operations / self.runtime.nominal_flops() / self.world_size
        compiling = 60 + 15 * (model.encoder_layers + model.decoder_layers)
        is_cuda = self.runtime.device.type == "cuda"
        return is_cuda and self.config.training.packing and 0.4 * seconds > compiling

    def largest_size(self) -> Size:
        """The largest that the corpus and the budget can feed, and the device can hold."""

        def suits(size: Size) -> bool:
            weights = count_weights(size, size.vocab_size)
            is_allowed = weights <= (self.config.training.max_parameters or weights)
            fits = fitting_tokens(size, size.vocab_size, self.runtime) >= 2048
            is_fed = self.tokens(size, size.vocab_size) >= TOKENS_PER_PARAMETER * weights
            return is_allowed and is_fed and fits and self.corpus.pairs >= size.min_pairs

        return [SIZES[0], *filter(suits, SIZES[1:])][-1]

    def pace(self, cost: float) -> tuple[int, int, float]:
        """The batch, and the steps and epochs that the budget then allows."""
        model, pieces, runtime = self.config.model, self.config.tokenizer.vocab_size, self.runtime
        tokens = self.tokens(model, pieces, cost)
        # Short runs gain from many small updates, and long ones from steady ones.
        wanted = math.sqrt(tokens) / self.world_size
        if runtime.device.type == "cpu":
            wanted = max(256 * round(wanted / 256), 512)
        else:  # With less than this, a GPU would be idle for much of each step.
            operations = self.shortest_step(model) * runtime.nominal_flops()
            busy = operations / (6 * count_weights(model, pieces))
            wanted = 256 * math.ceil(max(wanted, busy) / 256)
        batch = self.batch(model, pieces, wanted)
        update = min(batch * self.batches, self.corpus.epoch_tokens)
        steps = min(max(1, round(tokens / update)), self.config.training.steps or 2**63)
        return batch, steps, round(steps * update / self.corpus.epoch_tokens, 2)


def vocabulary_size(size: Size, corpus: CorpusFacts, is_sampled: bool, passes: float) -> int:
    """A piece needs examples to be learned from, and a large alphabet needs room of its own.

    With a sampled softmax, more pieces cost little and make each sentence shorter. A short run
    gains most, since it has no time to learn to spell.
    """
    pieces = size.vocab_size
    if is_sampled:
        cheap = min(1000 * round(4 * math.sqrt(corpus.epoch_tokens) / 1000), MOST_PIECES)
        pieces = max(pieces, cheap, SHORT_RUN_PIECES if passes < DROPOUT_PASSES else 0)
    pieces = min(pieces, max(500, 100 * round(corpus.epoch_tokens / 5000)))
    return pieces + corpus.alphabet // 500 * 500


def against_overfitting(config: Config, passes: float, overfits: bool) -> Config:
    """The more often the corpus is seen, the more the model must be kept from memorising it.

    Subword sampling and word dropout add nothing to these measures, so we have neither.
    """
    dropout = 0.1 if passes < 15 else 0.2 if passes < 40 else 0.3
    dropout = 0.0 if passes < DROPOUT_PASSES else dropout
    if overfits and passes < 100:  # The other measures take over part of dropout's work.
        dropout = 0.15
    data = config.data
    reversible = config.tokenizer.is_joint and are_two_languages(data.src, data.tgt)
    reversible = reversible and not (data.has_lists or data.synthetic)
    doubles = overfits and passes >= RDROP_PASSES and config.model.dropout > 0
    two_way_epochs = int(passes / 3) if overfits and reversible else 0
    return config.with_defaults(
        model={"dropout": dropout},
        training={"two_way_epochs": two_way_epochs, "rdrop": 2.0 if doubles else 0.0},
    )


def curriculum_share(epochs: float) -> float:
    """All lengths come in before the end, even if the run is a fifth slower than planned.

    A longer curriculum would use up the short pairs, and the model would forget how to stop.
    """
    return round(min(max(0.8 * epochs, 0.01), 0.3), 2) if epochs < FEW_PASSES else 0.0


def weight_decay(steps: int, rate: float, overfits: bool) -> float:
    decay = TOTAL_DECAY / (steps * rate / 2) if overfits else 0  # The mean rate is about half.
    return round(min(max(decay, 0.2), 0.7), 2)


def validation_interval(steps: int, epochs: float, has_budget: bool) -> int:
    fewest = 2 if steps < 1500 else 4  # Each takes as long as dozens of steps.
    validations = min(max(fewest, epochs / 2), 8) if has_budget else epochs
    return min(max(50 * math.ceil(steps / max(validations, 1) / 50), 100), 2000)


def peak_rate(model: ModelConfig, optimizer: str, warmup: int) -> float:
    """Like the paper's, it is lower for a wider model and for a longer warm-up."""
    # At Muon's rates, Adam learns the target language and is slow to look at the source.
    factor, warmup = (1.6, max(warmup, 200)) if optimizer == "muon" else (1.0, max(warmup, 2000))
    factor *= 1.0 if model.norm == "pre" else 0.5
    return float(f"{factor * noam_rate(warmup, model.d_model, warmup):.2g}")


def fitting_tokens(
    shape: Size | ModelConfig, vocabulary: int, runtime: Runtime, lora: int = 0
) -> float:
    """The batch that fills about 70% of the device. If it is wrong, batches get split."""
    kept = (8 if lora else 20) * count_weights(shape, vocabulary)  # With the optimisers' state.
    width, inner = shape.d_model, shape.d_ff
    values = shape.encoder_layers * (13 * width + inner) + shape.decoder_layers * (
        21 * width + inner
    )
    per_token = runtime.dtype.itemsize * (values + 2 * vocabulary)
    return max(256, (0.7 * runtime.memory() - kept) / per_token)


def count_weights(shape: Size | ModelConfig, vocabulary: int) -> int:
    """The weights in matrices, which is where the arithmetic is."""
    attention, feed_forward = 4 * shape.d_model**2, 2 * shape.d_model * shape.d_ff
    encoder = shape.encoder_layers * (attention + feed_forward)
    decoder = shape.decoder_layers * (2 * attention + feed_forward)
    return encoder + decoder + vocabulary * shape.d_model
