"""The lines of `metrics.jsonl`."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from annotated_mt.config import Config
from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn
from annotated_mt.run.diagnoses import diagnose
from annotated_mt.run.tensorboard import Board
from annotated_mt.storage.checkpoints import TrainingState
from annotated_mt.storage.run_folder import RunFolder

SKIPPED = (
    "An update was not finite, and was skipped. A few do no harm, and fp16 needs some to find "
    "its loss scale. metrics.jsonl counts them."
)


class PendingUpdate(NamedTuple):
    """An update that is not yet in any line of the log."""

    result: Tensor  # [loss, gradient norm], still on the device.
    tokens: int
    rate: float


class Metrics:
    """A run's log. Results stay on the device until `flush`, so the loop rarely waits for it."""

    def __init__(
        self, run: RunFolder | None, state: TrainingState, config: Config, report: Report
    ) -> None:
        """Start a log in the `run` folder. With none, as on every rank but 0, we still count the
        skipped updates in `state`, but write nothing."""
        self.run, self.state, self.config, self.report = run, state, config, report
        self.board: Board | None = None
        if run and config.training.tensorboard:
            self.board = Board(run.path / "tensorboard", state.step)
        self.pending: list[PendingUpdate] = []
        self.flushed_at = state.train_seconds
        self.diagnosed: set[str] = set()  # The faults that the user has been warned of.
        self.status = ""  # The latest loss and speed, for the progress bar.

    def add(self, result: Tensor, tokens: int, rate: float) -> None:
        """Keep an update's [loss, gradient norm], target tokens and rate for the next line."""
        self.pending.append(PendingUpdate(result, tokens, rate))

    def flush(self) -> None:
        """Log one line for the updates since the last, with their mean loss and their speed.

        This waits for the device. Updates that were not finite are counted as skipped, and are
        left out of the mean.
        """
        if not self.pending:
            return
        updates, self.pending = self.pending, []
        results = torch.stack([update.result for update in updates]).tolist()
        loss_sum = 0.0
        finite_tokens = 0
        norms = []
        for update, (loss, norm) in zip(updates, results, strict=True):
            if math.isfinite(loss) and math.isfinite(norm):
                loss_sum += loss * update.tokens
                finite_tokens += update.tokens
                norms.append(norm)
                self.state.skipped_in_a_row = 0
            else:
                self.count_skipped_update()
        seconds = max(self.state.train_seconds - self.flushed_at, 1e-9)
        speed = sum(update.tokens for update in updates) / seconds
        self.flushed_at = self.state.train_seconds
        mean_loss = loss_sum / finite_tokens if finite_tokens else None
        shown_loss = math.nan if mean_loss is None else mean_loss
        self.status = f"loss {shown_loss:.2f}, {speed:,.0f} tokens/s"
        self.record(
            loss=mean_loss,
            grad_norm=max(norms, default=None),
            learning_rate=updates[-1].rate,
            tokens_per_second=speed,
            skipped=self.state.skipped,
        )

    def count_skipped_update(self) -> None:
        """Count an update that was not finite, and warn if it is the run's first."""
        if not self.state.skipped:
            self.report(Warn(SKIPPED))
        self.state.skipped += 1
        self.state.skipped_in_a_row += 1

    def record(self, **values: Any) -> None:
        """Log a line with these values and the run's step, epoch, seconds and tokens so far. It
        goes to `metrics.jsonl`, and to TensorBoard if that is on."""
        state = self.state
        where = {"step": state.step, "epoch": state.epochs, "seconds": state.seconds}
        line = where | {"target_tokens": state.target_tokens} | values
        if self.run:
            self.run.log(line)
        if self.board:
            self.board.log(line)

    def diagnose(self, finished: bool) -> dict[str, str]:
        """Read the log for faults such as divergence or overfitting, and return a message for each
        by its name. The user is warned of each fault the first time that it is found."""
        try:
            lines = self.run.read_metrics() if self.run else []
            faults = diagnose(lines, self.config.training, self.config.model.dropout, finished)
        except InputError as error:  # A damaged log is no reason to stop training.
            faults = {"damaged_metrics": str(error)}
        for name, text in faults.items():
            if name not in self.diagnosed:
                self.diagnosed.add(name)
                self.report(Warn(text))
        return faults

    def close(self) -> None:
        if self.board:
            self.board.close()
