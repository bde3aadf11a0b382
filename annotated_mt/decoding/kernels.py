"""Faster ways for the CPU to do the costliest parts of a search."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from annotated_mt.model.transformer import DecoderState, Transformer

BLOCK = 64
ROWS = 16
ENCODER_TOKENS = 768


def encode_in_parts(model: Transformer, source: Tensor, mask: Tensor) -> DecoderState:
    """`model.encode`. The decoder has one row for each sentence, and wants a large batch.
    The encoder has one for each piece, and does better on parts that stay in the cache."""
    if not source.is_cpu or source.numel() < 2 * ENCODER_TOKENS:
        return model.encode(source, mask)
    rows, parts = max(1, ENCODER_TOKENS // source.size(1)), []
    for ids, real in zip(source.split(rows), mask.split(rows), strict=True):
        longest = int(real.sum(dim=-1).max())  # A part needs less padding, too.
        encoded = model.encoder(ids[:, :longest], real[..., :longest])
        parts.append(nn.functional.pad(encoded, (0, 0, 0, source.size(1) - longest)))
    return model.decoder.start(torch.cat(parts), mask)


def by_columns(model: Transformer) -> None:
    """Store the layers' matrices column by column, which a CPU multiplies faster by few rows."""
    for module in (*model.encoder.modules(), *model.decoder.modules()):
        if isinstance(module, nn.Linear) and module.weight.is_cpu:
            module.weight.data = module.weight.data.T.contiguous().T


def packed(linear: nn.Linear) -> Callable[[Tensor], Tensor]:
    """`linear` as it is now, for many calls on the CPU.

    A matrix product first copies its weights into the order in which its kernel reads them.
    With a few hundred rows that is a large part of the work, so we have oneDNN do it once.
    It builds and keeps a kernel for each number of rows, so we round that number up.
    """
    if not (linear.weight.is_cpu and torch.backends.mkldnn.is_available()):
        return linear
    weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 256)

    def apply(x: Tensor) -> Tensor:
        rows = nn.functional.pad(x, (0, 0, 0, -len(x) % ROWS))
        output = torch.ops.mkldnn._linear_pointwise(rows, weight, linear.bias, "none", [], "")
        return output[: len(x)]

    return apply


def top_k(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`values.topk(k, 1)`. The k largest values lie in the k blocks with the largest maxima,
    and finding maxima is vectorised, where `topk` compares one value at a time."""
    rows, size = values.shape
    blocks = size // BLOCK
    if values.device.type != "cpu" or blocks <= 2 * k:
        return values.topk(k, dim=1)
    maxima = values[:, : blocks * BLOCK].unflatten(1, (blocks, BLOCK)).amax(dim=2)
    best_blocks = maxima.topk(k, dim=1, sorted=False).indices
    inside = best_blocks.unsqueeze(2) * BLOCK + torch.arange(BLOCK)
    left_over = torch.arange(blocks * BLOCK, size).expand(rows, -1)
    columns = torch.cat([inside.flatten(1), left_over], dim=1)
    best, places = values.gather(1, columns).topk(k, dim=1)
    return best, columns.gather(1, places)
