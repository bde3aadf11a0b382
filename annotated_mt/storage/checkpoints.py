"""Checkpoints: one file each, with the weights, the optimisers' state and how far the run is."""

import re
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from annotated_mt.errors import DamagedFile, InputError
from annotated_mt.events import Report, Warn
from annotated_mt.storage.migrations import check_version
from annotated_mt.storage.weights import read_tensors, write_tensors

CHECKPOINT_VERSION = 4
WRITER = ThreadPoolExecutor(1, "amt-checkpoints")


@dataclass
class TrainingState:
    """How far a run has come. With the tensors, it is all that resuming needs."""

    step: int = 0
    epoch: int = 0
    batch: int = 0  # Batches done in this epoch.
    epochs: float = 0.0  # The two above as one number, less any batches that were skipped.
    target_tokens: int = 0
    setup_seconds: float = 0.0  # Starting up, preparing the data and compiling.
    train_seconds: float = 0.0
    valid_seconds: float = 0.0
    last_valid_seconds: float = 0.0
    skipped: int = 0  # Updates that were not finite.
    skipped_in_a_row: int = 0
    validated: list[int] = field(default_factory=list)  # The steps of the last few validations.
    best_bleu: float | None = None
    best_loss: float | None = None
    stale: int = 0  # Validations since either of those improved.
    cooled_from: int | None = None  # The step after which the cool-down began.
    budget: list[float] = field(default_factory=list)  # The budget in force.
    metrics_bytes: int = 0  # The length of metrics.jsonl.
    processes: int = 1  # At the start. An update keeps their batches, whoever resumes it.
    before: dict[str, Any] | None = None  # The validation scores before fine-tuning.
    base_lengths: list[int] = field(default_factory=list)  # The base's long and longest source.
    base_usages: list[dict[str, Any]] = field(default_factory=list)  # Its `Usage`s, as JSON.

    @property
    def seconds(self) -> float:
        """The seconds of training and validation so far, as in `metrics.jsonl`: without set-up."""
        return self.train_seconds + self.valid_seconds


class Checkpoint(NamedTuple):
    path: Path
    state: TrainingState
    weights: dict[str, Tensor]
    optimizer: dict[str, Tensor]


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.writing: Future[None] | None = None

    def path(self, step: int) -> Path:
        return self.folder / f"step-{step:08d}.safetensors"

    def steps(self) -> list[int]:
        """The steps that have a checkpoint, the earliest first."""
        names = (path.name for path in self.folder.glob("step-*"))
        matches = (re.fullmatch(r"step-(\d{8,})\.safetensors", name) for name in names)
        return sorted(int(match[1]) for match in matches if match)

    def save(
        self, state: TrainingState, weights: Mapping[str, Tensor], optimizer: Mapping[str, Tensor]
    ) -> None:
        """Copy the state and the tensors, and write them as a checkpoint in the background. If that
        fails, the next `wait` or `save` raises the error."""
        self.wait()
        tensors = {f"model.{name}": weight for name, weight in weights.items()} | dict(optimizer)
        tensors = {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}
        self.writing = WRITER.submit(self.write, deepcopy(state), tensors)

    def write(self, state: TrainingState, tensors: Mapping[str, Tensor]) -> None:
        """Write a checkpoint. Only once it is whole, delete those that nothing needs any more."""
        facts = {"format_version": CHECKPOINT_VERSION, "position": asdict(state)}
        write_tensors(self.path(state.step), tensors, facts)
        # The one before is a fallback; averaging and a larger budget need the others.
        self.keep_only({*self.steps()[-2:], *state.validated, state.cooled_from})

    def wait(self) -> None:
        """Wait until the last checkpoint is written, and raise any error that writing it met."""
        writing, self.writing = self.writing, None
        if writing:
            writing.result()

    def keep_only(self, steps: Collection[int | None]) -> None:
        """Delete every checkpoint but those of these steps. A None among them is ignored."""
        for step in self.steps():
            if step not in steps:
                self.path(step).unlink()

    def load(self, step: int) -> Checkpoint:
        """Read the checkpoint of a step. Raises `DamagedFile` if it is missing or damaged."""
        path = self.path(step)
        tensors, facts = read_tensors(path)
        check_version(facts, CHECKPOINT_VERSION, path)
        names = [name for name in tensors if name.startswith("model.")]
        weights = {name.removeprefix("model."): tensors.pop(name) for name in names}
        return Checkpoint(path, TrainingState(**facts["position"]), weights, tensors)

    def readable(self, steps: Collection[int], report: Report) -> Iterator[Checkpoint]:
        """Load the checkpoints of these `steps`, newest first. A damaged one gets a warning."""
        for step in sorted(steps, reverse=True):
            try:
                yield self.load(step)
            except DamagedFile as error:
                report(Warn(f"{error} Going on with the checkpoint before it."))

    def newest(self, report: Report) -> Checkpoint | None:
        """The newest checkpoint that is not damaged, or None if the run has saved none. Warns of
        each damaged one that it passes, and raises if all are damaged."""
        steps = self.steps()
        checkpoint = next(self.readable(steps, report), None)
        if steps and not checkpoint:
            raise InputError(
                f"Every checkpoint in {self.folder} is damaged, so this run can't go on. Restore "
                "one from a backup, or start again with another --out."
            )
        return checkpoint
