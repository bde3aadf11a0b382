"""Which positions may attend to which (section 3.2.3). Everywhere, `True` means "may attend"."""

from collections.abc import Sequence

import torch
from torch import Tensor

from annotated_mt.errors import InputError
from annotated_mt.kernels.tensors import arange


def subsequent_mask(size: int, past: int = 0, like: Tensor | None = None) -> Tensor:
    """Hide the future: each of `size` queries sees the `past` positions, itself and no later.

    size 3, past 1  ->  1 1 0 0
                        1 1 1 0
                        1 1 1 1
    """
    queries, keys = arange(past, past + size, like), arange(0, past + size, like)
    return keys <= queries.unsqueeze(1)


def padding_mask(lengths: Tensor, width: int) -> Tensor:
    """Hide the padding after each sentence. (B,) -> (B, 1, 1, width), for all heads and queries.

    lengths [3, 1]  ->  1 1 1 0
                        1 0 0 0
    """
    return arange(0, width, like=lengths) < lengths.view(-1, 1, 1, 1)


def check_padding_mask(mask: Tensor, source: Sequence[int]) -> None:
    """A mask of another shape may still broadcast, and would then hide the wrong things."""
    if len(source) != 2:
        raise InputError(f"The source is {tuple(source)}, but should be (sentences, positions).")
    wanted = (source[0], 1, 1, source[1])
    if not isinstance(mask, Tensor) or mask.dtype != torch.bool or mask.shape != wanted:
        found = f"{mask.dtype} of shape {tuple(mask.shape)}" if torch.is_tensor(mask) else mask
        raise InputError(
            f"source_mask is {found}, but should be torch.bool of shape {wanted}, and True at "
            "each real piece. padding_mask(lengths, source.size(1)) makes one."
        )
