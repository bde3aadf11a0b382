"""Beam search (section 6.1): follow the few likeliest beginnings of a translation at once."""

import math

import torch
from torch import Tensor

from annotated_mt.decoding.kernels import top_k
from annotated_mt.decoding.step import Found, Step, finish, length_penalty


def beam_search(
    step: Step, limits: list[int], alpha: float, beam: int, nbest: int = 1
) -> list[list[Found]]:
    """The `nbest` best translations of each sentence, of at most its limit in pieces.

    Each round extends every hypothesis by every piece, and keeps the `beam` likeliest.
    Those that end are set aside. A sentence leaves the batch once no live hypothesis
    can still enter its n-best list. With a beam of 1, this is greedy search.
    """
    found: list[list[Found]] = [[] for _ in limits]
    live = list(range(len(limits)))  # The sentences still in the batch.
    prefixes: list[list[int]] = [[] for _ in limits]  # The ids so far in each row.
    pieces = torch.full((len(live),), step.bos, device=step.device)
    totals = torch.zeros(len(live), 1, device=step.device)  # (sentences, hypotheses)

    while True:
        totals, parents, pieces = best_extensions(step(pieces), totals, beam)
        width = totals.size(1)
        links = zip(parents.flatten().tolist(), pieces.flatten().tolist(), strict=True)
        prefixes = [[*prefixes[parent], piece] for parent, piece in links]

        staying = []
        for position, log_probs in enumerate(totals.tolist()):
            sentence, best_live = live[position], -math.inf
            best, limit = found[sentence], limits[sentence]
            for row, log_prob in enumerate(log_probs, start=position * width):
                ids = prefixes[row]
                if ids[-1] != step.eos and len(ids) < limit:
                    best_live = max(best_live, log_prob)
                elif log_prob > -math.inf:
                    best.append(finish(ids, log_prob, step.eos, alpha))
            best[:] = sorted(best, key=lambda hypothesis: -hypothesis.score)[:nbest]
            # At best, a live hypothesis loses no more probability and earns the largest penalty.
            to_beat = best[-1].score if len(best) == nbest else -math.inf
            if best_live / length_penalty(limit, alpha) > to_beat:
                staying.append(position)
        if not staying:
            return found

        totals = totals.masked_fill(pieces == step.eos, -math.inf)
        sentences = None
        if len(staying) < len(live):
            sentences = torch.tensor(staying, device=step.device)
            totals, parents, pieces = (
                tensor.index_select(0, sentences) for tensor in (totals, parents, pieces)
            )
            live = [live[position] for position in staying]
            prefixes = [
                prefixes[position * width + k] for position in staying for k in range(width)
            ]
        step.select(parents.flatten(), sentences)
        pieces = pieces.flatten()


def best_extensions(log_probs: Tensor, totals: Tensor, beam: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each sentence's `beam` likeliest extensions: their totals, rows and pieces.

    `log_probs` is (sentences * hypotheses, V), and `totals` is (sentences, hypotheses).
    """
    sentences, hypotheses = totals.shape
    gains, pieces = top_k(log_probs, min(beam, log_probs.size(1)))
    candidates = (totals.reshape(-1, 1) + gains).view(sentences, -1)
    totals, best = candidates.topk(min(beam, candidates.size(1)), dim=1)
    first_rows = hypotheses * torch.arange(sentences, device=totals.device).unsqueeze(1)
    return totals, first_rows + best // gains.size(1), pieces.view(sentences, -1).gather(1, best)
