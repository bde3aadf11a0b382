"""Attention (section 3.2). H is the number of heads, and d_k the width of each, normally D / H."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from annotated_mt.kernels.attention import FUSED_ATTENTION, FUSED_PROJECTION
from annotated_mt.kernels.tensors import for_products
from annotated_mt.kernels.twins import fast_twin
from annotated_mt.model.cache import Cache
from annotated_mt.model.dropout import dropout
from annotated_mt.model.masks import subsequent_mask


@fast_twin(FUSED_ATTENTION)
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    p: float = 0.0,
    causal: bool = False,
    bias: Tensor | None = None,
) -> Tensor:
    """Section 3.2.1, equation 1, with dropout `p` on the weights.

        Attention(Q, K, V) = softmax(Q K^T / sqrt(d_k)) V

    Dot products grow with sqrt(d_k); left so, they would saturate the softmax.
    q is (B, H, T, d_k), k and v are (B, H, S, d_k), and the mask broadcasts to (B, H, T, S).
    If it is `causal`, the queries are the last T of the S positions, and none sees a later one.
    The paper has no `bias`. T5's relative positions use it to favour keys at certain distances.
    """
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1))
    if bias is not None:
        scores = scores + bias
    if mask is not None:
        scores = hide(scores, mask)
    if causal and q.size(-2) > 1:
        scores = hide(scores, subsequent_mask(q.size(-2), k.size(-2) - q.size(-2), like=q))
    return dropout(scores.softmax(dim=-1), p) @ v


class MultiHeadedAttention(nn.Module):
    """Section 3.2.2. Each head attends in its own subspace, and so can look for its own thing.

    MultiHead(Q, K, V) = Concat(head_1, ..., head_H) W_O
    head_i = Attention(Q W_Q_i, K W_K_i, V W_V_i)

    Its two uses, `SelfAttention` and `SourceAttention`, differ in where K and V come from.
    """

    def __init__(self, d_model: int, heads: int, d_k: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.d_k, self.dropout = heads, d_k, dropout
        self.w_q = nn.Linear(d_model, heads * d_k)
        self.w_k = nn.Linear(d_model, heads * d_k)
        self.w_v = nn.Linear(d_model, heads * d_k)
        self.w_o = nn.Linear(heads * d_k, d_model)

    def project(self, x: Tensor, *linears: nn.Linear) -> list[Tensor]:
        return project_heads(x, self.heads, *linears)

    def join_heads(self, heads: Tensor) -> Tensor:
        """(B, H, T, d_k) -> (B, T, D): Concat(head_1, ..., head_H) W_O"""
        return self.w_o(heads.transpose(1, 2).flatten(2))

    @property
    def p(self) -> float:
        """The rate of dropout on the weights, which applies only in training."""
        return self.dropout if self.training else 0.0


class SelfAttention(MultiHeadedAttention):
    """Section 3.2.3: queries, keys and values all come from one sentence.

    The encoder's has a `mask` for the padding. The decoder's is `causal`, which hides its
    padding too, since that follows the real pieces. It gets a mask only in a packed batch.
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
        return self.join_heads(attention(q, k, v, mask, self.p, self.causal, self.bias(q, k)))

    def bias(self, q: Tensor, k: Tensor) -> Tensor | None:
        """What is added to the scores: nothing in the paper, and see `variants/relative.py`."""
        return None

    def qkv(self, x: Tensor, start: int) -> tuple[Tensor, Tensor, Tensor]:
        """Only rotary positions, which the paper does not have, do anything in `rotate`."""
        q, k, v = self.project(x, self.w_q, self.w_k, self.w_v)
        return self.rotate(q, start), self.rotate(k, start), v


class SourceAttention(MultiHeadedAttention):
    """Section 3.2.3: the decoder's queries, and keys and values from the encoder's output."""

    def forward(
        self, x: Tensor, memory: Tensor, mask: Tensor | None, cache: Cache | None = None
    ) -> Tensor:
        """Each of x's (B, T, D) positions gathers from the memory's (B, S, D). -> (B, T, D)"""
        cache = cache or Cache()
        if self not in cache.source:  # These are the same for every piece that is written.
            cache.source[self] = self.project(memory, self.w_k, self.w_v)
        (q,), (k, v) = self.project(x, self.w_q), cache.source[self]
        return self.join_heads(cache.attend(partial(attention, p=self.p), q, k, v, mask))


@fast_twin(FUSED_PROJECTION)
def project_heads(x: Tensor, heads: int, *linears: nn.Linear) -> list[Tensor]:
    """(B, T, D) -> (B, H, T, d_k) by each linear layer, which holds all H heads' matrices."""
    return [split_heads(linear(x), heads) for linear in linears]


def split_heads(x: Tensor, heads: int) -> Tensor:
    """(B, T, H * d_k) -> (B, H, T, d_k)"""
    return for_products(x.unflatten(-1, (heads, -1)).transpose(1, 2))


def hide(scores: Tensor, mask: Tensor) -> Tensor:
    """A score of -inf gets a weight of 0 from the softmax."""
    return scores + torch.where(mask, 0.0, -math.inf).to(scores.dtype)
