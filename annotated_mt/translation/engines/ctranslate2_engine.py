"""Running greedy and beam search through CTranslate2."""

import hashlib
import sys
from collections.abc import Generator, Sequence
from copy import copy
from itertools import chain
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import platformdirs

from annotated_mt.batching.batches import group_by_length
from annotated_mt.convert.hub import Repository, is_export
from annotated_mt.convert.language_names import DirectionRequest
from annotated_mt.convert.loading import is_huggingface, open_model, spec_for_direction
from annotated_mt.convert.public_models import read_spec
from annotated_mt.corpus.corpus import file_digest
from annotated_mt.decoding.options import Search
from annotated_mt.decoding.values import Guide, Hypothesis, length_penalty
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, Warn
from annotated_mt.extras import require
from annotated_mt.files import atomic_folder, explain_write_errors
from annotated_mt.host import check_device_name, keep_freed_memory, usable_cores
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.storage.spec_files import SETTINGS, WEIGHTS, find_model, is_ctranslate2, load_spec
from annotated_mt.vocabulary.vocabulary import Vocabulary

CONVERTER_VERSION = 3  # Of `convert/ctranslate2.py`. A new one has cached conversions remade.
COMPUTE_TYPES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16", "int8": "int8"}
ADVICE = {
    "cuda": "On a GPU it needs CUDA 12's cuBLAS, which torch may not bring. --device cpu does not.",
    "cpu": "Leave out --precision, or delete that folder and export it again.",
}
BATCH_TOKENS = 1024  # For greedy search and scoring. A beam gets fewer.
SHORTLIST_TOKENS = 512  # The same with a shortlist, which grows with the batch.


