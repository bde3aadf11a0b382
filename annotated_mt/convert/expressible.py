"""Refusing a model that a target can't express."""

from typing import Any

from annotated_mt.config import ModelConfig
from annotated_mt.errors import InputError


def check_expressible(shape: ModelConfig, target: str, **allowed: tuple[Any, ...]) -> None:
    """Refuse each key of `[model]` whose value is not among those `allowed` for it."""
    rules = {"attention": ("softmax",)} | allowed
    values = shape.model_dump()
    if refused := [
        f"model.{key} = {values[key]}" for key in rules if values[key] not in rules[key]
    ]:
        raise InputError(
            f"{target} can't express {' or '.join(refused)}. This model runs with "
            "`amt translate --engine torch`. docs/variants.md lists what each target takes."
        )
