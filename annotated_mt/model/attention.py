"""Attention (section 3.2). H is the number of heads, and d_k = D / H the width of each."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from annotated_mt.model.dropout import dropout

SPARE_ROOM = 4  # Positions by which a cache grows ahead of need.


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

    def extend(self, new: "KeysValues") -> "KeysValues":
        """Append in place, so that most steps of a search need not copy what came before."""
        both, length = [], self.length + new.length
        for old, added in zip((self.keys, self.values), new.filled(), strict=True):
            if old.size(2) < length:
                old = nn.functional.pad(old, (0, 0, 0, length + SPARE_ROOM - old.size(2)))
            old.narrow(2, self.length, new.length).copy_(added)
            both.append(old)
        return KeysValues(both[0], both[1], length)


class MultiHeadedAttention(nn.Module):
    """Section 3.2.2. Each head attends in its own subspace, and so can look for its own thing.

    MultiHead(Q, K, V) = Concat(head_1, ..., head_H) W_O
    head_i = Attention(Q W_Q_i, K W_K_i, V W_V_i)
    """

    def __init__(self, d_model: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.dropout = dropout
        self.w_q = nn.Linear(d_model, d_model)
        self.w_k = nn.Linear(d_model, d_model)
        self.w_v = nn.Linear(d_model, d_model)
        self.w_o = nn.Linear(d_model, d_model)

    def forward(self, x: Tensor, seen: KeysValues, mask: Tensor | None) -> Tensor:
        """The positions of x, (B, T, D), attend to what was `seen`. Returns (B, T, D)."""
        # In a beam, a sentence's hypotheses become several queries of its one row of keys.
        queries = self.split_heads(self.w_q(x).view(seen.keys.size(0), -1, x.size(-1)))
        heads = attention(queries, *seen.filled(), mask, self.dropout if self.training else 0.0)
        return self.w_o(heads.transpose(1, 2).reshape(x.shape))

    def keys_values(self, x: Tensor) -> KeysValues:
        return KeysValues(self.split_heads(self.w_k(x)), self.split_heads(self.w_v(x)), x.size(1))

    def split_heads(self, x: Tensor) -> Tensor:
        """(B, T, D) -> (B, H, T, d_k)"""
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2).contiguous()


class SelfAttention(MultiHeadedAttention):
    """Section 3.2.3: queries, keys and values all come from one sentence.

    `past` holds the keys and values of positions before x. They are returned with x's added.
    """

    def forward(  # type: ignore[override]
        self, x: Tensor, mask: Tensor | None, past: KeysValues | None = None
    ) -> tuple[Tensor, KeysValues]:
        seen = self.keys_values(x) if past is None else past.extend(self.keys_values(x))
        return super().forward(x, seen, mask), seen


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


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, p: float) -> Tensor:
    """`plain_attention`, by the fastest route.

    That is torch's fused kernel, except on the CPU in training or with few queries:
    at the lengths of sentences, the plain products are faster there.
    """
    if q.device.type == "cpu" and (q.requires_grad or q.size(2) <= 16):
        return plain_attention(q, k, v, mask, p)
    return scaled_dot_product_attention(q, k, v, attn_mask=mask, dropout_p=p)
