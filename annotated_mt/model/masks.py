"""Which positions may attend to which. Everywhere, `True` means "may attend"."""

import torch
from torch import Tensor


def padding_mask(lengths: Tensor, width: int) -> Tensor:
    """Hide the padding after each sentence. (B,) -> (B, 1, 1, width), for all heads and queries.

    lengths [3, 1]  ->  1 1 1 0
                        1 0 0 0
    """
    return torch.arange(width, device=lengths.device) < lengths.view(-1, 1, 1, 1)


def subsequent_mask(size: int, past: int, device: torch.device) -> Tensor | None:
    """Hide the future (section 3.2.3): a query sees the `past` positions, itself and no later.

        size 3, past 1  ->  1 1 0 0
                            1 1 1 0
                            1 1 1 1

    A single query has no future in sight, and needs no mask.
    """
    if size == 1:
        return None
    return torch.ones(size, past + size, dtype=torch.bool, device=device).tril(past)
