"""Beam search as transformers does it. A public model's search defaults were tuned for this.

It differs from `beam.py` in two ways. A hypothesis that ends gives its place to the next best,
so the beam stays full. And the length penalty is length^alpha.
"""

from math import inf

import torch
from torch.nn.functional import pad

from annotated_mt.decoding.beam import select
from annotated_mt.decoding.step import Hypothesis, Step, hypotheses
from annotated_mt.kernels.search import top_k
from annotated_mt.kernels.tensors import arange


def full_beam_search(
    step: Step, limits: list[int], alpha: float, beam: int, nbest: int, early: bool
) -> list[list[Hypothesis]]:
    """It goes on until `beam` hypotheses have ended and, unless it stops `early`, until no live
    one has a better score so far than the worst of those."""
    ids, parents = step.start(beam), None
    limit = ids.new_tensor(limits).unsqueeze(1)
    log_probs = torch.where(arange(0, beam, like=ids) == 0, 0.0, -inf).expand(len(ids), beam)
    best_ids, best_scores = ids, torch.full_like(log_probs, -inf)

    while step.keep(log_probs > -inf, parents):
        # Each hypothesis can end in one way, so twice the beam leaves enough that go on.
        gains, pieces = step(ids, lambda each: top_k(each, beam + 1))
        log_probs, chosen = (log_probs.unsqueeze(2) + gains).flatten(1).topk(2 * beam)
        parents, pieces = chosen // gains.size(2), pieces.flatten(1).gather(1, chosen)
        ids = torch.cat([select(ids, parents), pieces.unsqueeze(2)], dim=2)

        length = ids.size(2) - 1
        ends = (pieces == step.eos) | (length >= limit)
        scores = log_probs.where(ends, -inf)[:, :beam] / length**alpha
        best_scores, kept = torch.cat([best_scores, scores], dim=1).topk(beam)
        best_ids = select(torch.cat([pad(best_ids, (0, 1), value=step.eos), ids], dim=1), kept)

        log_probs, kept = log_probs.masked_fill(ends, -inf).topk(beam)
        ids, parents, worst = select(ids, kept), parents.gather(1, kept), best_scores[:, -1:]
        done = worst > -inf if early else log_probs[:, :1] / length**alpha <= worst
        log_probs = log_probs.masked_fill(done, -inf)

    return hypotheses(best_ids[:, :nbest], best_scores[:, :nbest], limits, step.eos)
