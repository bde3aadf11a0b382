"""Beam search as transformers does it. A public model's search defaults were tuned for this.

It differs from `beam.py` in two ways. A hypothesis that ends gives its place to the next best,
so the beam stays full. And the length penalty is length^alpha.
"""

from math import inf

import torch
from torch.nn.functional import pad

from annotated_mt.decoding.beam import select
from annotated_mt.decoding.step import Step, hypotheses
from annotated_mt.decoding.values import Hypothesis
from annotated_mt.kernels.search import top_k
from annotated_mt.kernels.tensors import arange


def full_beam_search(
    step: Step, limits: list[int], alpha: float, beam: int, nbest: int, stops_early: bool
) -> list[list[Hypothesis]]:
    """The `nbest` best translations of each of B sentences, by transformers' beam search.

    `limits` has the most pieces for each sentence, and a score is the log-probability over
    length^alpha. A sentence is done once `beam` of its hypotheses have ended. Unless it
    `stops_early`, it also waits until no live hypothesis has a better score so far than the worst
    of those. A log-probability of -inf marks an empty place in the beam.
    """
    ids = step.start(beam)  # (B, beam, pieces so far)
    parents = None
    limit = ids.new_tensor(limits).unsqueeze(1)
    # Only the first place starts live, or the beam would fill with copies of one hypothesis.
    log_probs = torch.where(arange(0, beam, like=ids) == 0, 0.0, -inf).expand(len(ids), beam)
    best_ids = ids  # The best hypotheses that have ended, of which there are none yet.
    best_scores = torch.full_like(log_probs, -inf)

    while step.keep(log_probs > -inf, parents):
        # Extend. Each hypothesis can end in only one way, so among twice `beam` candidates there
        # are always `beam` that go on.
        gains, pieces = step(ids, lambda next_log_probs: top_k(next_log_probs, beam + 1))
        candidate_log_probs = (log_probs.unsqueeze(2) + gains).flatten(1)
        log_probs, chosen = candidate_log_probs.topk(2 * beam)
        parents = chosen // gains.size(2)
        pieces = pieces.flatten(1).gather(1, chosen)
        ids = torch.cat([select(ids, parents), pieces.unsqueeze(2)], dim=2)

        # Set aside the first `beam` candidates if they end, and keep the best of all that have.
        length = ids.size(2) - 1
        ends = (pieces == step.eos) | (length >= limit)
        scores = log_probs.where(ends, -inf)[:, :beam] / length**alpha
        best_scores, kept = torch.cat([best_scores, scores], dim=1).topk(beam)
        padded_best_ids = pad(best_ids, (0, 1), value=step.eos)
        best_ids = select(torch.cat([padded_best_ids, ids], dim=1), kept)

        # Fill the beam with the best candidates that go on.
        log_probs, going_on = log_probs.masked_fill(ends, -inf).topk(beam)
        ids = select(ids, going_on)
        parents = parents.gather(1, going_on)

        # Empty the beam of each sentence that is done.
        worst_ended = best_scores[:, -1:]
        best_live = log_probs[:, :1] / length**alpha
        done = (worst_ended > -inf) if stops_early else (best_live <= worst_ended)
        log_probs = log_probs.masked_fill(done, -inf)

    return [
        [best._replace(penalty=(len(best.ids) + best.complete) ** alpha) for best in nbest_list]
        for nbest_list in hypotheses(best_ids[:, :nbest], best_scores[:, :nbest], limits, step.eos)
    ]
