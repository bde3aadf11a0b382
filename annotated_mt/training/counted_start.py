"""Embeddings that start from counts, and not from noise.

A short run meets most pieces a few times or never, while counting reads millions of tokens in
seconds. So pieces with like neighbours start near each other (Levy and Goldberg, 2014), and a
source piece starts near its translations. To translate it is then nearly to copy it, which is
what the last attention to the source starts by doing.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize, pad

from annotated_mt.batching.cooccurrence import Sparse, alignments, neighbours
from annotated_mt.batching.store import TokenStore
from annotated_mt.model.transformer import Transformer

LENGTH = 0.5  # Of each vector.
NOISE = 0.25  # Tells apart the pieces that have the same neighbours.
OWN = 0.25  # The weight of a source piece's neighbours, beside 1 for its translations.


@torch.no_grad()
def start_from_counts(model: Transformer, store: TokenStore) -> None:
    tables = model.encoder.embed.pieces.weight, model.decoder.embed.pieces.weight
    source, target = (
        normalize(
            principal_components(neighbours(store.sample(side), len(table)), *table.shape)
            + NOISE * normalize(table.cpu())
        )
        for side, table in enumerate(tables)
    )
    translations = product(alignments(store, len(target)), target, len(source))
    source = normalize(OWN * source + normalize(translations))
    if tables[0] is tables[1]:  # A piece that both sides use leans to the one that uses it more.
        own, other = (torch.from_numpy(store.frequencies(len(source), [side])) for side in (0, 1))
        source = target = target.lerp(source, (own / (own + other)).nan_to_num().unsqueeze(1))
    for table, vectors in zip(tables, (source, target), strict=True):
        table.copy_(LENGTH * normalize(vectors))
    attention = model.decoder.layers[-1].get_submodule("source_attention")
    for name in ("w_v.weight", "w_o.weight"):
        torch.nn.init.eye_(attention.get_parameter(name))


def principal_components(matrix: Sparse, rows: int, width: int) -> Tensor:
    """The directions of U S^0.5 in the matrix's U S V^T, by subspace iteration (Halko et al.,
    2011). The first component, which only says how frequent a piece is, is left out."""
    transposed = Sparse(matrix.columns, matrix.rows, matrix.values)
    basis = torch.randn(rows, width + 16)
    for _ in range(4):
        basis = torch.linalg.qr(product(matrix, product(transposed, basis, 2 * rows), rows)).Q
    u, s, _ = torch.linalg.svd(product(transposed, basis, 2 * rows).T, full_matrices=False)
    vectors = (basis @ u * s.sqrt())[:, 1 : width + 1]
    vectors = pad(vectors, (0, width - vectors.size(1)))
    occurs = torch.from_numpy(np.bincount(matrix.rows, minlength=rows) > 0)
    return normalize(vectors) * occurs.unsqueeze(1)


def product(matrix: Sparse, dense: Tensor, rows: int) -> Tensor:
    order = matrix.rows.argsort(kind="stable")
    starts = torch.from_numpy(matrix.rows[order].searchsorted(np.arange(rows)))
    columns, values = (
        torch.from_numpy(matrix.columns[order]),
        torch.from_numpy(matrix.values[order]),
    )
    dense = dense.contiguous()
    return embedding_bag(columns, dense, starts, mode="sum", per_sample_weights=values.float())
