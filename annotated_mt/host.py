"""The machine's cores and memory, as far as they can be known and tuned without torch."""

import ctypes
import gc
import math
import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from annotated_mt.errors import InputError


def check_device_name(name: str) -> None:
    """Refuse a `--device` that no machine has."""
    if not re.fullmatch(r"auto|(cpu|mps)(:0)?|cuda(:(0|[1-9][0-9]?))?", name):
        raise InputError(f"There is no device {name!r}. Use auto, cpu, cuda, cuda:N or mps.")


def usable_cores() -> int:
    """How many threads to compute in: `OMP_NUM_THREADS`, or else one for each CPU that we have."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def host_memory() -> float:
    """The bytes of memory that this machine has, or that its container may use. It is infinite on
    Windows, which does not say."""
    if not hasattr(os, "sysconf"):
        return math.inf
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def keep_freed_memory() -> None:
    """Ask glibc to reuse freed memory instead of returning it to the system.

    Each step frees and allocates the same large tensors, and fresh pages cost a fault each.
    """
    if libc := glibc():
        m_trim_threshold, m_mmap_threshold = -1, -3
        libc.mallopt(m_mmap_threshold, 1 << 30)
        libc.mallopt(m_trim_threshold, (1 << 31) - 1)


def release_freed_memory() -> None:
    """Return freed memory to the system. When tensors keep changing in size, what glibc holds
    back lies in gaps that nothing fits, and adds up."""
    if libc := glibc():
        libc.malloc_trim(0)


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """Pause Python's collector of reference cycles, for work that makes many objects and no cycles.

    The collector would go through all of them, and through a model's lexicon, again and again. That
    took a fifth of the time of greedy search. Objects are still freed when their last use ends.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def glibc() -> ctypes.CDLL | None:
    """The C library, if it is GNU's, whose allocator we can tune."""
    is_there = platform.system() == "Linux" and platform.libc_ver()[0] == "glibc"
    return ctypes.CDLL(None) if is_there else None