class CTranslate2Engine:
    """One model, converted for CTranslate2. That library works on pieces as strings, not ids."""

    def __init__(
        self, model_path: Path, request: DirectionRequest, device: str, precision: str
    ) -> None:
        """Load a model for the requested direction, after converting it if that is needed.

        With `precision` at "auto", the weights run as they were saved: fp32, or int8.
        """
        check_device_name(device)
        if precision not in ("auto", *COMPUTE_TYPES):
            raise InputError(
                f"There is no precision {precision!r}. Use auto, fp32, bf16, fp16 or int8."
            )
        keep_freed_memory()
        is_public = is_huggingface(model_path) and not is_export(Repository(model_path))
        # A public model's own files say which tags a direction has. They are read first, so that a
        # direction which it lacks is refused before the download.
        public_spec = read_spec(Repository(model_path), request) if is_public else None
        self.has_start_marker = is_ctranslate2_export(model_path)  # See `write_ctranslate2`.
        if self.has_start_marker:
            folder = find_model(model_path)
        else:
            folder = converted_folder(model_path, request, is_int8=precision == "int8")
        self.use_spec(public_spec or spec_for_direction(model_path, load_spec(folder), request))
        self.translator = start_on_gpu_or_cpu(folder, device, precision, request.report)
        where = f"{self.translator.device}, {self.translator.compute_type}"
        request.report(Note(f"Translating with CTranslate2 on {where}."))

    def for_direction(self, spec: ModelSpec) -> "CTranslate2Engine":
        """A copy of this engine for another language direction, whose settings are `spec`.

        The two engines share their weights.
        """
        other = copy(self)
        other.use_spec(spec)
        return other

    def use_spec(self, spec: ModelSpec) -> None:
        """Switch this engine to other model settings, such as another direction's tags."""
        self.spec = spec
        target = spec.vocabularies.target
        self.start_pieces = [] if self.has_start_marker else [target.table[target.special.bos]]
        self.banned = set(target.banned_ids())
        self.blank = set(target.blank_ids())
        self.suppressed = sequences_to_suppress(target, self.banned, self.blank)

    def search(
        self,
        sources: list[list[int]],
        sampling_seeds: Sequence[Sequence[int]],
        search: Search,
        guides: Sequence[Guide] = (),
    ) -> Generator[tuple[int, list[Hypothesis]], None, None]:
        """Translate the sources, and yield each one's index with its hypotheses, in any order.

        This engine refuses to sample, so it ignores `sampling_seeds`, which only the torch engine
        needs. It ignores `guides` too, since CTranslate2 lets no caller change a step's scores.

        CTranslate2 has one length limit for a whole batch, and is slow to suppress pieces.
        So we first search freely, and then again with suppression for the few sentences whose
        result is too long, starts blank or holds a banned piece.
        """
        if search.temperature:
            raise InputError(
                "--temperature and --mbr need --engine torch, on a model not exported."
            )
        lengths = np.array([len(ids) for ids in sources])
        batch_tokens = search.batch_tokens or int(BATCH_TOKENS / search.width**0.5)
        if self.keeps_to_shortlist(search):
            batch_tokens = search.batch_tokens or int(SHORTLIST_TOKENS / search.width**0.8)
        # The longest go first, so that no thread is left with a long batch at the end.
        batches = group_by_length(lengths.argsort(kind="stable"), lengths, batch_tokens)[::-1]
        futures = [
            self.submit([sources[i] for i in batch], search, suppress=False) for batch in batches
        ]
        second_tries = {}
        for index, future in zip(map(int, chain(*batches)), chain(*futures), strict=True):
            hypotheses = self.wait_for_hypotheses(future, search)
            limit = self.spec.length_limit(lengths[index])
            if all(self.is_allowed(hypothesis, limit) for hypothesis in hypotheses):
                yield index, hypotheses
            else:
                [second_tries[index]] = self.submit([sources[index]], search, suppress=True)
        for index, future in second_tries.items():
            yield index, self.wait_for_hypotheses(future, search)

    def keeps_to_shortlist(self, search: Search) -> bool:
        """Whether a search scores only the shortlist's pieces. CTranslate2 allows every sentence of
        a batch all that any of them allows, so a translation may then depend on its batch."""
        return bool(self.spec.shortlist) and search.uses_shortlist

    def piece_scores(self, sources: list[list[int]], targets: list[list[int]]) -> list[list[float]]:
        """The log-probability of each piece of each target, in the order of the pairs.

        All the ids include the end marker, whose score is the last of each target.
        """
        table = self.spec.vocabularies.target.table
        results = self.translator.score_batch(
            self.source_pieces(sources),
            # It adds the end marker, and does not score the start marker.
            [[*self.start_pieces, *(table[index] for index in ids[:-1])] for ids in targets],
            max_batch_size=BATCH_TOKENS,
            batch_type="tokens",
            max_input_length=0,  # No limit.
        )
        return [result.log_probs for result in results]

    def source_pieces(self, sources: list[list[int]]) -> list[list[str]]:
        """Turn the sources' ids into the strings of their pieces, which CTranslate2 takes.

        The end marker is dropped, because CTranslate2 adds it. It stays only for a model that has a
        language tag after it.
        """
        vocabulary = self.spec.vocabularies.source
        if not vocabulary.suffix:
            sources = [ids[:-1] for ids in sources]
        return [[vocabulary.table[index] for index in ids] for ids in sources]

    def is_allowed(self, hypothesis: Hypothesis, limit: int) -> bool:
        """Whether a hypothesis from CTranslate2 is one that the torch engine could have written.

        It must be within the length limit, not start blank, and have no banned piece after the
        language tags that it was made to start with.
        """
        length = len(hypothesis.ids) + 1 if hypothesis.complete else len(hypothesis.ids)
        starts_blank = self.blank.issuperset(hypothesis.ids[:2])
        after_tags = hypothesis.ids[len(self.spec.vocabularies.target.prefix) :]
        return length <= limit and not starts_blank and self.banned.isdisjoint(after_tags)

    def submit(self, sources: list[list[int]], search: Search, suppress: bool) -> list[Any]:
        """Start a search in CTranslate2's threads, and return a future for each source.

        With `suppress`, it can write no banned piece and nothing blank, but is slower.
        """
        target = self.spec.vocabularies.target
        language_tags = [target.table[index] for index in target.prefix]
        prefix = self.start_pieces + language_tags
        return self.translator.translate_batch(
            self.source_pieces(sources),
            target_prefix=[prefix] * len(sources) if prefix else None,
            min_decoding_length=max(self.spec.search.min_length, 1 + len(language_tags)),
            asynchronous=True,
            beam_size=search.width,
            num_hypotheses=search.width,
            length_penalty=search.alpha,
            no_repeat_ngram_size=search.no_repeat,
            max_input_length=0,  # No limit.
            max_decoding_length=self.spec.length_limit(max(map(len, sources))),
            disable_unk=suppress,
            suppress_sequences=self.suppressed if suppress else None,
            use_vmap=self.keeps_to_shortlist(search),
            return_end_token=True,
            return_scores=search.scores or search.width > 1,  # They cost greedy search a softmax.
        )

    def wait_for_hypotheses(self, future: Any, search: Search) -> list[Hypothesis]:
        """Wait for CTranslate2's search of one source, and convert its results to `Hypothesis`.

        As from the torch engine, the ids have no end marker, and the scores have our length
        penalty. They are ranked anew by those, since the model's alpha was chosen for our formula.
        """
        alpha = search.alpha
        result = future.result()
        target = self.spec.vocabularies.target
        hypotheses = []
        for pieces, score in zip(result.hypotheses, result.scores or [0.0], strict=True):
            ids = [target.ids[piece] for piece in pieces]
            # CTranslate2 divides by length^alpha. We undo that, and apply the paper's penalty.
            score *= len(ids) ** alpha / length_penalty(len(ids), alpha)
            is_complete = ids[-1] == target.special.eos
            hypotheses.append(Hypothesis(ids[:-1] if is_complete else ids, score, is_complete))
        if self.spec.search.beam_rule == "narrowing":  # A public model's was chosen for the other.
            hypotheses.sort(key=lambda hypothesis: -hypothesis.score)
        return hypotheses[: search.nbest]


