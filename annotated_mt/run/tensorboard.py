"""`metrics.jsonl` again, for TensorBoard."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from annotated_mt.extras import require


def require_tensorboard() -> Any:
    """TensorBoard's `SummaryWriter` class, or an error that says how to install it."""
    return require("torch.utils.tensorboard", "tensorboard").SummaryWriter


class Board:
    def __init__(self, folder: Path, resumed_from: int) -> None:
        # What an earlier attempt logged after its checkpoint is about to be done again.
        self.writer = require_tensorboard()(folder, purge_step=resumed_from + 1, flush_secs=10)

    def log(self, line: Mapping[str, Any]) -> None:
        """Plot each number of a line of `metrics.jsonl` at its step. Scores of averaged checkpoints
        get curves of their own."""
        prefix = "averaged/" if "averaged" in line else ""
        for name, value in line.items():
            if name != "step" and isinstance(value, int | float):
                self.writer.add_scalar(prefix + name, value, line["step"])

    def close(self) -> None:
        self.writer.close()
