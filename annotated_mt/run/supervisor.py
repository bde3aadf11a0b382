"""What happens between steps: log, validate, save, stop. Every rank takes the same turns."""

from contextlib import closing
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from annotated_mt.batching.epochs import EpochPlanner
from annotated_mt.batching.store import TokenStore
from annotated_mt.config import Config
from annotated_mt.errors import Interrupted, OutOfMemory, RunError
from annotated_mt.events import Done, Progress, Warn
from annotated_mt.kernels.cores import CoreSharing
from annotated_mt.run.budget import LEAST_TRAINING_SHARE, Budget
from annotated_mt.run.context import RunContext
from annotated_mt.run.metrics import Metrics
from annotated_mt.run.signals import Signals
from annotated_mt.run.validation import ValidationScores, Validator
from annotated_mt.storage.checkpoints import TrainingState
from annotated_mt.storage.weights import load_weights, weights_of
from annotated_mt.training.averaging import average_weights
from annotated_mt.training.feed import Feed, FeedPosition, Update
from annotated_mt.training.loop import train_loop
from annotated_mt.training.updater import Updater

MOST_SKIPS_IN_A_ROW = 20  # fp16 may need a dozen to find its loss scale.
LEAST_GAIN = 0.005  # A smaller fall in validation loss is no progress.
# These are for a budget in time.
VALIDATION_COST = 2.5  # Until one is timed, we reckon a validated token as this many trained ones.
STEPS_TO_KNOW_THE_PACE = 5  # The very first steps are slow.
OPTIONAL_SHARE = 0.05  # At most this share of the time is set aside for optional closing work.
EXIT_SECONDS = 1.0  # Python takes about this long to start and to end, which our clock can't see.
LATENESS = 0.05  # We warn if the run will exceed its time by this share.
CLOCKS = ("setup_seconds", "train_seconds", "valid_seconds", "last_valid_seconds")


class ClosingWork(NamedTuple):
    """What follows the last step, as multiples of the time that one validation takes."""

    required: float
    optional: float  # This part shrinks to the time that is left.
    optional_seconds: float = 0.0  # More optional work, whose time is known in seconds.


