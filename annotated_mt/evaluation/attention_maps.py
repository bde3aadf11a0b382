"""The attention weights of a forward pass, which the fast kinds of attention never form.

Every kind gives a weighted mean of its values. So if the value of position j is the j-th unit
vector, the output is the weights themselves. We run each attention again on such values.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from annotated_mt.model.attention import MultiHeadedAttention, SourceAttention, split_heads
from annotated_mt.model.transformer import Transformer

KINDS = {
    "source": ("decoder", "source_attention"),
    "encoder": ("encoder", "self_attention"),
    "decoder": ("decoder", "self_attention"),
}


@torch.no_grad()
def attention_maps(
    model: Transformer, source: Tensor, mask: Tensor, target: Tensor, kinds: Sequence[str]
) -> dict[str, Tensor]:
    """For each of the `KINDS` asked for: (layers, B, H, queries, keys)."""
    modules = {
        kind: [getattr(layer, KINDS[kind][1]) for layer in getattr(model, KINDS[kind][0]).layers]
        for kind in kinds
    }
    inputs: dict[Any, Any] = {}
    with ExitStack() as hooks:
        for module in (module for group in modules.values() for module in group):
            hooks.enter_context(module.register_forward_pre_hook(inputs.__setitem__))
        model(source, mask, target)
    return {
        kind: torch.stack([weights_of(module, *inputs[module]) for module in group])
        for kind, group in modules.items()
    }


def weights_of(module: MultiHeadedAttention, x: Tensor, *others: Any) -> Tensor:
    keys = (others[0] if isinstance(module, SourceAttention) else x).size(1)
    outputs: list[Tensor] = []
    for first in range(0, keys, module.d_k):  # A value has room for only d_k unit vectors.
        units = torch.eye(keys, keys + module.d_k, device=x.device)[:, first : first + module.d_k]
        values = units.repeat(len(x), 1, module.heads)
        with (
            module.w_v.register_forward_hook(lambda *_, values=values: values),
            module.w_o.register_forward_pre_hook(lambda _, heads: outputs.append(heads[0])),
        ):
            module(x, *others)
    return torch.cat([split_heads(output, module.heads) for output in outputs], dim=-1)[..., :keys]
