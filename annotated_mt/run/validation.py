"""Measuring a model on the validation pairs, and keeping the best one."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from annotated_mt.config import Config
from annotated_mt.data.batching import Batch, group_by_length
from annotated_mt.data.pair import Pair
from annotated_mt.errors import InputError, OutOfMemory
from annotated_mt.evaluation.scores import Scorer
from annotated_mt.events import Note, Report, Warn, silent
from annotated_mt.run.probes import probe
from annotated_mt.runtime import Runtime, explain_memory_errors, is_out_of_memory
from annotated_mt.storage.model_files import WEIGHTS, load_spec, save_model, save_spec
from annotated_mt.storage.spec import Model
from annotated_mt.storage.weights import DamagedFile, read_tensors
from annotated_mt.training.objective import loss_on
from annotated_mt.translation.torch_engine import TorchEngine
from annotated_mt.translation.translator import Translator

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
        self.scorer = Scorer(config.data.tgt, config.validation.tokenize, fallback=silent)
        self.runtime, self.folder, self.report = runtime, folder, report
        sources = model.spec.vocabularies.source.encode([pair.source for pair in pairs])
        targets = model.spec.vocabularies.target.encode([pair.target for pair in pairs])
        lengths = np.maximum([len(ids) for ids in sources], [len(ids) for ids in targets])
        groups = group_by_length(lengths.argsort(), lengths, config.training.batch_tokens)
        bos = model.spec.vocabularies.target.special.bos
        self.batches = [
            Batch.of([sources[i] for i in group], [targets[i] for i in group], bos)
            for group in groups
        ]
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
            loss, probes = self.within_memory(check)
        finally:
            self.model.network.train()
        if not math.isfinite(loss):
            return None
        with explain_memory_errors(NO_ROOM):
            translator = Translator(TorchEngine([self.model.copy()], self.runtime))
        sources = [pair.source for pair in self.pairs]
        translations = translator.translate(
            sources, 1, split="never", raw=True, report=lambda _: check()
        )
        references = [[pair.target for pair in self.pairs]]
        bleu = self.scorer.bleu.corpus_score(translations, references).score
        signature = str(self.scorer.bleu.get_signature())
        scores = facts | {
            "valid_loss": loss,
            "valid_bleu": bleu,
            "signature": signature,
            "raw": True,
        }
        to_beat = self.best.get("valid_bleu", -1), -self.best.get("valid_loss", 0)
        if is_best := (bleu, -loss) > to_beat:
            del translator  # LoRA's updates are merged in a copy, which needs the room.
            model = self.model.copy() if self.config.training.lora else self.model
            save_model(self.folder, model, scores)
            self.best = scores
        self.show(scores, is_best and bool(scores["step"]) and bleu > self.start_bleu, translations)
        return scores | probes

    def within_memory(self, check: Callable[[], None]) -> tuple[float, Scores]:
        """The loss and the probes, on smaller and smaller parts of the batches until they fit."""
        typical = self.batches[(len(self.batches) - 1) // 2]  # The last may be a leftover.
        while True:
            try:
                part = next(typical.split(min(self.fitting_tokens, 4096)))
                return self.loss(check), probe(self.model.network, part, self.runtime)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            if self.fitting_tokens < 1:
                raise OutOfMemory(NO_ROOM)
            self.fitting_tokens = min(self.fitting_tokens, max(b.size for b in self.batches)) // 2

    @torch.no_grad()
    def loss(self, check: Callable[[], None]) -> float:
        """Cross-entropy per target token, without label smoothing."""
        total = 0.0
        for batch in self.batches:
            check()
            for part in batch.split(self.fitting_tokens):
                total += loss_on(self.runtime, self.model.network, part).item()
        return total / sum(batch.tokens for batch in self.batches)

    def show(self, scores: Scores, is_best: bool, translations: list[str]) -> None:
        averaged = scores.get("averaged")
        what = f"Mean of {len(averaged)} checkpoints" if averaged else f"Step {scores['step']:,}"
        self.report(
            Note(
                f"{what}: validation loss {scores['valid_loss']:.3f}, raw greedy BLEU "
                f"{scores['valid_bleu']:.2f}{' (best so far)' if is_best else ''}"
            )
        )
        count = min(self.config.validation.samples, len(self.pairs))
        for index in (len(self.pairs) * n // count for n in range(count)):
            source, target, *_ = self.pairs[index]
            for label, text in ("source", source), ("wanted", target), ("got", translations[index]):
                self.report(Note(f"  {label:>6}  {' '.join(text.split())}"))
