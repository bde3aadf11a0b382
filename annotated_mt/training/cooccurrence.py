"""What plain counts say of a corpus's pieces: which stand side by side, and which translate."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annotated_mt.batching.batches import Ints
from annotated_mt.lexicon.lexicon import Lexicon
from annotated_mt.lexicon.sentences import ranges
from annotated_mt.lexicon.stems import words_with_stems
from annotated_mt.vocabulary.tokenizer import SPACE_MARK
from annotated_mt.vocabulary.vocabulary import Vocabulary


class Sparse(NamedTuple):
    """The entries of a matrix that are not zero."""

    rows: Ints
    columns: Ints
    values: NDArray[np.floating]

    def transposed(self) -> "Sparse":
        return Sparse(self.columns, self.rows, self.values)


def neighbours(ids: NDArray[np.integer], pieces: int) -> Sparse:
    """A (pieces, 2 * pieces) matrix of which pieces stand side by side in the text `ids`. A piece's
    row says how much it attracts each piece after it, and then each piece before it.

    That is a smoothed pointwise mutual information, log(1 + p(a, b) / 2 p(a) p(b)).
    """
    bigrams, together = np.unique(ids[:-1].astype(np.int64) * pieces + ids[1:], return_counts=True)
    first, second = np.divmod(bigrams, pieces)
    counts = np.bincount(ids, minlength=pieces)
    attraction = np.log1p(together / counts[first] * len(ids) / counts[second] / 2)
    attraction = attraction * together / (together + 2)  # A rare bigram may be chance.
    rows = np.concatenate([first, second])
    values = np.tile(attraction, 2)
    # A frequent piece's row is more to be trusted, and so gets a greater length.
    values *= counts[rows] ** 0.25 / np.sqrt(np.bincount(rows, values**2))[rows]
    return Sparse(rows, np.concatenate([second, first + pieces]), values)


def translations(lexicon: Lexicon) -> tuple[Sparse, list[str], list[str]]:
    """A matrix of which stems translate which, with the stems of its rows and of its columns. A
    source stem's row has the share of it that goes to each target stem."""
    column_of = {stem: column for column, stem in enumerate(lexicon.target)}
    # Without the second factor, a common word such as "the" would take a part of every source.
    entries = [
        (row, column_of[other], forward * lexicon.target[other].translations.get(stem, 0) ** 0.5)
        for row, (stem, entry) in enumerate(lexicon.source.items())
        for other, forward in entry.translations.items()
    ]
    rows, columns, values = np.array(entries).reshape(-1, 3).T
    matrix = Sparse(rows.astype(np.int64), columns.astype(np.int64), values)
    return matrix, list(lexicon.source), list(lexicon.target)


def spellings(ids: NDArray[np.integer], vocabulary: Vocabulary, stems: list[str]) -> Sparse:
    """A (pieces, stems) matrix of how many characters of the text `ids` are in a piece and also in
    a word with that stem. It carries what the lexicon says of stems over to pieces."""
    texts = [  # A piece's own text lacks its space, and an end marker has no text at all.
        f" {text}" if piece.startswith(SPACE_MARK) or not text else text
        for piece, text in zip(vocabulary.table, vocabulary.texts, strict=True)
    ]
    text = "".join(map(texts.__getitem__, ids.tolist()))
    piece_of_character = ids.repeat(np.array([*map(len, texts)])[ids]).astype(np.int64)
    column_of = {stem: column for column, stem in enumerate(stems)}
    words = [
        (match.start(), match.end() - match.start(), column_of[stem])
        for match, stem in words_with_stems(text)
        if stem in column_of
    ]
    starts, lengths, columns = np.array(words, dtype=np.int64).reshape(-1, 3).T
    keys = piece_of_character[ranges(starts, lengths)] * len(stems) + columns.repeat(lengths)
    keys, counts = np.unique(keys, return_counts=True)
    return Sparse(*np.divmod(keys, max(len(stems), 1)), counts.astype(float))
