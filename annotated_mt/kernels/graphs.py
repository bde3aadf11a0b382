"""CUDA graphs. Asking for a step's kernels one by one takes Python longer than they take a GPU.
A graph records the requests once, and then makes them all with one call."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

WARM_UP_RUNS = 2  # Libraries choose their kernels and take their workspaces in the first ones.


class Recorder:
    """Records functions as CUDA graphs. The graphs share their working memory, so each must write
    its results into tensors that exist already."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.stream = torch.cuda.Stream(device)  # The default stream can't be recorded.
        self.pool = torch.cuda.graph_pool_handle()

    def record(self, work: Callable[..., Any], inputs: Sequence[Tensor]) -> Callable[..., None]:
        """Record `work(*inputs)` as a CUDA graph, and return a function that replays it on new
        inputs of the same shapes. Recording runs `work` a few times, with all its side effects."""
        inputs = [tensor.clone() for tensor in inputs]  # The graph always reads these very tensors.
        graph = torch.cuda.CUDAGraph()
        callers_stream = torch.cuda.current_stream(self.device)
        self.stream.wait_stream(callers_stream)
        try:
            with torch.cuda.stream(self.stream):
                for _ in range(WARM_UP_RUNS):
                    work(*inputs)
                torch.cuda.synchronize(self.device)
                torch.cuda.empty_cache()
                self.capture(graph, lambda: work(*inputs))
        finally:
            callers_stream.wait_stream(self.stream)

        def replay(*new_inputs: Tensor) -> None:
            for recorded_input, new_input in zip(inputs, new_inputs, strict=True):
                recorded_input.copy_(new_input, non_blocking=True)
            with torch.cuda.device(self.device):
                graph.replay()

        return replay

    def capture(self, graph: torch.cuda.CUDAGraph, work: Callable[[], Any]) -> None:
        """Record into `graph` the kernels that `work` asks for. If that fails, end the capture and
        restore the random generator before raising, so that training can go on without graphs."""
        generator = torch.cuda.default_generators[self.device.index or 0]
        before = generator.clone_state()
        try:  # Other threads, such as NCCL's watchdog, may go on using CUDA.
            graph.capture_begin(self.pool, capture_error_mode="thread_local")
            work()
            graph.capture_end()
        except BaseException:
            with suppress(RuntimeError):
                graph.capture_end()
            # A capture that failed leaves the generator unusable outside a graph.
            generator.graphsafe_set_state(before)
            raise


def can_record(device: torch.device) -> bool:
    """Whether work on this device can be recorded as a CUDA graph."""
    return device.type == "cuda"
