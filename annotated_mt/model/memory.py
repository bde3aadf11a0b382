"""The source as one decoder layer sees it: keys, values and a mask. The rest serves search."""

from typing import NamedTuple

from torch import Tensor


class Seats(NamedTuple):
    """Where the hypotheses sit, when the sentences of a batch have different numbers of them.

    rows    0 1 2     places  0 1 2 3 6 7
            3 0 0
            4 5 0     An empty seat may name any row. What is computed there is not used.
    """

    rows: Tensor  # (sentences, width)
    places: Tensor  # (hypotheses,), in the flattened `rows`.


class Memory(NamedTuple):
    """A sentence's hypotheses become several queries of its one row of keys and values."""

    keys: Tensor  # (B, H, S, d_k)
    values: Tensor
    mask: Tensor
    seats: Seats | None = None  # With none, all sentences have as many hypotheses.

    def by_sentence(self, x: Tensor) -> Tensor:
        """(hypotheses, T, width) -> (B, queries, width). In training, that changes nothing."""
        x = x.index_select(0, self.seats.rows.flatten()) if self.seats else x
        return x.view(len(self.keys), -1, x.size(-1))

    def by_hypothesis(self, x: Tensor, length: int) -> Tensor:
        x = x.reshape(-1, length, x.size(-1))
        return x.index_select(0, self.seats.places) if self.seats else x

    def select(self, sentences: Tensor | None, seats: Seats | None) -> "Memory":
        keys, values, mask = (
            each if sentences is None else each.index_select(0, sentences)
            for each in (self.keys, self.values, self.mask)
        )
        return Memory(keys, values, mask, seats)
