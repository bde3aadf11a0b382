"""Greedy search: always take the likeliest next piece."""

import torch
from torch import Tensor

from annotated_mt.decoding.step import Choose, Step, hypotheses
from annotated_mt.decoding.values import Hypothesis, length_penalty
from annotated_mt.kernels.search import top_k


def likeliest(log_probs: Tensor) -> tuple[Tensor, Tensor]:
    return top_k(log_probs, 1)


def greedy_search(
    step: Step, limits: list[int], alpha: float, choose: Choose = likeliest, width: int = 1
) -> list[list[Hypothesis]]:
    """A translation of each of B sentences, of at most its limit in pieces.

    The decoder reads its own output, until it writes the end marker. Sampling is the same
    loop with another way to `choose`, and `width` translations of each sentence.
    """
    ids = step.start(width)  # (B, width, pieces so far)
    limit = ids.new_tensor(limits).unsqueeze(1)
    lengths = torch.zeros_like(ids[..., 0])
    log_probs, live = lengths.float(), lengths < limit

    while step.keep(live):
        gains, pieces = (each.squeeze(2) for each in step(ids, choose))
        ids = torch.cat([ids, pieces.where(live, step.eos).unsqueeze(2)], dim=2)
        log_probs, lengths = log_probs + gains.where(live, 0), lengths + live
        live = live & (pieces != step.eos) & (lengths < limit)

    return hypotheses(ids, log_probs / length_penalty(lengths, alpha), limits, step.eos)
