"""The rules for a model that is trained already. `recipe/` chooses what these leave open."""

from annotated_mt.config import Config
from annotated_mt.errors import InputError
from annotated_mt.host import host_memory
from annotated_mt.run.finetune.base import knows_directions
from annotated_mt.run.recipe.forecast import CorpusFacts, Resources, count_weights
from annotated_mt.run.recipe.rules import choose_settings, forecast_of
from annotated_mt.runtime import Runtime
from annotated_mt.storage.spec import ModelSpec

RELATIVE_RATE = 0.003  # It was chosen on t5-small.
LORA_RANK = 16
MOST_EPOCHS = 30  # Over the new pairs. A larger budget goes to replaying general ones.
TOTAL_ANCHOR = 1.0  # The sum over all steps of the share by which weights move back to the start.
VALIDATION_COST = 20  # Training tokens between validations, for each token that is validated.


def fine_tuning_settings(
    config: Config, base: ModelSpec, corpus: CorpusFacts, resources: Resources, can_replay: bool
) -> Config:
    """`config`, with a value for each setting that the user left open, for a run from `base`.

    So that the model does not forget what it knows, the run replays general pairs if it
    `can_replay`, and otherwise anchors the weights to their start.
    """
    if config.training.replay and not can_replay:
        raise InputError("training.replay has no pairs to replay. Name some with data.general.")
    config = with_optimizer(config, base, resources.runtime)
    _, steps, epochs = forecast_of(config, corpus, resources).pace()
    if config.training.relative_rate and not config.gives("training.warmup"):
        warmup = min(max(steps // 12, 1), 500)
        deadline = 1.5 / 12 if config.training.time else 0.0
        config = config.with_defaults(training={"warmup": warmup, "warmup_deadline": deadline})
    replay = min(max(1, round(epochs / MOST_EPOCHS)), 1000) if can_replay else 0
    config = config.with_defaults(training={"replay": float(replay)})
    if config.training.replay:  # Most pairs are then seen only once, so more dropout has no use.
        config = config.with_defaults(model={"dropout": base.shape.dropout})
    corpus = corpus._replace(pairs=corpus.pairs * (1 + config.training.replay))

    interval_is_open = not config.gives("validation.every")
    chosen = choose_settings(config, corpus, resources)
    batch, steps, _ = forecast_of(chosen, corpus, resources).pace()
    anchor = 0.0
    if knows_directions(base, config.data) and not (config.training.replay or config.training.lora):
        anchor = min(TOTAL_ANCHOR / (steps / 2), 0.05)  # The mean rate is half the peak.
    chosen = chosen.with_defaults(training={"anchor": float(f"{anchor:.2g}")})
    if interval_is_open:  # A large model is slow to validate.
        fewest = round(VALIDATION_COST * corpus.valid_pairs * corpus.mean_target_tokens / batch)
        chosen = chosen.update(validation={"every": max(chosen.validation.every, fewest)})
    return chosen


def with_optimizer(config: Config, base: ModelSpec, runtime: Runtime) -> Config:
    """`config`, with defaults for fine-tuning `base`: which weights are trained, by which
    optimiser, at which rate and with what regularisation. What the user has set stays."""
    lora_rank = 0 if fits_whole(base, runtime) else LORA_RANK
    config = config.with_defaults(training={"lora": lora_rank})
    if base.family or config.training.lora:
        # One family's weights are ten times the size of another's, so only a relative rate suits
        # all. At these widths, Muon would cost a small batch as much as the batch itself.
        config = config.with_defaults(training={"optimizer": "adam", "weight_decay": 0.0})
        is_adam = config.training.optimizer == "adam"
        config = config.with_defaults(training={"relative_rate": is_adam})
    if config.training.relative_rate:
        config = config.with_defaults(training={"learning_rate": RELATIVE_RATE})
    if base.family:  # A public model copies markers already, and so needs no augmentation.
        config = config.with_defaults(
            training={"augmentation": 0.0}, model={"dropout": base.shape.dropout}
        )
    knows_the_pieces = bool(base.family) and knows_directions(base, config.data)
    is_light = config.training.lora > 0 and not config.tokenizer.extend
    config = config.with_defaults(training={"keep_pieces": knows_the_pieces or is_light})
    if base.family in ("T5", "MT5"):
        # T5 was trained without label smoothing. With it, a short run would spend its steps on
        # flattening the model's probabilities rather than on the new text.
        config = config.with_defaults(training={"label_smoothing": 0.0})
    return config


def fits_whole(base: ModelSpec, runtime: Runtime) -> bool:
    """Whether there is memory to train all the base's weights, without LoRA.

    With its gradient, Adam's two means, its anchor and a copy to validate, a weight takes 24 bytes.
    The host needs 32 more while it writes a checkpoint.
    """
    weights = count_weights(base.shape, len(base.vocabularies.target))
    on_host = 32 + (24 if runtime.device.type == "cpu" else 0)
    return 24 * weights < 0.7 * runtime.memory() and on_host * weights < 0.8 * host_memory()
