"""Muon (Jordan et al., 2024): momentum whose update is made orthogonal.

A matrix's gradient is dominated by a few directions. Muon keeps the directions of
the momentum M = U S V^T and drops their sizes, so the rare ones are learned too:

    W <- W - rate * scale * U V^T

This is not in the paper; `training.optimizer = "adam"` restores the paper's optimiser.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
STEPS = 3  # Of Newton-Schulz. The usual five cost a CPU more time than they gain.


def orthogonalize(matrices: Tensor) -> Tensor:
    """Roughly U V^T for each matrix in (N, rows, columns), by Newton-Schulz iteration.

        X <- a X + b (X X^T) X + c (X X^T)^2 X

    This applies s -> a s + b s^3 + c s^5 to each singular value. From (0, 1], that
    multiplies small ones by 3.4 a step, and holds the others between 0.7 and 1.2.
    """
    if matrices.size(1) > matrices.size(2):  # Keep X X^T the smaller square.
        return orthogonalize(matrices.mT).mT
    a, b, c = 3.4445, -4.7750, 2.0315
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    gram = x @ x.mT
    # The Gram matrix bounds the largest singular value more tightly, which saves a step.
    bound = gram.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    x, gram = x / bound.sqrt(), gram / bound
    for step in range(STEPS):
        gram = x @ x.mT if step else gram
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """Unlike `torch.optim.Muon`, it works on all matrices of one shape at once, in any `dtype`.

    As in torch's fused Adam, a step changes nothing while `found_inf` holds 1.
    """

    def __init__(
        self, matrices: Iterable[Tensor], lr: float, weight_decay: float, dtype: torch.dtype
    ) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        groups = [{"params": same} for same in by_shape.values()]
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})
        self.dtype = dtype
        self.found_inf = self.param_groups[0]["params"][0].new_zeros(())

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        go = 1 - self.found_inf
        for group in self.param_groups:
            matrices, rate = group["params"], group["lr"]
            gradient = torch.stack([matrix.grad for matrix in matrices]).nan_to_num_(0, 0, 0)
            state = self.state[matrices[0]]  # The first matrix keeps the whole group's momentum.
            if not state:
                state["momentum"] = torch.zeros_like(gradient)
            momentum = state["momentum"].lerp_(gradient, (1 - MOMENTUM) * go)
            lookahead = gradient.lerp_(momentum, MOMENTUM)  # Nesterov's.
            update = orthogonalize(lookahead.to(self.dtype)).to(gradient.dtype)
            # This scale gives the update the size of Adam's, so both can share one rate.
            update = update * (rate * 0.2 * max(matrices[0].shape) ** 0.5 * go)
            torch._foreach_mul_(matrices, 1 - rate * group["weight_decay"] * go)
            torch._foreach_sub_(matrices, update.unbind())
