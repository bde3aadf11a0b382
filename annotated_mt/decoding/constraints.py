"""What bends a search. Each changes the (rows, V) log-probabilities of the next piece in place,
knowing the (rows, T) pieces so far."""

from collections.abc import Callable
from math import inf

import torch
from torch import Tensor

Constraint = Callable[[Tensor, Tensor], object]


def ban(pieces: Tensor) -> Constraint:
    return lambda log_probs, _: log_probs.index_fill_(1, pieces, -inf)


def never_blank(blank: Tensor, eos: int) -> Constraint:
    """A translation can't end at once, nor start with two of the pieces that show nothing."""

    def constrain(log_probs: Tensor, ids: Tensor) -> None:
        if ids.size(1) == 0:
            log_probs.select(1, eos).fill_(-inf)
        elif ids.size(1) == 1:
            is_blank = ids.new_zeros(log_probs.size(1)).index_fill_(0, blank, 1) > 0
            after_blank = is_blank.index_select(0, ids.squeeze(1)).unsqueeze(1)
            log_probs.masked_fill_(after_blank & is_blank, -inf)

    return constrain


def no_repeat(n: int) -> Constraint:
    """No run of `n` pieces occurs twice."""

    def constrain(log_probs: Tensor, ids: Tensor) -> None:
        if ids.size(1) >= n:
            # An earlier n-gram that starts as the hypothesis now ends forbids its own last piece.
            ngrams = ids.unfold(1, n, 1)
            repeats = (ngrams[:, :, :-1] == ngrams[:, -1:, 1:]).all(dim=2)
            log_probs.scatter_add_(1, ngrams[:, :, -1], torch.where(repeats, -inf, 0.0))

    return constrain


def at_least(length: int, eos: int) -> Constraint:
    """A translation can't end before it has this many pieces."""
    return lambda log_probs, ids: ids.size(1) < length and log_probs.select(1, eos).fill_(-inf)


def starting_with(prefix: list[int], then: Constraint) -> Constraint:
    """The first pieces are these tags, at no cost. `then` sees only what follows them."""

    def constrain(log_probs: Tensor, ids: Tensor) -> None:
        if ids.size(1) < len(prefix):
            log_probs.fill_(-inf).select(1, prefix[ids.size(1)]).fill_(0)
        else:
            then(log_probs, ids.narrow(1, len(prefix), ids.size(1) - len(prefix)))

    return constrain
