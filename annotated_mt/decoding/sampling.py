"""Sampling: draw each piece from the model's distribution, instead of taking the likeliest."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from annotated_mt.decoding.greedy import greedy_search
from annotated_mt.decoding.options import Search
from annotated_mt.decoding.step import Found, Step


def sample(
    step: Step, limits: list[int], alpha: float, search: Search, keys: Sequence[Sequence[int]]
) -> list[list[Found]]:
    """`search.width` independent translations of each sentence.

    Each has its own generator, seeded by the sentence's key, so its batch does not matter.
    """
    count = search.width
    copies = torch.arange(len(limits) * count, device=step.device) // count
    step.select(copies, sentences=copies)
    generators = [
        np.random.default_rng([search.seed, *key, n]) for key in keys for n in range(count)
    ]

    def draw(log_probs: Tensor, live: list[int]) -> Tensor:
        uniform = torch.tensor([[1 - generators[row].random()] for row in live], device=step.device)
        cumulative = sharpen(log_probs, search).cumsum(dim=1)
        return torch.searchsorted(cumulative, uniform * cumulative[:, -1:]).squeeze(1)

    found = greedy_search(step, [limit for limit in limits for _ in range(count)], alpha, draw)
    return [found[start : start + count] for start in range(0, len(found), count)]


def sharpen(log_probs: Tensor, search: Search) -> Tensor:
    """The weights to draw from: p^(1 / temperature), on the pieces that top-k and top-p leave.

    Top-p keeps the fewest likeliest pieces that reach that probability (Holtzman et al., 2020).
    """
    assert search.temperature
    logits = (log_probs - log_probs.amax(dim=1, keepdim=True)) / max(search.temperature, 1e-30)
    weights = logits.exp().masked_fill_(log_probs == -math.inf, 0)
    if 0 < search.top_k < weights.size(1):
        weights *= weights >= weights.topk(search.top_k, dim=1).values[:, -1:]
    if search.top_p < 1:
        ordered = weights.sort(dim=1, descending=True).values
        cumulative = ordered.cumsum(dim=1)
        last = torch.searchsorted(cumulative, search.top_p * cumulative[:, -1:])
        weights *= weights >= ordered.gather(1, last)
    return weights
