"""The usual ways in which a run goes wrong, read from its metrics. Each has a remedy."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

from annotated_mt.config import TrainingConfig
from annotated_mt.events import plural

MetricsLine = Mapping[str, Any]
FEW_STEPS = 500  # In fewer, even a healthy model may have learned little.
LONGER = "give a larger budget"


class History(NamedTuple):
    """A run's metrics so far. Each diagnosis below takes this, and gives a message or None."""

    training: list[MetricsLine]
    validations: list[MetricsLine]
    config: TrainingConfig
    dropout: float
    finished: bool

    @property
    def step(self) -> int:
        """The last step that has been logged."""
        return self.training[-1]["step"]

    @property
    def losses(self) -> list[float]:
        """The training losses, each as the median of three lines, since single ones are noisy."""
        losses = [line["loss"] for line in self.training if line["loss"] is not None]
        return [median(losses[max(0, end - 3) : end]) for end in range(1, len(losses) + 1)]

    @property
    def has_had_time(self) -> bool:
        """Whether the run is far enough on to be judged. Every model starts with a high loss, and
        with no idea of what the source is for."""
        return self.finished or self.step >= max(2 * self.config.warmup, FEW_STEPS)

    @property
    def translates(self) -> bool:
        """Whether the last validation reached a BLEU of 5. If it did, the model works, and an odd
        figure for its attention or a flat loss after fine-tuning is no cause for a warning."""
        return self.latest("valid_bleu", 0) >= 5

    def remedy(self, *options: str) -> str:
        """A sentence that lists what to try. After a brief run, more time is the likeliest cure."""
        listed = ", or ".join(options)
        if self.step < FEW_STEPS:
            return f"{plural(self.step, 'step')} may be too few, so first {LONGER}. Else {listed}."
        return f"{listed[0].upper()}{listed[1:]}."

    def latest(self, figure: str, otherwise: float) -> float:
        """A figure of the last validation, or `otherwise` if there is none."""
        return self.validations[-1].get(figure, otherwise) if self.validations else otherwise


def diagnose(
    metrics: Sequence[MetricsLine], config: TrainingConfig, dropout: float, finished: bool
) -> dict[str, str]:
    """A warning for each fault that the lines of `metrics.jsonl` show, by the fault's name. A
    healthy run has none. `finished` says whether the run has ended."""
    training = [line for line in metrics if "loss" in line]
    scored = [line for line in metrics if "valid_loss" in line and "averaged" not in line]
    validations = [line for line in scored if line["step"]]  # Step 0 is before any fine-tuning.
    run = History(training, validations, config, dropout, finished)
    if not training:
        return {}
    for cause in (divergence, warm_up, flat_loss):  # Any of these would explain all after it.
        if text := cause(run):
            return {cause.__name__: text}
    symptoms = (overfitting, swings, uniform_attention, ignored_source)
    return {symptom.__name__: text for symptom in symptoms if (text := symptom(run))}


def divergence(run: History) -> str | None:
    """A warning if the loss is no longer finite, or has climbed far above its lowest."""
    losses = run.losses
    rate = run.config.learning_rate
    if run.step >= 20 and all(line["loss"] is None for line in run.training[-2:]):
        what = "its last updates were not finite"
    elif losses and losses[-1] > min(losses) + max(1.5, min(losses) / 4):
        what = f"the loss has climbed from {min(losses):.2f} to {losses[-1]:.2f}"
    else:
        return None
    return (
        f"Training has diverged: {what}. Start again with training.learning_rate well below "
        f"{rate:g}, or a longer training.warmup."
    )


def warm_up(run: History) -> str | None:
    """A warning if the run ended before its learning rate had risen to the peak."""
    warmup = run.config.warmup
    has_deadline = run.config.warmup_deadline > 0
    if not run.finished or run.step >= warmup or has_deadline or run.config.schedule != "noam":
        return None
    return (
        f"The run ended at step {run.step:,}, within its warm-up of {warmup:,}, so the rate never "
        f"reached its peak. Give a larger budget, or set training.warmup={max(run.step // 6, 1)}."
    )


