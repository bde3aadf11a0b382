"""Beam search (section 6.1): follow the few likeliest beginnings of a translation at once."""

from math import inf

import torch
from torch import Tensor
from torch.nn.functional import pad

from annotated_mt.decoding.step import Step, hypotheses
from annotated_mt.decoding.values import Hypothesis, length_penalty
from annotated_mt.kernels.search import top_k
from annotated_mt.kernels.tensors import arange


def beam_search(
    step: Step, limits: list[int], alpha: float, beam: int, nbest: int = 1
) -> list[list[Hypothesis]]:
    """The `nbest` best translations of each of B sentences, of at most its limit in pieces.

    Each round extends every hypothesis by every piece, and keeps the `beam` likeliest.
    One that ends is set aside but keeps its place, so the beam narrows. A log-probability
    of -inf marks an empty place. With a beam of 1, this is greedy search.
    """
    ids, parents = step.start(beam), None  # (B, beam, pieces so far)
    limit, places = ids.new_tensor(limits).unsqueeze(1), arange(0, beam, like=ids)
    log_probs = torch.where(places == 0, 0.0, -inf).expand(len(ids), beam)
    room = torch.full_like(limit, beam)  # The places that no finished hypothesis holds.
    best_ids, best_scores = ids[:, :nbest], torch.full_like(log_probs[:, :nbest], -inf)

    while step.keep(log_probs > -inf, parents):
        # Extend. Of one hypothesis, no more than its `beam` likeliest pieces can be needed.
        gains, pieces = step(ids, lambda each: top_k(each, min(beam, each.size(1))))
        log_probs, chosen = (log_probs.unsqueeze(2) + gains).flatten(1).topk(beam)
        log_probs = log_probs.masked_fill(places >= room, -inf)
        parents, pieces = chosen // gains.size(2), pieces.flatten(1).gather(1, chosen)
        ids = torch.cat([select(ids, parents), pieces.unsqueeze(2)], dim=2)

        # Set aside those that end, and keep the best of all that have.
        length = ids.size(2) - 1
        ends = (log_probs > -inf) & ((pieces == step.eos) | (length >= limit))
        room = room - ends.sum(dim=1, keepdim=True)
        scores = log_probs.where(ends, -inf) / length_penalty(length, alpha)
        best_scores, kept = torch.cat([best_scores, scores], dim=1).topk(nbest)
        best_ids = select(torch.cat([pad(best_ids, (0, 1), value=step.eos), ids], dim=1), kept)

        # At best, a hypothesis loses no more probability and earns the largest penalty.
        hopeless = log_probs / length_penalty(limit, alpha) <= best_scores[:, -1:]
        log_probs = log_probs.masked_fill(ends | hopeless, -inf)

    return hypotheses(best_ids, best_scores, limits, step.eos)


def select(ids: Tensor, places: Tensor) -> Tensor:
    """Of each sentence's hypotheses (B, ., T), those at its (B, n) places. -> (B, n, T)"""
    return ids.gather(1, places.unsqueeze(2).expand(-1, -1, ids.size(2)))
