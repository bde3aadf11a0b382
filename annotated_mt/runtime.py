"""Every decision about hardware: the device, the precision, threads and the allocator."""

import ctypes
import math
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray

from annotated_mt.errors import InputError, OutOfMemory
from annotated_mt.events import Report, Warn

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
MOST_WORKERS = 4  # They take turns at the Python between torch's kernels.


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    precision: str = "fp32"
    measured_flops: float = 0.0

    @property
    def dtype(self) -> torch.dtype:
        return DTYPES[self.precision]

    def autocast(self) -> torch.autocast:
        """Run matrix products in our precision, while the weights stay fp32."""
        if self.precision == "fp32":
            return torch.autocast("cpu", enabled=False)
        # Each weight is used once in a pass, and a CUDA graph can't hold autocast's copies.
        return torch.autocast(self.device.type, self.dtype, cache_enabled=False)

    def send(self, array: NDArray[Any]) -> torch.Tensor:
        """A GPU copies from pinned memory by itself, so the host need not wait for it."""
        tensor, on_cuda = torch.from_numpy(array), self.device.type == "cuda"
        return (tensor.pin_memory() if on_cuda else tensor).to(self.device, non_blocking=on_cuda)

    @property
    def backend(self) -> str:
        """What carries gradients between processes."""
        return "nccl" if self.device.type == "cuda" else "gloo"

    @property
    def search_tokens(self) -> int:
        """Source tokens in a batch for greedy search. A wider search takes fewer."""
        return 6144 if self.device.type == "cpu" else 65536

    @property
    def workers(self) -> int:
        return min(torch.get_num_threads(), MOST_WORKERS) if self.device.type == "cpu" else 1

    @contextmanager
    def parallel_map(self, jobs: int) -> Iterator[Callable[..., Iterator[Any]]]:
        """A `map` that gives each job a share of the CPU's cores.

        A decoding step is too small for cores to share well. They do better on a batch each.
        """
        threads, workers = torch.get_num_threads(), min(jobs, self.workers)
        if workers <= 1:
            yield map
            return
        pool = ThreadPoolExecutor(workers, "amt", torch.set_num_threads, (threads // workers,))
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)

    def nominal_flops(self) -> float:
        """Roughly what such hardware sustains in training, for planning a run.

        Unless it has been measured it is a guess, so that one command always plans the same run.
        """
        if self.measured_flops:
            return self.measured_flops
        if self.device.type == "cpu":
            per_core = 100e9 if self.precision == "bf16" and cpu_has_bf16() else 45e9
            return per_core * min(torch.get_num_threads(), 16) ** 0.8 * 2**0.2
        if self.device.type != "cuda":
            return 1e12
        card = torch.cuda.get_device_properties(self.device)
        # Data-centre cards have the minor version 0, except that 12.0 is a consumer's.
        per_unit = {(8, 0): 0.8e12, (9, 0): 1.5e12, (10, 0): 2.5e12}.get((card.major, card.minor))
        per_unit = 0.06e12 if self.precision == "fp32" else per_unit or 0.3e12
        return per_unit * card.multi_processor_count

    def nominal_step_seconds(self, layers: int, replayed: bool) -> float:
        """A GPU finishes a small batch sooner than Python can ask for the next. A graph asks
        about five times as fast. Also a guess."""
        seconds = 0.0 if self.device.type == "cpu" else 0.008 + 0.003 * layers
        return seconds / 5 if replayed else seconds

    def memory(self) -> float:
        """The bytes that a GPU has. We don't plan by a CPU's, since its batches are small."""
        if self.device.type == "cuda":
            return torch.cuda.get_device_properties(self.device).total_memory
        return torch.mps.recommended_max_memory() if self.device.type == "mps" else math.inf

    def __str__(self) -> str:
        if self.device.type == "cuda":
            return f"{self.device} ({torch.cuda.get_device_name(self.device)}), {self.precision}"
        threads = f" ({torch.get_num_threads()} threads)" if self.device.type == "cpu" else ""
        return f"{self.device}{threads}, {self.precision}"


def host_memory() -> float:
    """The bytes that this machine has, or that its container may use. Windows does not say."""
    if not hasattr(os, "sysconf"):
        return math.inf
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def choose_runtime(
    device: str, precision: str, report: Report, *, training: bool, local_rank: int | None = None
) -> Runtime:
    """`local_rank` is our number on this node, if there are several processes."""
    chosen = choose_device(device, report)
    if local_rank is not None and chosen.type != "cpu":
        chosen = own_gpu(device, chosen, local_rank)
    if chosen.type == "cuda":
        # cuDNN's attention plans anew for each shape, and nearly every batch has a new one.
        torch.backends.cuda.enable_cudnn_sdp(False)
    if precision == "auto":
        # On the CPU we translate in fp32: with less, a result would depend on its batch.
        precision = best_precision(chosen) if training or chosen.type != "cpu" else "fp32"
    elif precision not in DTYPES:
        raise InputError(f"There is no precision {precision!r}. Use auto, fp32, bf16 or fp16.")
    elif precision == "bf16" and chosen.type != "mps" and best_precision(chosen) != "bf16":
        report(Warn(f"This {chosen.type} has no bf16 instructions, so bf16 will be slow."))
    keep_freed_memory()
    return Runtime(chosen, precision)


def choose_device(name: str, report: Report) -> torch.device:
    if name == "auto":
        if torch.cuda.is_available():
            return torch.device("cuda", torch.cuda.current_device())
        if gpu := nvidia_gpu():
            report(Warn(f"This machine has an NVIDIA GPU ({gpu}), but {why_no_cuda()}"))
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    if not re.fullmatch(r"(cpu|mps)(:0)?|cuda(:(0|[1-9][0-9]?))?", name):
        raise InputError(f"There is no device {name!r}. Use auto, cpu, cuda, cuda:N or mps.")
    device = torch.device(name)
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("The device mps needs a Mac with Apple silicon. Use --device auto.")
    if device.type == "cuda":
        if not torch.cuda.is_available():
            raise InputError(f"Can't use {name}: {why_no_cuda()} Or use --device cpu.")
        if (device.index or 0) >= (count := torch.cuda.device_count()):
            raise InputError(f"There is no {name}. Use one from cuda:0 to cuda:{count - 1}.")
    return device


def own_gpu(name: str, device: torch.device, local_rank: int) -> torch.device:
    if device.type != "cuda" or ":" in name:
        raise InputError(
            f"Several processes can't share {device}. Use --device cuda or --device cpu, and "
            "choose the GPUs with CUDA_VISIBLE_DEVICES."
        )
    if local_rank >= (count := torch.cuda.device_count()):
        raise InputError(
            f"This node has no GPU for process {local_rank}. Use --nproc-per-node {count}."
        )
    torch.cuda.set_device(local_rank)
    return torch.device("cuda", local_rank)


def why_no_cuda() -> str:
    if torch.version.cuda is None:
        return (
            f"torch {torch.__version__} was built without CUDA. Install a CUDA build, as "
            "pytorch.org/get-started shows."
        )
    return (
        f"torch finds no GPU that works with CUDA {torch.version.cuda}. Check the driver with "
        "nvidia-smi, and CUDA_VISIBLE_DEVICES."
    )


def nvidia_gpu() -> str | None:
    """The name of the first GPU that NVIDIA's driver knows, whatever torch makes of it."""
    if not (program := shutil.which("nvidia-smi")):
        return None
    try:
        listing = subprocess.run([program, "-L"], capture_output=True, text=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(r"GPU \d+: ([^(\n]+)", listing.stdout)
    return found[1].strip() if found else None


def best_precision(device: torch.device) -> str:
    """The fastest precision that the hardware has instructions for. Emulated ones are slower."""
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return "bf16" if major >= 8 else "fp16" if major == 7 else "fp32"
    return "bf16" if device.type == "cpu" and cpu_has_bf16() else "fp32"


def cpu_has_bf16() -> bool:
    return bool(torch.cpu._is_avx512_bf16_supported())


def keep_freed_memory() -> None:
    """Ask glibc to reuse freed memory instead of returning it to the system.

    Each step frees and allocates the same large tensors, and fresh pages cost a fault each.
    """
    if libc := glibc():
        m_trim_threshold, m_mmap_threshold = -1, -3
        libc.mallopt(m_mmap_threshold, 1 << 30)
        libc.mallopt(m_trim_threshold, (1 << 31) - 1)


def release_freed_memory() -> None:
    """When sizes keep changing, freed memory is left in gaps that nothing fits, and adds up."""
    if libc := glibc():
        libc.malloc_trim(0)


def glibc() -> ctypes.CDLL | None:
    is_there = platform.system() == "Linux" and platform.libc_ver()[0] == "glibc"
    return ctypes.CDLL(None) if is_there else None


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has an exception of its own; the CPU and MPS say it in words."""
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        type(error) is RuntimeError
        and bool(re.search("can't allocate memory|not enough memory|out of memory", str(error)))
    )


@contextmanager
def explain_memory_errors(message: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if is_out_of_memory(error):
            raise OutOfMemory(message) from error
        raise


def random_state(device: torch.device) -> torch.Tensor:
    """The state of the generator that dropout draws from on `device`."""
    if device.type == "cpu":
        return torch.get_rng_state()
    return torch.get_device_module(device).get_rng_state(device)


def set_random_state(device: torch.device, state: torch.Tensor) -> None:
    if device.type == "cpu":
        torch.set_rng_state(state)
    else:
        torch.get_device_module(device).set_rng_state(state, device)
