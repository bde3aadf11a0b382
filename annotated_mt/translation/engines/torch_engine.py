"""Running search, and scoring, on our own model."""

from collections.abc import Callable, Generator, Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import chain
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from annotated_mt.batching.batches import Batch, Ints, group_by_length, pad
from annotated_mt.decoding.beam import beam_search
from annotated_mt.decoding.constraints import (
    Constraint,
    at_least,
    ban,
    never_blank,
    no_repeat,
    starting_with,
)
from annotated_mt.decoding.full_beam import full_beam_search
from annotated_mt.decoding.greedy import greedy_search
from annotated_mt.decoding.incremental import IncrementalDecoder
from annotated_mt.decoding.options import Search
from annotated_mt.decoding.sampling import sample
from annotated_mt.decoding.step import Hypothesis, Step
from annotated_mt.kernels.search import prepacked_linear, prepare_for_search
from annotated_mt.model.masks import padding_mask
from annotated_mt.runtime import BatchLimit, Runtime
from annotated_mt.storage.spec import Model, ModelSpec

T = TypeVar("T")
ToLogits = Callable[[Tensor], Tensor]  # A generator: (..., D) to (..., vocabulary).

FEWEST_SOURCES_TO_PACK = 8  # For fewer, to pack the generator takes longer than it saves.


