"""A cheaper output layer for training: sampled softmax (Bengio and Senécal, 2008).

In a small model, the generator can be more than half of the work, and nearly all its pieces are
unlikely. So a batch gets the logits of only its own labels and a random few more. A piece that is
taken with a chance of c stands for 1 / c of its kind:

    sum over all pieces of exp(z)  ~  sum over the pieces taken of exp(z - log c)

Validation and search use the whole softmax.
"""

import torch
from torch import Tensor

from annotated_mt.kernels.loss import with_bias
from annotated_mt.training.loss import LabelSmoothing
from annotated_mt.training.rdrop import RDrop

LEAST_FREQUENCY = 2e-7  # A piece that no target has must still learn to be unlikely.


class SampledSoftmax(LabelSmoothing):
    def __init__(self, smoothing: float, frequencies: Tensor, samples: int) -> None:
        """Set each piece's chance to be drawn for a batch, so that about `samples` are. It follows
        the root of the piece's share of all target tokens, which `frequencies` has."""
        super().__init__(smoothing)
        weights = (frequencies + LEAST_FREQUENCY).sqrt()
        self.frequencies = frequencies
        self.draw_chances = (samples * weights / weights.sum()).clamp(max=1)

    def forward(self, hidden: Tensor, weight: Tensor, labels: Tensor) -> Tensor:
        """The smoothed loss, with a softmax over only the labels and a random few more pieces."""
        return super().forward(*narrowed(hidden, weight, labels, *self.draw(labels)))

    def draw(self, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Choose the pieces of a batch's softmax: all its `labels`, and a random few more.

        Returns their ids in order, and the chance that each had to be taken in either way.
        """
        is_taken = torch.rand_like(self.draw_chances) < self.draw_chances
        is_taken.index_fill_(0, labels, True)
        pieces = is_taken.nonzero().squeeze(1)
        not_drawn = 1 - self.draw_chances[pieces]
        not_a_label = (len(labels) * (-self.frequencies[pieces]).log1p()).exp()  # (1 - f)^N
        return pieces, 1 - not_drawn * not_a_label


class SampledRDrop(RDrop):
    """R-Drop whose two passes have one sampled softmax, so that they can be compared."""

    def __init__(self, softmax: SampledSoftmax, alpha: float) -> None:
        super().__init__(softmax.smoothing, alpha)
        self.softmax = softmax

    def forward(self, hidden: Tensor, weight: Tensor, labels: Tensor) -> Tensor:
        first_pass, _ = labels.chunk(2)
        return super().forward(*narrowed(hidden, weight, labels, *self.softmax.draw(first_pass)))


def narrowed(
    hidden: Tensor, weight: Tensor, labels: Tensor, pieces: Tensor, chances: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """A loss's three arguments, for a vocabulary of only these `pieces`. Each logit is raised by
    -log of its piece's chance to be taken, to stand for those left out."""
    hidden, rows = with_bias(hidden, weight.index_select(0, pieces), -chances.log())
    return hidden, rows, torch.searchsorted(pieces, labels)
