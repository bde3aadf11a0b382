"""Faster ways to do the costliest parts of a search."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from annotated_mt.kernels.attention import join_weights

BLOCK = 64  # `top_k` first finds the maximum of each block of this many values.
ROWS = 16  # `prepacked_linear` pads its input to a multiple of this many rows.
ENCODER_TOKENS = 768  # A CPU encodes about this many source pieces at a time.
PIECES_BETWEEN_READS = 8  # A GPU reports which hypotheses are live once in this many steps.


def encode_in_parts(
    encode: Callable[[Tensor, Tensor], Tensor], source: Tensor, mask: Tensor
) -> Tensor:
    """Return `encode(source, mask)`, which on a CPU is computed a few sentences at a time.

    Search wants a large batch, since the decoder has only one row for each hypothesis. But the
    encoder has one for each piece, and does better on parts that stay in the CPU's cache.
    """
    if not source.is_cpu or source.numel() < 2 * ENCODER_TOKENS:
        return encode(source, mask)
    rows = max(1, ENCODER_TOKENS // source.size(1))
    parts = []
    for ids, real in zip(source.split(rows), mask.split(rows), strict=True):
        longest = int(real.sum(dim=-1).max())  # A part needs less padding, too.
        memory = encode(ids[:, :longest], real[..., :longest])
        parts.append(nn.functional.pad(memory, (0, 0, 0, source.size(1) - longest)))
    return torch.cat(parts)


@torch.no_grad()
def prepare_for_search(model: nn.Module, dtype: torch.dtype) -> None:
    """Rearrange the model's weights in place for fast decoding. The model can't train after it.

    Each matrix is cast, since under `inference_mode` autocast keeps no copies. Projections of one
    input are joined. A CPU multiplies few rows faster by a matrix that is stored column by column.
    """

    def by_columns_on_cpu(weight: Tensor) -> Tensor:
        return weight.T.contiguous().T if weight.is_cpu and weight.dim() == 2 else weight

    for name, module in model.named_modules():
        if isinstance(module, nn.Linear):
            for role, parameter in module.named_parameters():
                cast = parameter.to(dtype)
                if name != "generator":
                    cast = by_columns_on_cpu(cast)
                setattr(module, role, nn.Parameter(cast, requires_grad=False))
    for name, module in model.named_modules():
        if name.endswith("_attention"):
            # In attention to the source, the queries have another input than the keys and values.
            roles = ("w_k", "w_v") if name.endswith("source_attention") else ("w_q", "w_k", "w_v")
            linears = [getattr(module, role) for role in roles if hasattr(module, role)]
            weight, bias = join_weights(linears)
            weight = by_columns_on_cpu(weight)
            linears[0].joined_weights = weight, bias  # `fused_projection` looks for them here.
            for layer, rows in zip(linears, weight.chunk(len(linears)), strict=True):
                layer.weight.data = rows  # The layers share the joined matrix's memory.


def prepacked_linear(linear: nn.Linear) -> Callable[[Tensor], Tensor]:
    """A function that gives what `linear` gives with its present weights, and is faster over many
    calls. It is `linear` itself unless that is in fp32 on a CPU with the oneDNN library.

    A matrix product first copies its weights into the order in which its kernel reads them.
    With a few hundred rows that is a large part of the work, so we have oneDNN do it once.
    It builds and keeps a kernel for each number of rows, so we round that number up.
    """
    is_plain = linear.weight.is_cpu and linear.weight.dtype == torch.float32
    if not (is_plain and torch.backends.mkldnn.is_available()):
        return linear
    weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 256)

    def apply(x: Tensor) -> Tensor:
        padded = nn.functional.pad(x, (0, 0, 0, -len(x) % ROWS))
        output = torch.ops.mkldnn._linear_pointwise(padded, weight, linear.bias, "none", [], "")
        return output[: len(x)]

    return apply


def top_k(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The k largest values of each row and their columns, as `values.topk(k, 1)` gives them.

    On a CPU this is faster for long rows. The k largest values lie in the k blocks with the largest
    maxima, and finding maxima is vectorised, where `topk` compares one value at a time.
    """
    rows, size = values.shape
    blocks = size // BLOCK
    if values.device.type != "cpu" or blocks <= 2 * k:
        return values.topk(k, dim=1)
    maxima = values[:, : blocks * BLOCK].unflatten(1, (blocks, BLOCK)).amax(dim=2)
    best_blocks = maxima.topk(k, dim=1, sorted=False).indices
    in_best_blocks = best_blocks.unsqueeze(2) * BLOCK + torch.arange(BLOCK)
    left_over = torch.arange(blocks * BLOCK, size).expand(rows, -1)
    columns = torch.cat([in_best_blocks.flatten(1), left_over], dim=1)
    best, places = values.gather(1, columns).topk(k, dim=1)
    return best, columns.gather(1, places)


def is_read_at_once(x: Tensor) -> bool:
    """Whether Python can read the tensor's values without waiting for a device."""
    return x.is_cpu


def places_to_run(live: Tensor, length: int) -> Tensor | None:
    """The flat indices of the hypotheses that the decoder runs on next, or None for the same as
    before. `live` is (B, width), and marks the unfinished ones, which have `length` pieces.

    A CPU runs the live ones and no more. To learn which those are, a GPU would have to stop and
    report. So it is asked only every few pieces, and in between (None) it goes on with all the
    places of the sentences that were live then.
    """
    if is_read_at_once(live):
        return live.flatten().nonzero().squeeze(1)
    if not length:
        return torch.arange(live.numel(), device=live.device)
    if length % PIECES_BETWEEN_READS:
        return None
    return live.any(dim=1, keepdim=True).expand_as(live).flatten().nonzero().squeeze(1)
