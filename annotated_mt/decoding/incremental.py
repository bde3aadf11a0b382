"""The decoder, one piece at a time, for rows that a search reorders and drops."""

from collections.abc import Callable

import torch
from torch import Tensor

from annotated_mt.kernels.search import encode_in_parts
from annotated_mt.model.cache import Cache
from annotated_mt.model.transformer import Transformer


class IncrementalDecoder:
    """The encoded sources of one batch, and the decoder's cache for the hypotheses so far.

    There is one row for each hypothesis, and the rows of a sentence are next to each other.
    """

    def __init__(
        self,
        model: Transformer,
        source: Tensor,
        mask: Tensor,
        generator: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        """Encode the (B, S) sources, and start with an empty cache.

        `generator` is a faster stand-in for the model's output layer, if the caller has one.
        """
        self.model = model
        self.generator = generator or model.generator
        self.memory = encode_in_parts(model.encode, source, mask)
        self.mask = mask
        self.cache = SharedSourceCache()

    def __call__(self, pieces: Tensor) -> Tensor:
        """Append a piece to each row: (rows,) -> (rows, V) log-probabilities of the next."""
        output = self.model.decode(self.memory, self.mask, pieces.unsqueeze(1), self.cache)
        logits = self.generator(output.squeeze(1)).float()
        return torch.log_softmax(logits, dim=1, out=logits)

    def select_rows(self, rows: Tensor) -> None:
        """Keep the cached past of these hypotheses, in this order. A row may be taken twice."""
        for tensors in self.cache.target.values():
            tensors[:] = [tensor.index_select(0, rows) for tensor in tensors]

    def select_sentences(self, sentences: Tensor | None, places: Tensor | None, width: int) -> None:
        """Drop the sources of finished sentences, and record which source each row attends to.

        `sentences` has the indices of the sources to keep, and None keeps all. `places` has each
        row's place in a flattened grid of the kept sentences by `width` hypotheses. It is None if
        every sentence has the same number of rows.
        """
        self.cache.places = places
        self.cache.width = width
        if sentences is not None:
            self.memory = self.memory.index_select(0, sentences)
            self.mask = self.mask.index_select(0, sentences)
            for tensors in self.cache.source.values():
                tensors[:] = [tensor.index_select(0, sentences) for tensor in tensors]


class SharedSourceCache(Cache):
    """A cache in which a sentence's hypotheses share one copy of the source's keys and values."""

    # If some sentences have fewer rows than others: each row's place in a flattened grid of the
    # sentences by `width`.
    places: Tensor | None = None
    width = 1

    def attend(
        self, attention: Callable[..., Tensor], q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None
    ) -> Tensor:
        """Let each hypothesis attend to its sentence's source. This gives (rows, H, 1, d_k).

        k and v have one row for each sentence. Rather than copy them for each hypothesis, we treat
        a sentence's hypotheses as several queries of that one row.
        """
        queries = self.by_sentence(q.squeeze(2), len(k)).transpose(1, 2)  # (B, H, width, d_k)
        return self.by_row(attention(queries, k, v, mask).transpose(1, 2)).unsqueeze(2)

    def by_sentence(self, rows: Tensor, sentences: int) -> Tensor:
        """(rows, ...) -> (B, width, ...), for so many `sentences`. Empty places get zeros."""
        if self.places is not None:
            grid = rows.new_zeros(sentences * self.width, *rows.shape[1:])
            rows = grid.index_copy_(0, self.places, rows)
        return rows.unflatten(0, (sentences, -1))

    def by_row(self, grid: Tensor) -> Tensor:
        """(B, width, ...) -> (rows, ...), the inverse of `by_sentence`."""
        rows = grid.flatten(0, 1)
        return rows if self.places is None else rows.index_select(0, self.places)
