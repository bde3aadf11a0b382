"""How much a run will train on, from its corpus, its budget and its device's speed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from annotated_mt.config import ModelConfig, TrainingConfig
from annotated_mt.corpus.cleaning import weighted_length
from annotated_mt.corpus.pair import Pair
from annotated_mt.run.budget import Budget
from annotated_mt.run.recipe.speed import OPERATIONS_PER_WEIGHT, Speed
from annotated_mt.runtime import Runtime

OPEN_ENDED = Budget(seconds=8 * 3600, steps=0, epochs=20)  # What we plan for, given no budget.
SAMPLED_PIECES = 512  # The default of `training.sampled_pieces`.
FEED_RATE = 2e6  # The most target tokens in a second that a process can put into batches.
PREPARATION_RATE = 200e3  # Target tokens in a second, for the vocabulary, the store and the counts.
BATCH_UNIT = 256  # Batch sizes are multiples of this many tokens.
SMALLEST_BATCH = 512
MODEST_BATCH = 4096  # A batch is larger than this only if a step of it is still quick,
QUICK_STEP = 0.1  # which means this many seconds,
FEWEST_STEPS_IN_AN_EPOCH = 50  # and if an epoch still has this many steps.
LARGEST_BATCH = 32_768


class CorpusFacts(NamedTuple):
    """What the rules that choose a run's settings need to know of its training text."""

    pairs: float  # In an epoch.
    mean_source_tokens: float  # In a pair, estimated at four characters each.
    mean_target_tokens: float
    alphabet: int  # The number of different characters.
    valid_pairs: int = 0

    @classmethod
    def of(cls, pairs: float, sample: Sequence[Pair]) -> "CorpusFacts":
        """The facts of a corpus with so many `pairs` in an epoch, estimated from a `sample` of
        them. There is no vocabulary yet, so we count four characters as a token, and add the end
        marker."""
        sample = sample[:: 1 + len(sample) // 30_000]
        sources = [pair.source for pair in sample]
        targets = [pair.target for pair in sample]

        def mean_tokens(texts: list[str]) -> float:
            return 1 + sum(map(weighted_length, texts)) / len(texts) / 4

        alphabet = len(set("".join(sources + targets)))
        return cls(pairs, mean_tokens(sources), mean_tokens(targets), alphabet)

    @property
    def epoch_tokens(self) -> float:
        """The target tokens in an epoch."""
        return self.pairs * self.mean_target_tokens


class Resources(NamedTuple):
    runtime: Runtime
    speed: Speed
    processes: int = 1
    seconds_gone: float = 0.0  # Of the budget, by the time that the rules run.


class Pace(NamedTuple):
    batch_tokens: int
    steps: int  # In the whole run.
    epochs: float


@dataclass(frozen=True)
class Forecast:
    """What a model of one `shape`, with a vocabulary of so many `pieces`, gets from the budget."""

    shape: ModelConfig
    pieces: int
    training: TrainingConfig
    corpus: CorpusFacts
    resources: Resources

    @property
    def budget(self) -> Budget:
        """The budget that will be left for training once the data is prepared. For a run with no
        budget, it is the one that we plan by."""
        preparing = self.resources.seconds_gone + self.corpus.epoch_tokens / PREPARATION_RATE
        budget = Budget.of(self.training)
        return budget.less(preparing) if any(budget) else OPEN_ENDED

    @property
    def batches_per_update(self) -> int:
        return self.training.accumulate * self.resources.processes

    @property
    def weights(self) -> int:
        return count_weights(self.shape, self.pieces)

    def seconds_per_token(self, pieces: int) -> float:
        """The seconds of arithmetic to train on one token, if the softmax has this many pieces."""
        operations = OPERATIONS_PER_WEIGHT * count_weights(self.shape, pieces)
        return operations / self.resources.speed.flops

    @property
    def shortest_step(self) -> float:
        """The seconds that a step takes however small its batch, since Python must start each
        kernel. It is 0 on a CPU."""
        layers = self.shape.encoder_layers + self.shape.decoder_layers
        return self.resources.speed.shortest_step(layers)

    def batch_tokens(self, wanted: float = math.inf) -> int:
        """The size of a batch in tokens: the user's, or else the `wanted` one, as far as the
        device's speed and memory and the size of the corpus allow."""
        training, runtime = self.training, self.resources.runtime
        if "batch_tokens" in training.model_fields_set:
            return training.batch_tokens
        in_a_quick_step = QUICK_STEP / self.seconds_per_token(self.pieces)
        largest_update = self.corpus.epoch_tokens / FEWEST_STEPS_IN_AN_EPOCH
        for_enough_steps = largest_update / self.batches_per_update
        most = max(MODEST_BATCH, min(in_a_quick_step, for_enough_steps, LARGEST_BATCH))
        fitting = fitting_tokens(self.shape, self.pieces, runtime, training.lora)
        if training.rdrop:  # It makes two passes at once.
            fitting /= 2
        if training.packing and training.cuda_graphs and runtime.device.type == "cuda":
            fitting /= 2  # A graph keeps its memory, and to check it takes as much again.
        return max(int(min(wanted, most, fitting)) // BATCH_UNIT, 1) * BATCH_UNIT

    def tokens(self, cost: float = 1) -> float:
        """How many target tokens the run will train on before its budget ends, if the arithmetic
        for each takes `cost` times the usual, as it does with R-Drop."""
        batch = self.batch_tokens()
        budget = self.budget
        pieces = self.pieces
        if samples := planned_samples(self.training):
            pieces = min(pieces, 2 * samples + pieces // 8)  # Adam still visits every piece.
        step_seconds = max(cost * batch * self.seconds_per_token(pieces), self.shortest_step)
        rate = self.resources.processes * min(batch / step_seconds, FEED_RATE)
        limits = (
            budget.seconds * rate,
            budget.steps * batch * self.batches_per_update,
            budget.epochs * self.corpus.epoch_tokens,
        )
        return min(limit for limit in limits if limit)

    def pace(self, cost: float = 1) -> Pace:
        """The batch size that suits the run, and the steps and epochs that its budget then allows,
        if the arithmetic for a token takes `cost` times the usual."""
        tokens, epoch_tokens = self.tokens(cost), self.corpus.epoch_tokens
        # Short runs gain from many small updates, and long ones from steady ones.
        steady = math.sqrt(tokens) / self.resources.processes
        # With a smaller batch than this, the device would be idle for part of each step.
        busy = self.shortest_step / self.seconds_per_token(self.pieces)
        units = max(round(steady / BATCH_UNIT), math.ceil(busy / BATCH_UNIT))
        batch = self.batch_tokens(wanted=max(units * BATCH_UNIT, SMALLEST_BATCH))
        update = min(batch * self.batches_per_update, epoch_tokens)
        steps = max(1, round(tokens / update))
        steps = min(steps, self.training.steps or steps)
        return Pace(batch, steps, round(steps * update / epoch_tokens, 2))

    def arithmetic_seconds(self) -> float:
        """The time that each device will spend on the run's arithmetic."""
        return self.tokens() * self.seconds_per_token(self.pieces) / self.resources.processes


def planned_samples(training: TrainingConfig) -> int:
    """The pieces of the sampled softmax that the rules reckon with, or 0 for a whole softmax.

    A GPU runs the whole softmax, which costs it little. It is planned for in the same way, so
    that the kind of device does not decide which model is trained.
    """
    if "sampled_pieces" in training.model_fields_set:
        return training.sampled_pieces
    return 0 if training.init else SAMPLED_PIECES


def fitting_tokens(shape: ModelConfig, pieces: int, runtime: Runtime, lora: int = 0) -> float:
    """The tokens of a batch that, with the model, fills about 70% of the device's memory. It is a
    guess, and if it is too high, training splits its batches."""
    bytes_per_weight = 8 if lora else 20  # With its gradient and the optimiser's state.
    room = 0.7 * runtime.memory() - bytes_per_weight * count_weights(shape, pieces)
    # The values that the backward pass needs of each token.
    encoder = shape.encoder_layers * (13 * shape.d_model + shape.d_ff)
    decoder = shape.decoder_layers * (21 * shape.d_model + shape.d_ff)
    return max(BATCH_UNIT, room / (runtime.dtype.itemsize * (encoder + decoder + 2 * pieces)))


def count_weights(shape: ModelConfig, pieces: int) -> int:
    """Roughly the parameters of a model of this `shape` with a vocabulary of so many `pieces`. Only
    matrices count, since that is where the arithmetic is."""
    attention, feed_forward = 4 * shape.d_model**2, 2 * shape.d_model * shape.d_ff
    encoder = shape.encoder_layers * (attention + feed_forward)
    decoder = shape.decoder_layers * (2 * attention + feed_forward)
    return encoder + decoder + pieces * shape.d_model
