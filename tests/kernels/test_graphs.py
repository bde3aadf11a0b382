"""`Recorder` against a mock of `torch.cuda` that has the real one's signatures."""

from unittest.mock import MagicMock, create_autospec

import pytest
import torch

from annotated_mt.kernels.graphs import WARM_UP_RUNS, Recorder


@pytest.fixture
def cuda(monkeypatch):
    mock = MagicMock()
    for name in ("CUDAGraph", "stream", "current_stream", "synchronize", "graph_pool_handle"):
        setattr(mock, name, create_autospec(getattr(torch.cuda, name)))
    mock.stream.return_value, mock.default_generators = (
        MagicMock(),
        [create_autospec(torch.Generator())],
    )
    monkeypatch.setattr(torch, "cuda", mock)
    return mock


def test_a_replay_fills_the_recorded_inputs_and_runs_no_python(cuda):
    seen = []
    replay = Recorder(torch.device("cuda:0")).record(seen.append, [torch.zeros(2)])
    replay(torch.ones(2))
    assert len(seen) == WARM_UP_RUNS + 1
    assert seen[-1].tolist() == [1, 1]
    calls = [name for name, *_ in cuda.CUDAGraph.return_value.method_calls]
    assert calls == ["capture_begin", "capture_end", "replay"]


def test_a_failed_capture_is_ended_and_frees_the_generator(cuda):
    graph, [generator] = cuda.CUDAGraph.return_value, cuda.default_generators
    graph.capture_end.side_effect = RuntimeError("a later error")
    work = MagicMock(side_effect=[None] * WARM_UP_RUNS + [RuntimeError("the first error")])
    with pytest.raises(RuntimeError, match="the first error"):
        Recorder(torch.device("cuda:0")).record(work, [])
    graph.capture_end.assert_called_once()
    generator.graphsafe_set_state.assert_called_once_with(generator.clone_state.return_value)
