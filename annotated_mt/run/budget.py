"""How long a run may go on."""

from typing import NamedTuple

from annotated_mt.config import TrainingConfig


class Budget(NamedTuple):
    """0 means no limit. Of several limits, the first that is reached ends the run."""

    seconds: float
    steps: int
    epochs: int

    @classmethod
    def of(cls, config: TrainingConfig) -> "Budget":
        return cls(config.time, config.steps, config.epochs)

    def spent(self, seconds: float, steps: int, epochs: float) -> float:
        """The share of the budget that this much work uses up. With no limit, 0."""
        work = zip((seconds, steps, epochs), self, strict=True)
        return max((used / limit for used, limit in work if limit), default=0.0)
