"""Train, run and score Transformer translation models.

The names in `__all__` are the public Python API. Everything else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from annotated_mt.errors import InputError, Interrupted, RunError

if TYPE_CHECKING:
    from annotated_mt.evaluation.evaluate import evaluate
    from annotated_mt.run.train import train
    from annotated_mt.translation.translator import Translator

__all__ = ["InputError", "Interrupted", "RunError", "Translator", "evaluate", "train"]

# Imported on first use, because torch takes seconds to load and `amt --help` needs none of it.
_HOMES = {
    "Translator": "translation.translator",
    "evaluate": "evaluation.evaluate",
    "train": "run.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
