"""The lines of `metrics.jsonl`."""

import math
from typing import Any

import torch
from torch import Tensor

from annotated_mt.config import Config
from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn
from annotated_mt.run.diagnoses import diagnose
from annotated_mt.run.tensorboard import Board
from annotated_mt.storage.checkpoints import TrainingState
from annotated_mt.storage.run_folder import RunFolder


class Metrics:
    """Results stay on the device until `flush`, so that the loop rarely has to wait for it."""

    def __init__(
        self, run: RunFolder | None, state: TrainingState, config: Config, report: Report
    ) -> None:
        """With no `run`, it counts but writes nothing, as on every rank but 0."""
        self.run, self.state, self.report = run, state, report
        self.config, self.diagnosed = config, set[str]()
        wanted = config.training.tensorboard
        self.board = Board(run.path / "tensorboard", state.step) if wanted and run else None
        self.pending: list[tuple[Tensor, int, float]] = []
        self.flushed_at = state.train_seconds
        self.status = ""

    def add(self, result: Tensor, tokens: int, rate: float) -> None:
        """Keep an update's [loss, gradient norm] for the next line."""
        self.pending.append((result, tokens, rate))

    def flush(self) -> None:
        """Write one line for the updates since the last, and count those that were skipped."""
        if not self.pending:
            return
        results, tokens, rates = zip(*self.pending, strict=True)
        state, self.pending = self.state, []
        loss_sum, counted = 0.0, 0
        norms = []
        for (loss, norm), count in zip(torch.stack(results).tolist(), tokens, strict=True):
            if math.isfinite(loss) and math.isfinite(norm):
                loss_sum, counted = loss_sum + loss * count, counted + count
                norms.append(norm)
                state.skipped_in_a_row = 0
            else:
                if not state.skipped:
                    self.report(Warn(SKIPPED))
                state.skipped += 1
                state.skipped_in_a_row += 1
        speed = sum(tokens) / max(state.train_seconds - self.flushed_at, 1e-9)
        self.flushed_at = state.train_seconds
        mean = loss_sum / counted if counted else None
        self.status = f"loss {math.nan if mean is None else mean:.2f}, {speed:,.0f} tokens/s"
        self.record(
            loss=mean,
            grad_norm=max(norms, default=None),
            learning_rate=rates[-1],
            tokens_per_second=speed,
            skipped=state.skipped,
        )

    def record(self, **values: Any) -> None:
        """Write a line with these values, and with where the run stands."""
        state = self.state
        where = {"step": state.step, "epoch": state.epochs, "seconds": state.seconds}
        line = where | {"target_tokens": state.target_tokens} | values
        if self.run:
            self.run.log(line)
        if self.board:
            self.board.log(line)

    def diagnose(self, finished: bool) -> dict[str, str]:
        """What is wrong with the run now. The user hears of each fault once."""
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


SKIPPED = (
    "An update was not finite, and was skipped. A few do no harm, and fp16 needs some to find "
    "its loss scale. metrics.jsonl counts them."
)
