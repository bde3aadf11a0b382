"""The twin of `train_step` for packed batches: compiled, recorded as CUDA graphs, or both.

One program for each shape of batch adds its gradient to a buffer, and one more clips that and
steps. Between the two, the processes add up their buffers. Each program is checked against the
plain code before it is trusted. If compiling fails we try graphs alone, and if those fail too,
the plain code takes over.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import copy
from time import monotonic
from typing import Any, NamedTuple

import torch
from torch import Tensor

from annotated_mt.batching.packing import PackedBatch
from annotated_mt.config import TrainingConfig
from annotated_mt.events import Note, Report, Warn
from annotated_mt.kernels import twins
from annotated_mt.kernels.dropout import adjustable_dropout
from annotated_mt.kernels.graphs import Recorder, can_record
from annotated_mt.model.transformer import Transformer
from annotated_mt.runtime import Runtime, explain_memory_errors, random_state, set_random_state
from annotated_mt.training.distributed import ALONE, World
from annotated_mt.training.loop import train_step
from annotated_mt.training.updater import Updater

# A fresh sublayer's output is zero, so most gradients are zero too until after the first update.
CHECKED_UPDATES = 3
Program = Callable[..., Any]


class StepMode(NamedTuple):
    name: str
    compiles: bool
    records: bool


COMPILED_GRAPHS = StepMode("compiled CUDA graphs", compiles=True, records=True)
COMPILED = StepMode("the compiled step", compiles=True, records=False)
GRAPHS = StepMode("CUDA graphs alone", compiles=False, records=True)
PLAIN = StepMode("the plain step", compiles=False, records=False)


def step_modes(config: TrainingConfig, runtime: Runtime) -> list[StepMode]:
    """The ways to run a step that the settings allow, from the fastest to the plain one."""
    # Checkpointed activations are for a shortage of memory, which a graph would make worse.
    if not config.packing or config.checkpoint_activations or not twins.ENABLED:
        return [PLAIN]
    if config.cuda_graphs and can_record(runtime.device):
        return [COMPILED_GRAPHS, GRAPHS, PLAIN] if config.compile else [GRAPHS, PLAIN]
    return [COMPILED, PLAIN] if config.compile else [PLAIN]


def new_updater(
    model: Transformer,
    config: TrainingConfig,
    runtime: Runtime,
    report: Report,
    world: World = ALONE,
) -> Updater:
    """The fastest kind of updater that the settings allow, starting from rank 0's weights."""
    world.share_weights(model)
    kind = Updater if step_modes(config, runtime) == [PLAIN] else FastUpdater
    with explain_memory_errors("The optimiser does not fit in memory. Choose a smaller model."):
        return kind(model, config, runtime, report, world)


