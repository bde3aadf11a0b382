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

CHUNK = 64


class LinearAttention(SelfAttention):
    def phi(self, q: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
        return elu(q) + 1, elu(k) + 1

    def forward(self, x: Tensor, mask: Tensor | None, cache: Cache | None = None) -> Tensor:
        start = cache.length if cache else 0
        q, k, v = (each.to(torch.float32) for each in self.qkv(x, start))
        with no_autocast(x):  # Long sums would lose small terms in half precision, or overflow.
            q, k = self.phi(q, k)
            v = pad(v, (0, 1), value=1.0)  # A column of ones yields the denominator too.
            if self.causal:
                out, sums = causal_sums(q, k, v, cache.target[self][0] if cache and start else None)
            else:
                sums = (k if mask is None else k * mask.mT).mT @ v
                out = q @ sums
            heads = out[..., :-1] / out[..., -1:].clamp(min=1e-12)
        if cache:  # (B, H, features, d_k + 1): the numerator's sum, and the denominator's.
            cache.target[self] = [sums]
        return self.join_heads(heads.to(x.dtype))


def causal_sums(q: Tensor, k: Tensor, v: Tensor, before: Tensor | None) -> tuple[Tensor, Tensor]:
    """sum over j <= i of (q_i . k_j) v_j for each i, and the sum of k_j v_j^T over all j.

    One position at a time would be slow. So a chunk's queries meet its own keys directly,
    and all earlier keys through the running sum.
    """
    length = q.size(2)
    q, k, v = (to_blocks(each, min(CHUNK, length)) for each in (q, k, v))
    own = k.mT @ v  # (B, H, chunks, features, d_k + 1)
    first = torch.zeros_like(own[:, :, 0]) if before is None else before
    running = torch.cat([first.unsqueeze(2), own], dim=2).cumsum(dim=2)
    out = (q @ k.mT).tril() @ v + q @ running[:, :, :-1]
    return from_blocks(out, length), running[:, :, -1]
