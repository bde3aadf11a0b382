"""The libraries that only exporting needs."""

from importlib import import_module
from typing import Any

from annotated_mt.errors import InputError


def require(library: str) -> Any:
    try:
        return import_module(library)
    except ImportError as error:
        raise InputError(f"This needs {library} ({error}). Run: pip install {library}") from error
