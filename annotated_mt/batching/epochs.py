"""The batches of an epoch, which depend only on the store, the settings and the epoch's number.

That is why a run can resume from no more than an epoch and a place in it.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from annotated_mt.batching.augmentation import TypedText, reverse_pairs
from annotated_mt.batching.batches import Batch, Ids, Ints, epoch_batches, short_first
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
from annotated_mt.batching.selection import lowest_scored
from annotated_mt.batching.store import EncodedPairs, TokenStore
from annotated_mt.batching.subword_sampling import SubwordSampling
from annotated_mt.config import DataConfig, Languages, TrainingConfig
from annotated_mt.lexicon.lexicon import Lexicon
from annotated_mt.vocabulary.vocabulary import Vocabularies


class PlannedBatch(NamedTuple):
    pairs: Ints  # Their numbers. In packed rows, -1 follows the last of each row.
    build: Callable[[Ints], Batch | PackedBatch]  # It takes `pairs`, or some of its rows.


class Epoch(NamedTuple):
    text: EncodedPairs  # The store as this epoch sees it, with some pairs reversed or changed.
    batches: Sequence[PlannedBatch]

    def target_tokens(self, pairs: Ints) -> int:
        """The total length of the targets of the pairs with these numbers. A -1 is an empty
        place."""
        return int(self.text.lengths[pairs[pairs >= 0], 1].sum())


class EpochPlanner:
    """Decides which pairs make up each batch of an epoch, and how they are changed."""

    def __init__(
        self,
        store: TokenStore,
        vocabularies: Vocabularies,
        data: DataConfig,
        training: TrainingConfig,
        lexicons: Mapping[Languages, Lexicon] | None = None,
    ) -> None:
        self.store, self.training = store, training
        self.bos = vocabularies.target.special.bos
        # The size of each corpus in the store, and how many times an epoch shows it.
        sizes = [part.pairs for part in store.parts]
        self.corpora = list(zip(sizes, epoch_weights(store.parts, data), strict=True))
        if store.replayed:
            shown = sum(size * weight for size, weight in self.corpora)
            self.corpora.append((store.replayed, training.replay * shown / store.replayed))
        self.augmenters = []  # One for each direction.
        if training.augmentation:
            for src, tgt in data.directions:
                pairs = store.real_pairs((src, tgt) if data.has_lists else ())
                augmenter = TypedText(
                    store,
                    pairs,
                    vocabularies.for_direction(tgt),
                    training.augmentation,
                    (lexicons or {}).get((src, tgt)),
                )
                self.augmenters.append(augmenter)
        self.sample_subwords = None
        if training.subword_sampling:
            self.sample_subwords = SubwordSampling(store, vocabularies, training.subword_sampling)
        self.left_out_at_first = lowest_scored(store, training.left_out)

    def plan(self, epoch: int) -> Epoch:
        """The epoch's text, with any reversed and changed pairs, and its batches in order. A
        batch's arrays are built only when training comes to it."""
        training = self.training
        # The final 1 keeps these random numbers apart from those that shuffle the batches.
        random = np.random.default_rng([training.seed, epoch, 1])
        text: EncodedPairs = self.store
        if epoch < training.two_way_epochs:
            text = reverse_pairs(text, random)
        for augment in self.augmenters:
            text = augment(text, training.seed, epoch)
        if self.sample_subwords:
            text = self.sample_subwords(text, random)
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
        """The pair numbers of each batch of an epoch, in which pairs of like length go together.
        The batches are shuffled, except that a curriculum puts short ones first in epoch 0."""
        training = self.training
        size, left_out = training.batch_tokens, self.left_out(epoch)
        batches = epoch_batches(
            text.lengths,
            size,
            training.seed,
            epoch,
            self.corpora,
            left_out,
            training.sort_both_sides,
        )
        if training.curriculum and epoch == 0:
            return short_first(batches, text.lengths.max(axis=1), training.curriculum, random)
        return batches

    def packed_rows(
        self, text: EncodedPairs, epoch: int, random: np.random.Generator
    ) -> list[PackedRows]:
        """The pair numbers of each batch of an epoch, in which each row holds several pairs. The
        batches are shuffled, except that a curriculum puts short pairs first in epoch 0."""
        training = self.training
        size = training.batch_tokens
        widths = self.two_way_widths if epoch < training.two_way_epochs else self.one_way_widths
        if training.curriculum and epoch == 0:
            buckets = self.buckets(text, epoch, random)
            return curriculum_rows(buckets, training.curriculum, text.lengths, widths, size, random)
        left_out = self.left_out(epoch)
        return epoch_rows(text.lengths, widths, size, training.seed, epoch, self.corpora, left_out)

    def left_out(self, epoch: int) -> Ids:
        """The numbers of the pairs that an epoch does not show. Only the first has any."""
        return self.left_out_at_first if epoch == 0 else ()

    @cached_property
    def one_way_widths(self) -> list[Widths]:
        """The source and target widths of packed rows, for epochs in which no pair is reversed."""
        return row_widths(self.store.lengths, self.training.batch_tokens)

    @cached_property
    def two_way_widths(self) -> list[Widths]:
        """The source and target widths of packed rows, for epochs in which some pairs are reversed.
        They hold each pair either way round."""
        both_ways = np.concatenate([self.store.lengths, self.store.lengths[:, ::-1]])
        return row_widths(both_ways, self.training.batch_tokens)
