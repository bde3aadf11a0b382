"""Named tensors on disk. The format is safetensors, so loading never runs code."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from annotated_mt.errors import DamagedFile, InputError
from annotated_mt.files import write_bytes


def write_tensors(path: Path, tensors: Mapping[str, Tensor], facts: Mapping[str, Any]) -> None:
    """Write tensors, with some `facts` as JSON in the file's header, and a checksum of both."""
    on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    # One key only: safetensors writes several in a random order, and equal runs would differ.
    header = json.dumps({"facts": facts, "crc32": checksum(on_cpu, facts)})
    write_bytes(path, safetensors.torch.save(on_cpu, {"amt": header}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and the header's facts that `write_tensors` wrote. Raises `DamagedFile` if the
    file is missing or fails its checksum. A file that another tool wrote has no facts."""
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            names = file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
            metadata = file.metadata() or {}
        if "amt" not in metadata:  # Someone has edited the weights with their own tools.
            return tensors, {}
        header = json.loads(metadata["amt"])
        if header["crc32"] != checksum(tensors, header["facts"]):
            raise ValueError("its checksum does not match")
    except (safetensors.SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
        raise DamagedFile(f"{path} is missing or damaged ({error}).") from error
    return tensors, header["facts"]


def checksum(tensors: Mapping[str, Tensor], facts: Mapping[str, Any]) -> int:
    """A CRC-32 of the tensors' names and bytes and of the facts, by which damage is noticed."""
    crc = zlib.crc32(json.dumps([facts, sorted(tensors)]).encode())
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, crc)
    return crc


def weights_of(model: nn.Module) -> dict[str, Tensor]:
    """The model's parameters and buffers. A tied matrix appears once, under its first name."""
    tensors = [*model.named_parameters(), *model.named_buffers()]
    return {name: tensor.detach() for name, tensor in tensors}


def load_weights(model: nn.Module, tensors: Mapping[str, Tensor], path: Path) -> None:
    """Copy `tensors` into the model, or raise if any name or shape does not match. `path` is the
    file that they came from, for the message."""
    weights = weights_of(model)
    for name in sorted({*weights, *tensors}):
        if name not in weights or name not in tensors or weights[name].shape != tensors[name].shape:
            raise InputError(
                f"{path} does not fit the settings and the tokeniser beside it: they disagree on "
                f"{name}. Restore the whole folder from one run."
            )
    for name, weight in weights.items():
        weight.copy_(tensors[name])


class WithoutRandomWeights(TorchFunctionMode):
    """Inside this mode, torch's functions that fill a weight with random values do nothing."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        """Run each torch function as usual, except that one which would fill a tensor with random
        values returns it untouched. torch calls this for every operation inside the mode."""
        if function.__name__ in ("uniform_", "normal_", "kaiming_uniform_"):
            return args[0] if args else kwargs["tensor"]
        return function(*args, **kwargs or {})
