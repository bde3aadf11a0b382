"""Muon (Jordan et al., 2024): momentum whose update is made orthogonal.

A matrix's gradient is dominated by a few directions. Muon keeps the directions of
the momentum M = U S V^T and drops their sizes, so the rare ones are learned too:

    W <- W - rate * scale * U V^T

This is not in the paper; `training.optimizer = "adam"` restores the paper's optimiser.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from annotated_mt.kernels.tensors import stack_size

MOMENTUM = 0.9
STEPS = 3  # Of Newton-Schulz. The usual five cost a CPU more time than they gain.


def orthogonalize(x: Tensor, blocks: int = 1) -> Tensor:
    """Roughly U V^T for each matrix in (N, rows, columns), by Newton-Schulz iteration.

        X <- P X,   where P = a + b G + c G^2 and G = X X^T

    This applies s -> a s + b s^3 + c s^5 to each singular value. From (0, 1], that
    multiplies small ones by 3.4 a step, and holds the others between 0.7 and 1.2.

    The work grows with the square of the shorter side. With `blocks` above 1, that side is
    cut into as many parts, and each is made orthogonal alone: rougher, but much cheaper.
    """
    if x.size(1) > x.size(2):  # Keep G the smaller square.
        return orthogonalize(x.mT, blocks).mT
    if blocks > 1 and x.size(1) % blocks == 0:
        return orthogonalize(x.reshape(len(x) * blocks, -1, x.size(2))).view(x.shape)
    gram = x @ x.mT
    bound = gram.norm(dim=(1, 2), keepdim=True).clamp(min=1e-15)  # On the largest s^2.
    gram /= bound  # The singular values are now at most 1, once X is divided by its root.
    p = polynomial(gram)
    if x.size(2) < 2 * x.size(1) or x.dtype.itemsize < 4:
        x = p.mul_(bound.rsqrt()) @ x
        for _ in range(STEPS - 1):
            x = polynomial(x @ x.mT) @ x
        return x
    # For a wide X it is cheaper to follow G <- P G P, and apply all the Ps at the end.
    # That magnifies rounding errors, so it is not for half precision.
    product = p * bound.rsqrt()
    for _ in range(STEPS - 1):
        gram = p @ gram @ p
        p = polynomial(gram)
        product = p @ product
    return product @ x


def polynomial(gram: Tensor) -> Tensor:
    """a I + b G + c G^2 for each of the (N, n, n) matrices G = X X^T. Multiplying X by it is one
    Newton-Schulz step, with the coefficients of Jordan et al. (2024)."""
    a, b, c = 3.4445, -4.7750, 2.0315
    p = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
    p.diagonal(dim1=1, dim2=2).add_(a)
    return p


def stacks(matrices: Mapping[str, Tensor]) -> list[list[str]]:
    """The matrices' names, in groups of one shape that Muon can stack and update at once."""
    by_shape = defaultdict(list)
    for name, matrix in matrices.items():
        by_shape[matrix.shape].append(name)
    groups = []
    for names in by_shape.values():
        size = stack_size([matrices[name] for name in names])
        groups += [names[at : at + size] for at in range(0, len(names), size)]
    return groups


def muon_step(
    matrices: list[Tensor],
    states: Sequence[Mapping[str, Tensor]],
    rate: float | Tensor,
    decay: float,
    go: Tensor,
    dtype: torch.dtype = torch.float32,
    blocks: int = 1,
) -> None:
    """Update `matrices` of one shape and their momenta in place, by one step of Muon: each moves
    against its momentum, made orthogonal.

    `go` is 1, or 0 to skip an update that is not finite. `orthogonalize` works in `dtype`, on so
    many `blocks` of each matrix.
    """
    momenta = [state["momentum"] for state in states]
    gradient = torch.stack([matrix.grad for matrix in matrices if matrix.grad is not None])
    gradient.nan_to_num_(0, 0, 0)  # A NaN would survive being multiplied by a `go` of 0.
    momentum = torch.stack(momenta)
    momentum.lerp_(gradient, (1 - MOMENTUM) * go)
    torch._foreach_copy_(momenta, momentum.unbind())
    lookahead = gradient.lerp_(momentum, MOMENTUM)  # Nesterov's.
    update = orthogonalize(lookahead.to(dtype), blocks).to(gradient.dtype)
    # This scale gives the update the size of Adam's, so both can share one rate.
    update.mul_(rate * 0.2 * max(matrices[0].shape) ** 0.5 * go)
    torch._foreach_mul_(matrices, 1 - rate * decay * go)
    torch._foreach_sub_(matrices, update.unbind())