def flat_loss(run: History) -> str | None:
    """A warning if neither the training loss nor the validation loss has fallen by 5%."""
    losses = run.losses
    if not run.has_had_time or len(losses) < 5 or min(losses) < 0.95 * losses[0]:
        return None
    valid_losses = [line["valid_loss"] for line in run.validations]
    if run.translates or (valid_losses and valid_losses[-1] < 0.95 * valid_losses[0]):
        return None
    rate = run.config.learning_rate
    options = [f"try a training.learning_rate ten times higher or lower than {rate:g}"]
    if run.config.freeze:
        options.append("freeze less")
    return (
        f"The loss does not fall: it was {losses[0]:.2f}, and is {losses[-1]:.2f} at step "
        f"{run.step:,}. {run.remedy(*options)}"
    )


def overfitting(run: History) -> str | None:
    """A warning if the last two validation losses are well above the lowest, while the training
    loss has gone on falling."""
    if len(run.validations) < 3:
        return None
    best = min(run.validations, key=lambda line: line["valid_loss"])
    last = run.validations[-1]
    rising = all(line["valid_loss"] > best["valid_loss"] + 0.1 for line in run.validations[-2:])
    logged_by_best = sum(
        line["step"] <= best["step"] and bool(line["loss"]) for line in run.training
    )
    if not (rising and logged_by_best and run.losses[-1] < run.losses[logged_by_best - 1]):
        return None
    scores = [line["valid_bleu"] for line in run.validations]
    if run.translates and scores[-1] > max(scores[:-1]):  # The loss often turns before BLEU does.
        return None
    return (
        f"The model is overfitting: the training loss falls, but the validation loss has risen "
        f"from {best['valid_loss']:.2f} at step {best['step']:,} to {last['valid_loss']:.2f}. The "
        f"best model is kept. Add data, raise model.dropout from {run.dropout:g}, or "
        "train for less long."
    )


def swings(run: History) -> str | None:
    """A warning if validation BLEU keeps going up and down by large amounts."""
    scores = [line["valid_bleu"] for line in run.validations[-8:]]
    large = max(2.0, 0.15 * max(scores, default=0))
    moves = [after - before for before, after in pairwise(scores) if abs(after - before) > large]
    if sum(a * b < 0 for a, b in pairwise(moves)) < 3:
        return None
    return (
        f"Validation swings: BLEU went {', '.join(f'{score:.1f}' for score in scores)}. Lower "
        "training.learning_rate, raise training.batch_tokens, or validate on more pairs."
    )


def uniform_attention(run: History) -> str | None:
    """A warning if even the sharpest head spreads its attention evenly over the source."""
    if not run.has_had_time or run.translates or run.latest("attention_entropy", 0) < 0.97:
        return None
    options = ["raise training.learning_rate"]
    if decay := run.config.weight_decay:
        options.insert(0, f"lower training.weight_decay from {decay:g}")
    symptom = "Attention stays uniform: no head prefers one piece of the source to another."
    return f"{symptom} {run.remedy(*options)}"


def ignored_source(run: History) -> str | None:
    """A warning if the loss is hardly worse when each target is given another pair's source."""
    if not run.has_had_time or run.latest("source_gain", 1) > 0.05:
        return None
    return (
        "The output ignores the source: a translation is about as likely with another "
        "sentence's source as with its own. "
    ) + run.remedy("see with `amt data` that the training and the validation pairs line up")


def no_gain(steps: int, is_kept: bool) -> str:
    """The warning for fine-tuning that did not beat its base. `is_kept` says whether the run's
    model is still the base. Scores often dip at first, so a brief run is told to go on."""
    advice = "try a lower training.learning_rate or more data"
    if steps < FEW_STEPS:
        advice = f"{LONGER}: {plural(steps, 'step')} may be too few to tell"
    kept = "so the run keeps that one" if is_kept else "so keep using that one"
    return f"The model scored better before fine-tuning, {kept}. To do better, {advice}."
