"""How the plain code hands over to a faster function that gives the same result.

`AMT_PLAIN=1` in the environment turns every twin off, so that an edited equation is what runs.
"""

import os
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
ENABLED = os.environ.get("AMT_PLAIN", "") in ("", "0")


def fast_twin(twin: Callable[..., Any]) -> Callable[[Function], Function]:
    """Try `twin` first, with the same arguments. It returns None where it would be no faster.

    The plain function stays at hand as `function.__wrapped__`, and tests hold the two equal.
    """

    def decorate(plain: Function) -> Function:
        @wraps(plain)
        def either(*arguments: Any, **keywords: Any) -> Any:
            result = twin(*arguments, **keywords) if ENABLED else None
            return plain(*arguments, **keywords) if result is None else result

        return cast(Function, either)

    return decorate