def sequences_to_suppress(target: Vocabulary, banned: set[int], blank: set[int]) -> list[list[str]]:
    """The sequences of pieces that CTranslate2 must not write, for its `suppress_sequences`.

    They are each `banned` piece, and any two `blank` pieces (white space or the end marker) in a
    row. The unknown piece is left out, because CTranslate2 has a separate option for it.
    """
    table = target.table
    sequences = [[table[index]] for index in banned - {target.special.unk}]
    allowed_blank = blank - banned
    for first in allowed_blank - {target.special.eos}:
        sequences += [[table[first], table[second]] for second in allowed_blank]
    return sequences


def start_on_gpu_or_cpu(folder: Path, device: str, precision: str, report: Report) -> Any:
    """A `ctranslate2.Translator` on the CUDA GPU that `device` names, and else on the CPU.

    "auto" takes a GPU if there is one. If that fails, it only warns, and takes the CPU.
    """
    gpus = require("ctranslate2").get_cuda_device_count()

    def explain(kind: str, error: Exception) -> str:
        return f"CTranslate2 can't run {folder} on {kind}: {error}. {ADVICE[kind]}"

    if device.startswith("cuda") or (device == "auto" and gpus):
        try:
            return start_translator(folder, "cuda", int(device.partition(":")[2] or 0), precision)
        except (RuntimeError, ValueError) as error:
            if device != "auto":
                raise InputError(explain("cuda", error)) from error
            report(Warn(explain("cuda", error)))
    try:
        return start_translator(folder, "cpu", 0, precision)
    except (RuntimeError, ValueError) as error:
        raise InputError(explain("cpu", error)) from error


def start_translator(folder: Path, device: str, device_index: int, precision: str) -> Any:
    """Load a converted model into a `ctranslate2.Translator`, and try it on one piece.

    So a device that can't run it fails here, with CTranslate2's own error. On the CPU, each thread
    translates a batch of its own. A program that has imported torch gets as many as torch has.
    """
    torch = sys.modules.get("torch")
    threads = torch.get_num_threads() if torch else usable_cores()
    try:
        translator = require("ctranslate2").Translator(
            str(folder),
            device=device,
            device_index=device_index,
            compute_type=COMPUTE_TYPES.get(precision, "default"),
            inter_threads=1 if device == "cuda" else threads,
            intra_threads=1,
        )
    finally:
        if torch:  # CTranslate2 sets OpenMP's count, which torch shares.
            torch.set_num_threads(threads)
    # It looks for CUDA's libraries only at its first matrix product, so we make it do one now.
    translator.translate_batch([["."]], target_prefix=[["."]], beam_size=1, max_decoding_length=2)
    return translator


def is_ctranslate2_export(model_path: Path) -> bool:
    """Whether a model is one that `amt export` wrote in CTranslate2's format."""
    return not is_huggingface(model_path) and is_ctranslate2(find_model(model_path))


def converted_folder(model_path: Path, request: DirectionRequest, is_int8: bool) -> Path:
    """The folder of the user's cache that holds the model in CTranslate2's format.

    A model is converted once for all its directions, with a note to the user. The folder is named
    by a hash of all that the conversion depends on.
    """
    quantize = "int8" if is_int8 else None
    if is_huggingface(model_path):
        repository = Repository(model_path)
        files = [*repository.weight_files(), *sorted(repository.folder.glob("*.json"))]
    else:
        folder = find_model(model_path)
        files = [folder / WEIGHTS, folder / SETTINGS]
    cache_key = f"{CONVERTER_VERSION} {quantize} {' '.join(map(file_digest, files))}"
    cache = platformdirs.user_cache_path("amt") / "ctranslate2"
    converted = cache / hashlib.sha256(cache_key.encode()).hexdigest()[:16]
    with explain_write_errors(cache):
        cache.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(cache / ".lock"):
            if not converted.exists():
                from annotated_mt.convert.ctranslate2 import write_ctranslate2  # It needs torch.

                note = f"Converting the model for CTranslate2, once, into {converted}."
                request.report(Note(note))
                with atomic_folder(converted) as unfinished:
                    model = open_model(model_path, request)
                    write_ctranslate2(model, unfinished, quantize, has_start_marker=False)
    return converted
