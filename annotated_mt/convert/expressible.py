"""Refusing a model whose blocks another runtime lacks, before it is exported."""

from collections.abc import Mapping
from typing import Any

from annotated_mt.config import ModelConfig
from annotated_mt.errors import InputError

AllowedValues = Mapping[str, tuple[Any, ...]]  # For keys of `[model]`, the values a runtime takes.


def refused_settings(shape: ModelConfig, allowed: AllowedValues) -> list[str]:
    """The settings of a model whose values are not `allowed`, each as `model.norm = post`.

    No other runtime has our variants of attention, so those are always refused.
    """
    allowed = {"attention": ("softmax",), **allowed}
    values = shape.model_dump()
    return [f"model.{key} = {values[key]}" for key in allowed if values[key] not in allowed[key]]


def check_expressible(
    shape: ModelConfig, runtime: str, allowed: AllowedValues, remedy: str = ""
) -> None:
    """Raise an error that names each setting of a model whose value is not `allowed` in `runtime`.

    A `remedy` is a sentence that ends the message.
    """
    if refused := refused_settings(shape, allowed):
        message = (
            f"{runtime} can't express {' or '.join(refused)}. This model runs with "
            "`amt translate --engine torch`. docs/variants.md lists what each target takes."
        )
        raise InputError(f"{message} {remedy}" if remedy else message)
