"""The twin of `train_step` for packed batches: compiled, replayed as CUDA graphs, or both.

One program for each shape of batch adds its gradient to a buffer, and one more clips that and
steps. Between the two, the processes add up their buffers. Each program is checked against the
plain code before it is trusted. If anything fails, the plain code takes over.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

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
from annotated_mt.training.updater import Updater

# A fresh sublayer's output is zero, so most gradients are zero too until after the first update.
CHECKED_UPDATES = 3
Program = Callable[..., Any]


def new_updater(
    model: Transformer,
    config: TrainingConfig,
    runtime: Runtime,
    report: Report,
    world: World = ALONE,
) -> Updater:
    """Checkpointed activations are for a shortage of memory, which a graph would make worse."""
    is_fast = config.packing and not config.checkpoint_activations
    is_fast = is_fast and (config.compile or replays(config, runtime))
    kind = FastUpdater if is_fast and twins.ENABLED else Updater
    with explain_memory_errors("The optimiser does not fit in memory. Choose a smaller model."):
        return kind(model, config, runtime, report, world)


def replays(config: TrainingConfig, runtime: Runtime) -> bool:
    return config.cuda_graphs and can_record(runtime.device)


class FastUpdater(Updater):
    def __init__(
        self,
        model: Transformer,
        config: TrainingConfig,
        runtime: Runtime,
        report: Report,
        world: World = ALONE,
    ) -> None:
        super().__init__(model, config.model_copy(update={"compile": False}), runtime, report)
        self.compiles, self.world = config.compile, world
        self.group = world.device_group(runtime) if world.size > 1 else None
        self.recorder = Recorder(runtime.device) if replays(config, runtime) else None
        self.weights = list(self.optimizer.weights.values())
        sizes = [-weight.numel() % 8 + weight.numel() for weight in self.weights]  # Kept aligned.
        self.sums = self.weights[0].new_zeros(sum(sizes) + 1)  # All gradients, and then the loss.
        *parts, self.loss = self.sums.split([*sizes, 1])
        self.gradients = [
            part.narrow(0, 0, weight.numel()).view_as(weight)
            for part, weight in zip(parts, self.weights, strict=True)
        ]
        for weight, gradient in zip(self.weights, self.gradients, strict=True):
            weight.grad = gradient
        # What changes from step to step must be in tensors, where a recorded program finds it.
        self.rate, self.share, self.dropout = (self.loss.new_ones(()) for _ in range(3))
        self.result = self.loss.new_zeros(2)
        self.programs: dict[Any, Program] = {}
        self.is_fast, self.updates = True, 0

    def step(self, batches: Sequence[Any], tokens: float, rate: float) -> Tensor:
        self.sums.zero_()
        self.rate.fill_(rate)
        self.share.fill_(1 / tokens)
        for batch in batches:
            self.add_gradient(batch)
        if self.group:
            torch.distributed.all_reduce(self.sums, group=self.group)
        if not self.updates:
            self.attempt(self.prepare_optimizer)
            if self.world.all_reduce_max([not self.is_fast])[0] and self.is_fast:
                self.give_up("it failed in another process")  # All must round alike from here on.
        self.updates += 1
        if "optimizer" not in self.programs:
            return self.optimizer.step(self.loss.sum(), rate)
        self.programs["optimizer"]()
        return self.result.clone()

    def add_gradient(self, batch: PackedBatch) -> None:
        inputs = list(map(self.runtime.send, batch.arrays()))
        key = self.objective.with_rdrop, *(each.shape for each in inputs)
        if self.is_fast and (key not in self.programs or self.updates < CHECKED_UPDATES):
            self.attempt(lambda: self.prepare_gradient(key, inputs))
        if self.is_fast:
            self.programs[key](*inputs)
        else:
            self.accumulate(self.objective.packed, *inputs)

    def accumulate(self, objective: Program, *inputs: Tensor) -> None:
        loss = objective(*inputs) * self.share
        gradients = torch.autograd.grad(self.optimizer.scaled(loss), self.weights)
        torch._foreach_add_(self.gradients, gradients)
        self.loss.add_(loss.detach())

    def prepare_gradient(self, key: Any, inputs: list[Tensor]) -> None:
        """The two would draw different dropout masks, so they are compared without any."""
        if key not in self.programs:
            objective = self.compiled(self.objective.packed)

            def work(*inputs: Tensor) -> None:
                with adjustable_dropout(self.model, self.dropout), self.compiling():
                    self.accumulate(objective, *inputs)

            with self.undone([self.sums]):
                self.programs[key] = self.recorder.record(work, inputs) if self.recorder else work

        def without_dropout(program: Program) -> list[Tensor]:
            with self.undone([self.sums, self.dropout]):
                self.sums.zero_(), self.dropout.zero_()
                program(*inputs)
                return [each.clone() for each in (*self.gradients, self.loss)]

        fast = without_dropout(self.programs[key])
        try:
            self.model.eval()
            plain = without_dropout(lambda *each: self.accumulate(self.objective.packed, *each))
        finally:
            self.model.train()
        self.compare("loss", fast[-1:], plain[-1:], self.tolerance / 5)
        self.compare("gradient", fast[:-1], plain[:-1], self.tolerance)

    def prepare_optimizer(self) -> None:
        apply = self.compiled(self.optimizer.apply)
        own = [weight.detach() for weight in self.weights]
        changed = [self.sums, *own, *self.optimizer.tensors().values()]

        def work(apply: Program = apply) -> None:
            self.result.copy_(apply(self.loss.sum(), self.rate))

        def changes(program: Program) -> list[Tensor]:
            with self.undone([*changed, self.rate]) as before:
                self.rate.fill_(1.0)  # The first rates are so small that rounding would hide them.
                program()
                return [new - old for new, old in zip(own, before[1:], strict=False)]

        with self.undone(changed):
            program = self.recorder.record(work, []) if self.recorder else work
        plain = changes(lambda: work(self.optimizer.apply))
        self.compare("update", changes(program), plain, self.tolerance)
        self.programs["optimizer"] = program

    def compiled(self, function: Program) -> Program:
        if not self.compiles:
            return function
        if not self.programs:
            self.report(Note("Compiling the step, which can take some minutes."))
        return torch.compile(function, fullgraph=True, dynamic=False)

    def compiling(self) -> Any:
        """Each shape is compiled anew, and the limit is for all that this process compiles."""
        return torch._dynamo.config.patch(recompile_limit=64) if self.compiles else nullcontext()

    @property
    def tolerance(self) -> float:
        """Rounding alone gives about a fifth of this. A wrong program gives about 1."""
        return 0.02 if self.runtime.precision == "fp32" else 0.25

    def compare(self, what: str, fast: list[Tensor], plain: list[Tensor], most: float) -> None:
        """Tensor by tensor, although one that is tiny beside the others may be all rounding."""
        errors = torch.stack([(a - b).norm() for a, b in zip(fast, plain, strict=True)])
        sizes = torch.stack([each.norm() for each in plain])
        if sizes.isfinite().all():  # fp16 overflows at first, and such an update is skipped.
            error = (errors / (sizes + 0.1 * sizes.mean() + 1e-20)).max().item()
            if not error <= most:
                raise ArithmeticError(f"its {what} differs from the plain one by {error:.0%}")

    @contextmanager
    def undone(self, tensors: list[Tensor]) -> Iterator[list[Tensor]]:
        """Leave no trace in these tensors, or in the random numbers."""
        before, random = [each.clone() for each in tensors], random_state(self.runtime.device)
        try:
            yield before
        finally:
            torch._foreach_copy_(tensors, before)
            set_random_state(self.runtime.device, random)

    def attempt(self, prepare: Callable[[], None]) -> None:
        try:
            if self.is_fast:
                prepare()
        except Exception as error:  # A compiler may raise anything.
            self.give_up((str(error).strip() or type(error).__name__).splitlines()[0][:200])

    def give_up(self, reason: str) -> None:
        self.report(Warn(f"The fast step can't be used ({reason}). Going on with the plain one."))
        # The optimiser's program stays if it is in use, since other processes may be using theirs.
        kept = {
            key: self.programs[key] for key in self.programs if key == "optimizer" and self.updates
        }
        self.is_fast, self.programs = False, kept
