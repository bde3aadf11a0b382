"""Libraries that only some features need, and that a user may not have installed."""

from importlib import import_module
from typing import Any

from annotated_mt.errors import InputError


def require(module: str, package: str = "") -> Any:
    """Import an optional module, or raise an error that says how to install it.

    `package` is the name to give to pip, if that is not the module's name.
    """
    package = package or module
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f"This needs {package} ({error}). Run: pip install {package}") from error
