"""How long a run may go on."""

from time import monotonic
from typing import NamedTuple

from annotated_mt.config import TrainingConfig

# Training gets at least this share of a budget in time, even if that makes the run late.
LEAST_TRAINING_SHARE = 1 / 3


class Budget(NamedTuple):
    """0 means no limit. Of several limits, the first that is reached ends the run."""

    seconds: float
    steps: int
    epochs: int

    @classmethod
    def of(cls, config: TrainingConfig) -> "Budget":
        return cls(config.time, config.steps, config.epochs)

    def less(self, overhead: float) -> "Budget":
        """The budget that is left for training, if `overhead` seconds go to other work. Training
        keeps a least share of the time, and limits in steps or epochs do not change."""
        seconds = max(self.seconds - overhead, LEAST_TRAINING_SHARE * self.seconds)
        return self._replace(seconds=seconds if self.seconds else 0)

    def spent(self, seconds: float, steps: int, epochs: float) -> float:
        """The share of the budget that this much work uses up. With no limit, 0."""
        work = zip((seconds, steps, epochs), self, strict=True)
        return max((used / limit for used, limit in work if limit), default=0.0)


class Stopwatch:
    """The time that the user waits. It starts with the command, and each part of the run takes
    a lap from it, so that no second is counted twice or left out."""

    def __init__(self) -> None:
        self.lap_began = monotonic()

    def elapsed(self) -> float:
        """The seconds of the lap so far."""
        return monotonic() - self.lap_began

    def lap(self) -> float:
        """End the lap, and return its seconds."""
        began, self.lap_began = self.lap_began, monotonic()
        return self.lap_began - began

    def leave_out(self, seconds: float) -> None:
        """Take from this lap some seconds that have been counted elsewhere."""
        self.lap_began += seconds
