"""How the plain code hands its work to a faster function, its twin.

The plain function is the truth. Before a twin first stands in for it, both run on a few small
examples. If the results differ, as they do once someone edits the plain function, the twin steps
aside. `AMT_PLAIN=1` in the environment turns every twin off, for an edit that the examples can't
show, such as a breakpoint.
"""

import inspect
import os
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn

Function = TypeVar("Function", bound=Callable[..., Any])
Arguments = tuple[Any, ...]
ENABLED = os.environ.get("AMT_PLAIN", "") in ("", "0")
TOLERANCE = 1e-7  # The examples are in double precision, so that even a small edit shows.


class TwinSteppedAside(UserWarning):
    """A plain function no longer gives what its twin gives, and so runs itself."""


def example_tensor(*shape: int, seed: int) -> Tensor:
    """Random values on which to check a twin, in double precision and with gradients. They are the
    same for each `seed`, and leave torch's own generator alone."""
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, dtype=torch.float64, generator=generator).requires_grad_()


def outputs_and_gradients(function: Callable[..., Any], arguments: Arguments) -> list[Tensor]:
    """Call `function`, and return its outputs and then their gradients by its tensor arguments and
    its modules' weights. A fast function must match its plain one in all of these."""
    result = function(*arguments)
    outputs = [result] if isinstance(result, Tensor) else list(result)
    inputs = [x for x in arguments if isinstance(x, Tensor) and x.requires_grad]
    for module in (x for x in arguments if isinstance(x, nn.Module)):
        inputs.extend(module.parameters())
    # Random weights keep the errors of different outputs from cancelling in the sum.
    weighted = [(x * example_tensor(*x.shape, seed=n)).sum() for n, x in enumerate(outputs)]
    return [*outputs, *torch.autograd.grad(torch.stack(weighted).sum(), inputs)]


@dataclass(frozen=True)
class Twin:
    """A faster function that may stand in for a plain one, and what is needed to check it."""

    function: Callable[..., Any]  # It takes the same arguments as the plain function.
    is_faster: Callable[..., bool]  # Given those arguments, whether the twin is worth using.
    examples: Callable[[], Iterable[Arguments]]  # Each call makes them afresh.
    # It runs either function on an example, and returns the tensors that must agree.
    observe: Callable[[Callable[..., Any], Arguments], list[Tensor]] = outputs_and_gradients


class TwinCheck:
    """Whether a twin agrees with its plain function. It is found out once, when first asked."""

    def __init__(self, plain: Callable[..., Any], twin: Twin) -> None:
        self.plain, self.twin = plain, twin
        self.verdict: bool | None = None

    def passes(self) -> bool:
        """Whether the fast twin gives what its plain function gives.

        The first call compares them, and warns if they differ. Code that is being compiled can't do
        that, so there a twin that has not been checked yet does not pass.
        """
        if self.verdict is None and not torch.compiler.is_compiling():
            # A new thread has none of the caller's modes, such as autocast or inference mode.
            with ThreadPoolExecutor(1, "amt-twins") as thread:
                self.verdict = thread.submit(self.compare).result()
            if not self.verdict:
                note = f"{self.plain.__name__} differs from its fast twin, so it runs as written."
                warnings.warn(note, TwinSteppedAside, stacklevel=2)
        return bool(self.verdict)

    def compare(self) -> bool:
        """Whether the plain function and its fast twin take as many arguments, and agree on all the
        twin's examples. An error in either counts as a difference."""

        def parameter_count(function: Callable[..., Any]) -> int:
            return len(inspect.signature(function).parameters)

        def results(function: Callable[..., Any]) -> list[Tensor]:
            examples = self.twin.examples()
            return [x for example in examples for x in self.twin.observe(function, example)]

        if parameter_count(self.plain) != parameter_count(self.twin.function):
            return False
        try:
            plain, fast = results(self.plain), results(self.twin.function)
            return all(
                a.shape == b.shape and torch.allclose(a, b, TOLERANCE, TOLERANCE)
                for a, b in zip(plain, fast, strict=True)
            )
        except Exception:  # An edited function may raise anything, or suit only real inputs.
            return False


CHECKS: list[TwinCheck] = []


def check_twins() -> None:
    """Compare each fast twin with its plain function now, and warn of any that differs. Call this
    before `torch.compile`, since code that is being compiled can't run the comparison."""
    if ENABLED:
        for check in CHECKS:
            check.passes()


def fast_twin(twin: Twin) -> Callable[[Function], Function]:
    """Let `twin` do the decorated function's work, where it is faster and gives the same result.

    The plain function stays at hand as `function.__wrapped__`.
    """

    def decorate(plain: Function) -> Function:
        check = TwinCheck(plain, twin)
        CHECKS.append(check)

        @wraps(plain)
        def plain_or_twin(*arguments: Any, **keywords: Any) -> Any:
            if ENABLED and twin.is_faster(*arguments, **keywords) and check.passes():
                return twin.function(*arguments, **keywords)
            return plain(*arguments, **keywords)

        return cast(Function, plain_or_twin)

    return decorate
