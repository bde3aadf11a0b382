"""What every search runs on: pieces in, and the next piece's log-probabilities out."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from annotated_mt.decoding.kernels import encode_in_parts
from annotated_mt.model.memory import Seats
from annotated_mt.model.transformer import Transformer


class Found(NamedTuple):
    """A finished hypothesis."""

    ids: list[int]  # Without the end marker.
    score: float  # Its log-probability over its length penalty.
    complete: bool  # False if the length limit ended it.


class Step(Protocol):
    """A batch being decoded. Each row is a hypothesis, and a sentence's rows are adjacent."""

    device: torch.device
    bos: int
    eos: int

    def __call__(self, pieces: Tensor) -> Tensor:
        """Append a piece to each row: (rows,) -> (rows, V) log-probabilities of the next."""

    def select(
        self, rows: Tensor, sentences: Tensor | None = None, seats: Seats | None = None
    ) -> None:
        """Go on with only these `rows`, and only these `sentences` if some have finished.

        `seats` says which rows are whose, unless all sentences have as many.
        """


@dataclass(frozen=True)
class OutputRules:
    """The target pieces that search treats specially."""

    bos: int
    eos: int
    banned: Tensor  # Ids that are never output: markers, and line breaks.
    blank: Tensor  # Ids that show nothing: white space, and the end marker.


class ModelStep:
    """A `Step` on one model, which holds the decoder's state between calls."""

    def __init__(
        self,
        model: Transformer,
        source: Tensor,
        source_mask: Tensor,
        rules: OutputRules,
        generator: Callable[[Tensor], Tensor] | None = None,  # A faster form of the model's.
    ) -> None:
        self.model, self.rules, self.generator = model, rules, generator or model.generator
        self.device, self.bos, self.eos = source.device, rules.bos, rules.eos
        self.state = encode_in_parts(model, source, source_mask)

    def __call__(self, pieces: Tensor) -> Tensor:
        output, self.state = self.model.decoder(pieces.unsqueeze(1), self.state)
        logits = self.generator(output.squeeze(1)).float()
        log_probs = torch.log_softmax(logits, dim=1, out=logits)
        log_probs.index_fill_(1, self.rules.banned, -math.inf)
        # No translation is blank: it can't end at once, nor start with two blank pieces.
        if self.state.length == 1:
            log_probs.select(1, self.eos).fill_(-math.inf)
        elif self.state.length == 2:
            is_blank = pieces.new_zeros(log_probs.size(1)).index_fill_(0, self.rules.blank, 1) > 0
            after_blank = is_blank.index_select(0, pieces).unsqueeze(1)
            log_probs.masked_fill_(after_blank & is_blank, -math.inf)
        return log_probs

    def select(
        self, rows: Tensor, sentences: Tensor | None = None, seats: Seats | None = None
    ) -> None:
        self.state = self.state.select(rows, sentences, seats)


class EnsembleStep:
    """Several models as one: the next piece's probability is the mean of theirs."""

    def __init__(self, members: Sequence[Step]) -> None:
        self.members = members
        self.device, self.bos, self.eos = members[0].device, members[0].bos, members[0].eos

    def __call__(self, pieces: Tensor) -> Tensor:
        log_probs = torch.stack([member(pieces) for member in self.members])
        return log_probs.logsumexp(dim=0) - math.log(len(self.members))

    def select(
        self, rows: Tensor, sentences: Tensor | None = None, seats: Seats | None = None
    ) -> None:
        for member in self.members:
            member.select(rows, sentences, seats)


class NoRepeatStep:
    """Another `Step`, in which no run of `n` pieces can occur twice."""

    def __init__(self, inner: Step, n: int) -> None:
        self.inner, self.n = inner, n
        self.device, self.bos, self.eos = inner.device, inner.bos, inner.eos
        self.history: Tensor | None = None  # (rows, pieces so far), without the start marker.

    def __call__(self, pieces: Tensor) -> Tensor:
        log_probs = self.inner(pieces)
        if self.history is None:
            self.history = pieces.new_empty(len(pieces), 0)
        else:
            self.history = torch.cat([self.history, pieces.unsqueeze(1)], dim=1)
        if self.history.size(1) < self.n:
            return log_probs
        # An earlier n-gram that starts as the hypothesis now ends forbids its own last piece.
        ngrams = self.history.unfold(1, self.n, 1)
        repeats = (ngrams[:, :, :-1] == ngrams[:, -1:, 1:]).all(dim=2)
        return log_probs.scatter_add_(1, ngrams[:, :, -1], torch.where(repeats, -math.inf, 0.0))

    def select(
        self, rows: Tensor, sentences: Tensor | None = None, seats: Seats | None = None
    ) -> None:
        self.inner.select(rows, sentences, seats)
        if self.history is not None:
            self.history = self.history.index_select(0, rows)


def length_penalty(length: int, alpha: float) -> float:
    """Section 6.1, after Wu et al. (2016). The length counts the end marker.

        score = log P(target | source) / ((5 + length) / 6)^alpha

    Every piece lowers the probability, so without this, search would favour short output.
    """
    return ((5 + length) / 6) ** alpha


def finish(ids: list[int], log_prob: float, eos: int, alpha: float) -> Found:
    complete = ids[-1] == eos
    return Found(
        ids[:-1] if complete else ids, log_prob / length_penalty(len(ids), alpha), complete
    )
