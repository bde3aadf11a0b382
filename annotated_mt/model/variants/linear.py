"""Linear attention (Katharopoulos et al., 2020).

Softmax weighs a key by exp(q . k). Weigh it by phi(q) . phi(k) instead, for a positive
feature map phi, and the query can be taken out of the sum:

             sum_j (phi(q_i) . phi(k_j)) v_j       phi(q_i) . sum_j phi(k_j) v_j^T
    out_i = ---------------------------------  =  ---------------------------------
               sum_j phi(q_i) . phi(k_j)              phi(q_i) . sum_j phi(k_j)

All queries share the two sums, so time is linear in the length. In the decoder they run
over j <= i, which makes it a recurrent network with a state of fixed size.
"""

import torch
from torch import Tensor
from torch.nn.functional import elu, pad

from annotated_mt.kernels.tensors import no_autocast
from annotated_mt.model.attention import SelfAttention
from annotated_mt.model.cache import Cache
from annotated_mt.model.variants.blocks import from_blocks, to_blocks

CHUNK = 64  # The positions that `causal_sums` takes at once.


class LinearAttention(SelfAttention):
    def phi(self, q: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
        """The queries and keys as positive features, whose dot product replaces exp(q . k)."""
        return elu(q) + 1, elu(k) + 1

    def forward(self, x: Tensor, mask: Tensor | None, cache: Cache | None = None) -> Tensor:
        """(B, T, D) -> (B, T, D): each query's mean of the values, weighted by phi(q) . phi(k).

        The query is taken out of the sum over the keys, so time is linear in T. The `cache` keeps
        that sum rather than the keys and values. The decoder needs no `mask`, since it is causal.
        """
        start = cache.length if cache else 0
        q, k, v = (projection.to(torch.float32) for projection in self.qkv(x, start))
        with no_autocast(x):  # Long sums would lose small terms in half precision, or overflow.
            q, k = self.phi(q, k)
            v = pad(v, (0, 1), value=1.0)  # A column of ones yields the denominator too.
            if self.causal:
                earlier_sums = cache.target[self][0] if cache and start else None
                out, sums = causal_sums(q, k, v, earlier_sums)
            else:
                if mask is not None:
                    k = k * mask.mT  # Padding adds nothing to the sums.
                sums = k.mT @ v
                out = q @ sums
            heads = out[..., :-1] / out[..., -1:].clamp(min=1e-12)
        if cache:  # (B, H, features, d_k + 1): the numerator's sum, and the denominator's.
            cache.target[self] = [sums]
        return self.join_heads(heads.to(x.dtype))


def causal_sums(q: Tensor, k: Tensor, v: Tensor, before: Tensor | None) -> tuple[Tensor, Tensor]:
    """Return the sum over j <= i of (q_i . k_j) v_j for each i, and the sum of all k_j v_j^T.
    `before` is that second sum for any positions that were decoded earlier.

    One position at a time would be slow. So a chunk's queries meet its own keys directly,
    and all earlier keys through the running sum.
    """
    length = q.size(2)
    q, k, v = (to_blocks(x, min(CHUNK, length)) for x in (q, k, v))
    chunk_sums = k.mT @ v  # (B, H, chunks, features, d_k + 1)
    first = torch.zeros_like(chunk_sums[:, :, 0]) if before is None else before
    running = torch.cat([first.unsqueeze(2), chunk_sums], dim=2).cumsum(dim=2)
    out = (q @ k.mT).tril() @ v + q @ running[:, :, :-1]
    return from_blocks(out, length), running[:, :, -1]
