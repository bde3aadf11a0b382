"""Running greedy and beam search through CTranslate2."""

import hashlib
from collections.abc import Generator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import platformdirs
import torch

from annotated_mt.batching.batches import group_by_length
from annotated_mt.convert.ctranslate2 import CONVERTER_VERSION, write_ctranslate2
from annotated_mt.convert.hub import Repository
from annotated_mt.convert.huggingface import is_export
from annotated_mt.convert.language_names import DirectionRequest
from annotated_mt.convert.loading import is_huggingface, open_model, spec_for_direction
from annotated_mt.convert.public_models import read_spec
from annotated_mt.corpus.corpus import file_digest
from annotated_mt.decoding.beam import length_penalty
from annotated_mt.decoding.options import Search
from annotated_mt.decoding.step import Hypothesis
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Warn
from annotated_mt.extras import require
from annotated_mt.files import atomic_folder, explain_write_errors
from annotated_mt.runtime import Runtime
from annotated_mt.storage.model_files import (
    SETTINGS,
    WEIGHTS,
    find_model,
    is_ctranslate2,
    load_spec,
)

COMPUTE_TYPES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16", "int8": "int8"}
NO_CUDA = "On a GPU it needs CUDA 12's cuBLAS, which torch may not bring. --device cpu does not."
OTHERWISE = "Leave out --precision, or delete that folder and export it again."


class CTranslate2Engine:
    def __init__(
        self,
        name: Path,
        request: DirectionRequest,
        runtime: Runtime,
        may_move: bool,
        precision: str,
    ) -> None:
        """With `precision` at "auto", the weights run as they were saved: fp32, or int8.

        If it can't start on the runtime's GPU and `may_move`, it takes the CPU.
        """
        folder, report = converted(name, request, precision == "int8"), request.report
        self.spec, on_gpu = load_spec(folder), runtime.device.type == "cuda"
        if is_huggingface(name) and self.spec.family:
            self.spec = replace(self.spec, offers=read_spec(Repository(name), request).offers)
        else:
            self.spec = spec_for_direction(name, self.spec, request)
        target = self.spec.vocabularies.target
        self.banned, self.blank = set(target.banned_ids()), set(target.blank_ids())
        names, (unk, _, eos, _), blank = target.table, target.special, self.blank - self.banned
        self.suppressed = [[names[index]] for index in self.banned - {unk}]
        self.suppressed += [[names[a], names[b]] for a in blank - {eos} for b in blank]
        require("ctranslate2")
        for device in ("cuda", "cpu") if on_gpu else ("cpu",):
            try:
                self.translator = start(folder, device, runtime.device.index or 0, precision)
                break
            except (RuntimeError, ValueError) as error:
                advice = NO_CUDA if device == "cuda" else OTHERWISE
                message = f"CTranslate2 can't run {folder} on {device}: {error}. {advice}"
                if not (device == "cuda" and may_move):
                    raise InputError(message) from error
                report(Warn(message))
        translator = self.translator
        report(
            Note(f"Translating with CTranslate2 on {translator.device}, {translator.compute_type}.")
        )

    def search(
        self, sources: list[list[int]], keys: Sequence[Sequence[int]], search: Search
    ) -> Generator[tuple[int, list[Hypothesis]], None, None]:
        """CTranslate2 has one length limit for a batch, and is slow to suppress pieces. So we
        search freely, and again with our rules for the few sentences whose result breaks one."""
        if search.temperature:
            raise InputError(
                "--temperature and --mbr need --engine torch, on a model not exported."
            )
        lengths = np.array([len(ids) for ids in sources])
        tokens = search.batch_tokens or int(1024 / search.width**0.5)
        batches = group_by_length(lengths.argsort(kind="stable"), lengths, tokens)[::-1]
        pending = [self.submit([sources[i] for i in batch], search, False) for batch in batches]
        again = []
        for index, future in zip(chain(*batches), chain(*pending), strict=True):
            found = self.hypotheses(future, search.alpha)
            limit = self.spec.length_limit(lengths[index])
            if all(self.is_allowed(each, limit) for each in found):
                yield int(index), found
            else:
                again += [(int(index), *self.submit([sources[index]], search, True))]
        for index, future in again:
            yield index, self.hypotheses(future, search.alpha)

    def piece_scores(self, sources: list[list[int]], targets: list[list[int]]) -> list[list[float]]:
        target = self.spec.vocabularies.target
        pieces = [[target.table[piece] for piece in ids[:-1]] for ids in targets]
        limits = {"max_batch_size": 1024, "batch_type": "tokens", "max_input_length": 0}
        results = self.translator.score_batch(self.spelled(sources), pieces, **limits)
        return [result.log_probs for result in results]

    def spelled(self, sources: list[list[int]]) -> list[list[str]]:
        source = self.spec.vocabularies.source
        end = None if source.suffix else -1  # Otherwise it adds the end marker itself.
        return [[source.table[piece] for piece in ids[:end]] for ids in sources]

    def is_allowed(self, found: Hypothesis, limit: int) -> bool:
        is_blank, length = self.blank.issuperset(found.ids[:2]), len(found.ids) + found.complete
        chosen = found.ids[len(self.spec.vocabularies.target.prefix) :]
        return length <= limit and not is_blank and self.banned.isdisjoint(chosen)

    def submit(self, sources: list[list[int]], search: Search, strictly: bool) -> list[Any]:
        target = self.spec.vocabularies.target
        tags = [target.table[piece] for piece in target.prefix]
        return self.translator.translate_batch(
            self.spelled(sources),
            target_prefix=[tags] * len(sources) if tags else None,
            min_decoding_length=max(self.spec.search.min_length, 1 + len(tags)),
            asynchronous=True,
            beam_size=search.width,
            num_hypotheses=search.nbest,
            length_penalty=search.alpha,
            no_repeat_ngram_size=search.no_repeat,
            max_input_length=0,
            max_decoding_length=self.spec.length_limit(max(map(len, sources))),
            disable_unk=strictly,
            suppress_sequences=self.suppressed if strictly else None,
            return_end_token=True,
            return_scores=search.scores or search.width > 1,  # They cost greedy search a softmax.
        )

    def hypotheses(self, future: Any, alpha: float) -> list[Hypothesis]:
        result, found = future.result(), []
        target = self.spec.vocabularies.target
        for pieces, score in zip(result.hypotheses, result.scores or [0.0], strict=True):
            # It divides by length^alpha. We undo that, and apply the paper's penalty.
            ids = [target.ids[piece] for piece in pieces]
            score *= len(ids) ** alpha / length_penalty(len(ids), alpha)
            complete = ids[-1] == target.special.eos
            found.append(Hypothesis(ids[: len(ids) - complete], score, complete))
        return found


