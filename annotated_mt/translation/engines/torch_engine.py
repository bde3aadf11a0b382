"""Running search, and scoring, on our own model."""

from collections.abc import Callable, Generator, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from annotated_mt.batching.batches import Batch, Ints, group_by_length, pad
from annotated_mt.convert.language_names import DirectionRequest
from annotated_mt.convert.loading import open_model
from annotated_mt.decoding.beam import beam_search
from annotated_mt.decoding.constraints import (
    Constraint,
    at_least,
    ban,
    never_blank,
    no_repeat,
    renormalize,
    starting_with,
)
from annotated_mt.decoding.full_beam import full_beam_search
from annotated_mt.decoding.greedy import greedy_search
from annotated_mt.decoding.guide import GuideBatch
from annotated_mt.decoding.incremental import IncrementalDecoder
from annotated_mt.decoding.options import Search
from annotated_mt.decoding.sampling import sample
from annotated_mt.decoding.shortlisted import Columns, ShortlistedDecoder
from annotated_mt.decoding.step import Step
from annotated_mt.decoding.values import Guide, Hypothesis
from annotated_mt.errors import InputError
from annotated_mt.kernels.search import prepacked_linear, prepare_for_search
from annotated_mt.lexicon.shortlist import Shortlist
from annotated_mt.model.masks import padding_mask
from annotated_mt.runtime import BatchLimit, Runtime, choose_runtime
from annotated_mt.storage.spec import Model, ModelSpec
from annotated_mt.vocabulary.vocabulary import Vocabulary

T = TypeVar("T")
ToLogits = Callable[[Tensor], Tensor]  # A generator: (..., D) to (..., vocabulary).

FEWEST_SOURCES_TO_PACK = 8  # For fewer, to pack the generator takes longer than it saves.


class SpecialPieces(NamedTuple):
    """The columns of the decoder's output that a search must know."""

    bos: int
    eos: int
    pad: Tensor
    banned: Tensor
    blank: Tensor

    @classmethod
    def of(cls, target: Vocabulary) -> "SpecialPieces":
        """Find them for an output that has a column for each piece of the vocabulary."""
        special = target.special
        groups = ([special.pad], target.banned_ids(), target.blank_ids())
        return cls(
            special.bos, special.eos, *(torch.tensor(ids, dtype=torch.long) for ids in groups)
        )

    def among(self, pieces: list[int]) -> "SpecialPieces":
        """The same for an output whose columns stand for only these `pieces` of the vocabulary."""
        listed = torch.tensor(pieces)
        groups = (self.pad, self.banned, self.blank)
        columns = (torch.isin(listed, ids).nonzero().squeeze(1) for ids in groups)
        return SpecialPieces(pieces.index(self.bos), pieces.index(self.eos), *columns)

    def to(self, device: torch.device) -> "SpecialPieces":
        groups = (self.pad, self.banned, self.blank)
        return SpecialPieces(self.bos, self.eos, *(ids.to(device) for ids in groups))


