"""Attention (section 3.2). H is the number of heads, and d_k the width of each, normally D / H."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from annotated_mt.model.dropout import dropout
from annotated_mt.model.masks import subsequent_mask
from annotated_mt.model.memory import Memory

SPARE_ROOM = 3  # Positions by which a cache grows ahead of need.


class Past(Protocol):
    """What a self-attention keeps of earlier positions. Each of its tensors has a row for each
    hypothesis, so that search can reorder them without knowing what they mean."""

    @property
    def length(self) -> int: ...

    def select(self, rows: Tensor) -> "Past": ...


class KeysValues(NamedTuple):
    """What can be attended to: the first `length` positions of two (B, H, room, d_k) tensors."""

    keys: Tensor
    values: Tensor
    length: int

    def filled(self) -> tuple[Tensor, Tensor]:
        return self.keys.narrow(2, 0, self.length), self.values.narrow(2, 0, self.length)

    def select(self, rows: Tensor) -> "KeysValues":
        keys, values = self.keys.index_select(0, rows), self.values.index_select(0, rows)
        return KeysValues(keys, values, self.length)

    def after(self, past: "KeysValues | None") -> "KeysValues":
        """Append these to `past` in place, so that most steps of a search need not copy it."""
        if past is None:
            return self
        both, length = [], past.length + self.length
        for old, added in zip((past.keys, past.values), self.filled(), strict=True):
            if old.size(2) < length:
                roomier = old.new_empty(*old.shape[:2], length + SPARE_ROOM, old.size(3))
                roomier.narrow(2, 0, old.size(2)).copy_(old)
                old = roomier
            old.narrow(2, past.length, self.length).copy_(added)
            both.append(old)
        return KeysValues(both[0], both[1], length)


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

    def split_heads(self, x: Tensor) -> Tensor:
        """(B, T, H * d_k) -> (B, H, T, d_k). A CPU's products want it copied; a GPU's don't."""
        x = x.view(*x.shape[:2], self.heads, self.d_k).transpose(1, 2)
        return x.contiguous() if x.is_cpu else x

    def join_heads(self, heads: Tensor) -> Tensor:
        """(B, H, T, d_k) -> (B, T, D): Concat(head_1, ..., head_H) W_O"""
        return self.w_o(heads.transpose(1, 2).flatten(2))

    @property
    def p(self) -> float:
        return self.dropout if self.training else 0.0


class SelfAttention(MultiHeadedAttention):
    """Section 3.2.3: queries, keys and values all come from one sentence.

    The encoder's has a `mask` for the padding. The decoder's is `causal`, and needs none:
    padding follows the real pieces, so hiding the future hides it too. `past` is what it
    returned for the positions before x. The classes in `variants/` keep to all of this.
    """

    def __init__(
        self, *shape: Any, causal: bool, rotate: Callable[[Tensor, int], Tensor] = lambda x, _: x
    ) -> None:
        super().__init__(*shape)
        self.causal, self.rotate = causal, rotate

    def forward(self, x: Tensor, mask: Tensor | None, past: Any = None) -> tuple[Tensor, Past]:
        q, k, v = self.project(x, past)
        seen = KeysValues(k, v, x.size(1)).after(past)
        return self.join_heads(attention(q, *seen.filled(), mask, self.p, self.causal)), seen

    def project(self, x: Tensor, past: Past | None) -> tuple[Tensor, Tensor, Tensor]:
        """Queries, keys and values. Only rotary positions do anything in `rotate`."""
        q, k, v = (self.split_heads(w(x)) for w in (self.w_q, self.w_k, self.w_v))
        start = past.length if past else 0
        return self.rotate(q, start), self.rotate(k, start), v


class SourceAttention(MultiHeadedAttention):
    """Section 3.2.3: the decoder's queries, and keys and values from the encoder's output."""

    def remember(self, encoded: Tensor, mask: Tensor) -> Memory:
        """These are the same at every step of a search, so they are computed once."""
        return Memory(
            self.split_heads(self.w_k(encoded)), self.split_heads(self.w_v(encoded)), mask
        )

    def forward(self, x: Tensor, memory: Memory) -> Tensor:
        q = self.split_heads(memory.by_sentence(self.w_q(x)))
        heads = attention(q, memory.keys, memory.values, memory.mask, self.p)
        return self.w_o(memory.by_hypothesis(heads.transpose(1, 2).flatten(2), x.size(1)))


def plain_attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, p: float) -> Tensor:
    """Section 3.2.1, equation 1, with dropout `p` on the weights.

        Attention(Q, K, V) = softmax(Q K^T / sqrt(d_k)) V

    Dot products grow with sqrt(d_k); left so, they would saturate the softmax.
    q is (B, H, T, d_k), k and v are (B, H, S, d_k), and the mask broadcasts to (B, H, T, S).
    """
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1))
    if mask is not None:
        scores = scores + torch.where(mask, 0.0, -math.inf).to(scores.dtype)
    return dropout(scores.softmax(dim=-1), p) @ v


def attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, p: float, causal: bool = False
) -> Tensor:
    """`plain_attention`, under the subsequent mask if `causal`, by the fastest route.

    That is torch's fused kernel, except on the CPU for short sentences in training, or
    for few queries: the plain products are faster there.
    """
    queries, keys = q.size(2), k.size(2)
    plain = q.is_cpu and queries <= (128 if q.requires_grad else 16)
    if causal and (plain or queries < keys):  # The kernel's own mask knows of no past.
        mask, causal = subsequent_mask(queries, keys - queries, q.device), False
    if plain:
        return plain_attention(q, k, v, mask, p)
    return scaled_dot_product_attention(q, k, v, mask, p, is_causal=causal)
