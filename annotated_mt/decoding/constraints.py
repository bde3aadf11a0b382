"""Rules that forbid some pieces during a search.

A constraint is a function of the (rows, V) log-probabilities of the next piece, and of the
(rows, T) pieces so far. It forbids a piece by setting its log-probability to -inf, in place.
"""

from collections.abc import Callable
from math import inf

import torch
from torch import Tensor

Constraint = Callable[[Tensor, Tensor], object]


def ban(piece_ids: Tensor) -> Constraint:
    """A constraint that forbids the pieces with these ids, such as `<unk>`, at every step."""
    return lambda log_probs, _: log_probs.index_fill_(1, piece_ids, -inf)


def renormalize(log_probs: Tensor, ids: Tensor) -> None:
    """A constraint that forbids nothing, but makes each row's probabilities add up to 1 again.

    The effect is as if the constraints before it had acted on the logits, before the softmax.
    """
    torch.log_softmax(log_probs, dim=1, out=log_probs)


def never_blank(blank: Tensor, eos: int) -> Constraint:
    """A constraint that keeps a translation from ending at once or starting with two blanks.

    `blank` holds the ids of the pieces that show nothing, which are spaces and the end marker. One
    space may come first, because a word that starts with a rare letter is spelled so.
    """

    def constrain(log_probs: Tensor, ids: Tensor) -> None:
        """Forbid the end marker as the first piece, and a blank piece after a blank first one."""
        if ids.size(1) == 0:
            log_probs.select(1, eos).fill_(-inf)
        elif ids.size(1) == 1:  # Where the first piece was blank, forbid every blank one.
            zeros = ids.new_zeros(log_probs.size(1))
            is_blank = zeros.index_fill(0, blank, 1) > 0  # (V,)
            after_blank = is_blank.index_select(0, ids.squeeze(1)).unsqueeze(1)  # (rows, 1)
            log_probs.masked_fill_(after_blank & is_blank, -inf)

    return constrain


def no_repeat(n: int) -> Constraint:
    """A constraint that keeps any run of `n` pieces from occurring twice in a translation."""

    def constrain(log_probs: Tensor, ids: Tensor) -> None:
        """Forbid each piece that would complete an n-gram that its row of `ids` already has."""
        if ids.size(1) >= n:
            # An earlier n-gram that starts as the hypothesis now ends forbids its own last piece.
            ngrams = ids.unfold(1, n, 1)  # (rows, n-grams, n)
            repeats = (ngrams[:, :, :-1] == ngrams[:, -1:, 1:]).all(dim=2)
            log_probs.scatter_add_(1, ngrams[:, :, -1], torch.where(repeats, -inf, 0.0))

    return constrain


def at_least(length: int, eos: int) -> Constraint:
    """A constraint that keeps a translation from ending before it has `length` pieces."""

    def constrain(log_probs: Tensor, ids: Tensor) -> None:
        """Forbid the end marker while the hypotheses `ids` are too short."""
        if ids.size(1) < length:
            log_probs.select(1, eos).fill_(-inf)

    return constrain


def starting_with(prefix: list[int], after_prefix: Constraint) -> Constraint:
    """A constraint that forces a translation to start with `prefix`, such as a language's tag.

    The forced pieces get a log-probability of 0, so they cost nothing. The constraint
    `after_prefix` applies to the rest of the translation, and sees it without the prefix.
    """

    def constrain(log_probs: Tensor, ids: Tensor) -> None:
        """Allow only the prefix's next piece or, once it is written, apply `after_prefix`."""
        length = ids.size(1)
        if length < len(prefix):
            log_probs.fill_(-inf)
            log_probs.select(1, prefix[length]).fill_(0)
        else:
            after_prefix(log_probs, ids.narrow(1, len(prefix), length - len(prefix)))

    return constrain
