"""Batches of sentences of like length (section 5.1), so that little of each is padding."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Ids = Sequence[int] | NDArray[np.integer]
FIRST_ADMITTED = 0.05  # The share of the batches with which a curriculum begins.


@dataclass(frozen=True)
class Batch:
    """Padded pairs. The decoder reads the target shifted by one, and predicts it unshifted.

        source   A     dog   </s>
        target   <s>   Ein   Hund
        labels   Ein   Hund  </s>

    Masks come from the lengths, so the id that pads is of no consequence.
    """

    source: Ints  # (B, S)
    source_lengths: Ints  # (B,)
    target: Ints  # (B, T)
    target_lengths: Ints  # (B,)
    labels: Ints  # (tokens,): the targets end to end, without padding.

    @classmethod
    def of(cls, sources: Sequence[Ids], targets: Sequence[Ids], bos: int) -> "Batch":
        """The batch of these pairs of ids. Each sentence ends in its end marker, and has no start
        marker: `bos` is put before each target as it is shifted."""
        target, lengths = pad(targets)
        shifted = np.concatenate([np.full((len(target), 1), bos), target[:, :-1]], axis=1)
        return cls(*pad(sources), shifted, lengths, np.concatenate(targets).astype(np.int64))

    @cached_property
    def real(self) -> Ints:
        """For each label, its index in the flattened (B, T) target. The rest of that is padding."""
        return np.flatnonzero(np.arange(self.target.shape[1]) < self.target_lengths[:, None])

    def arrays(self) -> tuple[Ints, Ints, Ints, Ints, Ints]:
        """What a device needs of it: the source, its lengths, the target, `real` and the labels."""
        return self.source, self.source_lengths, self.target, self.real, self.labels

    @property
    def tokens(self) -> int:
        """The number of target tokens, with the end markers and without padding."""
        return len(self.labels)

    @property
    def size(self) -> int:
        """The number of tokens on the longer side, with padding."""
        return max(self.source.size, self.target.size)

    @property
    def width(self) -> int:
        """The number of tokens in one row of the longer side, with padding."""
        return self.size // len(self.source)

    def twice(self) -> "Batch":
        """A batch with all the pairs and then all of them again, for R-Drop's two passes."""
        return Batch(*(np.concatenate([x, x]) for x in astuple(self)))

    def split(self, max_size: float) -> Iterator["Batch"]:
        """The same pairs, in batches of at most `max_size` padded tokens, or else of one pair."""
        if self.size <= max_size:
            yield self
            return
        rows = max(1, int(max_size * len(self.source) / self.size))
        offsets = np.concatenate([[0], self.target_lengths.cumsum()])
        for start in range(0, len(self.source), rows):
            part = slice(start, min(start + rows, len(self.source)))
            yield Batch(
                self.source[part],
                self.source_lengths[part],
                self.target[part],
                self.target_lengths[part],
                self.labels[offsets[part.start] : offsets[part.stop]],
            )


def pad(sentences: Sequence[Ids]) -> tuple[Ints, Ints]:
    """The sentences as (B, longest) ids with zeros after their ends, and their (B,) lengths."""
    lengths = np.array([len(sentence) for sentence in sentences], dtype=np.int64)
    padded = np.zeros((len(sentences), lengths.max()), dtype=np.int64)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = np.concatenate(sentences)
    return padded, lengths


def group_by_length(order: Ints, lengths: NDArray[np.integer], batch_tokens: int) -> list[Ints]:
    """Cut the sentence numbers in `order`, which runs from short to long, into batches of at most
    `batch_tokens` padded tokens. A sentence longer than that gets a batch to itself."""
    batches, start = [], 0
    while start < len(order):
        most_sentences = batch_tokens // int(lengths[order[start]])
        candidates = lengths[order[start : start + most_sentences]]
        # The batch's padded size, if it ended with each candidate in turn.
        sizes = candidates * np.arange(1, len(candidates) + 1)
        count = max(1, int((sizes <= batch_tokens).sum()))
        batches.append(order[start : start + count])
        start += count
    return batches


def epoch_batches(
    lengths: NDArray[np.integer],
    batch_tokens: int,
    seed: int,
    epoch: int,
    corpora: Sequence[tuple[int, float]] = (),
    left_out: Ids = (),
    sort_both_sides: bool = True,
) -> list[Ints]:
    """The pair numbers in each batch of an epoch: a pure function of the seed and the epoch.

    `lengths` has both sides of each pair. `corpora` and `left_out` are as for `epoch_order`. By
    default, each pair is shown once.
    """
    random = np.random.default_rng([seed, epoch])
    order = epoch_order(len(lengths), random, corpora, left_out)
    longer = lengths.max(axis=1)
    if sort_both_sides:
        order = order[by_both_lengths(lengths[order])]
    else:
        order = order[longer[order].argsort(kind="stable")]
    batches = group_by_length(order, longer, batch_tokens)
    return [batches[index] for index in random.permutation(len(batches))]


def by_both_lengths(lengths: NDArray[np.integer]) -> Ints:
    """The order that sorts pairs of these (N, 2) lengths by their longer side, and among equals by
    the difference of their sides. The shorter side then needs little padding too.

    The difference rises and falls by turns, so that it does not jump where the length does.
    """
    source, target = lengths.astype(np.int64).T
    longer = np.maximum(source, target)
    difference = np.where(longer % 2, source - target, target - source)
    return np.lexsort((difference, longer))


def epoch_order(
    pairs: int, random: np.random.Generator, corpora: Sequence[tuple[int, float]], left_out: Ids
) -> Ints:
    """The numbers of the pairs that an epoch shows, shuffled, without those that are `left_out`.

    `corpora` has the size and weight of each corpus, in the order of their pairs. A weight of 2.5
    shows all its pairs twice, and a random half once more. If it is empty, all `pairs` come once.
    """
    shown, start = [], 0
    for size, weight in corpora or [(pairs, 1.0)]:
        shown.append(start + np.resize(random.permutation(size), int(np.ceil(size * weight))))
        start += size
    order = np.concatenate(shown)
    random.shuffle(order)
    return order[~np.isin(order, left_out)]


def short_first(
    batches: Sequence[Ints], lengths: NDArray[np.integer], share: float, random: np.random.Generator
) -> list[Ints]:
    """The same batches, in the order of a curriculum (Platanios et al., 2019).

    A young model can't yet tell which words of a long pair belong together, and learns more
    from short ones. So each batch is drawn from the shortest few that are left, and the few
    grow steadily into all, by the time that a `share` of the batches has been drawn.
    """
    waiting = sorted(batches, key=lambda batch: lengths[batch].max(), reverse=True)
    admitted: list[Ints] = []
    order: list[Ints] = []
    for draw in random.random(len(batches)):
        # The share of all the batches that may have been admitted by now.
        competence = FIRST_ADMITTED + (1 - FIRST_ADMITTED) * len(order) / len(batches) / share
        while waiting and (not admitted or len(waiting) > (1 - competence) * len(batches)):
            admitted.append(waiting.pop())
        at = int(draw * len(admitted))
        admitted[at], admitted[-1] = admitted[-1], admitted[at]
        order.append(admitted.pop())
    return order
