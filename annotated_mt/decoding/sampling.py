"""Sampling: draw each piece from the model's distribution, instead of taking the likeliest."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from annotated_mt.decoding.greedy import greedy_search
from annotated_mt.decoding.options import Search
from annotated_mt.decoding.step import Step
from annotated_mt.decoding.values import Hypothesis


def sample(
    step: Step,
    limits: list[int],
    alpha: float,
    search: Search,
    sampling_seeds: Sequence[Sequence[int]],
) -> list[list[Hypothesis]]:
    """Draw `search.width` independent translations of each sentence.

    `limits` has the most pieces for each sentence, and `alpha` is the exponent of the length
    penalty. Each sample has a random generator of its own, seeded by its sentence's entry in
    `sampling_seeds`. So a sentence gets the same samples whatever else is in its batch.
    """
    seeds = (
        [search.seed, *sentence_seed, number]
        for sentence_seed in sampling_seeds
        for number in range(search.width)
    )
    # All random numbers are drawn in advance, from (0, 1]: (most pieces, B * width).
    drawn = np.array([1 - np.random.default_rng(seed).random(max(limits)) for seed in seeds])
    uniforms = torch.from_numpy(drawn.T).to(step.places.device, torch.float32)

    def draw(log_probs: Tensor) -> tuple[Tensor, Tensor]:
        """Draw a next piece for each row, and return their log-probabilities and ids: (rows, 1).

        The piece is that at which the cumulative weight passes the row's random number.
        """
        # A GPU may run a few steps past the limit before it learns that all rows have ended.
        position = min(step.length, len(uniforms)) - 1
        uniform = uniforms[position].index_select(0, step.places)
        cumulative = sampling_weights(log_probs, search).cumsum(dim=1)
        pieces = torch.searchsorted(cumulative, uniform.unsqueeze(1) * cumulative[:, -1:])
        return log_probs.gather(1, pieces.clamp(max=log_probs.size(1) - 1)), pieces

    return greedy_search(step, limits, alpha, draw, search.width)


def sampling_weights(log_probs: Tensor, search: Search) -> Tensor:
    """The weights to draw from: p^(1 / temperature), on the pieces that top-k and top-p leave.

    Top-p keeps the fewest likeliest pieces that reach that probability (Holtzman et al., 2020).
    """
    assert search.temperature
    logits = (log_probs - log_probs.amax(dim=1, keepdim=True)) / max(search.temperature, 1e-30)
    weights = logits.exp()
    weights.masked_fill_(log_probs == -math.inf, 0)  # A forbidden piece is never drawn.
    if 0 < search.top_k < weights.size(1):
        least_kept = weights.topk(search.top_k, dim=1).values[:, -1:]
        weights.masked_fill_(weights < least_kept, 0)
    if search.top_p < 1:
        ordered = weights.sort(dim=1, descending=True).values
        cumulative = ordered.cumsum(dim=1)
        last_kept = torch.searchsorted(cumulative, search.top_p * cumulative[:, -1:])
        weights.masked_fill_(weights < ordered.gather(1, last_kept), 0)
    return weights
