"""The rules that choose each setting that the user has left open. `docs/training.md` lists them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from annotated_mt.config import AUTO_KEYS, KEYS, Config, ModelConfig
from annotated_mt.data.cleaning import weighted_length
from annotated_mt.data.pair import Pair
from annotated_mt.languages import are_two_languages
from annotated_mt.run.budget import Budget
from annotated_mt.runtime import Runtime
from annotated_mt.settings import Settings, make_config
from annotated_mt.training.schedule import noam_rate


class Size(NamedTuple):
    d_model: int
    d_ff: int
    heads: int
    encoder_layers: int
    decoder_layers: int
    vocab_size: int
    min_pairs: int  # With less data than this, the size below does as well.


SIZES = (
    Size(128, 384, 4, 3, 2, 4000, 0),
    Size(160, 320, 4, 4, 3, 5000, 20_000),
    Size(256, 1024, 4, 3, 3, 8000, 50_000),
    Size(512, 2048, 8, 6, 3, 16000, 500_000),
    Size(512, 2048, 8, 6, 6, 32000, 2_000_000),
)
TOKENS_PER_PARAMETER = 3  # A size is chosen only if the budget can feed it this many.
OPEN_ENDED_EPOCHS, OPEN_ENDED_SECONDS = 20, 8 * 3600  # What we plan for, given no budget.
MANY_PASSES, RDROP_PASSES = 25, 45  # Epochs from which overfitting is worth spending time on.
TOTAL_DECAY = 6  # Over so many passes, the best sum of rate * weight decay over all steps.


class CorpusFacts(NamedTuple):
    pairs: float  # In an epoch.
    source_tokens: float  # In a pair, estimated at four characters each.
    target_tokens: float
    alphabet: int

    @classmethod
    def of(cls, pairs: float, sample: Sequence[Pair]) -> "CorpusFacts":
        sample = sample[:: 1 + len(sample) // 30_000]
        sides = [pair.source for pair in sample], [pair.target for pair in sample]
        source, target = (1 + sum(map(weighted_length, side)) / len(side) / 4 for side in sides)
        return cls(pairs, source, target, len(set("".join(sides[0] + sides[1]))))


def choose_settings(
    given: Mapping[str, Any], corpus: CorpusFacts, runtime: Runtime, processes: int = 1
) -> Settings:
    """A value for each automatic key that is not `given`. Later rules follow earlier values."""
    settings = dict(given)
    asked = make_config(given)
    training = asked.training
    budget, epoch_tokens = Budget.of(training), corpus.pairs * corpus.target_tokens
    plan = budget if any(budget) else Budget(OPEN_ENDED_SECONDS, 0, OPEN_ENDED_EPOCHS)
    on_cpu, batches = runtime.device.type == "cpu", training.accumulate * processes

    def largest_batch(shape: Size | ModelConfig, pieces: int) -> int:
        most = 4096 if on_cpu else min(32768, max(2048, epoch_tokens / 50 / batches))
        copies = 2 if settings.get("training.rdrop") else 1
        return max(int(min(most, fitting_tokens(shape, pieces, runtime) / copies)) // 256, 1) * 256

    def planned_tokens(shape: Size | ModelConfig, pieces: int, cost: float = 1) -> float:
        batch = settings.get("training.batch_tokens") or largest_batch(shape, pieces)
        # A weight costs 2 operations forward and 4 backward, for each token.
        seconds = cost * batch * 6 * count_weights(shape, pieces) / runtime.nominal_flops()
        layers = shape.encoder_layers + shape.decoder_layers
        rate = processes * batch / max(seconds, runtime.nominal_step_seconds(layers))
        limits = plan.seconds * rate, plan.steps * batch * batches, plan.epochs * epoch_tokens
        return min(limit for limit in limits if limit)

    # The largest size that both the corpus and the budget can feed.
    size = SIZES[0]
    for larger in SIZES[1:]:
        weights = count_weights(larger, larger.vocab_size)
        fed = planned_tokens(larger, larger.vocab_size) >= TOKENS_PER_PARAMETER * weights
        fits = fitting_tokens(larger, larger.vocab_size, runtime) >= 2048
        size = larger if fed and fits and corpus.pairs >= larger.min_pairs else size
    d_model = settings.setdefault("model.d_model", size.d_model)
    settings.setdefault("model.d_ff", d_model * size.d_ff // size.d_model)
    for name in ("heads", "encoder_layers", "decoder_layers"):
        settings.setdefault(f"model.{name}", getattr(size, name))

    # A piece needs examples to be learned from, and a large alphabet needs room of its own.
    pieces = min(size.vocab_size, max(500, 100 * round(epoch_tokens / 5000)))
    pieces = settings.setdefault("tokenizer.vocab_size", pieces + corpus.alphabet // 500 * 500)

    model = make_config(settings).model

    def pace(cost: float) -> tuple[int, int, float]:
        """The batch, and the steps and epochs that the budget then allows."""
        tokens = planned_tokens(model, pieces, cost)
        if on_cpu:  # Short runs gain from many small updates, and long ones from steady ones.
            batch = max(256 * round(math.sqrt(tokens) / processes / 256), 512)
        else:  # With less than this, a GPU would wait for Python.
            layers = model.encoder_layers + model.decoder_layers
            operations = runtime.nominal_step_seconds(layers) * runtime.nominal_flops()
            busy = operations / (6 * count_weights(model, pieces))
            batch = 256 * math.ceil(max(math.sqrt(tokens) / processes, busy) / 256)
        batch = settings.get("training.batch_tokens") or min(batch, largest_batch(model, pieces))
        update = min(batch * batches, epoch_tokens)
        steps = min(max(1, round(tokens / update)), budget.steps or 2**63)
        return batch, steps, round(steps * update / epoch_tokens, 1)

    *_, passes = pace(cost=1)
    # Fine-tuning is left out: decay and a second direction would undo what the model knows.
    crowded = passes >= MANY_PASSES and not training.init
    settings = against_overfitting(asked, passes, crowded) | settings
    # R-Drop's two passes, over two thirds of the time, leave two thirds of the tokens.
    batch, steps, epochs = pace(cost=1.5 if settings["training.rdrop"] else 1)
    settings.setdefault("training.batch_tokens", batch)

    warmup = steps // (6 if training.optimizer == "muon" else 3)
    warmup = settings.setdefault("training.warmup", min(max(warmup, 1), 4000))
    # A trained model has more to lose from large steps than a fresh one.
    rate = peak_rate(model, training.optimizer, warmup)
    rate = settings.setdefault("training.learning_rate", rate / 2 if training.init else rate)
    decay = TOTAL_DECAY / (steps * rate / 2) if crowded else 0  # The mean rate is about half.
    settings.setdefault("training.weight_decay", round(min(max(decay, 0.2), 0.7), 2))

    # On a CPU, whole matrices of this width would cost Muon a sixth of each step.
    settings.setdefault("training.muon_blocks", 2 if on_cpu and d_model >= 256 else 1)

    cooldown = settings.setdefault("training.cooldown", 0.5 if any(budget) else 0.0)
    validations = min(max(4, epochs / 2), 8) if any(budget) else epochs
    every = 50 * math.ceil(steps / max(validations, 1) / 50)
    settings.setdefault("validation.every", min(max(every, 100), 2000))
    settings.setdefault("validation.patience", 0 if any(budget) else 5)
    settings.setdefault("validation.average", 1 if cooldown else 5)
    ratio = max(1.0, corpus.target_tokens / corpus.source_tokens)
    settings.setdefault("decoding.max_length_ratio", round(1.5 * ratio, 1))
    return {name: settings[name] for name in KEYS if name in AUTO_KEYS and name not in given}


def against_overfitting(asked: Config, passes: float, crowded: bool) -> Settings:
    """The more often the corpus is seen, the more the model must be kept from memorising it."""
    dropout = 0.0 if passes < 5 else 0.1 if passes < 15 else 0.2 if passes < 40 else 0.3
    if crowded and passes < 100:  # The other measures take over part of dropout's work.
        dropout = 0.15
    reversible = asked.tokenizer.is_joint and are_two_languages(asked.data.src, asked.data.tgt)
    doubles = crowded and passes >= RDROP_PASSES and asked.model.dropout > 0
    return {
        "model.dropout": dropout,
        "training.two_way_epochs": int(passes / 3) if crowded and reversible else 0,
        "training.rdrop": 2.0 if doubles else 0.0,
    }


def peak_rate(model: ModelConfig, optimizer: str, warmup: int) -> float:
    """Like the paper's, it is lower for a wider model and for a longer warm-up."""
    # At Muon's rates, Adam learns the target language and is slow to look at the source.
    factor, warmup = (1.6, max(warmup, 200)) if optimizer == "muon" else (1.0, max(warmup, 2000))
    factor *= 1.0 if model.norm == "pre" else 0.5
    return float(f"{factor * noam_rate(warmup, model.d_model, warmup):.2g}")


def fitting_tokens(shape: Size | ModelConfig, vocabulary: int, runtime: Runtime) -> float:
    """The batch that fills about 70% of the device. If it is wrong, batches get split."""
    kept = 20 * count_weights(shape, vocabulary)  # With gradients and the optimisers' state.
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
