"""Embeddings that start from counts, and not from noise.

A short run meets most pieces a few times or never, while counting reads millions of tokens in
seconds. So pieces with like neighbours start near each other (Levy and Goldberg, 2014), and a
source piece starts near its translations. To translate it is then nearly to copy it, which is
what the last attention to the source starts by doing.
"""

from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize, pad

from annotated_mt.batching.store import TokenStore
from annotated_mt.lexicon.lexicon import Lexicon
from annotated_mt.model.transformer import Transformer
from annotated_mt.training.cooccurrence import Sparse, neighbours, spellings, translations
from annotated_mt.vocabulary.vocabulary import Vocabularies

LENGTH = 0.5  # The length of each piece's vector.
NOISE = 0.25  # Some of the random start is kept, to tell apart pieces with the same neighbours.
NEIGHBOURS_WEIGHT = 0.25  # For a source piece's neighbours, beside 1 for its translations.
SPELLED_TOKENS = 600_000  # Of each side, these many are read to see which pieces spell which stems.


@torch.no_grad()
def start_from_counts(
    model: Transformer, store: TokenStore, vocabularies: Vocabularies, lexicons: Iterable[Lexicon]
) -> None:
    """Set a fresh model's embeddings from counts of the training text, in place.

    Pieces with like neighbours start near each other, and a source piece near its translations. The
    last attention to the source gets identity matrices, so that it starts by copying.
    """
    source_table = model.encoder.embed.pieces.weight
    target_table = model.decoder.embed.pieces.weight
    source = neighbour_vectors(store.sample(0), source_table)
    target = neighbour_vectors(store.sample(1), target_table)
    translated = torch.zeros_like(source)
    for lexicon in lexicons:
        translated += translation_vectors(lexicon, store, vocabularies, target, len(source))
    source = normalize(NEIGHBOURS_WEIGHT * source + normalize(translated))
    if source_table is target_table:  # A piece leans to the side that uses it more.
        in_source = torch.from_numpy(store.frequencies(len(source), [0]))
        in_target = torch.from_numpy(store.frequencies(len(source), [1]))
        source_share = (in_source / (in_source + in_target)).nan_to_num()
        source = target = target.lerp(source, source_share.unsqueeze(1))
    source_table.copy_(LENGTH * normalize(source))
    target_table.copy_(LENGTH * normalize(target))
    attention = model.decoder.layers[-1].get_submodule("source_attention")
    for name in ("w_v.weight", "w_o.weight"):
        torch.nn.init.eye_(attention.get_parameter(name))


def translation_vectors(
    lexicon: Lexicon, store: TokenStore, vocabularies: Vocabularies, target: Tensor, pieces: int
) -> Tensor:
    """For each of the source's `pieces`, a sum of the `target` pieces' vectors that points to its
    translations.

    The way leads from the target's pieces to the stems that they spell, through the lexicon to the
    source's stems, and on to the pieces that spell those.
    """
    matrix, source_stems, target_stems = translations(lexicon)
    in_source = spellings(store.sample(0, SPELLED_TOKENS), vocabularies.source, source_stems)
    in_target = spellings(store.sample(1, SPELLED_TOKENS), vocabularies.target, target_stems)
    of_target_stems = normalize(sparse_product(in_target.transposed(), target, len(target_stems)))
    of_source_stems = normalize(sparse_product(matrix, of_target_stems, len(source_stems)))
    return sparse_product(in_source, of_source_stems, pieces)


def neighbour_vectors(ids: NDArray[np.integer], table: Tensor) -> Tensor:
    """Unit vectors in the shape of the embedding `table`, which are close for pieces that have like
    neighbours in the text `ids`. A little of the table's random start is mixed in."""
    components = principal_components(neighbours(ids, len(table)), *table.shape)
    return normalize(components + NOISE * normalize(table.cpu()))


def principal_components(matrix: Sparse, rows: int, width: int) -> Tensor:
    """(rows, width): each row of the sparse (rows, 2 * rows) matrix, reduced to a unit vector.

    The vectors are the rows of U S^0.5 in the matrix's U S V^T, which we find by subspace iteration
    (Halko et al., 2011). The first component only says how frequent a piece is, and is left out. An
    empty row gets zeros.
    """
    transposed = matrix.transposed()
    basis = torch.randn(rows, width + 16)
    for _ in range(4):
        projected = sparse_product(transposed, basis, 2 * rows)
        basis = torch.linalg.qr(sparse_product(matrix, projected, rows)).Q
    u, s, _ = torch.linalg.svd(sparse_product(transposed, basis, 2 * rows).T, full_matrices=False)
    vectors = (basis @ u * s.sqrt())[:, 1 : width + 1]
    vectors = pad(vectors, (0, width - vectors.size(1)))
    occurs = torch.from_numpy(np.bincount(matrix.rows, minlength=rows) > 0)
    return normalize(vectors) * occurs.unsqueeze(1)


def sparse_product(matrix: Sparse, dense: Tensor, rows: int) -> Tensor:
    """matrix @ dense, where the sparse matrix has this many `rows`."""
    order = matrix.rows.argsort(kind="stable")
    starts = torch.from_numpy(matrix.rows[order].searchsorted(np.arange(rows)))
    columns = torch.from_numpy(matrix.columns[order])
    values = torch.from_numpy(matrix.values[order])
    dense = dense.contiguous()
    return embedding_bag(columns, dense, starts, mode="sum", per_sample_weights=values.float())
