"""What happens between steps: log, validate, save, stop. Every rank takes the same turns."""

from contextlib import closing
from time import monotonic

import numpy as np
import torch
from torch import Tensor

from annotated_mt.batching.augmentation import TypedText
from annotated_mt.batching.store import TokenStore
from annotated_mt.config import Config
from annotated_mt.errors import Interrupted, OutOfMemory, RunError
from annotated_mt.events import Done, Progress, Report
from annotated_mt.kernels.cores import CoreSharing
from annotated_mt.run.budget import Budget
from annotated_mt.run.metrics import Metrics
from annotated_mt.run.signals import Signals
from annotated_mt.run.validation import Scores, Validator
from annotated_mt.storage.checkpoints import TrainingState
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.storage.weights import load_weights, weights_of
from annotated_mt.training.averaging import average_weights
from annotated_mt.training.distributed import World
from annotated_mt.training.feed import Update, prefetched, updates
from annotated_mt.training.loop import train_loop
from annotated_mt.training.updater import Updater

MOST_SKIPS_IN_A_ROW = 20  # fp16 may need a dozen to find its loss scale.
LEAST_GAIN = 0.005  # A smaller fall in validation loss is no progress.


class Supervisor:
    """The `Run` of `training/loop.py`."""

    def __init__(
        self,
        config: Config,
        updater: Updater,
        validator: Validator,
        folder: RunFolder,
        state: TrainingState,
        world: World,
        report: Report,
    ) -> None:
        self.config, self.updater, self.validator = config, updater, validator
        self.folder, self.state, self.world, self.report = folder, state, world, report
        self.budget, self.cores = Budget.of(config.training), CoreSharing()
        self.metrics = Metrics(folder if world.rank == 0 else None, state, config, report)
        self.clock, self.saved_at, self.signals = monotonic(), state.seconds, Signals()

    def train(self, store: TokenStore, signals: Signals) -> None:
        self.signals, state, training = signals, self.state, self.config.training
        vocabularies, share = self.validator.model.spec.vocabularies, training.augmentation
        data = self.config.data
        typed = [
            TypedText(
                store,
                store.real_pairs(own if data.has_lists else ()),
                vocabularies.towards(own[1]),
                share,
            )
            for own in (data.directions if share else [])
        ]
        bos, self.clock = vocabularies.target.special.bos, monotonic()  # That was preparation.
        start, size = (state.epoch, state.batch), training.accumulate * state.processes
        feed = prefetched(updates(store, self.config, bos, start, size, self.world, typed))
        with closing(self.metrics), closing(feed), closing(self.cores):
            try:
                if training.init and not state.before and not state.step:
                    state.before = self.world.on_rank_zero(self.measure)
                if state.before:
                    self.validator.start_bleu = state.before["valid_bleu"]
                train_loop(feed, self.updater, training, self)
                self.validate()
                self.world.on_rank_zero(self.folder.checkpoints.wait)
            except Interrupted:
                self.save()
                raise
            finally:
                self.report(Done("Training"))
                self.folder.checkpoints.wait()
            self.world.on_rank_zero(self.try_average)
            self.synchronize()

    @property
    def steps(self) -> int:
        return self.state.step

    @property
    def progress(self) -> float:
        """The share of the budget used, with time set aside for the closing validations."""
        state, limit = self.state, self.budget.seconds
        closing = state.last_valid_seconds * min(self.config.validation.average, 2)
        budget = self.budget._replace(seconds=max(limit - closing, 0.8 * limit))
        return budget.spent(state.seconds, state.step, state.epochs)

    @property
    def out_of_patience(self) -> bool:
        return 0 < self.config.validation.patience <= self.state.stale

    def goes_on(self) -> bool:
        training, state = self.config.training, self.state
        if state.step % self.config.validation.every == 0:
            self.validate()
        self.synchronize()
        if state.seconds - self.saved_at >= training.save_every:
            self.save()
        # However small the budget, one step gives the run a model.
        if state.step and (self.progress >= 1 or self.out_of_patience):
            return False
        if self.progress > 1 - training.cooldown and state.cooled_from is None:
            self.save()  # A larger budget will go on from here.
            state.cooled_from = state.step
        self.cores.adapt()
        if self.world.size > 1:  # Each process needs its own dropout, and a checkpoint has one.
            causes = [training.seed, state.step, self.world.rank]
            torch.manual_seed(np.random.default_rng(causes).integers(2**63))
        return True

    def record(self, update: Update, rate: float, result: Tensor) -> None:
        state, spent = self.state, self.progress
        self.metrics.add(result, update.tokens, rate)
        state.epoch, state.batch, state.epochs = update.after
        state.step += 1
        state.target_tokens += update.tokens
        state.train_seconds += self.lap()
        if state.step % self.config.training.log_every == 0:
            self.metrics.flush()
            if state.skipped_in_a_row >= MOST_SKIPS_IN_A_ROW:
                self.validate()  # If the weights are still sound, this saves them.
                raise self.diverged(f"the last {state.skipped_in_a_row} updates were not finite")
        detail = f"step {state.step:,}, {self.metrics.status}".rstrip(", ")
        self.report(Progress("Training", spent, 1.0 if any(self.budget) else None, detail=detail))

    def synchronize(self) -> None:
        """All take the clock of rank 0, and all stop if any has had a signal."""
        state = self.state
        own = state.train_seconds, state.valid_seconds, state.last_valid_seconds
        times = [seconds * (self.world.rank == 0) for seconds in own]
        *times, signal = self.world.all_reduce_max([*times, self.signals.number])
        state.train_seconds, state.valid_seconds, state.last_valid_seconds = times
        Signals(int(signal)).check()

    def validate(self) -> None:
        state = self.state
        if state.step == 0 or state.step in state.validated:
            return
        self.metrics.flush()
        try:
            scores = self.world.on_rank_zero(self.measure)
        except OutOfMemory:
            self.save()  # Or the work since the last checkpoint would be lost here each time.
            raise
        loss, bleu = scores["valid_loss"], scores["valid_bleu"]
        state.stale += 1
        if state.best_loss is None or loss < state.best_loss - LEAST_GAIN:
            state.best_loss, state.stale = loss, 0
        if state.best_bleu is None or bleu > state.best_bleu:
            state.best_bleu, state.stale = bleu, 0
        state.validated = [*state.validated, state.step][-self.config.validation.average :]
        self.save()
        self.metrics.diagnose(finished=False)

    def try_average(self) -> None:
        """Validate the mean of the last checkpoints. It becomes the model only if it is better."""
        checkpoints, validated = self.folder.checkpoints, self.state.validated
        whole = checkpoints.whole(validated if len(validated) > 1 else [], self.report)
        if len(steps := [checkpoint.state.step for checkpoint in whole]) > 1:
            mean = average_weights(checkpoints.load(step).weights for step in steps)
            load_weights(self.updater.model, mean, checkpoints.folder)
            self.measure(averaged=sorted(steps))

    def measure(self, **facts: list[int]) -> Scores:
        state, fitting = self.state, self.updater.fitting_tokens
        state.train_seconds += self.lap()
        self.check_weights()
        try:
            known = {"step": state.step, **facts}
            scores = self.validator.validate(known, self.signals.check, fitting)
        finally:
            state.last_valid_seconds = self.lap()
            state.valid_seconds += state.last_valid_seconds
        if scores is None:
            raise self.diverged("the validation loss is not finite")
        self.metrics.record(**scores)
        return scores

    def save(self) -> None:
        self.metrics.flush()
        self.saved_at = self.world.on_rank_zero(self.write_checkpoint)

    def write_checkpoint(self) -> float:
        state, weights = self.state, weights_of(self.updater.model)
        self.check_weights()
        state.budget, state.metrics_bytes = list(self.budget), self.folder.logged_bytes()
        self.folder.checkpoints.save(state, weights, self.updater.optimizer.state())
        return state.seconds

    def check_weights(self) -> None:
        """The loss need not show an overflow: RMSNorm turns one into zeros."""
        if not torch.nn.utils.get_total_norm(self.updater.model.parameters()).isfinite():
            raise self.diverged("the norm of the weights is not finite")

    def diverged(self, symptom: str) -> RunError:
        self.folder.checkpoints.wait()
        steps, rate = self.folder.checkpoints.steps(), self.config.training.learning_rate
        kept = f" The checkpoint of step {steps[-1]:,} is kept." if steps else ""
        return RunError(
            f"Training stopped at step {self.state.step:,}: {symptom}.{kept} Start again in "
            f"another --out, with training.learning_rate below {rate:g}, a longer "
            "training.warmup, or training.precision=fp32."
        )

    def lap(self) -> float:
        before, self.clock = self.clock, monotonic()
        return self.clock - before
