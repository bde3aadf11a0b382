"""Keeping parts of a model as they are."""

from collections import defaultdict
from collections.abc import Sequence

from torch import nn

from annotated_mt.errors import InputError

ALIASES = {"embeddings": ["embed.pieces", "generator"]}


def freeze(model: nn.Module, parts: Sequence[str]) -> int:
    """Stop training each weight that has one of `parts` in its name, and return how many parameters
    that freezes. Refuses a part that matches no weight, and parts that leave nothing to train.

    A tied matrix has several names, and is frozen only if all of them are.
    """
    names: dict[nn.Parameter, list[str]] = defaultdict(list)
    for name, parameter in model.named_parameters(remove_duplicate=False):
        names[parameter].append(f".{name}.")

    def matches(name: str, parts: Sequence[str]) -> bool:
        return any(f".{word}." in name for part in parts for word in ALIASES.get(part, [part]))

    frozen = [p for p in names if all(matches(name, parts) for name in names[p])]
    for part in parts:
        if not any(matches(name, [part]) for p in frozen for name in names[p]):
            raise InputError(
                f"training.freeze names {part!r}, but no weights belong to such a part alone. Use "
                "embeddings, encoder, decoder, self_attention, source_attention, feed_forward, "
                "norm, or a layer such as encoder.layers.0."
            )
    if len(frozen) == len(names):
        raise InputError("training.freeze leaves nothing to train. Take a part out of it.")
    for parameter in frozen:
        parameter.requires_grad_(False)
    return sum(parameter.numel() for parameter in frozen)


def freeze_rows(weight: nn.Parameter, but: Sequence[int]) -> None:
    """Stop training all rows of `weight` but those listed, by zeroing the others' gradients. Adam
    leaves a value alone for as long as its gradient has always been zero."""
    mask = weight.new_zeros(len(weight), 1)
    mask[list(but)] = 1
    weight.register_hook(lambda gradient: gradient * mask)
