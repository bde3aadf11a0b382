"""The batches of an epoch, which depend only on the store, the settings and the epoch's number.

That is why a run can resume from no more than an epoch and a place in it.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from annotated_mt.batching.augmentation import TypedText, reverse_pairs
from annotated_mt.batching.batches import Batch, Ints, epoch_batches, short_first
from annotated_mt.batching.mixture import epoch_weights
from annotated_mt.batching.packing import (
    PackedBatch,
    PackedRows,
    Widths,
    curriculum_rows,
    epoch_rows,
    packed_batch,
    row_widths,
)
from annotated_mt.batching.store import EncodedPairs, TokenStore
from annotated_mt.config import DataConfig, TrainingConfig
from annotated_mt.vocabulary.vocabulary import Vocabularies


class PlannedBatch(NamedTuple):
    pairs: Ints  # Their numbers. In packed rows, -1 follows the last of each row.
    build: Callable[[Ints], Batch | PackedBatch]  # It takes `pairs`, or some of its rows.


class Epoch(NamedTuple):
    text: EncodedPairs  # The store as this epoch sees it, with some pairs reversed or changed.
    batches: Sequence[PlannedBatch]

    def target_tokens(self, pairs: Ints) -> int:
        return int(self.text.lengths[pairs[pairs >= 0], 1].sum())


class EpochPlanner:
    def __init__(
        self,
        store: TokenStore,
        vocabularies: Vocabularies,
        data: DataConfig,
        training: TrainingConfig,
    ) -> None:
        self.store, self.training = store, training
        self.bos = vocabularies.target.special.bos
        # The size of each corpus in the store, and how many times an epoch shows it.
        sizes = [part.pairs for part in store.parts]
        self.corpora = list(zip(sizes, epoch_weights(store.parts, data), strict=True))
        if store.replayed:
            shown = sum(size * weight for size, weight in self.corpora)
            self.corpora.append((store.replayed, training.replay * shown / store.replayed))
        self.augmenters = []
        for src, tgt in data.directions if training.augmentation else []:
            among = store.real_pairs((src, tgt) if data.has_lists else ())
            share = training.augmentation
            self.augmenters.append(TypedText(store, among, vocabularies.towards(tgt), share))

    def plan(self, epoch: int) -> Epoch:
        training = self.training
        random = np.random.default_rng([training.seed, epoch, 1])  # The batches have another.
        text: EncodedPairs = self.store
        if epoch < training.two_way_epochs:
            text = reverse_pairs(text, random)
        for augment in self.augmenters:
            text = augment(text, training.seed, epoch)
        if training.packing:
            batches = [
                PlannedBatch(rows.pairs, partial(packed_batch, text, rows.widths, self.bos))
                for rows in self.packed_rows(text, epoch, random)
            ]
        else:
            build = partial(text.batch, bos=self.bos)
            batches = [PlannedBatch(pairs, build) for pairs in self.buckets(text, epoch, random)]
        return Epoch(text, batches)

    def buckets(self, text: EncodedPairs, epoch: int, random: np.random.Generator) -> list[Ints]:
        """Batches of pairs of like length, shuffled or in the order of the curriculum."""
        training, lengths = self.training, text.lengths.max(axis=1)
        batches = epoch_batches(lengths, training.batch_tokens, training.seed, epoch, self.corpora)
        if training.curriculum and epoch == 0:
            return short_first(batches, lengths, training.curriculum, random)
        return batches

    def packed_rows(
        self, text: EncodedPairs, epoch: int, random: np.random.Generator
    ) -> list[PackedRows]:
        """The same pairs in packed batches, which follow the same curriculum."""
        training, size = self.training, self.training.batch_tokens
        widths = self.two_way_widths if epoch < training.two_way_epochs else self.one_way_widths
        if training.curriculum and epoch == 0:
            buckets = self.buckets(text, epoch, random)
            return curriculum_rows(buckets, training.curriculum, text.lengths, widths, size, random)
        return epoch_rows(text.lengths, widths, size, training.seed, epoch, self.corpora)

    @cached_property
    def one_way_widths(self) -> list[Widths]:
        return row_widths(self.store.lengths, self.training.batch_tokens)

    @cached_property
    def two_way_widths(self) -> list[Widths]:
        """Shapes that hold each pair either way round, and so suit every two-way epoch."""
        both_ways = np.concatenate([self.store.lengths, self.store.lengths[:, ::-1]])
        return row_widths(both_ways, self.training.batch_tokens)
