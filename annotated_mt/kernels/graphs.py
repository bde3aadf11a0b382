"""CUDA graphs. Asking for a step's kernels one by one takes Python longer than they take a GPU.
A graph records the requests once, and then makes them all with one call."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

WARM_UP_RUNS = 2  # Libraries choose their kernels and take their workspaces in the first ones.


class Recorder:
    """Its graphs share their working memory, so each must leave its results outside it."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.stream = device, torch.cuda.Stream(device)
        self.pool = torch.cuda.graph_pool_handle()

    def record(self, work: Callable[..., Any], inputs: Sequence[Tensor]) -> Callable[..., None]:
        """`work`, for inputs of these shapes. Recording runs it a few times, with its effects."""
        inputs, graph = [each.clone() for each in inputs], torch.cuda.CUDAGraph()
        ours = torch.cuda.current_stream(self.device)
        self.stream.wait_stream(ours)
        try:
            with torch.cuda.stream(self.stream):
                for _ in range(WARM_UP_RUNS):
                    work(*inputs)
                torch.cuda.synchronize(self.device)
                torch.cuda.empty_cache()
                self.capture(graph, lambda: work(*inputs))
        finally:
            ours.wait_stream(self.stream)

        def replay(*new: Tensor) -> None:
            for place, value in zip(inputs, new, strict=True):
                place.copy_(value, non_blocking=True)
            with torch.cuda.device(self.device):
                graph.replay()

        return replay

    def capture(self, graph: torch.cuda.CUDAGraph, work: Callable[[], Any]) -> None:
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
    return device.type == "cuda"