class TorchEngine:
    """One model, or an ensemble of models that share their vocabularies.

    It rearranges their weights, so a model that is still training must be copied for it.
    """

    def __init__(self, models: Sequence[Model], runtime: Runtime) -> None:
        self.runtime = runtime
        self.networks = [model.network.to(runtime.device) for model in models]
        for network in self.networks:
            prepare_for_search(network, runtime.dtype)
        self.adopt(models[0].spec)

    def towards(self, spec: ModelSpec) -> "TorchEngine":
        """An engine for another direction, which shares this one's weights."""
        other = copy(self)
        other.adopt(spec)
        return other

    def adopt(self, spec: ModelSpec) -> None:
        """Translate by this spec from now on: with its vocabularies and its defaults for search."""
        self.spec = spec
        target = spec.vocabularies.target
        self.bos = target.special.bos
        self.eos = target.special.eos
        banned = torch.tensor(target.banned_ids(), dtype=torch.long, device=self.runtime.device)
        blank = torch.tensor(target.blank_ids(), dtype=torch.long, device=self.runtime.device)
        self.constraints = [ban(banned), never_blank(blank, self.eos)]

    def constraints_of(self, search: Search) -> list[Constraint]:
        """What limits the next piece: the rules for every search, the model's, and this one's."""
        constraints = list(self.constraints)
        if language_tags := list(self.spec.vocabularies.target.prefix):
            constraints = [starting_with(language_tags, constraint) for constraint in constraints]
        if min_length := self.spec.search.min_length:
            constraints.append(at_least(min_length, self.eos))
        if search.no_repeat:
            constraints.append(no_repeat(search.no_repeat))
        return constraints

    @cached_property
    def packed_generators(self) -> list[ToLogits]:
        """Each network's generator, with its weights laid out once for many calls on the CPU."""
        return [prepacked_linear(network.generator) for network in self.networks]

    def search(
        self, sources: list[list[int]], keys: Sequence[Sequence[int]], search: Search
    ) -> Generator[tuple[int, list[Hypothesis]], None, None]:
        """Each source's index and hypotheses, in any order. `keys` seed their samples."""
        generators: Sequence[ToLogits | None] = [None for _ in self.networks]
        if len(sources) >= FEWEST_SOURCES_TO_PACK:
            generators = self.packed_generators

        def search_indices(batch: Ints) -> list[list[Hypothesis]]:
            batch_sources = [sources[i] for i in batch]
            return self.search_batch(batch_sources, [keys[i] for i in batch], search, generators)

        # A wider beam needs a smaller batch, but not in proportion: its rows share their source.
        batch_tokens = search.batch_tokens or int(self.runtime.search_tokens / search.width**0.8)
        lengths = np.array([len(ids) for ids in sources])
        return self.in_batches(search_indices, lengths, batch_tokens)

    def search_batch(
        self,
        sources: list[list[int]],
        keys: Sequence[Sequence[int]],
        search: Search,
        generators: Sequence[ToLogits | None],
    ) -> list[list[Hypothesis]]:
        """Each source's hypotheses, by sampling, greedy search or the model's kind of beam search.

        `generators` has one for each network, where None means the network's own.
        """
        limits = [self.spec.length_limit(len(ids)) for ids in sources]
        alpha = search.alpha
        source, lengths = map(self.runtime.send, pad(sources))
        mask = padding_mask(lengths, source.size(1))
        decoders = [
            IncrementalDecoder(network, source, mask, generator)
            for network, generator in zip(self.networks, generators, strict=True)
        ]
        step = Step(decoders, self.bos, self.eos, self.constraints_of(search))
        if search.temperature:
            return sample(step, limits, alpha, search, keys)
        if search.width == 1:
            return greedy_search(step, limits, alpha)
        if (rule := self.spec.search.beam_rule) != "narrowing":
            stops_early = rule == "full-early"
            return full_beam_search(step, limits, alpha, search.width, search.nbest, stops_early)
        return beam_search(step, limits, alpha, search.width, search.nbest)

    def score(
        self, sources: list[list[int]], targets: list[list[int]], batch_tokens: int | None
    ) -> Iterator[tuple[int, list[float]]]:
        """Each pair's index and the log-probability of each piece of its target, in any order."""
        lengths = np.maximum([len(ids) for ids in sources], [len(ids) for ids in targets])
        return self.in_batches(
            lambda batch: self.score_batch(
                Batch.of([sources[i] for i in batch], [targets[i] for i in batch], self.bos)
            ),
            lengths,
            batch_tokens or self.runtime.search_tokens // 4,
        )

    def piece_scores(self, sources: list[list[int]], targets: list[list[int]]) -> list[list[float]]:
        """The log-probability of each piece of each target, in the order of the pairs."""
        return [scores for _, scores in sorted(self.score(sources, targets, None))]

    def score_batch(self, batch: Batch) -> list[list[float]]:
        """The log-probability of each piece of each target. An ensemble averages probabilities."""
        source, lengths, target, unpadded, labels = map(self.runtime.send, batch.arrays())
        members = []
        for network in self.networks:
            hidden = network(source, padding_mask(lengths, source.size(1)), target)
            logits = network.generator(hidden.flatten(0, 1).index_select(0, unpadded)).float()
            members.append(logits.log_softmax(dim=1).gather(1, labels.unsqueeze(1)).squeeze(1))
        log_probs = torch.stack(members).logsumexp(dim=0).cpu().numpy() - np.log(len(members))
        target_ends = batch.target_lengths.cumsum()
        return [scores.tolist() for scores in np.split(log_probs, target_ends[:-1])]

    def in_batches(
        self, work: Callable[[Ints], Sequence[T]], lengths: Ints, batch_tokens: int
    ) -> Generator[tuple[int, T], None, None]:
        """Run `work` on batches of sentences of like length, side by side on a CPU's cores.
        Yields each sentence's index with its result."""
        # Each worker's shard takes every n-th sentence, so that all have as much to do.
        order = lengths.argsort(kind="stable")
        n = self.runtime.workers if len(order) >= 16 * self.runtime.workers else 1
        shards = (group_by_length(order[first::n], lengths, batch_tokens) for first in range(n))
        batches = sorted(chain(*shards), key=lambda batch: -lengths[batch].sum())
        batch_limit = BatchLimit()

        def run(batch: Ints) -> Sequence[T]:
            longest = int(lengths[batch].max())

            def in_parts(limit: float) -> list[T]:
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
