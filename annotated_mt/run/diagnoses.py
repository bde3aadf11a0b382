"""The usual ways in which a run goes wrong, read from its metrics. Each has a remedy."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

from annotated_mt.config import Config
from annotated_mt.events import plural

Line = Mapping[str, Any]
FEW_STEPS = 500  # In fewer, even a healthy model may have learned little.
LONGER = "give a larger budget"


class History(NamedTuple):
    training: list[Line]
    validations: list[Line]
    config: Config
    finished: bool

    @property
    def step(self) -> int:
        return self.training[-1]["step"]

    @property
    def losses(self) -> list[float]:
        """Each is the median of three lines, since single batches are easy or hard."""
        losses = [line["loss"] for line in self.training if line["loss"] is not None]
        return [median(losses[max(0, end - 3) : end]) for end in range(1, len(losses) + 1)]

    @property
    def has_had_time(self) -> bool:
        """Every model starts with a high loss, and no idea of what the source is for."""
        return self.finished or self.step >= max(2 * self.config.training.warmup, FEW_STEPS)

    @property
    def translates(self) -> bool:
        """Then a probe's odd figure, or a flat loss after fine-tuning, does no harm."""
        return self.latest("valid_bleu", 0) >= 5

    def remedy(self, *ways: str) -> str:
        """What to try. After a brief run, more time is the likeliest cure."""
        listed = ", or ".join(filter(None, ways))
        if self.step < FEW_STEPS:
            return f"{plural(self.step, 'step')} may be too few, so first {LONGER}. Else {listed}."
        return f"{listed[0].upper()}{listed[1:]}."

    def latest(self, figure: str, otherwise: float) -> float:
        return self.validations[-1].get(figure, otherwise) if self.validations else otherwise


def diagnose(metrics: Sequence[Line], config: Config, finished: bool) -> dict[str, str]:
    """What is wrong, by name. A healthy run has nothing."""
    training = [line for line in metrics if "loss" in line]
    scored = [line for line in metrics if "valid_loss" in line and "averaged" not in line]
    run = History(training, [line for line in scored if line["step"]], config, finished)
    if not training:
        return {}
    for cause in (divergence, warm_up, flat_loss):  # Any of these would explain all after it.
        if text := cause(run):
            return {cause.__name__: text}
    symptoms = (overfitting, swings, uniform_attention, ignored_source)
    return {symptom.__name__: text for symptom in symptoms if (text := symptom(run))}


def divergence(run: History) -> str | None:
    losses, rate = run.losses, run.config.training.learning_rate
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
    warmup = run.config.training.warmup
    if not run.finished or run.step >= warmup or run.config.training.schedule != "noam":
        return None
    return (
        f"The run ended at step {run.step:,}, within its warm-up of {warmup:,}, so the rate never "
        f"reached its peak. Give a larger budget, or set training.warmup={max(run.step // 6, 1)}."
    )


def flat_loss(run: History) -> str | None:
    losses = run.losses
    if not run.has_had_time or len(losses) < 5 or min(losses) < 0.95 * losses[0]:
        return None
    scores, training = [line["valid_loss"] for line in run.validations], run.config.training
    if run.translates or (scores and scores[-1] < 0.95 * scores[0]):
        return None
    return (
        f"The loss does not fall: it was {losses[0]:.2f}, and is {losses[-1]:.2f} at step "
        f"{run.step:,}. "
    ) + run.remedy(
        f"try a training.learning_rate ten times higher or lower than {training.learning_rate:g}",
        "freeze less" * bool(training.freeze),
    )


def overfitting(run: History) -> str | None:
    if len(run.validations) < 3:
        return None
    best, last = min(run.validations, key=lambda line: line["valid_loss"]), run.validations[-1]
    rising = all(line["valid_loss"] > best["valid_loss"] + 0.1 for line in run.validations[-2:])
    lines_then = sum(line["step"] <= best["step"] and bool(line["loss"]) for line in run.training)
    if not (rising and lines_then and run.losses[-1] < run.losses[lines_then - 1]):
        return None
    scores = [line["valid_bleu"] for line in run.validations]
    if run.translates and scores[-1] > max(scores[:-1]):  # The loss often turns before BLEU does.
        return None
    return (
        f"The model is overfitting: the training loss falls, but the validation loss has risen "
        f"from {best['valid_loss']:.2f} at step {best['step']:,} to {last['valid_loss']:.2f}. The "
        f"best model is kept. Add data, raise model.dropout from {run.config.model.dropout:g}, or "
        "train for less long."
    )


def swings(run: History) -> str | None:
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
    if not run.has_had_time or run.translates or run.latest("attention_entropy", 0) < 0.97:
        return None
    decay = run.config.training.weight_decay
    return "Attention stays uniform: no head prefers one piece of the source to another. " + (
        run.remedy(
            f"lower training.weight_decay from {decay:g}" * bool(decay),
            "raise training.learning_rate",
        )
    )


def ignored_source(run: History) -> str | None:
    if not run.has_had_time or run.latest("source_gain", 1) > 0.05:
        return None
    return (
        "The output ignores the source: a translation is about as likely with another "
        "sentence's source as with its own. "
    ) + run.remedy("see with `amt data` that the training and the validation pairs line up")


def no_gain(steps: int, is_kept: bool) -> str:
    """A score often dips at the start of fine-tuning, while the optimiser finds its feet."""
    advice = "try a lower training.learning_rate or more data"
    if steps < FEW_STEPS:
        advice = f"{LONGER}: {plural(steps, 'step')} may be too few to tell"
    kept = "so the run keeps that one" if is_kept else "so keep using that one"
    return f"The model scored better before fine-tuning, {kept}. To do better, {advice}."
