"""Rules that forbid some pieces during a search.

A constraint is a function of the (rows, V) log-probabilities of the next piece, and of the
(rows, T) pieces so far. It forbids a piece by setting its log-probability to -inf, in place.
"""

from collections.abc import Callable
from math import inf

import torch
from torch import Tensor

Constraint = Callable[[Tensor, Tensor], object]


def ban(pieces: Tensor) -> Constraint:
    """The pieces with these ids, such as `<unk>`, are never written."""
    return lambda log_probs, _: log_probs.index_fill_(1, pieces, -inf)


def never_blank(blank: Tensor, eos: int) -> Constraint:
    """A translation can't be empty: it can't end at once, nor start with two `blank` pieces.

    `blank` holds the ids of the pieces that show nothing, which are spaces and the end marker. One
    space may come first, because a word that starts with a rare letter is spelled so.
    """

    def constrain(log_probs: Tensor, ids: Tensor) -> None:
        if ids.size(1) == 0:
            log_probs.select(1, eos).fill_(-inf)
        elif ids.size(1) == 1:  # Where the first piece was blank, forbid every blank one.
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

    def constrain(log_probs: Tensor, ids: Tensor) -> None:
        if ids.size(1) < length:
            log_probs.select(1, eos).fill_(-inf)

    return constrain


def starting_with(prefix: list[int], then: Constraint) -> Constraint:
    """A translation starts with `prefix`, such as a language's tag, and `then` rules the rest.

    The forced pieces get a log-probability of 0, so they cost nothing. `then` does not see them.
    """

    def constrain(log_probs: Tensor, ids: Tensor) -> None:
        if ids.size(1) < len(prefix):
            log_probs.fill_(-inf).select(1, prefix[ids.size(1)]).fill_(0)
        else:
            then(log_probs, ids.narrow(1, len(prefix), ids.size(1) - len(prefix)))

    return constrain