class TorchEngine:
    """One model, or an ensemble of models that share their vocabularies.

    It rearranges their weights, so a model that is still training must be copied for it.
    """

    def __init__(self, models: Sequence[Model], runtime: Runtime) -> None:
        """Move the models to the runtime's device, and rearrange their weights for fast search.

        Several models are an ensemble, whose first gives the vocabularies and the search defaults.
        The networks are changed in place, and can't be trained afterwards.
        """
        self.runtime = runtime
        self.networks = [model.network.to(runtime.device) for model in models]
        for network in self.networks:
            prepare_for_search(network, runtime.dtype)
        self.use_spec(models[0].spec)

    def for_direction(self, spec: ModelSpec) -> "TorchEngine":
        """A copy of this engine for another language direction, whose settings are `spec`.

        The two engines share their weights.
        """
        other = copy(self)
        other.use_spec(spec)
        return other

    def use_spec(self, spec: ModelSpec) -> None:
        """Switch this engine to other model settings: a direction, vocabularies, search defaults.

        This also finds the markers and the pieces that search must avoid, once among the ids of the
        whole vocabulary, and once among the columns of the shortlist.
        """
        self.spec = spec
        special = SpecialPieces.of(spec.vocabularies.target)
        self.special_ids = special.to(self.runtime.device)
        if spec.shortlist:
            self.special_columns = special.among(spec.shortlist.common).to(self.runtime.device)

    def constraints_of(self, search: Search, special: SpecialPieces) -> list[Constraint]:
        """The constraints on each next piece in this search.

        First come those that a public model was tuned with in transformers: its minimum length and
        the ban on repeated n-grams, and perhaps a new softmax. Then come those that every search of
        ours has, against banned pieces and a blank translation, with the language tags that the
        model must start with.
        """
        constraints: list[Constraint] = []
        ours = [ban(special.banned), never_blank(special.blank, special.eos)]
        if self.spec.has_foreign_pad:
            constraints += [ban(special.pad), renormalize]
        if min_length := self.spec.search.min_length:
            constraints.append(at_least(min_length, special.eos))
        if search.no_repeat:
            constraints.append(no_repeat(search.no_repeat))
        if self.spec.search.renormalize and (min_length or search.no_repeat):
            constraints.append(renormalize)
        if language_tags := list(self.spec.vocabularies.target.prefix):
            return constraints + [starting_with(language_tags, each) for each in ours]
        return constraints + ours

    @cached_property
    def packed_generators(self) -> list[ToLogits]:
        """Each network's output projection, with its weights laid out for fast products on the CPU.

        Laying them out takes time, so it is done once, and only when there is enough to translate.
        """
        return [prepacked_linear(network.generator) for network in self.networks]

    def search(
        self,
        sources: list[list[int]],
        sampling_seeds: Sequence[Sequence[int]],
        search: Search,
        guides: Sequence[Guide] = (),
    ) -> Generator[tuple[int, list[Hypothesis]], None, None]:
        """Translate the sources, and yield each one's index with its hypotheses, in any order.

        A source's ids include its end marker, and a hypothesis's do not. `sampling_seeds` has a few
        integers for each source, which seed its random numbers if the search samples. `guides`, if
        given, has for each source the wording that its search should lean to.
        """
        generators: Sequence[ToLogits | None] = [None for _ in self.networks]
        if len(sources) >= FEWEST_SOURCES_TO_PACK and not self.shortlist_for(search):
            generators = self.packed_generators

        def search_indices(batch: Ints) -> list[list[Hypothesis]]:
            """The hypotheses for each of the sources whose indices are in `batch`."""
            batch_sources = [sources[i] for i in batch]
            batch_seeds = [sampling_seeds[i] for i in batch]
            batch_guides = [guides[i] for i in batch] if guides else []
            return self.search_batch(batch_sources, batch_seeds, search, generators, batch_guides)

        # A wider beam needs a smaller batch, but not in proportion: its rows share their source.
        tokens = self.runtime.search_tokens / search.width**0.8
        if self.shortlist_for(search):  # A row then has few scores, so more rows fit the cache.
            tokens = min(2 * tokens, self.runtime.search_tokens)
        batch_tokens = search.batch_tokens or int(tokens)
        lengths = np.array([len(ids) for ids in sources])
        return self.in_batches(search_indices, lengths, batch_tokens)

    def shortlist_for(self, search: Search) -> Shortlist | None:
        """The shortlist that a search keeps to, if any. An ensemble has none that was checked."""
        return self.spec.shortlist if search.uses_shortlist and len(self.networks) == 1 else None

    def search_batch(
        self,
        sources: list[list[int]],
        sampling_seeds: Sequence[Sequence[int]],
        search: Search,
        generators: Sequence[ToLogits | None],
        guides: Sequence[Guide],
    ) -> list[list[Hypothesis]]:
        """Translate one batch, with the shortlist or with the whole vocabulary.

        The result has a list of hypotheses for each source. `sampling_seeds` seed each source's
        random numbers in sampling. `generators` has the output projection to use for each network,
        where None means the network's own. `guides` is empty, or has one for each source.
        """
        limits = [self.spec.length_limit(len(ids)) for ids in sources]
        source, lengths = map(self.runtime.send, pad(sources))
        mask = padding_mask(lengths, source.size(1))
        shortlist = self.shortlist_for(search)
        if not shortlist:
            decoders = [
                IncrementalDecoder(network, source, mask, generator)
                for network, generator in zip(self.networks, generators, strict=True)
            ]
            step = self.new_step(decoders, search, self.special_ids, guides)
            return self.run_search(step, limits, search, sampling_seeds)
        columns = Columns(shortlist, sources, guides)
        decoder = ShortlistedDecoder(self.networks[0], source, mask, columns)
        guides = [columns.of_guide(guide, number) for number, guide in enumerate(guides)]
        step = self.new_step([decoder], search, self.special_columns, guides)
        nbest_lists = self.run_search(step, limits, search, sampling_seeds)
        return [columns.as_pieces(nbest, number) for number, nbest in enumerate(nbest_lists)]

    def new_step(
        self,
        decoders: Sequence[IncrementalDecoder],
        search: Search,
        special: SpecialPieces,
        guides: Sequence[Guide],
    ) -> Step:
        """The decoders as a search sees them, with its constraints and any guides."""
        is_guided = any(guide.pieces for guide in guides)
        guide_batch = GuideBatch.of(guides, self.runtime.device) if is_guided else None
        constraints = self.constraints_of(search, special)
        return Step(decoders, special.bos, special.eos, constraints, guide_batch)

    def run_search(
        self,
        step: Step,
        limits: list[int],
        search: Search,
        sampling_seeds: Sequence[Sequence[int]],
    ) -> list[list[Hypothesis]]:
        """Sample, or search greedily or with a beam, as `search` asks."""
        alpha = search.alpha
        if search.temperature:
            return sample(step, limits, alpha, search, sampling_seeds)
        if search.width == 1:
            return greedy_search(step, limits, alpha)
        # Public models come with a beam that stays full, where ours narrows as hypotheses end.
        beam_rule = self.spec.search.beam_rule
        if beam_rule != "narrowing":
            stops_early = beam_rule == "full-early"
            return full_beam_search(step, limits, alpha, search.width, search.nbest, stops_early)
        return beam_search(step, limits, alpha, search.width, search.nbest)

    def score(
        self, sources: list[list[int]], targets: list[list[int]], batch_tokens: int | None
    ) -> Iterator[tuple[int, list[float]]]:
        """Yield each pair's index with the log-probability of each target piece, in any order.

        All the ids include the end marker, whose score is the last of each target. If
        `batch_tokens` is None, the batches get a size that suits the device.
        """
        bos = self.special_ids.bos
        lengths = np.maximum([len(ids) for ids in sources], [len(ids) for ids in targets])
        return self.in_batches(
            lambda batch: self.score_batch(
                Batch.of([sources[i] for i in batch], [targets[i] for i in batch], bos)
            ),
            lengths,
            batch_tokens or self.runtime.search_tokens // 4,
        )

    def piece_scores(self, sources: list[list[int]], targets: list[list[int]]) -> list[list[float]]:
        """The log-probability of each piece of each target, in the order of the pairs.

        All the ids include the end marker, whose score is the last of each target.
        """
        return [scores for _, scores in sorted(self.score(sources, targets, None))]

    def score_batch(self, batch: Batch) -> list[list[float]]:
        """The log-probability of each piece of each target. An ensemble averages probabilities."""
        source, lengths, target, unpadded, labels = map(self.runtime.send, batch.arrays())
        label_log_probs = []  # For each network, (tokens,): the targets end to end.
        for network in self.networks:
            hidden = network(source, padding_mask(lengths, source.size(1)), target)  # (B, T, D)
            hidden = hidden.flatten(0, 1).index_select(0, unpadded)  # (tokens, D)
            all_log_probs = network.generator(hidden).float().log_softmax(dim=1)
            label_log_probs.append(all_log_probs.gather(1, labels.unsqueeze(1)).squeeze(1))
        log_of_sum = torch.stack(label_log_probs).logsumexp(dim=0).cpu().numpy()
        log_probs = log_of_sum - np.log(len(self.networks))
        target_ends = batch.target_lengths.cumsum()
        return [scores.tolist() for scores in np.split(log_probs, target_ends[:-1])]

    def in_batches(
        self, work: Callable[[Ints], Sequence[T]], lengths: Ints, batch_tokens: int
    ) -> Generator[tuple[int, T], None, None]:
        """Run `work` on batches of similar lengths, and yield each sentence's index and result.

        `work` gets the indices of a batch's sentences, and returns a result for each. On a CPU,
        several batches run at once. A batch that does not fit in memory is run in smaller parts.
        """
        # Each worker's shard takes every n-th sentence, so that all have as much to do.
        order = lengths.argsort(kind="stable")
        is_worth_sharing = len(order) >= 16 * self.runtime.workers
        n = self.runtime.workers if is_worth_sharing else 1
        shards = (group_by_length(order[first::n], lengths, batch_tokens) for first in range(n))
        batches = sorted(chain(*shards), key=lambda batch: -lengths[batch].sum())
        batch_limit = BatchLimit()

        def run(batch: Ints) -> Sequence[T]:
            """The results for one batch, which is split into parts if the memory runs out."""
            longest = int(lengths[batch].max())

            def in_parts(limit: float) -> list[T]:
                """Run `work` on parts of the batch that have at most `limit` tokens, or one row."""
                rows = int(max(1, min(limit / longest, len(batch))))
                parts = (batch[start : start + rows] for start in range(0, len(batch), rows))
                with torch.inference_mode(), self.runtime.autocast():
                    return [result for part in parts for result in work(part)]

            no_room = (
                f"Even one sentence of {longest:,} pieces does not fit in memory. Use a narrower "
                "--beam, shorter lines, or another --device."
            )
            return batch_limit.run(in_parts, len(batch) * longest, longest, no_room)

        with self.runtime.parallel_map(len(batches)) as mapper:
            for batch, results in zip(batches, mapper(run, batches), strict=True):
                yield from zip(batch.tolist(), results, strict=True)


