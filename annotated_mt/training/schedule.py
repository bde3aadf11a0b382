"""The learning rate at each update (section 5.3).

To add a schedule, add a line to `SCHEDULES`. `training.schedule` then takes its name.
"""

from collections.abc import Callable

from annotated_mt.config import TrainingConfig


def noam_rate(step: int, d_model: int, warmup: int) -> float:
    """The schedule of equation 3. Steps count from 1.

        rate = d_model^-0.5 * min(step^-0.5, step * warmup^-1.5)

    It rises linearly for `warmup` steps, while the optimiser's estimates are still poor,
    and then falls with the inverse square root of the step.
    """
    return d_model**-0.5 * min(step**-0.5, step * warmup**-1.5)


# Each gives a share of the peak rate: from the step, the warm-up, and the share of the budget
# that was spent before this step.
SCHEDULES: dict[str, Callable[[int, int, float], float]] = {
    "noam": lambda step, warmup, _: noam_rate(step, 1, warmup) / noam_rate(warmup, 1, warmup),
    "constant": lambda step, warmup, _: min(1.0, step / warmup),
}


def cooldown_factor(progress: float, cooldown: float) -> float:
    """1 until the last `cooldown` share of the budget, and then a straight line to 0.

    Small last steps settle the noise that large ones leave in the weights. The paper
    averages checkpoints instead; `training.cooldown = 0` restores that.
    """
    return min(1.0, max(0.0, 1 - progress) / cooldown) if cooldown else 1.0


def learning_rate(step: int, progress: float, config: TrainingConfig) -> float:
    """The schedule, scaled to peak at `config.learning_rate`, times the cool-down."""
    if config.warmup_deadline:  # A run that is slower than planned catches up.
        step = max(step, round(config.warmup * min(progress / config.warmup_deadline, 1.0)))
    share = SCHEDULES[config.schedule](step, config.warmup, progress)
    return config.learning_rate * share * cooldown_factor(progress, config.cooldown)
