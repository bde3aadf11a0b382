"""The training loop."""

from collections.abc import Callable, Iterator
from time import monotonic

from annotated_mt.data.batching import Batch, epoch_batches
from annotated_mt.data.store import TokenStore
from annotated_mt.errors import Interrupted, RunError
from annotated_mt.events import Done, Progress, Report
from annotated_mt.run.checkpoints import Position
from annotated_mt.run.folder import RunFolder
from annotated_mt.run.weights import load_weights, weights_of
from annotated_mt.settings import seconds
from annotated_mt.training.averaging import average
from annotated_mt.training.budget import Budget
from annotated_mt.training.metrics import Metrics
from annotated_mt.training.schedule import learning_rate
from annotated_mt.training.update import Updater
from annotated_mt.training.validation import Scores, Validator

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
        check_signals: Callable[[], None],
        report: Report,
    ) -> None:
        self.store, self.updater, self.validator = store, updater, validator
        self.run, self.position = run, position
        self.check_signals, self.report = check_signals, report
        self.model, self.config = validator.model, validator.model.config
        self.budget = Budget.of(self.config.training)
        self.metrics = Metrics(run, position, report)
        self.clock, self.saved_at = monotonic(), position.seconds

    def train(self) -> None:
        try:
            self.loop()
        except Interrupted:
            self.save()
            raise
        finally:
            self.report(Done("Training"))
        self.try_average()

    def loop(self) -> None:
        training, position, batches = self.config.training, self.position, self.batches()
        while True:
            if position.step % self.config.validation.every == 0:
                self.validate()
            spent = self.spent()
            if spent >= 1 or self.out_of_patience():
                break
            if spent > 1 - training.cooldown and position.cooled_from is None:
                self.save()  # A larger budget will go on from here.
                position.cooled_from = position.step
            self.step(next(batches), learning_rate(position.step + 1, spent, training))
            if position.step % training.log_every == 0:
                self.metrics.flush()
                self.stop_if_diverging()
            if position.seconds - self.saved_at >= seconds(training.save_every):
                self.save()
            self.show_progress(spent)
            self.check_signals()
        self.validate()

    def batches(self) -> Iterator[list[Batch]]:
        """The batches of each update, from our position on, without end."""
        training, position, store = self.config.training, self.position, self.store
        weights = self.config.data.weights or [1.0] * len(store.corpus_sizes)
        corpora = list(zip(store.corpus_sizes, weights, strict=True))
        lengths = store.lengths.max(axis=1)
        while True:
            plan = epoch_batches(
                lengths, training.batch_tokens, training.seed, position.epoch, corpora
            )
            for start in range(position.batch, len(plan), training.accumulate):
                position.batch = start + training.accumulate
                if position.batch >= len(plan):
                    position.epoch, position.batch = position.epoch + 1, 0
                position.epochs = position.epoch + position.batch / len(plan)
                group = plan[start : start + training.accumulate]
                yield [store.batch(pairs, self.model.tokenizers.target.bos) for pairs in group]

    def step(self, batches: list[Batch], rate: float) -> None:
        tokens = sum(batch.tokens for batch in batches)
        self.metrics.add(self.updater.update(batches, rate), tokens, rate)
        self.position.step += 1
        self.position.target_tokens += tokens
        self.position.train_seconds += self.lap()

    def validate(self) -> None:
        position = self.position
        if position.step == 0 or position.step in position.validated:
            return
        self.metrics.flush()
        scores = self.measure({"step": position.step})
        loss, bleu = scores["valid_loss"], scores["valid_bleu"]
        position.stale += 1
        if position.best_loss is None or loss < position.best_loss - LEAST_GAIN:
            position.best_loss, position.stale = loss, 0
        if position.best_bleu is None or bleu > position.best_bleu:
            position.best_bleu, position.stale = bleu, 0
        position.validated = [*position.validated, position.step][-self.config.validation.average :]
        self.save()

    def try_average(self) -> None:
        """Validate the mean of the last checkpoints. It becomes the model only if it is better."""
        if len(self.position.validated) > 1:
            mean, steps = average(self.run.checkpoints.whole(self.position.validated, self.report))
            if len(steps) > 1:
                load_weights(self.model.network, mean, self.run.checkpoints.folder)
                self.measure({"step": self.position.step, "averaged": steps})

    def measure(self, facts: Scores) -> Scores:
        position = self.position
        position.train_seconds += self.lap()
        try:
            scores = self.validator.validate(facts, self.check_signals, self.updater.fitting_tokens)
        finally:
            position.last_valid_seconds = self.lap()
            position.valid_seconds += position.last_valid_seconds
        if scores is None:
            raise self.diverged("the validation loss is not finite")
        self.metrics.record(**scores)
        return scores

    def save(self) -> None:
        self.metrics.flush()
        position, weights = self.position, weights_of(self.model.network)
        if not all(weight.isfinite().all() for weight in weights.values()):
            raise self.diverged("the weights are not finite")
        position.budget, position.metrics_bytes = list(self.budget), self.run.logged_bytes()
        self.run.checkpoints.save(position, weights, self.updater.state())
        self.saved_at = position.seconds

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
