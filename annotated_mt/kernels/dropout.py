"""The twins of dropout."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache

import torch
from torch import Tensor, nn

from annotated_mt.kernels.twins import Arguments, Twin

STRIP = 1 << 22  # The length of the one long mask.


def fast_dropout(x: Tensor, p: float | Tensor) -> Tensor:
    """Dropout at the rate `p`, with a mask that is cut from a random place in one long mask.

    A CPU is slow to draw random numbers, so the long mask is drawn only once. Each value is still
    dropped with a chance of `p`, independently of the others in `x`.

    `p` is a tensor only under `adjustable_dropout`, and torch's own dropout would refuse that.
    """
    if isinstance(p, Tensor):
        return x * (torch.rand(x.shape, device=x.device) >= p) / (1 - p)
    start = int(torch.randint(STRIP - x.numel(), ()))
    return x * mask_strip(p, x.dtype)[start : start + x.numel()].view(x.shape)


def prefers_fast_dropout(x: Tensor, p: float | Tensor, *_: object, **__: object) -> bool:
    """Whether to use `fast_dropout` in place of the plain `dropout`, whose arguments it gets.

    It is faster on a CPU, if `x` is well short of the long mask from which it cuts its own. And
    only `fast_dropout` takes a rate that is a tensor.
    """
    if isinstance(p, Tensor):
        return True
    return p > 0 and x.is_cpu and not torch.compiler.is_compiling() and x.numel() <= STRIP // 2


def dropout_examples() -> Iterator[Arguments]:
    """Arguments on which `fast_dropout` is checked. The dropout of ones is the mask itself."""
    yield torch.ones(32, 32, 32), 0.25


def mask_statistics(dropout: Callable[..., Tensor], arguments: Arguments) -> list[Tensor]:
    """Run `dropout` on a tensor of ones, and return figures by which two versions can be compared.

    Two random masks never match. So the figures are the mask's two values and, roughly, the share
    of zeros, and along each axis the share of neighbours that are both zero.
    """
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        mask = dropout(*arguments)
    zeros = (mask == 0).double()
    shares = [zeros.mean(), *((zeros * zeros.roll(1, axis)).mean() for axis in range(mask.dim()))]
    return [mask.min(), mask.max(), (16 * torch.stack(shares)).round()]


FAST_DROPOUT = Twin(fast_dropout, prefers_fast_dropout, dropout_examples, mask_statistics)


@lru_cache(maxsize=6)
def mask_strip(p: float, dtype: torch.dtype) -> Tensor:
    """The long mask for a rate of `p`: zero where a value is dropped, and 1 / (1 - p) elsewhere."""
    keep = torch.rand(STRIP, generator=torch.Generator().manual_seed(0)) >= p
    return keep.to(dtype) / (1 - p)


@contextmanager
def adjustable_dropout(model: nn.Module, factor: Tensor) -> Iterator[None]:
    """Within this context, each dropout rate of the model is multiplied by the tensor `factor`.

    By setting that to zero, a compiled or recorded step can be run without dropout, and so be
    compared with the plain step.
    """
    rates = [
        (part, name, p)
        for part in model.modules()
        for name, p in vars(part).items()
        if name in ("p", "dropout") and p
    ]
    try:
        for part, name, p in rates:
            setattr(part, name, p * factor)
        yield
    finally:
        for part, name, p in rates:
            setattr(part, name, p)
