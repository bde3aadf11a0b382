"""What a CUDA graph does, for any device: record a run's operations, and repeat just those."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

WAITS = {
    "_local_scalar_dense",
    "nonzero",
    "masked_select",
    "_unique2",
    "unique_consecutive",
    "equal",
}


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    @classmethod
    def ignore_compile_internals(cls):
        return True

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.overloadpacket.__name__ in WAITS:
            raise RuntimeError(f"{function} would make the host wait")
        result = function(*args, **kwargs or {})
        self.calls.append((function, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        """Each result is written where the recorded one lies."""
        for function, args, kwargs, result in self.calls:
            if not function.is_view and function is not torch.ops.aten._unsafe_view.default:
                new = function(*tree_map_only(torch.Tensor, lambda x: x.data, args), **kwargs)
                for old, value in zip(tree_leaves(result), tree_leaves(new), strict=True):
                    if torch.is_tensor(old) and old.data_ptr() != value.data_ptr():
                        old.data.copy_(value)


class TapeRecorder:
    """In place of `kernels.graphs.Recorder`."""

    def __init__(self):
        self.tapes = []

    def record(self, work, inputs):
        inputs = [each.clone() for each in inputs]
        work(*inputs)
        with Tape() as tape:
            work(*inputs)
        self.tapes.append(tape)

        def replay(*new):
            for place, value in zip(inputs, new, strict=True):
                place.copy_(value)
            tape.replay()

        return replay
