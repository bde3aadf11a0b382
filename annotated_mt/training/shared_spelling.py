"""Pieces that are spelled alike learn together, as words do in fastText (Bojanowski et al., 2017).

There, a word's vector is one of its own, plus one for each n-gram of its letters. So what is
learned of "walked" also moves "walking", and a rare piece need not be learned from nothing:

    table = own + A grams,   where A says which pieces have which n-grams

We never hold the two terms. By the chain rule, the n-grams' gradient is A^T times the table's. Adam
turns that into a change of the n-grams, and A times that change is added to the table. So the model
stays the paper's, and only the optimiser knows of this.
"""

from collections import Counter
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from annotated_mt.config import TrainingConfig
from annotated_mt.training.adam import adam_state, adam_step
from annotated_mt.vocabulary.tokenizer import SPACE_MARK
from annotated_mt.vocabulary.vocabulary import Vocabulary

GRAM_SIZES = (2, 3, 4)
# A character that takes this many bytes in UTF-8 is mostly a syllable or a word, as in Chinese,
# and so counts as an n-gram by itself.
WIDE_CHARACTER = 3


class SharedSpelling:
    def __init__(self, table: Tensor, vocabulary: Vocabulary) -> None:
        """Find the n-grams that the pieces of an embedding `table` share, and make Adam's state for
        them. Each row of A has a length of 1, so that a long piece moves as far as a short one."""
        grams = shared_grams(vocabulary)
        numbers = {gram: n for n, gram in enumerate(sorted(set().union(*grams)))}
        entries = [
            (piece, numbers[gram], len(own) ** -0.5)
            for piece, own in enumerate(grams)
            for gram in own
        ]
        transposed = [(gram, piece, value) for piece, gram, value in entries]
        self.table = table
        self.to_pieces = SparseRows.of(entries, len(table), like=table)
        self.to_grams = SparseRows.of(transposed, len(numbers), like=table)
        self.change = table.new_zeros(len(numbers), table.size(1))
        self.change.grad = torch.zeros_like(self.change)
        self.state = adam_state(self.change)

    def step(self, rate: float | Tensor, go: Tensor, config: TrainingConfig) -> None:
        """Add to the table what a step of Adam changes in the n-grams, unless `go` is 0. They need
        no weight decay, since that of the table shrinks both of its terms."""
        assert self.table.grad is not None and self.change.grad is not None
        self.change.zero_()
        self.change.grad.copy_(self.to_grams.times(self.table.grad))
        adam_step([self.change], [self.state], rate, 0.0, go, config)
        self.table.add_(self.to_pieces.times(self.change))


def shared_grams(vocabulary: Vocabulary) -> list[set[str]]:
    """For each piece, those of its n-grams that another piece has too."""
    grams: list[set[str]] = [set() for _ in vocabulary.table]
    for index in vocabulary.spelling_ids():
        grams[index] = grams_of(vocabulary.table[index])
    counts = Counter(gram for own in grams for gram in own)
    return [{gram for gram in own if counts[gram] > 1} for own in grams]


def grams_of(piece: str) -> set[str]:
    """A piece's n-grams in lower case, with the mark of a word's start as a letter. One more stands
    for the whole piece without that mark, so that "The", "the" and "▁the" have it in common."""
    text = piece.lower()
    letters = text.strip(SPACE_MARK)
    grams = {text[at : at + n] for n in GRAM_SIZES for at in range(len(text) - n + 1)}
    wide = {letter for letter in letters if len(letter.encode()) >= WIDE_CHARACTER}
    return grams | wide | {f"whole {letters}"}


class SparseRows(NamedTuple):
    """A sparse matrix, in the form in which `embedding_bag` multiplies by it."""

    columns: Tensor
    row_starts: Tensor
    values: Tensor

    @classmethod
    def of(cls, entries: list[tuple[int, int, float]], rows: int, like: Tensor) -> "SparseRows":
        """The matrix with so many `rows` and these (row, column, value) entries."""
        row_numbers, columns, values = torch.tensor(sorted(entries)).double().view(-1, 3).T
        starts = torch.searchsorted(row_numbers.contiguous(), torch.arange(rows))
        return cls(columns.long().to(like.device), starts.to(like.device), values.to(like))

    def times(self, dense: Tensor) -> Tensor:
        return embedding_bag(
            self.columns, dense, self.row_starts, mode="sum", per_sample_weights=self.values
        )
