"""The decoder, one piece at a time, for rows that a search reorders and drops."""

from collections.abc import Callable

import torch
from torch import Tensor

from annotated_mt.kernels.search import encode_in_parts
from annotated_mt.model.cache import Cache
from annotated_mt.model.transformer import Transformer


class IncrementalDecoder:
    """It holds all that the model has seen of a batch. A sentence's rows are adjacent."""

    def __init__(
        self,
        model: Transformer,
        source: Tensor,
        mask: Tensor,
        generator: Callable[[Tensor], Tensor] | None = None,  # A faster form of the model's.
    ) -> None:
        self.model, self.generator = model, generator or model.generator
        self.memory, self.mask = encode_in_parts(model.encode, source, mask), mask
        self.cache = SharedSourceCache()

    def __call__(self, pieces: Tensor) -> Tensor:
        """Append a piece to each row: (rows,) -> (rows, V) log-probabilities of the next."""
        output = self.model.decode(self.memory, self.mask, pieces.unsqueeze(1), self.cache)
        logits = self.generator(output.squeeze(1)).float()
        return torch.log_softmax(logits, dim=1, out=logits)

    def select_rows(self, rows: Tensor) -> None:
        for tensors in self.cache.target.values():
            tensors[:] = [each.index_select(0, rows) for each in tensors]

    def select_sentences(self, sentences: Tensor | None, places: Tensor | None, width: int) -> None:
        """Keep these `sentences`, or all. `places` and `width` are as in `SharedSourceCache`."""
        self.cache.places, self.cache.width = places, width
        if sentences is not None:
            self.memory = self.memory.index_select(0, sentences)
            self.mask = self.mask.index_select(0, sentences)
            for tensors in self.cache.source.values():
                tensors[:] = [each.index_select(0, sentences) for each in tensors]


class SharedSourceCache(Cache):
    """A sentence's hypotheses become several queries of its one row of keys and values.

    If some sentences have fewer than others, `places` says where each stands in a grid of
    sentences by `width`.
    """

    places: Tensor | None = None
    width = 1

    def attend(
        self, attention: Callable[..., Tensor], q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None
    ) -> Tensor:
        shape = q.shape[1:]  # (H, 1, d_k)
        if self.places is not None:
            q = q.new_zeros(len(k) * self.width, *shape).index_copy_(0, self.places, q)
        queries = q.squeeze(2).unflatten(0, (len(k), -1)).transpose(1, 2)
        heads = attention(queries, k, v, mask).transpose(1, 2).reshape(-1, *shape)
        return heads if self.places is None else heads.index_select(0, self.places)