class Supervisor:
    """The `Run` of `training/loop.py`: it keeps the run's state, and its clock."""

    def __init__(
        self,
        config: Config,
        updater: Updater,
        validator: Validator,
        state: TrainingState,
        closing: ClosingWork,
        context: RunContext,
    ) -> None:
        self.config, self.updater, self.validator = config, updater, validator
        self.state, self.closing = state, closing
        self.folder, self.world, self.stopwatch, self.report = context
        self.budget = Budget.of(config.training)
        self.cores, self.signals = CoreSharing(), Signals()
        logged_in = self.folder if self.world.rank == 0 else None
        self.metrics = Metrics(logged_in, state, config, self.report)
        self.saved_at = state.seconds
        self.has_warned_of_lateness = False

    def train(self, store: TokenStore, signals: Signals) -> None:
        """Run the training loop to the end of the budget, and validate the last weights."""
        self.signals, state, training = signals, self.state, self.config.training
        vocabularies = self.validator.model.spec.vocabularies
        planner = EpochPlanner(
            store, vocabularies, self.config.data, training, self.validator.model.spec.lexicons
        )
        start = FeedPosition(state.epoch, state.batch, state.epochs)
        feed = Feed(planner, start, training.accumulate * state.processes, self.world)
        updates = feed.updates(self.progress_after)
        state.setup_seconds += self.stopwatch.lap()
        with closing(self.metrics), closing(updates), closing(self.cores):
            try:
                if training.init and not state.before and not state.step:
                    state.before = self.world.on_rank_zero(self.measure)
                    # Scoring the base is part of getting ready, and must not eat training's share.
                    state.setup_seconds += state.valid_seconds
                    state.valid_seconds = 0.0
                if state.before:
                    self.validator.base_bleu = state.before["valid_bleu"]
                train_loop(updates, self.updater, training, self)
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
        """The share of the budget that training has used up."""
        state = self.state
        return self.training_budget.spent(state.seconds, state.step, state.epochs)

    def progress_after(self, update: Update | None) -> float:
        """What `progress` will be once this update is made, if it takes no time. The feed works
        one update ahead, and must come to the same decisions whether or not the run was resumed."""
        if update is None:
            return self.progress
        state = self.state
        return self.training_budget.spent(state.seconds, state.step + 1, update.after.epochs_done)

    @property
    def training_budget(self) -> Budget:
        """The budget, less the time that the set-up took and that the closing work will take."""
        optional = min(self.optional_seconds, OPTIONAL_SHARE * self.budget.seconds)
        return self.budget.less(self.overhead + optional)

    @property
    def optional_seconds(self) -> float:
        """How long all of the optional closing work would take."""
        return self.closing.optional * self.validation_seconds + self.closing.optional_seconds

    @property
    def overhead(self) -> float:
        """The seconds before the first step and after the last that the run can't do without."""
        closing = self.closing.required * self.validation_seconds + EXIT_SECONDS
        return self.state.setup_seconds + closing

    @property
    def validation_seconds(self) -> float:
        """How long a validation takes: as long as the last, or else by the pace of training."""
        state = self.state
        if state.last_valid_seconds or state.step < STEPS_TO_KNOW_THE_PACE:
            return state.last_valid_seconds
        seconds_per_token = state.train_seconds / state.target_tokens
        return VALIDATION_COST * self.validator.target_tokens * seconds_per_token

    def seconds_waited(self) -> float:
        """How long the user has waited for this run, over all the commands that worked on it."""
        return self.state.setup_seconds + self.state.seconds + self.stopwatch.elapsed()

    def seconds_left(self) -> float:
        return self.budget.seconds - self.seconds_waited() - EXIT_SECONDS

    @property
    def out_of_patience(self) -> bool:
        return 0 < self.config.validation.patience <= self.state.stale

    def goes_on(self) -> bool:
        """Validate and save if it is time to, and say whether to take another step."""
        training, state = self.config.training, self.state
        self.synchronize()
        if state.step % self.config.validation.every == 0 and not self.is_about_to_end():
            self.validate()
            self.synchronize()
        self.warn_if_late()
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

    def is_about_to_end(self) -> bool:
        """Whether the time is so nearly up that a validation now would tell no more than the
        closing one, and would only take from the cool-down."""
        left = self.training_budget.seconds - self.state.seconds
        return bool(self.budget.seconds) and left < 5 * self.validation_seconds

    def warn_if_late(self) -> None:
        """Say, once, if the overhead leaves training less than the share that it gets anyway."""
        limit = self.budget.seconds
        needed = self.overhead + LEAST_TRAINING_SHARE * limit
        is_late = bool(limit) and needed > (1 + LATENESS) * limit
        if is_late and not self.has_warned_of_lateness and self.progress < 0.5:
            self.has_warned_of_lateness = True
            self.report(
                Warn(
                    f"This run will be late. Getting ready took {self.state.setup_seconds:,.0f} s "
                    f"of its {limit:,g} s, and it still trains for a third of that time and then "
                    "validates. A longer --time leaves more for training."
                )
            )

    def record(self, update: Update, rate: float, result: Tensor) -> None:
        """Count and log a step, and stop the run if its updates are no longer finite."""
        state, spent = self.state, self.progress
        self.metrics.add(result, update.tokens, rate)
        state.epoch, state.batch, state.epochs = update.after
        state.step += 1
        state.target_tokens += update.tokens
        compiling, self.updater.setup_seconds = self.updater.setup_seconds, 0.0
        state.setup_seconds += compiling
        state.train_seconds += self.stopwatch.lap() - compiling
        if state.step % self.config.training.log_every == 0:
            self.metrics.flush()
            if state.skipped_in_a_row >= MOST_SKIPS_IN_A_ROW:
                self.validate()  # If the weights are still sound, this saves them.
                raise self.diverged(f"the last {state.skipped_in_a_row} updates were not finite")
        detail = f"step {state.step:,}, {self.metrics.status}".rstrip(", ")
        self.report(Progress("Training", spent, 1.0 if any(self.budget) else None, detail=detail))

    def synchronize(self) -> None:
        """All processes take the clocks of rank 0, and all stop if any has had a signal."""
        times = [getattr(self.state, name) if self.world.rank == 0 else 0.0 for name in CLOCKS]
        *times, signal = self.world.all_reduce_max([*times, self.signals.number])
        for name, seconds in zip(CLOCKS, times, strict=True):
            setattr(self.state, name, seconds)
        Signals(int(signal)).check()

    def validate(self) -> None:
        """Validate this step unless that is done, note whether it is progress, and save."""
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
        readable = checkpoints.readable(validated if len(validated) > 1 else [], self.report)
        if len(steps := [checkpoint.state.step for checkpoint in readable]) > 1:
            mean = average_weights(checkpoints.load(step).weights for step in steps)
            load_weights(self.updater.model, mean, checkpoints.folder)
            self.measure(averaged=sorted(steps))

    def measure(self, **facts: list[int]) -> ValidationScores:
        """Have the validator score the weights, and log that with the step and these `facts`."""
        state, limit = self.state, self.validator.batch_limit
        limit.tokens = min(limit.tokens, self.updater.batch_limit.tokens)
        state.train_seconds += self.stopwatch.lap()
        self.stop_if_overflowed()
        try:
            scores = self.validator.validate({"step": state.step, **facts}, self.signals.check)
        finally:
            state.last_valid_seconds = self.stopwatch.lap()
            state.valid_seconds += state.last_valid_seconds
        if scores is None:
            raise self.diverged("the validation loss is not finite")
        self.metrics.record(**scores)
        return scores

    def save(self) -> None:
        """Save a checkpoint. All processes call this, and rank 0 writes."""
        self.metrics.flush()
        self.saved_at = self.world.on_rank_zero(self.write_checkpoint)

    def write_checkpoint(self) -> float:
        """Save the weights, the optimiser and the run's state. Returns the seconds of training and
        validation so far, from which all processes reckon when the next checkpoint is due."""
        self.stop_if_overflowed()
        state, weights = self.state, weights_of(self.updater.model)
        state.budget = list(self.budget)  # Resuming must notice if the user has changed the limits.
        state.metrics_bytes = self.folder.logged_bytes()  # Resuming cuts the log back to here.
        self.folder.checkpoints.save(state, weights, self.updater.optimizer.state())
        return state.seconds

    def stop_if_overflowed(self) -> None:
        """Stop the run if its weights have overflowed. The loss need not show that, since RMSNorm
        turns an overflow into zeros."""
        if not torch.nn.utils.get_total_norm(self.updater.model.parameters()).isfinite():
            raise self.diverged("the norm of the weights is not finite")

    def diverged(self, symptom: str) -> RunError:
        """The error that ends a run whose numbers are no longer finite, with what to try next."""
        self.folder.checkpoints.wait()
        steps, rate = self.folder.checkpoints.steps(), self.config.training.learning_rate
        kept = f" The checkpoint of step {steps[-1]:,} is kept." if steps else ""
        return RunError(
            f"Training stopped at step {self.state.step:,}: {symptom}.{kept} Start again in "
            f"another --out, with training.learning_rate below {rate:g}, a longer "
            "training.warmup, or training.precision=fp32."
        )
