"""Guiding a search towards the wording of some translations, such as a memory's near matches.

As in Zhang et al. (2018), their n-grams are rewarded. Each of their pieces votes for itself as the
next piece, and its vote counts for far more if the hypothesis ends with the pieces that precede it
there. The votes add to the model's probability:

    p'(piece)  ∝  p(piece) + votes(piece) * p(piece)^MODEL_SAY

So a few votes decide between two good words, and many can bring in a term that the model would
hardly write. But by p' alone, a hypothesis that has strayed into a match would follow it to its end
at no cost, whatever the source says. So a piece's score is a mean of log p' and the model's own
log p. No score is above 0, so every kind of search runs on them unchanged.

The constants here and in `translation/memory/guiding.py` were fitted together, as
docs/memory.md describes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from annotated_mt.decoding.values import Guide

MODEL_SAY = 0.3  # At 0 the votes would overrule the model, and at 1 they would only scale it.
GUIDED_SHARE = 0.65  # The weight of log p' in a piece's score.
# What a vote is multiplied by for the first, second, third and fourth piece of context that fits.
CONTEXT_FACTORS = (60.0, 2.0, 2.0, 2.0)
REPEAT_FACTOR = 0.4  # What it is multiplied by if the hypothesis has that piece already.


class GuideBatch(NamedTuple):
    """The guides of B sentences as two (B, L) tensors. Padding has no votes."""

    pieces: Tensor
    votes: Tensor

    @classmethod
    def of(cls, guides: Sequence[Guide], device: torch.device) -> "GuideBatch":
        pieces = [torch.tensor(guide.pieces, dtype=torch.long) for guide in guides]
        votes = [torch.tensor(guide.votes, dtype=torch.float32) for guide in guides]
        return cls(*(pad_sequence(rows, batch_first=True).to(device) for rows in (pieces, votes)))


def guided(log_probs: Tensor, ids: Tensor, guides: GuideBatch, sentences: Tensor) -> Tensor:
    """The (rows, V) scores of the next piece: its log-probabilities after the guides have voted.

    `ids` are the (rows, T) hypotheses with their start markers, and `sentences` says which guide
    each row follows. A piece that a constraint has forbidden stays forbidden.
    """
    pieces, votes = (each.index_select(0, sentences) for each in guides)  # (rows, L)

    context_fits = torch.ones_like(pieces, dtype=torch.bool)
    for back, factor in enumerate(CONTEXT_FACTORS[: ids.size(1)], start=1):
        context_fits &= pieces.roll(back, dims=1) == ids[:, -back].unsqueeze(1)
        votes = torch.where(context_fits, votes * factor, votes)
    is_written = torch.zeros_like(log_probs, dtype=torch.bool).scatter_(1, ids, True)  # (rows, V)
    votes = torch.where(is_written.gather(1, pieces), votes * REPEAT_FACTOR, votes)

    gains = votes * (MODEL_SAY * log_probs.gather(1, pieces)).exp()
    weights = log_probs.exp().scatter_add_(1, pieces, gains)
    with_votes = weights.div_(1 + gains.sum(dim=1, keepdim=True)).log_()
    return with_votes.mul_(GUIDED_SHARE).add_(log_probs, alpha=1 - GUIDED_SHARE)
