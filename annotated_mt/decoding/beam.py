"""Beam search (section 6.1): follow the few likeliest beginnings of a translation at once."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from annotated_mt.decoding.kernels import top_k
from annotated_mt.decoding.step import Found, Step, finish, length_penalty
from annotated_mt.model.memory import Seats


class Beginning(NamedTuple):
    ids: list[int]
    log_prob: float
    parent: int  # The row of the batch that it extends.


def beam_search(
    step: Step, limits: list[int], alpha: float, beam: int, nbest: int = 1
) -> list[list[Found]]:
    """The `nbest` best translations of each sentence, of at most its limit in pieces.

    Each round extends every hypothesis by every piece, and keeps the `beam` likeliest.
    One that ends is set aside but keeps its place, so the beam narrows. A sentence leaves
    the batch once no live hypothesis can still enter its n-best list. With a beam of 1,
    this is greedy search.
    """
    found: list[list[Found]] = [[] for _ in limits]
    live = {sentence: [Beginning([], 0.0, 0)] for sentence in range(len(limits))}
    pieces = torch.full((len(live),), step.bos, device=step.device)
    seats = seat([1] * len(live), step.device)

    while True:
        rows = [each for beginnings in live.values() for each in beginnings]
        extensions = best_extensions(step(pieces), rows, seats, beam)
        staying = []
        for position, sentence in enumerate(list(live)):
            best, limit, going_on = found[sentence], limits[sentence], []
            for log_prob, parent, piece in extensions[position][: beam - len(best)]:
                ids = [*rows[parent].ids, piece]
                if piece != step.eos and len(ids) < limit:
                    going_on.append(Beginning(ids, log_prob, parent))
                else:
                    best.append(finish(ids, log_prob, step.eos, alpha))
            best.sort(key=lambda hypothesis: -hypothesis.score)
            # At best, a live hypothesis loses no more probability and earns the largest penalty.
            to_beat = best[nbest - 1].score if len(best) >= nbest else -math.inf
            bound = to_beat * length_penalty(limit, alpha)
            live[sentence] = [each for each in going_on if each.log_prob > bound]
            if live[sentence]:
                staying.append(position)
            else:
                del live[sentence]
        if not live:
            return [best[:nbest] for best in found]

        links = [(each.parent, each.ids[-1]) for group in live.values() for each in group]
        parents, pieces = torch.tensor(links, device=step.device).unbind(dim=1)
        some_left = len(staying) < len(extensions)
        seats = seat([len(group) for group in live.values()], step.device)
        step.select(
            parents, torch.tensor(staying, device=step.device) if some_left else None, seats
        )


def best_extensions(
    log_probs: Tensor, rows: list[Beginning], seats: Seats, beam: int
) -> list[list[tuple[float, int, int]]]:
    """From (rows, V), each sentence's `beam` likeliest extensions: log-probability, row, piece."""
    gains, pieces = top_k(log_probs, min(beam, log_probs.size(1)))
    so_far = torch.tensor([[each.log_prob] for each in rows], device=gains.device)
    candidates = gains.new_full((seats.rows.numel(), gains.size(1)), -math.inf)
    candidates = candidates.index_copy(0, seats.places, so_far + gains).view(len(seats.rows), -1)
    totals, best = candidates.topk(min(beam, candidates.size(1)), dim=1)
    parents = seats.rows.gather(1, best // gains.size(1))
    chosen = pieces.take(parents * gains.size(1) + best % gains.size(1))
    return [
        [each for each in zip(*sentence, strict=True) if each[0] != -math.inf]
        for sentence in zip(totals.tolist(), parents.tolist(), chosen.tolist(), strict=True)
    ]


def seat(counts: list[int], device: torch.device) -> Seats:
    """Seats for sentences with so many hypotheses each."""
    taken = np.arange(max(counts)) < np.array(counts)[:, None]
    arrays = np.where(taken, taken.cumsum().reshape(taken.shape) - 1, 0), np.flatnonzero(taken)
    return Seats(*(torch.from_numpy(array).to(device) for array in arrays))
