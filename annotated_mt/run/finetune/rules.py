"""The rules for a model that is trained already. `recipe.py` chooses what these leave open."""

from annotated_mt.config import Config
from annotated_mt.errors import InputError
from annotated_mt.run.finetune.base import is_same_pair
from annotated_mt.run.recipe.rules import CorpusFacts, Forecast, choose_settings, count_weights
from annotated_mt.runtime import Runtime, host_memory
from annotated_mt.storage.spec import ModelSpec

RELATIVE_RATE, LORA_RANK = 0.003, 16
MOST_PASSES = 30  # Over the new pairs. A larger budget goes to replaying.
TOTAL_PULL = 1.0  # The sum over all steps of the share by which the anchor pulls.
VALIDATION_COST = 20  # Training tokens between validations, for each token that is validated.


def fine_tuning_settings(
    config: Config,
    base: ModelSpec,
    corpus: CorpusFacts,
    runtime: Runtime,
    world_size: int,
    can_replay: bool,
) -> Config:
    if config.training.replay and not can_replay:
        raise InputError("training.replay has no pairs to replay. Name some with data.general.")
    config = with_optimizer(config, base, runtime)
    _, steps, passes = Forecast(config, corpus, runtime, world_size).pace(cost=1)
    if config.training.relative_rate:
        config = config.with_defaults(training={"warmup": min(max(steps // 12, 1), 500)})
    replay = min(max(1, round(passes / MOST_PASSES)), 1000) if can_replay else 0
    config = config.with_defaults(training={"replay": float(replay)})
    if config.training.replay:  # Most pairs are then fresh, and it is used to this much noise.
        config = config.with_defaults(model={"dropout": base.shape.dropout})
    corpus = corpus._replace(pairs=corpus.pairs * (1 + config.training.replay))

    asked, config = config, choose_settings(config, corpus, runtime, world_size)
    batch, steps, _ = Forecast(config, corpus, runtime, world_size).pace(cost=1)
    # With nothing to replay, a model is kept from forgetting by staying near its weights.
    is_exposed = is_same_pair(config, base) and not (config.training.replay or config.training.lora)
    anchor = min(TOTAL_PULL / (steps / 2), 0.05) if is_exposed else 0.0  # The mean rate is half.
    config = config.with_defaults(training={"anchor": float(f"{anchor:.2g}")})
    if not asked.gives("validation.every"):  # A large model is slow to validate.
        worth = VALIDATION_COST * corpus.valid_pairs * corpus.target_tokens / batch
        config = config.update(validation={"every": max(config.validation.every, round(worth))})
    return config


def with_optimizer(config: Config, base: ModelSpec, runtime: Runtime) -> Config:
    config = config.with_defaults(training={"lora": 0 if fits_whole(base, runtime) else LORA_RANK})
    if base.family or config.training.lora:
        # One family's weights are ten times the size of another's, so only a relative rate suits
        # all. At these widths, Muon would cost a small batch as much as the batch itself.
        config = config.with_defaults(training={"optimizer": "adam", "weight_decay": 0.0})
        config = config.with_defaults(
            training={"relative_rate": config.training.optimizer == "adam"}
        )
    if config.training.relative_rate:
        config = config.with_defaults(training={"learning_rate": RELATIVE_RATE})
    if base.family:  # It can copy already.
        config = config.with_defaults(
            training={"augmentation": 0.0}, model={"dropout": base.shape.dropout}
        )
    knows_the_pieces = bool(base.family) and is_same_pair(config, base)
    keeps = knows_the_pieces or (config.training.lora > 0 and not config.tokenizer.extend)
    config = config.with_defaults(training={"keep_pieces": keeps})
    if base.family in ("T5", "MT5"):  # It would spend its few steps on learning to be unsure.
        config = config.with_defaults(training={"label_smoothing": 0.0})
    return config


def fits_whole(base: ModelSpec, runtime: Runtime) -> bool:
    """A weight has a gradient, two means, an anchor and a copy to validate: 24 bytes. The host
    needs 32 more while it writes a checkpoint."""
    weights = count_weights(base.shape, len(base.vocabularies.target))
    on_host = 32 + (24 if runtime.device.type == "cpu" else 0)
    return 24 * weights < 0.7 * runtime.memory() and on_host * weights < 0.8 * host_memory()
