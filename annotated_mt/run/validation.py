"""Measuring a model on the validation pairs, and keeping the best one.

With several directions, the scores are the means of theirs.
"""

import math
from collections.abc import Callable, Sequence
from itertools import chain
from statistics import fmean
from typing import Any

import numpy as np
import torch

from annotated_mt.batching.batches import Batch, group_by_length
from annotated_mt.config import Config, Languages
from annotated_mt.corpus.directions import label
from annotated_mt.corpus.pair import Pair
from annotated_mt.errors import DamagedFile, InputError
from annotated_mt.events import Note, Warn
from annotated_mt.run.context import RunContext
from annotated_mt.run.probes import probe
from annotated_mt.run.scoring import (
    GREEDY_AND_RAW,
    Scoring,
    TranslatedPairs,
    evenly_spaced,
    joint_signature,
)
from annotated_mt.runtime import BatchLimit, Runtime, explain_memory_errors
from annotated_mt.storage.model_files import save_model
from annotated_mt.storage.spec import Model
from annotated_mt.storage.spec_files import WEIGHTS, load_spec, save_spec
from annotated_mt.storage.weights import read_tensors
from annotated_mt.training.objective import loss_on
from annotated_mt.translation.engines.torch_engine import TorchEngine
from annotated_mt.vocabulary.vocabulary import Vocabularies

ValidationScores = dict[str, Any]  # As in a line of `metrics.jsonl`.
NO_ROOM = "Validation does not fit in memory. Resume with more, or validate on shorter sentences."
PROBED_TOKENS = 4096  # The probes hold all attention weights, so their batch is no larger.