def start(folder: Path, device: str, index: int, precision: str) -> Any:
    threads = torch.get_num_threads()
    try:
        translator = require("ctranslate2").Translator(
            str(folder),
            device=device,
            device_index=index if device == "cuda" else 0,
            compute_type=COMPUTE_TYPES.get(precision, "default"),
            inter_threads=1 if device == "cuda" else threads,
            intra_threads=1,
        )
    finally:
        torch.set_num_threads(threads)  # CTranslate2 sets OpenMP's count, which torch shares.
    # It looks for CUDA's libraries only at its first product.
    translator.translate_batch([["."]], beam_size=1, max_decoding_length=1)
    return translator


def converted(name: Path, request: DirectionRequest, is_int8: bool) -> Path:
    """The model's conversion, which is made on first use and kept in the user's cache."""
    quantize, direction = "int8" if is_int8 else None, ""
    if is_huggingface(name):
        repository = Repository(name)
        if not is_export(repository):
            spec = read_spec(repository, request)
            direction = f" {spec.src} {spec.tgt}"
        files = [*repository.weight_files(), *sorted(repository.folder.glob("*.json"))]
    elif is_ctranslate2(folder := find_model(name)):
        return folder
    else:
        files = [folder / WEIGHTS, folder / SETTINGS]
    causes = f"{CONVERTER_VERSION} {quantize} {' '.join(map(file_digest, files))}{direction}"
    home = platformdirs.user_cache_path("amt") / "ctranslate2"
    cached = home / hashlib.sha256(causes.encode()).hexdigest()[:16]
    with explain_write_errors(home):
        home.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(home / ".lock"):
            if not cached.exists():
                request.report(Note(f"Converting the model for CTranslate2, once, into {cached}."))
                with atomic_folder(cached) as partial:
                    write_ctranslate2(open_model(name, request), partial, quantize)
    return cached
