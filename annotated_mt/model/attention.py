"""Attention (section 3.2). H is the number of heads, and d_k the width of each, normally D / H."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from annotated_mt.kernels.attention import fused_attention, fused_projection
from annotated_mt.kernels.tensors import for_products
from annotated_mt.kernels.twins import fast_twin
from annotated_mt.model.cache import Cache
from annotated_mt.model.dropout import dropout
from annotated_mt.model.masks import subsequent_mask


@fast_twin(fused_attention)
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    p: float = 0.0,
    causal: bool = False,
) -> Tensor:
    """Section 3.2.1, equation 1, with dropout `p` on the weights.

        Attention(Q, K, V) = softmax(Q K^T / sqrt(d_k)) V

    Dot products grow with sqrt(d_k); left so, they would saturate the softmax.
    q is (B, H, T, d_k), k and v are (B, H, S, d_k), and the mask broadcasts to (B, H, T, S).
    If it is `causal`, the queries are the last T of the S positions, and none sees a later one.
    """
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1))
    if mask is not None:
        scores = hide(scores, mask)
    if causal and q.size(-2) > 1:
        scores = hide(scores, subsequent_mask(q.size(-2), k.size(-2) - q.size(-2), like=q))
    return dropout(scores.softmax(dim=-1), p) @ v


class MultiHeadedAttention(nn.Module):
    """Section 3.2.2. Each head attends in its own subspace, and so can look for its own thing.

    MultiHead(Q, K, V) = Concat(head_1, ..., head_H) W_O
    head_i = Attention(Q W_Q_i, K W_K_i, V W_V_i)
    """

    def __init__(self, d_model: int, heads: int, d_k: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.d_k, self.dropout = heads, d_k, dropout
        self.w_q = nn.Linear(d_model, heads * d_k)
        self.w_k = nn.Linear(d_model, heads * d_k)
        self.w_v = nn.Linear(d_model, heads * d_k)
        self.w_o = nn.Linear(heads * d_k, d_model)

    def forward(self, x: Tensor, memory: Tensor, mask: Tensor | None) -> Tensor:
        """Each of x's (B, T, D) positions gathers from the memory's (B, S, D). -> (B, T, D)"""
        (q,), (k, v) = self.project(x, self.w_q), self.project(memory, self.w_k, self.w_v)
        return self.join_heads(attention(q, k, v, mask, self.p))

    @fast_twin(fused_projection)
    def project(self, x: Tensor, *linears: nn.Linear) -> list[Tensor]:
        """(B, T, D) -> (B, H, T, d_k) by each linear layer, which holds all H heads' matrices."""
        return [self.split_heads(linear(x)) for linear in linears]

    def split_heads(self, x: Tensor) -> Tensor:
        return for_products(x.unflatten(-1, (self.heads, self.d_k)).transpose(1, 2))

    def join_heads(self, heads: Tensor) -> Tensor:
        """(B, H, T, d_k) -> (B, T, D): Concat(head_1, ..., head_H) W_O"""
        return self.w_o(heads.transpose(1, 2).flatten(2))

    @property
    def p(self) -> float:
        return self.dropout if self.training else 0.0


class SelfAttention(MultiHeadedAttention):
    """Section 3.2.3: queries, keys and values all come from one sentence.

    The encoder's has a `mask` for the padding. The decoder's is `causal`, and needs none:
    padding follows the real pieces, so hiding the future hides it too.
    """

    def __init__(
        self, *shape: Any, causal: bool, rotate: Callable[[Tensor, int], Tensor] = lambda x, _: x
    ) -> None:
        super().__init__(*shape)
        self.causal, self.rotate = causal, rotate

    def forward(self, x: Tensor, mask: Tensor | None, cache: Cache | None = None) -> Tensor:
        q, k, v = self.qkv(x, start=cache.length if cache else 0)
        if cache:
            k, v = cache.append(self, k, v)
        return self.join_heads(attention(q, k, v, mask, self.p, self.causal))

    def qkv(self, x: Tensor, start: int) -> tuple[Tensor, Tensor, Tensor]:
        """Only rotary positions, which the paper does not have, do anything in `rotate`."""
        q, k, v = self.project(x, self.w_q, self.w_k, self.w_v)
        return self.rotate(q, start), self.rotate(k, start), v


class SourceAttention(MultiHeadedAttention):
    """Section 3.2.3: the decoder's queries, and keys and values from the encoder's output."""

    def forward(
        self, x: Tensor, memory: Tensor, mask: Tensor | None, cache: Cache | None = None
    ) -> Tensor:
        if not cache:
            return super().forward(x, memory, mask)
        if self not in cache.source:  # These are the same for every piece that is written.
            cache.source[self] = self.project(memory, self.w_k, self.w_v)
        (q,), (k, v) = self.project(x, self.w_q), cache.source[self]
        return self.join_heads(cache.attend(attention, q, k, v, mask))


def hide(scores: Tensor, mask: Tensor) -> Tensor:
    """A score of -inf gets a weight of 0 from the softmax."""
    return scores + torch.where(mask, 0.0, -math.inf).to(scores.dtype)
