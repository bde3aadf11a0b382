"""Running greedy and beam search through CTranslate2."""

import hashlib
from collections.abc import Generator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import platformdirs
import torch

from annotated_mt.convert.ctranslate2 import CONVERTER_VERSION, write_ctranslate2
from annotated_mt.data.batching import group_by_length
from annotated_mt.data.corpus import file_digest
from annotated_mt.decoding.beam import length_penalty
from annotated_mt.decoding.options import Search
from annotated_mt.decoding.step import Hypothesis
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report
from annotated_mt.extras import require
from annotated_mt.files import atomic_folder, explain_write_errors
from annotated_mt.runtime import Runtime
from annotated_mt.storage.model_files import (
    SETTINGS,
    WEIGHTS,
    is_ctranslate2,
    load_model,
    load_spec,
)

COMPUTE_TYPES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}


class CTranslate2Engine:
    def __init__(self, folder: Path, runtime: Runtime, precision: str, report: Report) -> None:
        """With `precision` at "auto", the weights run as they were saved: fp32, or int8."""
        ctranslate2 = require("ctranslate2")
        folder = folder if is_ctranslate2(folder) else converted(folder, report)
        self.spec = load_spec(folder)
        on_gpu, threads = runtime.device.type == "cuda", torch.get_num_threads()
        try:
            self.translator = ctranslate2.Translator(
                str(folder),
                device="cuda" if on_gpu else "cpu",
                device_index=runtime.device.index or 0,
                compute_type=COMPUTE_TYPES.get(precision, "default"),
                inter_threads=1 if on_gpu else threads,
                intra_threads=1,
            )
        except (RuntimeError, ValueError) as error:
            raise InputError(
                f"CTranslate2 can't run {folder}: {error}. Leave out --precision, use --device "
                "cpu, or delete that folder and export it again."
            ) from error
        finally:
            torch.set_num_threads(threads)  # CTranslate2 sets OpenMP's count, which torch shares.
        translator = self.translator
        report(
            Note(f"Translating with CTranslate2 on {translator.device}, {translator.compute_type}.")
        )

    def search(
        self, sources: list[list[int]], keys: Sequence[Sequence[int]], search: Search
    ) -> Generator[tuple[int, list[Hypothesis]], None, None]:
        if search.temperature:
            raise InputError(
                "--temperature and --mbr need --engine torch, on a model not exported."
            )
        source, target = self.spec.vocabularies
        names, alpha = target.table, self.spec.search.length_penalty
        unk, _, eos, _ = target.special
        banned = [[names[index]] for index in target.banned_ids() if index != unk]
        banned += [[names[i], names[eos]] for i in target.blank_ids() if i != eos]
        lengths = np.array([len(ids) for ids in sources])
        pending: list[tuple[int, Any]] = []
        # CTranslate2 has one length limit for a batch, so each batch has sources of one length.
        for length, same in groupby((-lengths).argsort(kind="stable"), lambda i: int(lengths[i])):
            tokens = search.batch_tokens or 4096 // search.width
            for batch in group_by_length(np.array(list(same)), lengths, tokens):
                futures = self.translator.translate_batch(
                    [[source.table[piece] for piece in sources[index][:-1]] for index in batch],
                    asynchronous=True,
                    beam_size=search.width,
                    num_hypotheses=search.nbest,
                    length_penalty=alpha,
                    no_repeat_ngram_size=search.no_repeat,
                    max_input_length=0,
                    max_decoding_length=self.spec.length_limit(length),
                    disable_unk=True,
                    suppress_sequences=banned,
                    return_end_token=True,
                    return_scores=True,
                )
                pending += zip(batch.tolist(), futures, strict=True)
        for index, future in pending:
            result, found = future.result(), []
            for pieces, score in zip(result.hypotheses, result.scores, strict=True):
                # It divides by length^alpha. We undo that, and apply the paper's penalty.
                ids = [target.ids[piece] for piece in pieces]
                score *= len(ids) ** alpha / length_penalty(len(ids), alpha)
                complete = ids[-1] == eos
                found.append(Hypothesis(ids[: len(ids) - complete], score, complete))
            yield index, found


def converted(folder: Path, report: Report) -> Path:
    """The model's fp32 conversion, which is made on first use and kept in the user's cache."""
    causes = [str(CONVERTER_VERSION), *(file_digest(folder / name) for name in (WEIGHTS, SETTINGS))]
    home = platformdirs.user_cache_path("amt") / "ctranslate2"
    cached = home / hashlib.sha256(" ".join(causes).encode()).hexdigest()[:16]
    with explain_write_errors(home):
        home.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(home / ".lock"):
            if not cached.exists():
                report(Note(f"Converting the model for CTranslate2, once, into {cached}."))
                with atomic_folder(cached) as partial:
                    write_ctranslate2(load_model(folder), partial)
    return cached