def open_torch_engine(
    paths: Sequence[Path], request: DirectionRequest, device: str, precision: str
) -> tuple[TorchEngine, list[ModelSpec]]:
    """An engine for a model or an ensemble in the requested direction, and each model's spec."""
    runtime = choose_runtime(device, precision, request.report, training=False)
    models = [open_model(path, request) for path in paths]
    for path, model in zip(paths, models, strict=True):
        check_ensemble_member(model.spec, path, models[0].spec, paths[0])
    return new_engine(models, runtime, precision), [model.spec for model in models]


def new_engine(models: Sequence[Model], runtime: Runtime, precision: str) -> TorchEngine:
    """A torch engine for these models, which runs in fp32 where fp16 would overflow.

    Some models are known to overflow in fp16. `precision` is what the user asked for, and only
    "auto" lets this overrule the runtime's choice.
    """
    if precision == "auto" and runtime.precision == "fp16" and models[0].spec.overflows_fp16:
        runtime = replace(runtime, precision="fp32")
    return TorchEngine(models, runtime)


def check_ensemble_member(model: ModelSpec, path: Path, first: ModelSpec, first_path: Path) -> None:
    """Refuse a model whose probabilities can't be averaged with those of the ensemble's first."""
    if (model.src, model.tgt) != (first.src, first.tgt):
        raise InputError(
            f"{path} translates {model.src} to {model.tgt}, but {first_path} {first.src} to "
            f"{first.tgt}. An ensemble needs models of one language pair."
        )
    if any(a.table != b.table for a, b in zip(model.vocabularies, first.vocabularies, strict=True)):
        raise InputError(
            f"{path} and {first_path} have different vocabularies, so they can't be an ensemble. "
            "Train one with the other's tokeniser: --set tokenizer.model=RUN/model/tokenizer.model."
        )
