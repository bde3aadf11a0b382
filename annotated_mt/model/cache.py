"""Writing one piece at a time, the decoder would compute the same keys and values again and again.

A cache keeps them. It is not in the paper, and changes no result. Whoever translates holds it
and passes it in, so the layers themselves keep nothing.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from annotated_mt.kernels.attention import EXTEND_IN_PLACE
from annotated_mt.kernels.twins import fast_twin


class Cache:
    def __init__(self) -> None:
        self.length = 0  # The target positions that the decoder has seen.
        # For each attention, tensors with a row for each sentence: normally its keys and values.
        self.target: dict[nn.Module, list[Tensor]] = {}
        self.source: dict[nn.Module, list[Tensor]] = {}

    def append(self, layer: nn.Module, k: Tensor, v: Tensor) -> list[Tensor]:
        """Keep the keys and values of new positions, and return those of all positions so far."""
        length = self.length + k.size(2)
        if layer in self.target:
            keys, values = self.target[layer]
            k, v = extend(keys, self.length, k), extend(values, self.length, v)
        self.target[layer] = [k, v]
        return [k.narrow(2, 0, length), v.narrow(2, 0, length)]

    def attend(
        self, attention: Callable[..., Tensor], q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None
    ) -> Tensor:
        """Attend to the source. A subclass may let several rows of q share one of k and v."""
        return attention(q, k, v, mask)


@fast_twin(EXTEND_IN_PLACE)
def extend(past: Tensor, length: int, new: Tensor) -> Tensor:
    """A (B, H, ., d_k) tensor that starts with `length` positions of `past`, and then `new`."""
    return torch.cat([past.narrow(2, 0, length), new], dim=2)