class Validator:
    def __init__(
        self,
        model: Model,
        pairs: Sequence[Pair],
        config: Config,
        runtime: Runtime,
        context: RunContext,
    ) -> None:
        """Put the validation `pairs` into batches, and read the scores of the run's saved model,
        which a validation must beat to replace it."""
        self.model, self.pairs, self.runtime = model, pairs, runtime
        self.config = config.validation
        self.folder = context.folder.model
        self.report = context.report
        self.scoring = Scoring(config.data, config.validation.tokenize)
        self.has_lora = bool(config.training.lora)
        size = config.training.batch_tokens
        vocabularies = model.spec.vocabularies
        self.batches = {
            (src, tgt): batches_of(group, vocabularies.for_direction(tgt), size)
            for (src, tgt), group in self.scoring.by_direction(pairs).items()
        }
        self.target_tokens = sum(batch.tokens for batch in chain(*self.batches.values()))
        self.batch_limit = BatchLimit()
        # The saved model itself says what there is to beat, whatever checkpoint we resume from.
        self.best: ValidationScores = {}
        if self.folder.exists():
            try:
                _, self.best = read_tensors(self.folder / WEIGHTS)
            except DamagedFile as error:
                self.report(Warn(f"{error} The next validation will replace it."))
        self.base_bleu = -1.0  # In fine-tuning, the score before the first step.

    def mend_model(self) -> None:
        """Write the saved model's settings and tokeniser again, if they have been damaged."""
        try:
            load_spec(self.folder)
        except InputError:
            save_spec(self.folder, self.model.spec)

    def validate(
        self, facts: ValidationScores, check_stop: Callable[[], None]
    ) -> ValidationScores | None:
        """Score the weights as they are, report that, and save the model if it is the best so far.

        Returns the scores with the `facts`, such as the step, or None if the loss is not finite.
        The best has the highest BLEU, and then the lowest loss. `check_stop` is called often, and
        may raise to break off.
        """
        try:
            self.model.network.eval()
            losses, probes = self.losses_and_probes(check_stop)
        finally:
            self.model.network.train()
        if not math.isfinite(fmean(losses.values())):
            return None
        translated = self.translate(check_stop)
        scores = facts | self.mean_over_directions(translated, losses)
        bleu, loss = scores["valid_bleu"], scores["valid_loss"]
        to_beat = self.best.get("valid_bleu", -1), -self.best.get("valid_loss", 0)
        is_best = (bleu, -loss) > to_beat
        if is_best:
            # A copy of the model has LoRA's updates merged into its matrices.
            save_model(self.folder, self.model.copy() if self.has_lora else self.model, scores)
            self.best = scores
        beats_base = scores["step"] > 0 and bleu > self.base_bleu  # Step 0 is the base itself.
        self.show(scores, is_best and beats_base, translated)
        return scores | probes

    def losses_and_probes(
        self, check_stop: Callable[[], None]
    ) -> tuple[dict[Languages, float], dict[str, float]]:
        """Each direction's validation loss, and `probe`'s figures for a batch of middling length.
        Batches are split if memory runs out. `check_stop` may raise to break off."""
        first = next(iter(self.batches.values()))
        typical = first[(len(first) - 1) // 2]

        def measure(limit: float) -> tuple[dict[Languages, float], dict[str, float]]:
            losses = {key: self.loss(self.batches[key], limit, check_stop) for key in self.batches}
            probed = next(typical.split(min(limit, PROBED_TOKENS)))
            return losses, probe(self.model.network, probed, self.runtime)

        batches = list(chain(*self.batches.values()))
        largest, longest_row = max(b.size for b in batches), max(b.width for b in batches)
        return self.batch_limit.run(measure, largest, longest_row, NO_ROOM)

    @torch.no_grad()
    def loss(self, batches: Sequence[Batch], limit: float, check_stop: Callable[[], None]) -> float:
        """The cross-entropy per target token, without label smoothing. Batches are run in parts of
        at most `limit` tokens, and `check_stop` may raise between them to break off."""
        total = 0.0
        for batch in batches:
            check_stop()
            for part in batch.split(limit):
                total += loss_on(self.runtime, self.model.network, part).item()
        return total / sum(batch.tokens for batch in batches)

    def translate(self, check_stop: Callable[[], None]) -> list[TranslatedPairs]:
        """Translate the validation pairs by greedy search. We use a copy of the model, since an
        engine rearranges its weights. `check_stop` may raise to break off."""
        with explain_memory_errors(NO_ROOM):
            engine = TorchEngine([self.model.copy()], self.runtime)
        options = GREEDY_AND_RAW | {"report": lambda _: check_stop()}
        return list(self.scoring.translate(engine, self.pairs, **options))

    def mean_over_directions(
        self, translated: Sequence[TranslatedPairs], losses: dict[Languages, float]
    ) -> ValidationScores:
        """The mean loss and BLEU. A multilingual run also gets those of each direction."""
        directions: dict[str, ValidationScores] = {
            label(direction.languages): {
                "valid_loss": losses[direction.languages],
                "valid_bleu": direction.bleu(),
                "signature": str(direction.scorer.bleu.get_signature()),
            }
            for direction in translated
        }
        means = {
            "valid_loss": fmean(losses.values()),
            "valid_bleu": fmean(scores["valid_bleu"] for scores in directions.values()),
            "signature": joint_signature([scores["signature"] for scores in directions.values()]),
            "raw": True,
        }
        return means | {"directions": directions} if self.scoring.data.has_lists else means

    def show(
        self, scores: ValidationScores, is_best: bool, translated: Sequence[TranslatedPairs]
    ) -> None:
        """Report the scores, and a few translations from evenly spaced places."""
        averaged = scores.get("averaged")
        what = f"Mean of {len(averaged)} checkpoints" if averaged else f"Step {scores['step']:,}"
        self.report(
            Note(
                f"{what}: validation loss {scores['valid_loss']:.3f}, raw greedy BLEU "
                f"{scores['valid_bleu']:.2f}{' (best so far)' if is_best else ''}"
            )
        )
        if directions := scores.get("directions"):
            bleus = (f"{name} {directions[name]['valid_bleu']:.2f}" for name in directions)
            self.report(Note("  " + ", ".join(bleus)))
        rows = [row for x in translated for row in zip(x.pairs, x.translations, strict=True)]
        for pair, translation in evenly_spaced(rows, self.config.samples):
            for role, text in (
                ("source", pair.source),
                ("wanted", pair.target),
                ("got", translation),
            ):
                self.report(Note(f"  {role:>6}  {' '.join(text.split())}"))


def batches_of(pairs: Sequence[Pair], vocabularies: Vocabularies, batch_tokens: int) -> list[Batch]:
    """The pairs in batches of like length, from the shortest to the longest."""
    sources = vocabularies.source.encode([pair.source for pair in pairs])
    targets = vocabularies.target.encode([pair.target for pair in pairs])
    lengths = np.maximum([len(ids) for ids in sources], [len(ids) for ids in targets])
    bos = vocabularies.target.special.bos
    return [
        Batch.of([sources[i] for i in group], [targets[i] for i in group], bos)
        for group in group_by_length(lengths.argsort(), lengths, batch_tokens)
    ]
