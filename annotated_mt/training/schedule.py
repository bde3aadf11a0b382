"""The learning rate at each update."""

from annotated_mt.config import TrainingConfig


def noam_rate(step: int, d_model: int, warmup: int) -> float:
    """The schedule of section 5.3, equation 3. Steps count from 1.

        rate = d_model^-0.5 * min(step^-0.5, step * warmup^-1.5)

    A straight climb to a peak at `warmup`, and then a slow decline.
    """
    return d_model**-0.5 * min(step**-0.5, step * warmup**-1.5)


def cooldown_factor(progress: float, cooldown: float) -> float:
    """1 until the last `cooldown` share of the budget, and then a straight line to 0.

    Small last steps settle the noise that large ones leave in the weights. The paper
    averages checkpoints instead; `training.cooldown = 0` restores that.
    """
    return min(1.0, max(0.0, 1 - progress) / cooldown) if cooldown else 1.0


def learning_rate(step: int, progress: float, config: TrainingConfig) -> float:
    """Noam's curve, scaled to peak at `config.learning_rate`, times the cool-down.

    `progress` is the share of the budget that was spent before this step.
    """
    noam = noam_rate(step, 1, config.warmup) / noam_rate(config.warmup, 1, config.warmup)
    return config.learning_rate * noam * cooldown_factor(progress, config.cooldown)
