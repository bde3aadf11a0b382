"""Measuring a model on the validation pairs, and keeping the best one.

With several directions, the scores are the means of theirs.
"""

import math
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from annotated_mt.batching.batches import Batch, group_by_length
from annotated_mt.config import Config, Languages
from annotated_mt.corpus.directions import by_direction, label
from annotated_mt.corpus.pair import Pair
from annotated_mt.errors import InputError, OutOfMemory
from annotated_mt.events import Note, Report, Warn
from annotated_mt.run.probes import probe
from annotated_mt.run.scoring import QUICK, Output, one_signature, translate_pairs
from annotated_mt.runtime import Runtime, explain_memory_errors, is_out_of_memory
from annotated_mt.storage.model_files import WEIGHTS, load_spec, save_model, save_spec
from annotated_mt.storage.spec import Model
from annotated_mt.storage.weights import DamagedFile, read_tensors
from annotated_mt.training.objective import loss_on
from annotated_mt.translation.engines.torch_engine import TorchEngine
from annotated_mt.vocabulary.vocabulary import Vocabularies

Scores = dict[str, Any]
NO_ROOM = "Validation does not fit in memory. Resume with more, or validate on shorter sentences."


class Validator:
    def __init__(
        self,
        model: Model,
        pairs: Sequence[Pair],
        config: Config,
        runtime: Runtime,
        folder: Path,
        report: Report,
    ) -> None:
        self.model, self.pairs, self.config = model, pairs, config
        self.runtime, self.folder, self.report = runtime, folder, report
        self.batches = {
            own: batches_of(group, model.spec.vocabularies.towards(own[1]), config)
            for own, group in by_direction(pairs, config.data).items()
        }
        self.fitting_tokens = math.inf  # Lowered when a batch does not fit in memory.
        # The saved model itself says what there is to beat, whatever checkpoint we resume from.
        self.best: Scores = {}
        if folder.exists():
            try:
                _, self.best = read_tensors(folder / WEIGHTS)
            except DamagedFile as error:
                report(Warn(f"{error} The next validation will replace it."))
        self.start_bleu = -1.0  # Of the model that is being fine-tuned.

    def mend_model(self) -> None:
        """The best weights may be whole, while the settings or the tokeniser are not."""
        try:
            load_spec(self.folder)
        except InputError:
            save_spec(self.folder, self.model.spec)

    def validate(
        self, facts: Scores, check: Callable[[], None], fitting_tokens: float
    ) -> Scores | None:
        """Score the weights as they are, and save them if they are the best so far.

        `check` is called often, and may raise to break off. None means a loss that is not finite.
        """
        self.fitting_tokens = min(self.fitting_tokens, fitting_tokens)
        try:
            self.model.network.eval()
            losses, probes = self.within_memory(check)
        finally:
            self.model.network.train()
        if not math.isfinite(loss := fmean(losses.values())):
            return None
        with explain_memory_errors(NO_ROOM):
            engine = TorchEngine([self.model.copy()], self.runtime)
        outputs = [
            *translate_pairs(engine, self.pairs, self.config, **QUICK, report=lambda _: check())
        ]
        each: dict[str, Scores] = {
            label(output.languages): {
                "valid_loss": losses[output.languages],
                "valid_bleu": output.bleu(),
                "signature": str(output.scorer.bleu.get_signature()),
            }
            for output in outputs
        }
        bleu = fmean(own["valid_bleu"] for own in each.values())
        scores = facts | {
            "valid_loss": loss,
            "valid_bleu": bleu,
            "signature": one_signature([own["signature"] for own in each.values()]),
            "raw": True,
        }
        scores |= {"directions": each} if self.config.data.has_lists else {}
        to_beat = self.best.get("valid_bleu", -1), -self.best.get("valid_loss", 0)
        if is_best := (bleu, -loss) > to_beat:
            del engine  # LoRA's updates are merged in a copy, which needs the room.
            model = self.model.copy() if self.config.training.lora else self.model
            save_model(self.folder, model, scores)
            self.best = scores
        self.show(scores, is_best and bool(scores["step"]) and bleu > self.start_bleu, outputs)
        return scores | probes

    def within_memory(self, check: Callable[[], None]) -> tuple[dict[Languages, float], Scores]:
        """The loss and the probes, on smaller and smaller parts of the batches until they fit."""
        batches = list(chain(*self.batches.values()))
        first = next(iter(self.batches.values()))
        typical = first[(len(first) - 1) // 2]  # The last may be a leftover.
        while True:
            try:
                part = next(typical.split(min(self.fitting_tokens, 4096)))
                losses = {own: self.loss(self.batches[own], check) for own in self.batches}
                return losses, probe(self.model.network, part, self.runtime)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            if self.fitting_tokens < 1:
                raise OutOfMemory(NO_ROOM)
            self.fitting_tokens = min(self.fitting_tokens, max(b.size for b in batches)) // 2

    @torch.no_grad()
    def loss(self, batches: Sequence[Batch], check: Callable[[], None]) -> float:
        """Cross-entropy per target token, without label smoothing."""
        total = 0.0
        for batch in batches:
            check()
            for part in batch.split(self.fitting_tokens):
                total += loss_on(self.runtime, self.model.network, part).item()
        return total / sum(batch.tokens for batch in batches)

    def show(self, scores: Scores, is_best: bool, outputs: Sequence[Output]) -> None:
        averaged = scores.get("averaged")
        what = f"Mean of {len(averaged)} checkpoints" if averaged else f"Step {scores['step']:,}"
        self.report(
            Note(
                f"{what}: validation loss {scores['valid_loss']:.3f}, raw greedy BLEU "
                f"{scores['valid_bleu']:.2f}{' (best so far)' if is_best else ''}"
            )
        )
        if each := scores.get("directions"):
            self.report(
                Note("  " + ", ".join(f"{n} {x['valid_bleu']:.2f}" for n, x in each.items()))
            )
        shown = [row for x in outputs for row in zip(x.pairs, x.translations, strict=True)]
        count = min(self.config.validation.samples, len(shown))
        for (source, target, *_), got in (shown[len(shown) * n // count] for n in range(count)):
            for role, text in ("source", source), ("wanted", target), ("got", got):
                self.report(Note(f"  {role:>6}  {' '.join(text.split())}"))


def batches_of(pairs: Sequence[Pair], vocabularies: Vocabularies, config: Config) -> list[Batch]:
    sources = vocabularies.source.encode([pair.source for pair in pairs])
    targets = vocabularies.target.encode([pair.target for pair in pairs])
    lengths = np.maximum([len(ids) for ids in sources], [len(ids) for ids in targets])
    bos = vocabularies.target.special.bos
    return [
        Batch.of([sources[i] for i in group], [targets[i] for i in group], bos)
        for group in group_by_length(lengths.argsort(), lengths, config.training.batch_tokens)
    ]
