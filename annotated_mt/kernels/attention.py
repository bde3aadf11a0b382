"""The twins of attention and of its cache."""

from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

SPARE_ROOM = 3  # Positions by which a cache grows ahead of need.


def fused_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    p: float = 0.0,
    causal: bool = False,
) -> Tensor | None:
    """torch's kernel, which never holds all the weights at once."""
    queries, keys = q.size(-2), k.size(-2)
    if q.is_cpu and queries <= (128 if q.requires_grad else 16):
        return None  # For short sentences in training, or few queries, plain products are faster.
    causal = causal and queries > 1  # The last position has no future to hide.
    if causal and (queries < keys or mask is not None):
        return None  # The kernel's own mask knows of no past, and goes with no other.
    return scaled_dot_product_attention(q, k, v, mask, p, is_causal=causal)


def extend_in_place(past: Tensor, length: int, new: Tensor) -> Tensor | None:
    """Grow by a little more than is needed, so that most steps of a search copy nothing."""
    if new.requires_grad:
        return None
    if past.size(2) < length + new.size(2):
        roomier = past.new_empty(*past.shape[:2], length + new.size(2) + SPARE_ROOM, past.size(3))
        roomier.narrow(2, 0, past.size(2)).copy_(past)
        past = roomier
    past.narrow(2, length, new.size(2)).copy_(new)
    return past
