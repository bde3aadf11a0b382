"""Text in, translations out: tokenise, sort by length, search in batches, and put back in order."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from annotated_mt.data.batching import group_by_length, pad
from annotated_mt.data.pair import trim
from annotated_mt.data.tokenizer import LINE_BREAKS
from annotated_mt.decoding.beam import beam_search
from annotated_mt.decoding.greedy import greedy_search
from annotated_mt.decoding.step import Found, ModelStep, OutputRules
from annotated_mt.errors import InputError, RunError
from annotated_mt.events import Done, Progress, Report, Warn, lines_of, warnings_only
from annotated_mt.model.masks import padding_mask
from annotated_mt.run.model_files import TranslationModel, load_model
from annotated_mt.runtime import Runtime, choose_runtime, is_out_of_memory


class Hypothesis(NamedTuple):
    text: str
    score: float  # The log-probability over the length penalty.


class Translator:
    """A trained model, ready to translate. Make one with `Translator.load`."""

    def __init__(self, model: TranslationModel, runtime: Runtime) -> None:
        self._model, self._runtime = model, runtime
        self.src, self.tgt = model.config.data.src, model.config.data.tgt
        target = model.tokenizers.target
        banned, blank = (
            torch.tensor(ids, device=runtime.device)
            for ids in (target.banned_ids(), target.blank_ids())
        )
        self._rules = OutputRules(target.bos, target.eos, banned, blank)

    @classmethod
    def load(
        cls,
        path: str | Path,
        *,
        device: str = "auto",
        precision: str = "auto",
        report: Report = warnings_only,
    ) -> "Translator":
        """Open a run folder, or its `model/` folder."""
        runtime = choose_runtime(device, precision, report, training=False)
        model = load_model(Path(path))
        model.network.to(runtime.device)
        return cls(model, runtime)

    def translate(
        self,
        sentences: Iterable[str],
        beam: int | None = None,
        *,
        batch_tokens: int | None = None,
        report: Report = warnings_only,
    ) -> list[str]:
        """One translation for each sentence, in order. A blank sentence gives an empty one."""
        found = self.search(sentences, beam, batch_tokens=batch_tokens, report=report)
        return [hypotheses[0].text for hypotheses in found]

    def search(
        self,
        sentences: Iterable[str],
        beam: int | None = None,
        *,
        nbest: int = 1,
        batch_tokens: int | None = None,
        report: Report = warnings_only,
    ) -> list[list[Hypothesis]]:
        """The `nbest` best translations of each sentence with their scores, best first."""
        if isinstance(sentences, str):
            raise InputError("Give a list of sentences, not one string.")
        beam = max(self._model.config.decoding.beam, nbest) if beam is None else beam
        if not 1 <= nbest <= beam:
            raise InputError(f"A beam of {beam} can't give the {nbest} best. Widen the beam.")
        if batch_tokens is None:
            batch_tokens = (8192 if self._runtime.device.type == "cpu" else 65536) // beam
        source, target = self._model.tokenizers
        texts = [trim(sentence) for sentence in sentences]
        encoded = source.encode(texts)
        lengths = np.array([len(ids) for ids in encoded], dtype=np.int64)
        order = np.array([i for i in lengths.argsort(kind="stable") if texts[i]], dtype=np.int64)

        results, cut, done = [[Hypothesis("", 0.0)] for _ in texts], [], 0
        for batch in group_by_length(order, lengths, batch_tokens):
            report(Progress("Translating", done, len(order), "lines"))
            found = self._search_batch([encoded[index] for index in batch], beam, nbest)
            for index, hypotheses in zip(batch, found, strict=True):
                results[index] = [
                    Hypothesis(LINE_BREAKS.sub(" ", target.decode(ids)).strip(), score)
                    for ids, score, _ in hypotheses
                ]
                cut += [] if hypotheses[0].complete else [index]
            done += len(batch)
        report(Done("Translating"))

        longest = self._model.corpus.get("longest_source", np.inf)
        unknown = [index for index, ids in enumerate(encoded) if source.unk in ids]
        for indices, problem in (
            (np.flatnonzero(lengths > longest).tolist(), TOO_LONG),
            (unknown, UNKNOWN),
            (cut, CUT),
        ):
            if indices:
                report(Warn(f"{lines_of(index + 1 for index in indices)}: {problem}"))
        return results

    @torch.inference_mode()
    def _search_batch(self, sources: list[list[int]], beam: int, nbest: int) -> list[list[Found]]:
        config, runtime = self._model.config.decoding, self._runtime
        limits = [int(config.max_length_ratio * len(ids)) + 10 for ids in sources]
        source, lengths = (torch.from_numpy(array).to(runtime.device) for array in pad(sources))
        try:
            with runtime.autocast():
                mask = padding_mask(lengths, source.size(1))
                step = ModelStep(self._model.network, source, mask, self._rules)
                if beam == 1:
                    return [[found] for found in greedy_search(step, limits, config.length_penalty)]
                return beam_search(step, limits, config.length_penalty, beam, nbest)
        except (RuntimeError, MemoryError) as error:
            if is_out_of_memory(error):
                raise RunError("Out of memory. Lower --batch-tokens or --beam.") from error
            raise


TOO_LONG = (
    "longer than any sentence in training, so parts may be missing from the translation. "
    "Put one sentence on each line."
)
UNKNOWN = "the model's tokeniser has no piece for some characters, and reads them as <unk>."
CUT = "the translation reached its length limit and ends there. The model may be repeating itself."
