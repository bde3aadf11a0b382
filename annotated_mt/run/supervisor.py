"""The training loop. Every process of a team runs it, and all take the same turns."""

from collections.abc import Iterator
from contextlib import closing
from time import monotonic

import numpy as np
import torch

from annotated_mt.data.store import TokenStore
from annotated_mt.errors import Interrupted, RunError
from annotated_mt.events import Done, Progress, Report
from annotated_mt.run.budget import Budget
from annotated_mt.run.metrics import Metrics
from annotated_mt.run.signals import Signals
from annotated_mt.run.validation import Scores, Validator
from annotated_mt.settings import seconds
from annotated_mt.storage.checkpoints import Position
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.storage.weights import load_weights, weights_of
from annotated_mt.training.averaging import average_weights
from annotated_mt.training.distributed import Team
from annotated_mt.training.feed import Lesson, lessons, prefetched
from annotated_mt.training.schedule import learning_rate
from annotated_mt.training.update import Updater

MOST_SKIPS_IN_A_ROW = 20  # fp16 may need a dozen to find its loss scale.
LEAST_GAIN = 0.005  # A smaller fall in validation loss is no progress.


class Trainer:
    def __init__(
        self,
        store: TokenStore,
        updater: Updater,
        validator: Validator,
        run: RunFolder,
        position: Position,
        team: Team,
        report: Report,
    ) -> None:
        self.store, self.updater, self.validator = store, updater, validator
        self.run, self.position, self.team, self.report = run, position, team, report
        self.model, self.config = validator.model, validator.model.config
        self.runtime, self.budget = updater.runtime, Budget.of(self.config.training)
        self.metrics = Metrics(run if team.leads else None, position, self.config, report)
        self.clock, self.saved_at, self.signals = monotonic(), position.seconds, Signals()

    def train(self, signals: Signals) -> None:
        self.signals, bos = signals, self.model.tokenizers.target.bos
        feed = prefetched(lessons(self.store, self.config, bos, self.position, self.team))
        with closing(self.metrics), closing(feed):
            try:
                self.loop(feed)
            except Interrupted:
                self.save()
                raise
            finally:
                self.report(Done("Training"))
            self.team.lead(self.try_average)
            self.agree()

    def loop(self, feed: Iterator[Lesson]) -> None:
        training, position = self.config.training, self.position
        if training.init and not position.before and not position.step:
            position.before = self.team.lead(lambda: self.measure({"step": 0}, competes=False))
        while True:
            if position.step % self.config.validation.every == 0:
                self.validate()
            self.agree()
            if position.seconds - self.saved_at >= seconds(training.save_every):
                self.save()
            spent = self.spent()
            if spent >= 1 or self.out_of_patience():
                break
            if spent > 1 - training.cooldown and position.cooled_from is None:
                self.save()  # A larger budget will go on from here.
                position.cooled_from = position.step
            self.step(next(feed), learning_rate(position.step + 1, spent, training))
            if position.step % training.log_every == 0:
                self.metrics.flush()
                self.stop_if_diverging()
            self.show_progress(spent)
        self.validate()

    def step(self, lesson: Lesson, rate: float) -> None:
        position, training = self.position, self.config.training
        # R-Drop halves the speed, so it waits until there is something to overfit.
        self.updater.objective.rdrop = training.rdrop * (position.epoch >= training.two_way_epochs)
        if self.team.size > 1:  # Each process needs its own dropout, and a checkpoint has one.
            causes = [training.seed, position.step, self.team.rank]
            torch.manual_seed(np.random.default_rng(causes).integers(2**63))
        self.metrics.add(
            self.updater.update(lesson.batches, rate, lesson.tokens), lesson.tokens, rate
        )
        position.epoch, position.batch, position.epochs = lesson.place
        position.step += 1
        position.target_tokens += lesson.tokens
        position.train_seconds += self.lap()

    def agree(self) -> None:
        """All take the leader's clock, and all stop if any has had a signal."""
        p = self.position
        times = [
            t * self.team.leads for t in (p.train_seconds, p.valid_seconds, p.last_valid_seconds)
        ]
        *times, signal = self.team.largest([*times, self.signals.number])
        p.train_seconds, p.valid_seconds, p.last_valid_seconds = times
        Signals(int(signal)).check()

    def validate(self) -> None:
        position = self.position
        if position.step == 0 or position.step in position.validated:
            return
        self.metrics.flush()
        scores = self.team.lead(lambda: self.measure({"step": position.step}))
        loss, bleu = scores["valid_loss"], scores["valid_bleu"]
        position.stale += 1
        if position.best_loss is None or loss < position.best_loss - LEAST_GAIN:
            position.best_loss, position.stale = loss, 0
        if position.best_bleu is None or bleu > position.best_bleu:
            position.best_bleu, position.stale = bleu, 0
        position.validated = [*position.validated, position.step][-self.config.validation.average :]
        self.save()
        self.metrics.diagnose(finished=False)

    def try_average(self) -> None:
        """Validate the mean of the last checkpoints. It becomes the model only if it is better."""
        if len(self.position.validated) > 1:
            checkpoints = self.run.checkpoints
            whole = checkpoints.whole(self.position.validated, self.report)
            steps = sorted(each.position.step for each in whole)
            if len(steps) > 1:
                mean = average_weights(checkpoints.load(step).weights for step in steps[::-1])
                load_weights(self.model.network, mean, self.run.checkpoints.folder)
                self.measure({"step": self.position.step, "averaged": steps})

    def measure(self, facts: Scores, competes: bool = True) -> Scores:
        position, fitting = self.position, self.updater.fitting_tokens
        position.train_seconds += self.lap()
        try:
            scores = self.validator.validate(facts, self.signals.check, fitting, competes)
        finally:
            position.last_valid_seconds = self.lap()
            position.valid_seconds += position.last_valid_seconds
        if scores is None:
            raise self.diverged("the validation loss is not finite")
        self.metrics.record(**scores)
        return scores

    def save(self) -> None:
        self.metrics.flush()
        self.saved_at = self.team.lead(self.write_checkpoint)

    def write_checkpoint(self) -> float:
        position, weights = self.position, weights_of(self.model.network)
        if not all(weight.isfinite().all() for weight in weights.values()):
            raise self.diverged("the weights are not finite")
        position.budget, position.metrics_bytes = list(self.budget), self.run.logged_bytes()
        self.run.checkpoints.save(position, weights, self.updater.state())
        return position.seconds

    def stop_if_diverging(self) -> None:
        if (streak := self.position.skipped_in_a_row) >= MOST_SKIPS_IN_A_ROW:
            self.validate()  # If the weights are still sound, this saves them.
            raise self.diverged(f"the last {streak} updates were not finite")

    def diverged(self, symptom: str) -> RunError:
        steps, rate = self.run.checkpoints.steps(), self.config.training.learning_rate
        kept = f" The checkpoint of step {steps[-1]:,} is kept." if steps else ""
        return RunError(
            f"Training stopped at step {self.position.step:,}: {symptom}.{kept} Start again in "
            f"another --out, with training.learning_rate below {rate:g}, a longer "
            "training.warmup, or training.precision=fp32."
        )

    def spent(self) -> float:
        """The share of the budget used, with time set aside for the closing validations."""
        position, limit = self.position, self.budget.seconds
        closing = position.last_valid_seconds * min(self.config.validation.average, 2)
        budget = self.budget._replace(seconds=max(limit - closing, 0.8 * limit))
        return budget.spent(position.seconds, position.step, position.epochs)

    def out_of_patience(self) -> bool:
        return 0 < self.config.validation.patience <= self.position.stale

    def show_progress(self, spent: float) -> None:
        detail = f"step {self.position.step:,}, {self.metrics.status}".rstrip(", ")
        self.report(Progress("Training", spent, 1.0 if any(self.budget) else None, detail=detail))

    def lap(self) -> float:
        before, self.clock = self.clock, monotonic()
        return self.clock - before
