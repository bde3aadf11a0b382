"""What every search runs on: hypotheses in, and their likeliest next pieces out.

A search sees a grid of B sentences by `width` places. Many places are empty or finished, so the
decoder runs on a shorter list of rows. `Step` goes from one to the other.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from annotated_mt.decoding.constraints import Constraint
from annotated_mt.decoding.incremental import IncrementalDecoder
from annotated_mt.kernels.search import places_to_run

# From (rows, V) log-probabilities to some of each row's, and their pieces: both (rows, k).
Choose = Callable[[Tensor], tuple[Tensor, Tensor]]


class Hypothesis(NamedTuple):
    ids: list[int]  # Without the markers.
    score: float  # Its log-probability over its length penalty.
    complete: bool  # False if the length limit ended it.


class Step:
    """Several decoders are an ensemble: the next piece's probability is the mean of theirs."""

    def __init__(
        self,
        decoders: Sequence[IncrementalDecoder],
        bos: int,
        eos: int,
        constraints: Sequence[Constraint] = (),
    ) -> None:
        self.decoders, self.bos, self.eos, self.constraints = decoders, bos, eos, constraints
        mask = decoders[0].mask
        self.sentences = torch.arange(len(mask), device=mask.device)  # Those that have a row.
        self.places = self.sentences  # Each row's place in the flattened grid.
        self.length = 0

    def start(self, width: int) -> Tensor:
        """(B, width, 1) start markers."""
        # For each place, the row that holds its past.
        self.rows = self.sentences.unsqueeze(1).expand(-1, width).contiguous()
        return torch.full_like(self.rows, self.bos).unsqueeze(2)

    def keep(self, live: Tensor, parents: Tensor | None = None) -> bool:
        """Go on with the `live` places, each from the place of its parent. False if none is."""
        places = places_to_run(live, self.length)
        if places is not None and not len(places):
            return False
        if places is not None and self.length and parents is None:
            places = places if len(places) < len(self.places) else None  # None come back.
        if places is not None or parents is not None:
            rows = self.rows if parents is None else self.rows.gather(1, parents)
            rows = rows.flatten().index_select(0, self.places if places is None else places)
            for decoder in self.decoders:
                decoder.select_rows(rows)
        if places is not None:
            self.move_to(places, live.size(1))
        return True

    def move_to(self, places: Tensor, width: int) -> None:
        sentences, owners = (places // width).unique_consecutive(return_inverse=True)
        some_left = len(sentences) < len(self.sentences)
        staying = torch.searchsorted(self.sentences, sentences) if some_left else None
        is_even = len(places) in (len(sentences), len(sentences) * width)
        for decoder in self.decoders:
            decoder.select_sentences(
                staying, None if is_even else owners * width + places % width, width
            )
        self.sentences, self.places = sentences, places
        self.rows.view(-1).scatter_(0, places, torch.arange(len(places), device=places.device))

    def __call__(self, ids: Tensor, choose: Choose) -> tuple[Tensor, Tensor]:
        """From the (B, width, T) hypotheses, the log-probabilities and the pieces that `choose`
        takes: both (B, width, k). What they hold for a place that is not live means nothing."""
        live = ids.flatten(0, 1).index_select(0, self.places)
        each = [decoder(live[:, -1]) for decoder in self.decoders]
        log_probs = torch.stack(each).logsumexp(0) - math.log(len(each)) if each[1:] else each[0]
        for constrain in self.constraints:
            constrain(log_probs, live[:, 1:])
        self.length += 1
        gains, pieces = (
            chosen.index_select(0, self.rows.flatten().clamp(max=len(live) - 1))
            for chosen in choose(log_probs)
        )
        return gains.unflatten(0, self.rows.shape), pieces.unflatten(0, self.rows.shape)


def hypotheses(ids: Tensor, scores: Tensor, limits: list[int], eos: int) -> list[list[Hypothesis]]:
    """As lists, from (B, n, T) ids that are padded with end markers, and their (B, n) scores."""

    def one(pieces: list[int], score: float) -> Hypothesis:
        complete = eos in pieces
        return Hypothesis(pieces[: pieces.index(eos)] if complete else pieces, score, complete)

    return [
        [one(p[1 : 1 + limit], s) for p, s in zip(*sentence, strict=True) if s != -math.inf]
        for *sentence, limit in zip(ids.tolist(), scores.tolist(), limits, strict=True)
    ]
