"""What every search runs on: hypotheses in, and their likeliest next pieces out.

A search sees a grid of B sentences by `width` places. Many places are empty or finished, so the
decoder runs on a shorter list of rows. `Step` goes from one to the other.
"""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from annotated_mt.decoding.constraints import Constraint
from annotated_mt.decoding.guide import GuideBatch, guided
from annotated_mt.decoding.incremental import IncrementalDecoder
from annotated_mt.decoding.values import Hypothesis
from annotated_mt.kernels.search import places_to_run

# How a search picks k next pieces for each row. It takes (rows, V) log-probabilities, and gives
# those of the pieces that it picks, and their ids: both (rows, k).
Choose = Callable[[Tensor], tuple[Tensor, Tensor]]


class Step:
    """The decoder as a search sees it: `start` once, and then `keep` and a call for each piece.

    Several decoders are an ensemble, in which the next piece's probability is the mean of theirs.
    """

    def __init__(
        self,
        decoders: Sequence[IncrementalDecoder],
        bos: int,
        eos: int,
        constraints: Sequence[Constraint] = (),
        guides: GuideBatch | None = None,
    ) -> None:
        """Take one decoder, or several for an ensemble, with the start and end markers' ids.

        Each of the `constraints` may forbid some pieces at each step, and `guides` favour others.
        """
        self.decoders = decoders
        self.bos = bos
        self.eos = eos
        self.constraints = constraints
        self.guides = guides
        mask = decoders[0].mask
        self.sentences = torch.arange(len(mask), device=mask.device)  # Those that have a row.
        self.places = self.sentences  # Each row's place in the flattened grid.
        self.length = 0  # The pieces that each hypothesis has so far.

    def start(self, width: int) -> Tensor:
        """Make a grid of `width` hypotheses a sentence, each just a start marker: (B, width, 1)."""
        # For each place, the decoder's row that holds its past. At first a sentence has one row.
        self.rows = self.sentences.unsqueeze(1).expand(-1, width).contiguous()
        return torch.full_like(self.rows, self.bos).unsqueeze(2)

    def keep(self, live: Tensor, parents: Tensor | None = None) -> bool:
        """Drop the decoder's rows for hypotheses that are not `live`, and return whether any is.

        Both arguments are (B, width) grids, with a place for each hypothesis of each sentence. In
        beam search, `parents` says which place of its sentence each hypothesis was extended from,
        so that it takes over that place's cached past.
        """
        new_places = places_to_run(live, self.length)  # None means the same places as before.
        if new_places is not None and not len(new_places):
            return False
        # Without parents a place never comes back to life, so as many places are the same places.
        can_only_shrink = self.length > 0 and parents is None
        if new_places is not None and can_only_shrink and len(new_places) >= len(self.places):
            new_places = None
        if new_places is not None or parents is not None:
            past_rows = self.rows if parents is None else self.rows.gather(1, parents)
            places = self.places if new_places is None else new_places
            rows = past_rows.flatten().index_select(0, places)
            for decoder in self.decoders:
                decoder.select_rows(rows)
        if new_places is not None:
            self.move_to(new_places, live.size(1))
        return True

    def move_to(self, places: Tensor, width: int) -> None:
        """Record that the decoder's rows now stand for these `places` of the flat (B, width) grid.

        The decoder drops the sources of sentences that have no place left, and learns which of the
        remaining sources each row attends to.
        """
        sentences, sentence_of_row = (places // width).unique_consecutive(return_inverse=True)
        staying = None
        if len(sentences) < len(self.sentences):
            staying = torch.searchsorted(self.sentences, sentences)
        # If each sentence has one row, or all its rows, the rows form a grid as they stand.
        is_grid = len(places) in (len(sentences), len(sentences) * width)
        places_among_staying = None if is_grid else sentence_of_row * width + places % width
        for decoder in self.decoders:
            decoder.select_sentences(staying, places_among_staying, width)
        self.sentences = sentences
        self.places = places
        row_numbers = torch.arange(len(places), device=places.device)
        self.rows.view(-1).scatter_(0, places, row_numbers)  # rows[places[i]] = i

    def __call__(self, ids: Tensor, choose: Choose) -> tuple[Tensor, Tensor]:
        """Run the decoder on the (B, width, T) hypotheses, and let `choose` pick their next pieces.

        The result is the log-probabilities of those pieces and their ids, both (B, width, k). What
        they hold for a place that is not live means nothing.
        """
        live_ids = ids.flatten(0, 1).index_select(0, self.places)
        log_probs = mean_distribution([decoder(live_ids[:, -1]) for decoder in self.decoders])
        for constrain in self.constraints:
            constrain(log_probs, live_ids[:, 1:])
        if self.guides is not None:
            log_probs = guided(log_probs, live_ids, self.guides, self.places // ids.size(1))
        self.length += 1
        gains, pieces = choose(log_probs)
        # A place that is not live may still name a row that is gone, so it gets the last one.
        rows = self.rows.flatten().clamp(max=len(live_ids) - 1)
        return (
            gains.index_select(0, rows).unflatten(0, self.rows.shape),
            pieces.index_select(0, rows).unflatten(0, self.rows.shape),
        )


def mean_distribution(log_probs: list[Tensor]) -> Tensor:
    """The log of the mean of several models' probabilities, from their (rows, V) logs."""
    if len(log_probs) == 1:
        return log_probs[0]
    return torch.stack(log_probs).logsumexp(0) - math.log(len(log_probs))


def hypotheses(ids: Tensor, scores: Tensor, limits: list[int], eos: int) -> list[list[Hypothesis]]:
    """Turn the tensors that a search ends with into a list of hypotheses for each sentence.

    The (B, n, T) ids begin with the start marker and are padded with end markers. Among the (B, n)
    scores, -inf marks an empty place, which is left out. A hypothesis's ids have neither marker,
    and are cut at its sentence's entry in `limits`.
    """
    by_sentence = []
    for id_lists, sentence_scores, limit in zip(ids.tolist(), scores.tolist(), limits, strict=True):
        sentence_hypotheses = []
        for padded_ids, score in zip(id_lists, sentence_scores, strict=True):
            if score == -math.inf:
                continue
            pieces = padded_ids[1 : 1 + limit]
            complete = eos in pieces
            if complete:
                pieces = pieces[: pieces.index(eos)]
            sentence_hypotheses.append(Hypothesis(pieces, score, complete))
        by_sentence.append(sentence_hypotheses)
    return by_sentence
