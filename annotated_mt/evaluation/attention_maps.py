"""The attention weights of a forward pass, for looking at where a model attends."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from annotated_mt.model.attention import MultiHeadedAttention, SourceAttention, split_heads
from annotated_mt.model.transformer import Transformer

# The three kinds of attention in a model, each with its stack and its name in that stack's layers.
ATTENTION_KINDS = {
    "source": ("decoder", "source_attention"),
    "encoder": ("encoder", "self_attention"),
    "decoder": ("decoder", "self_attention"),
}


@torch.no_grad()
def attention_maps(
    model: Transformer, source: Tensor, mask: Tensor, target: Tensor, kinds: Sequence[str]
) -> dict[str, Tensor]:
    """The (layers, B, H, queries, keys) attention weights of a forward pass, by kind.

    The `kinds` are among "encoder" and "decoder", for self-attention, and "source". The pass
    records what each attention module is given, and then each module's weights are worked out from
    that.
    """
    modules_by_kind = {}
    for kind in kinds:
        stack, name = ATTENTION_KINDS[kind]
        modules_by_kind[kind] = [getattr(layer, name) for layer in getattr(model, stack).layers]
    arguments: dict[Any, Any] = {}

    def record_arguments(module: Any, module_arguments: Any) -> None:
        arguments[module] = module_arguments

    with ExitStack() as hooks:
        for modules in modules_by_kind.values():
            for module in modules:
                hooks.enter_context(module.register_forward_pre_hook(record_arguments))
        model(source, mask, target)
    return {
        kind: torch.stack([attention_weights(module, *arguments[module]) for module in modules])
        for kind, modules in modules_by_kind.items()
    }


def attention_weights(module: MultiHeadedAttention, x: Tensor, *other_arguments: Any) -> Tensor:
    """The (B, H, queries, keys) weights that an attention module uses on these arguments.

    Fused kernels and variants such as linear attention never form the weights. But every kind of
    attention gives a weighted mean of its values. So if the value of position j is the j-th unit
    vector, each head's output is the weights themselves. Hooks put such values in place of the
    real ones, and take the heads' outputs before W_O mixes them.
    """
    attended = other_arguments[0] if isinstance(module, SourceAttention) else x
    key_count = attended.size(1)
    identity = torch.eye(key_count, key_count + module.d_k, device=x.device)
    outputs: list[Tensor] = []
    # A head's value has only d_k numbers, so each pass gives the weights of d_k keys.
    for first_key in range(0, key_count, module.d_k):
        values = identity[:, first_key : first_key + module.d_k].repeat(len(x), 1, module.heads)
        with (
            module.w_v.register_forward_hook(lambda *_, values=values: values),
            module.w_o.register_forward_pre_hook(lambda _, inputs: outputs.append(inputs[0])),
        ):
            module(x, *other_arguments)
    weights = torch.cat([split_heads(output, module.heads) for output in outputs], dim=-1)
    return weights[..., :key_count]  # The last pass may reach past the last key.
