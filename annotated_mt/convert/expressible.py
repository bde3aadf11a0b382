"""Refusing a model whose blocks another runtime lacks, before it is exported."""

from typing import Any

from annotated_mt.config import ModelConfig
from annotated_mt.errors import InputError


def check_expressible(shape: ModelConfig, runtime: str, **allowed: tuple[Any, ...]) -> None:
    """Refuse a model if a key of its `[model]` has a value that is not `allowed` for that key.

    No other runtime has our variants of attention, so those are always refused.
    """
    allowed = {"attention": ("softmax",)} | allowed
    values = shape.model_dump()
    refused = [f"model.{key} = {values[key]}" for key in allowed if values[key] not in allowed[key]]
    if refused:
        raise InputError(
            f"{runtime} can't express {' or '.join(refused)}. This model runs with "
            "`amt translate --engine torch`. docs/variants.md lists what each target takes."
        )
