"""A decoder that scores only the pieces on each sentence's shortlist (`lexicon/shortlist.py`).

Its output has a column for each piece of the sentence's list: first the C common pieces, and then
up to K that are particular to the sentence. A search takes the columns for its vocabulary, and so
runs unchanged. Each sentence has its own list, so its translation does not depend on its batch.
"""

from collections.abc import Sequence
from itertools import chain
from math import inf

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding, linear

from annotated_mt.batching.batches import pad
from annotated_mt.decoding.incremental import IncrementalDecoder
from annotated_mt.decoding.values import Guide, Hypothesis
from annotated_mt.lexicon.shortlist import Shortlist
from annotated_mt.model.transformer import Transformer


class Columns:
    """The piece that each column of the output stands for, in each sentence of a batch."""

    def __init__(
        self, shortlist: Shortlist, sources: Sequence[Sequence[int]], guides: Sequence[Guide]
    ) -> None:
        """List what each source allows. If there are `guides`, their wording is allowed too."""
        self.common = shortlist.common
        allowed = [shortlist.particular_to(source) for source in sources]
        for pieces, guide in zip(allowed, guides, strict=False):
            pieces.update(set(guide.pieces).difference(self.common))
        self.particular = [sorted(pieces) for pieces in allowed]

    def of_guide(self, guide: Guide, sentence: int) -> Guide:
        """A sentence's guide, with columns for its pieces."""
        pieces = chain(self.common, self.particular[sentence])
        column_of = {piece: column for column, piece in enumerate(pieces)}
        return guide._replace(pieces=[column_of[piece] for piece in guide.pieces])

    def as_pieces(self, hypotheses: list[Hypothesis], sentence: int) -> list[Hypothesis]:
        """A sentence's hypotheses, with pieces for the columns that a search has chosen."""
        pieces = self.common + self.particular[sentence]
        return [each._replace(ids=[pieces[column] for column in each.ids]) for each in hypotheses]


class ShortlistedDecoder(IncrementalDecoder):
    """An `IncrementalDecoder` that takes and scores columns, and not the vocabulary's ids."""

    def __init__(self, model: Transformer, source: Tensor, mask: Tensor, columns: Columns) -> None:
        """Encode the sources, and gather the generator's rows for the pieces that they allow."""
        super().__init__(model, source, mask)
        padded, counts = pad(columns.particular)
        common = source.new_tensor(columns.common)  # (C,)
        particular = source.new_tensor(padded)  # (B, K)
        is_padding = source.new_tensor(np.arange(padded.shape[1]) >= counts[:, None]) > 0
        weight, bias = model.generator.weight, model.generator.bias
        bias = weight.new_zeros(len(weight)) if bias is None else bias
        self.pieces = torch.cat([common.expand(len(source), -1), particular], dim=1)  # (B, C + K)
        self.common_weight, self.common_bias = weight[common], bias[common]
        self.weight = embedding(particular, weight)  # (B, K, D)
        self.bias = bias[particular].masked_fill(is_padding, -inf).unsqueeze(1)  # (B, 1, K)

    def __call__(self, columns: Tensor) -> Tensor:
        """Append a piece to each row: (rows,) -> (rows, C + K) log-probabilities of the next."""
        cache, sentences = self.cache, len(self.mask)
        pieces = cache.by_row(self.pieces.gather(1, cache.by_sentence(columns, sentences)))
        output = self.model.decode(self.memory, self.mask, pieces.unsqueeze(1), cache).squeeze(1)
        common = linear(output, self.common_weight, self.common_bias)
        particular = (self.weight @ cache.by_sentence(output, sentences).mT).mT + self.bias
        logits = torch.cat([common, cache.by_row(particular)], dim=1).float()
        return torch.log_softmax(logits, dim=1, out=logits)

    def select_sentences(self, sentences: Tensor | None, places: Tensor | None, width: int) -> None:
        """Drop the lists of finished sentences, along with their sources."""
        super().select_sentences(sentences, places, width)
        if sentences is not None:
            self.pieces = self.pieces.index_select(0, sentences)
            self.weight = self.weight.index_select(0, sentences)
            self.bias = self.bias.index_select(0, sentences)
