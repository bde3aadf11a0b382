"""R-Drop (Liang et al., 2021): two passes under different dropout should predict the same.

Dropout trains many thinned models, and translation uses the whole one. The less the thinned
ones differ, the better it stands for them. To the two passes' losses we add

    alpha / 2 * (KL(p || p') + KL(p' || p))
"""

from torch import Tensor


def plain_disagreement(z: Tensor) -> Tensor:
    """KL(p || p') + KL(p' || p), summed over N tokens, from both passes' logits (2, N, V)."""
    log_p, log_other = z.log_softmax(dim=-1)
    return (log_p.exp() * (log_p - log_other) + log_other.exp() * (log_other - log_p)).sum()


def add_disagreement(both: Tensor, gap: Tensor, weight: float) -> Tensor:
    """`plain_disagreement` of each token, for the fused loss. `both` has p, and then p'.

        disagreement  = sum (p - p') * gap,   where gap = z - z'
        gradient by z = p - p' + p * (gap - sum p * gap),   and likewise for z'

    This adds `weight` times the gradient to p and p' themselves, and uses `gap` up.
    """
    p, other = both.chunk(2)
    ours, theirs = p * gap, gap.mul_(other)
    our_mean, their_mean = (x.sum(dim=1, keepdim=True) for x in (ours, theirs))
    ours.sub_(other)
    theirs.add_(p)
    p.mul_(1 + weight * (1 - our_mean)).add_(ours, alpha=weight)
    other.mul_(1 + weight * (1 + their_mean)).sub_(theirs, alpha=weight)
    return our_mean - their_mean
