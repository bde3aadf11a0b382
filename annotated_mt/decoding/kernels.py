"""Two passes over the vocabulary that, as torch does them on the CPU, rival the decoder in cost."""

import torch
from torch import Tensor

BLOCK = 64


def log_softmax(logits: Tensor) -> Tensor:
    """`logits.log_softmax(1)`, overwriting the logits. A plain `exp` is the faster on the CPU."""
    if logits.device.type != "cpu":
        return logits.log_softmax(dim=1)
    logits -= logits.amax(dim=1, keepdim=True)
    for rows in logits.split(32):  # Few enough to stay in the cache.
        rows -= rows.exp().sum(dim=1, keepdim=True).log_()
    return logits


def top_k(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`values.topk(k, 1)`. The k largest values lie in the k blocks with the largest maxima,
    and finding maxima is vectorised, where `topk` compares one value at a time."""
    rows, size = values.shape
    blocks = size // BLOCK
    if values.device.type != "cpu" or blocks <= 2 * k:
        return values.topk(k, dim=1)
    maxima = values[:, : blocks * BLOCK].unflatten(1, (blocks, BLOCK)).amax(dim=2)
    inside = maxima.topk(k, dim=1).indices.unsqueeze(2) * BLOCK + torch.arange(BLOCK)
    left_over = torch.arange(blocks * BLOCK, size).expand(rows, -1)
    columns = torch.cat([inside.flatten(1), left_over], dim=1)
    best, places = values.gather(1, columns).topk(k, dim=1)
    return best, columns.gather(1, places)
