"""Greedy search: always take the likeliest next piece."""

from collections.abc import Callable

import torch
from torch import Tensor

from annotated_mt.decoding.kernels import top_k
from annotated_mt.decoding.step import Found, Step, finish

Choose = Callable[[Tensor, list[int]], Tensor]  # From log-probabilities and each row's sentence.


def likeliest(log_probs: Tensor, _sentences: list[int]) -> Tensor:
    return top_k(log_probs, 1)[1].squeeze(1)


def greedy_search(
    step: Step, limits: list[int], alpha: float, choose: Choose = likeliest
) -> list[Found]:
    """One translation of each sentence, of at most its limit in pieces."""
    outputs: list[list[int]] = [[] for _ in limits]
    totals = [0.0] * len(limits)
    live = list(range(len(limits)))  # The sentence in each row.
    pieces = torch.full((len(live),), step.bos, device=step.device)

    while True:
        log_probs = step(pieces)
        pieces = choose(log_probs, live)
        gains = log_probs.gather(1, pieces.unsqueeze(1)).squeeze(1)
        staying = []
        for row, (piece, gain) in enumerate(zip(pieces.tolist(), gains.tolist(), strict=True)):
            sentence = live[row]
            outputs[sentence].append(piece)
            totals[sentence] += gain
            if piece != step.eos and len(outputs[sentence]) < limits[sentence]:
                staying.append(row)
        if not staying:
            break
        if len(staying) < len(live):  # Finished sentences leave the batch.
            rows = torch.tensor(staying, device=step.device)
            step.select(rows, sentences=rows)
            pieces, live = pieces.index_select(0, rows), [live[row] for row in staying]

    return [finish(ids, total, step.eos, alpha) for ids, total in zip(outputs, totals, strict=True)]