class FastUpdater(Updater):
    def __init__(
        self,
        model: Transformer,
        config: TrainingConfig,
        runtime: Runtime,
        report: Report,
        world: World = ALONE,
    ) -> None:
        # We compile whole steps, so the base class must not compile layer by layer.
        super().__init__(model, config.model_copy(update={"compile": False}), runtime, report)
        twins.check_twins()
        self.world = world
        self.group = world.device_group(runtime) if world.size > 1 else None
        self.modes = step_modes(config, runtime)  # The first is in use, and the rest are fallbacks.
        self.recorder: Recorder | None = None
        self.gradient_programs: dict[Any, Program] = {}  # By the use of R-Drop, and the shapes.
        self.optimizer_program: Program | None = None
        self.updates = 0

        # One buffer holds all gradients and then the loss, so that one exchange adds them all up.
        self.weights = list(self.optimizer.weights.values())
        sizes = [-weight.numel() % 8 + weight.numel() for weight in self.weights]  # Kept aligned.
        self.sums = self.weights[0].new_zeros(sum(sizes) + 1)
        *parts, self.loss = self.sums.split([*sizes, 1])
        self.gradients = [
            part.narrow(0, 0, weight.numel()).view_as(weight)
            for part, weight in zip(parts, self.weights, strict=True)
        ]
        self.attach_gradients()
        # What changes from step to step must be in tensors, where a recorded program finds it.
        self.rate = self.loss.new_ones(())
        self.token_share = self.loss.new_ones(())
        self.dropout_factor = self.loss.new_ones(())
        self.result = self.loss.new_zeros(2)

    @property
    def mode(self) -> StepMode:
        return self.modes[0]

    def attach_gradients(self) -> None:
        """The optimiser reads `weight.grad`, which must be the weight's part of our buffer."""
        for weight, gradient in zip(self.weights, self.gradients, strict=True):
            weight.grad = gradient

    def step(self, batches: Sequence[Any], tokens: float, rate: float) -> Tensor:
        if self.mode == PLAIN and not self.group:
            return super().step(batches, tokens, rate)
        self.sums.zero_()
        self.rate.fill_(rate)
        self.token_share.fill_(1 / tokens)
        for batch in batches:
            self.add_gradient(batch, tokens)
        if self.group:
            # Another process may be compiling. The hosts wait for it here, so NCCL does not.
            self.world.all_reduce_max([0])
            torch.distributed.all_reduce(self.sums, group=self.group)
        if not self.updates:
            self.agree_on_optimizer()
        self.updates += 1
        if not self.optimizer_program:
            return self.optimizer.step(self.loss.sum(), rate)
        self.optimizer_program()
        return self.result.clone()

    def add_gradient(self, batch: PackedBatch, tokens: float) -> None:
        """Add the batch's loss and gradient to the buffer, by the program for its shape."""
        inputs = list(map(self.runtime.send, batch.arrays()))
        key = self.objective.with_rdrop, *(tensor.shape for tensor in inputs)
        if key not in self.gradient_programs or self.updates < CHECKED_UPDATES:
            self.with_fallbacks(lambda: self.prepare_gradient(key, batch, inputs, tokens))
        if self.mode == PLAIN:
            loss, gradients, _ = self.plain_gradient(batch, tokens)
            torch._foreach_add_(self.gradients, gradients)
            self.loss.add_(loss)
        else:
            self.gradient_programs[key](*inputs)

    def accumulate(self, objective: Program, *inputs: Tensor) -> None:
        """What a gradient program does, and what is recorded to make one."""
        loss = objective(*inputs) * self.token_share
        gradients = torch.autograd.grad(self.optimizer.scaled(loss), self.weights)
        torch._foreach_add_(self.gradients, gradients)
        self.loss.add_(loss.detach())

    def prepare_gradient(
        self, key: Any, batch: PackedBatch, inputs: list[Tensor], tokens: float
    ) -> None:
        """Make the program for this shape if there is none, and check it against `train_step`.
        The two would draw different dropout masks, so they are compared without any."""
        if key not in self.gradient_programs:
            objective = self.compiled(self.objective.packed)

            def work(*inputs: Tensor) -> None:
                with adjustable_dropout(self.model, self.dropout_factor), self.compiler_limits():
                    self.accumulate(objective, *inputs)

            with self.undone([self.sums]):
                self.gradient_programs[key] = self.recorded(work, inputs)

        with self.undone([self.sums, self.dropout_factor]):
            self.sums.zero_()
            self.dropout_factor.zero_()
            self.gradient_programs[key](*inputs)
            loss, gradients = self.loss.clone(), [gradient.clone() for gradient in self.gradients]
            try:
                self.model.eval()
                plain_loss, plain_gradients, rate = self.plain_gradient(batch, tokens)
            finally:
                self.model.train()
        if rate != 1.0:
            raise ArithmeticError("train_step changes the rate")
        self.compare("loss", [loss], [plain_loss], self.tolerance / 5)
        self.compare("gradient", gradients, plain_gradients, self.tolerance)

    def plain_gradient(self, batch: Any, tokens: float) -> tuple[Tensor, list[Tensor], float]:
        """The loss, the gradients and the rate that `train_step` hands its optimiser, if it is
        given a rate of 1. A stand-in for the optimiser leaves the weights as they are."""
        stand_in: Any = copy(self.optimizer)
        stand_in.step = lambda loss, rate: (loss, rate)
        try:
            loss, rate = train_step(self.objective, stand_in, [batch], tokens, rate=1.0)
            gradients = [weight.grad for weight in self.weights if weight.grad is not None]
            return loss, gradients, float(rate)
        finally:
            self.attach_gradients()

    def agree_on_optimizer(self) -> None:
        """Make the optimiser's program. All processes must round their updates alike, or their
        weights would drift apart. So all take the slowest mode that any of them needs."""
        while True:
            self.with_fallbacks(self.prepare_optimizer)
            modes_left = self.world.gather(len(self.modes))
            if min(modes_left) == max(modes_left):
                return
            while len(self.modes) > min(modes_left):
                self.fall_back("it failed in another process")

    def prepare_optimizer(self) -> None:
        """Make the program that clips and steps, and check how it changes the weights."""
        if self.optimizer_program:
            return
        weights = [weight.detach() for weight in self.weights]
        changed = [*weights, self.sums, self.rate, *self.optimizer.tensors().values()]

        def step_by(apply: Program) -> Program:
            return lambda: self.result.copy_(apply(self.loss.sum(), self.rate))

        def changes_by(program: Program) -> list[Tensor]:
            with self.undone(changed) as before:
                self.rate.fill_(1.0)  # The first rates are so small that rounding would hide them.
                program()
                return [new - old for new, old in zip(weights, before, strict=False)]

        with self.undone(changed):
            program = self.recorded(step_by(self.compiled(self.optimizer.apply)), [])
        plain = changes_by(step_by(self.optimizer.apply))
        self.compare("update", changes_by(program), plain, self.tolerance)
        self.optimizer_program = program

    def compiled(self, function: Program) -> Program:
        """The function under `torch.compile`, if our mode compiles."""
        if not self.mode.compiles:
            return function
        if not self.gradient_programs:
            self.report(Note("Compiling the step, which can take some minutes."))
        return torch.compile(function, fullgraph=True, dynamic=False)

    def recorded(self, work: Program, inputs: list[Tensor]) -> Program:
        """The work as a CUDA graph, if our mode records."""
        if not self.mode.records:
            return work
        self.recorder = self.recorder or Recorder(self.runtime.device)
        return self.recorder.record(work, inputs)

    def compiler_limits(self) -> AbstractContextManager[Any]:
        """Each shape is compiled anew, which torch's own limit on recompiling would soon stop."""
        if not self.mode.compiles:
            return nullcontext()
        return torch._dynamo.config.patch(recompile_limit=64)

    @property
    def tolerance(self) -> float:
        """The relative error that we accept. Rounding alone gives about a fifth of this, and a
        wrong program gives about 1."""
        return 0.02 if self.runtime.precision == "fp32" else 0.25

    def compare(self, what: str, fast: list[Tensor], plain: list[Tensor], most: float) -> None:
        """Raise if any tensor's relative error is above `most`. A tensor that is tiny beside the
        others may be all rounding, so a tenth of the mean size is added to each size."""
        errors = torch.stack([(a - b).norm() for a, b in zip(fast, plain, strict=True)])
        sizes = torch.stack([tensor.norm() for tensor in plain])
        if sizes.isfinite().all():  # fp16 overflows at first, and such an update is skipped.
            error = (errors / (sizes + 0.1 * sizes.mean() + 1e-20)).max().item()
            if not error <= most:
                raise ArithmeticError(f"its {what} differs from the plain one by {error:.0%}")

    @contextmanager
    def undone(self, tensors: list[Tensor]) -> Iterator[list[Tensor]]:
        """Afterwards, put back these tensors and the random state. Yields the tensors' copies."""
        copies = [tensor.clone() for tensor in tensors]
        random = random_state(self.runtime.device)
        try:
            yield copies
        finally:
            torch._foreach_copy_(tensors, copies)
            set_random_state(self.runtime.device, random)

    def with_fallbacks(self, prepare: Callable[[], None]) -> None:
        """Call `prepare` in one mode after another, until it works or the plain one is reached."""
        began = monotonic()
        while self.mode != PLAIN:
            try:
                prepare()
                break
            except Exception as error:  # A compiler may raise anything.
                self.fall_back((str(error).strip() or type(error).__name__).splitlines()[0][:200])
        self.setup_seconds += monotonic() - began

    def fall_back(self, reason: str) -> None:
        """Drop this mode and its programs. An optimiser's program that is in use stays, since the
        other processes go on using theirs."""
        failed, *self.modes = self.modes
        self.report(Warn(f"Can't use {failed.name} ({reason}). Going on with {self.mode.name}."))
        self.gradient_programs, self.recorder = {}, None
        if not self.updates:
            self.optimizer_program = None
