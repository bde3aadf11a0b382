"""Every decision about the hardware that torch runs on: the device, the precision and threads."""

import math
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from numpy.typing import NDArray

from annotated_mt.errors import InputError, OutOfMemory, RunError
from annotated_mt.events import Report, Warn
from annotated_mt.host import check_device_name, keep_freed_memory

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
MOST_WORKERS = 4  # More threads would only wait for each other in the Python between kernels.
OUT_OF_MEMORY = "can't allocate memory|not enough memory|out of memory|_STATUS_ALLOC_FAILED"
T = TypeVar("T")


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    precision: str = "fp32"

    @property
    def dtype(self) -> torch.dtype:
        return DTYPES[self.precision]

    def autocast(self) -> torch.autocast:
        """A context in which matrix products run in our precision, while the weights stay fp32."""
        if self.precision == "fp32":
            return torch.autocast("cpu", enabled=False)
        # Each weight is used once in a pass, and a CUDA graph can't hold autocast's copies.
        return torch.autocast(self.device.type, self.dtype, cache_enabled=False)

    def send(self, array: NDArray[Any]) -> torch.Tensor:
        """The array as a tensor on our device. For CUDA it goes through pinned memory, from which
        the GPU copies by itself, so that the host need not wait."""
        tensor = torch.from_numpy(array)
        if self.device.type == "cuda":
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)

    @property
    def backend(self) -> str:
        """The backend of torch.distributed that carries gradients between processes."""
        return "nccl" if self.device.type == "cuda" else "gloo"

    @property
    def search_tokens(self) -> int:
        """Source tokens in a batch for greedy search. A wider search takes fewer."""
        return 6144 if self.device.type == "cpu" else 65536

    @property
    def workers(self) -> int:
        """How many batches are translated side by side, each in a thread of its own."""
        return min(torch.get_num_threads(), MOST_WORKERS) if self.device.type == "cpu" else 1

    @contextmanager
    def parallel_map(self, jobs: int) -> Iterator[Callable[..., Iterator[Any]]]:
        """Yield a `map` for so many `jobs`, which on a CPU runs them in threads that divide the
        cores among them.

        A decoding step is too small for cores to share well. They do better on a batch each.
        """
        threads = torch.get_num_threads()
        workers = min(jobs, self.workers)
        if workers <= 1:
            yield map
            return
        pool = ThreadPoolExecutor(workers, "amt", torch.set_num_threads, (threads // workers,))
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)

    def synchronize(self) -> None:
        """Wait until the device has done all that it was asked to, as a timing must."""
        if self.device.type != "cpu":
            torch.get_device_module(self.device).synchronize()

    def memory(self) -> float:
        """The bytes that a GPU has, which limit its batches. For a CPU it is infinite, since a
        CPU's batches are small anyway."""
        if self.device.type == "cuda":
            return torch.cuda.get_device_properties(self.device).total_memory
        return torch.mps.recommended_max_memory() if self.device.type == "mps" else math.inf

    def __str__(self) -> str:
        if self.device.type == "cuda":
            return f"{self.device} ({torch.cuda.get_device_name(self.device)}), {self.precision}"
        threads = f" ({torch.get_num_threads()} threads)" if self.device.type == "cpu" else ""
        return f"{self.device}{threads}, {self.precision}"


def choose_runtime(
    device: str, precision: str, report: Report, *, training: bool, local_rank: int | None = None
) -> Runtime:
    """The runtime for a `--device` and a `--precision`, either of which may be "auto".

    Refuses what this machine lacks, warns of what will be slow, and tunes cuDNN and the memory
    allocator for the whole process. `local_rank` is our number on this node, if there are several
    processes.
    """
    chosen = choose_device(device, report)
    if local_rank is not None and chosen.type != "cpu":
        chosen = gpu_of_process(device, chosen, local_rank)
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
    """The device that `--device` names, or an error if it can't be used. `auto` takes the fastest
    one that works, and warns if it has to pass over a GPU."""
    if name == "auto":
        if torch.cuda.is_available():
            device = torch.device("cuda", torch.cuda.current_device())
            if problem := missing_kernels(device):
                report(Warn(f"{problem} Using the CPU."))
                return torch.device("cpu")
            return device
        if gpu := nvidia_gpu():
            report(Warn(f"This machine has an NVIDIA GPU ({gpu}), but {why_no_cuda()}"))
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    check_device_name(name)
    device = torch.device(name)
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("The device mps needs a Mac with Apple silicon. Use --device auto.")
    if device.type == "cuda":
        if not torch.cuda.is_available():
            raise InputError(f"Can't use {name}: {why_no_cuda()} Or use --device cpu.")
        count = torch.cuda.device_count()
        if (device.index or 0) >= count:
            raise InputError(f"There is no {name}. Use one from cuda:0 to cuda:{count - 1}.")
        if problem := missing_kernels(device):
            raise InputError(f"{problem} Or use --device cpu.")
    return device


def missing_kernels(device: torch.device) -> str | None:
    """Why this build of torch can't run on the card, if it can't.

    torch calls such a card available, and fails at its first operation. Machine code (sm_86) runs
    on cards of its own major version, from its minor version on. Code that the driver compiles
    (compute_86) runs on all later cards too.
    """
    card = torch.cuda.get_device_capability(device)
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    if not builds or any(
        (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
        for kind, major, minor in builds
    ):
        return None
    versions = ", ".join(dict.fromkeys(f"{major}.{minor}" for _, major, minor in builds))
    return (
        f"The GPU {device} has compute capability {card[0]}.{card[1]}, but torch "
        f"{torch.__version__} has kernels only for {versions}. Install a build of torch for this "
        "card, from pytorch.org/get-started."
    )


def gpu_of_process(name: str, device: torch.device, local_rank: int) -> torch.device:
    """The GPU for process `local_rank` of this node, which also becomes torch's current one.

    `name` is the user's `--device`, and `device` is what it gave. Each process needs a CUDA GPU of
    its own, so we refuse a name such as `cuda:0`, and more processes than GPUs.
    """
    if device.type != "cuda" or ":" in name:
        raise InputError(
            f"Several processes can't share {device}. Use --device cuda or --device cpu, and "
            "choose the GPUs with CUDA_VISIBLE_DEVICES."
        )
    count = torch.cuda.device_count()
    if local_rank >= count:
        raise InputError(
            f"This node has no GPU for process {local_rank}. Use --nproc-per-node {count}."
        )
    torch.cuda.set_device(local_rank)
    return torch.device("cuda", local_rank)


def why_no_cuda() -> str:
    """The likely reason why torch sees no GPU, and its remedy."""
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
    match = re.search(r"GPU \d+: ([^(\n]+)", listing.stdout)
    return match[1].strip() if match else None


def best_precision(device: torch.device) -> str:
    """The fastest precision that the hardware has instructions for. Emulated ones are slower."""
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        if major >= 8:
            return "bf16"
        return "fp16" if major == 7 else "fp32"
    return "bf16" if device.type == "cpu" and cpu_has_bf16() else "fp32"


def cpu_has_bf16() -> bool:
    return bool(torch.cpu._is_avx512_bf16_supported())


def is_out_of_memory(error: BaseException) -> bool:
    """Whether the error is a library's way of saying that memory has run out.

    Only CUDA's allocator has an exception of its own. The CPU, MPS, CUDA's driver and cuBLAS
    say it in words. An error that we have explained already does not count.
    """
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    is_from_torch = isinstance(error, RuntimeError) and not isinstance(error, RunError)
    return is_from_torch and bool(re.search(OUT_OF_MEMORY, str(error)))


@contextmanager
def explain_memory_errors(message: str) -> Iterator[None]:
    """Turn any library's way of running out of memory into our error, with this message."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if is_out_of_memory(error):
            raise OutOfMemory(message) from error
        raise


@dataclass
class BatchLimit:
    """The most padded tokens that fit in memory at once, as far as failures have shown."""

    tokens: float = math.inf

    def run(self, work: Callable[[float], T], largest: int, longest_row: int, failure: str) -> T:
        """Return `work(limit)`. Each time that it runs out of memory, halve the limit and try
        again.

        `work` must split its batches into parts of at most `limit` tokens, or else of one row.
        `largest` and `longest_row` are the padded tokens of its largest batch and row. Once single
        rows fail, we raise `OutOfMemory` with the message `failure`. Later calls keep the limit.
        """
        while True:
            tried = min(self.tokens, largest)
            try:
                return work(self.tokens)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            # By now the exception is gone, and with it the tensors that its traceback held.
            if tried <= longest_row:
                raise OutOfMemory(failure)
            self.tokens = min(self.tokens, tried // 2)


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
