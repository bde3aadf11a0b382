import pytest
import torch

from annotated_mt import InputError, runtime
from annotated_mt.runtime import choose_runtime
from tests.support import Events


@pytest.fixture
def machine(monkeypatch):
    def machine(gpu=None, mps=False, cpu_bf16=False, driver=None):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu is not None)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: int(gpu is not None))
        monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: gpu)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
        monkeypatch.setattr(runtime, "cpu_has_bf16", lambda: cpu_bf16)
        monkeypatch.setattr(runtime.shutil, "which", lambda _: driver)

    return machine


@pytest.mark.parametrize(
    ("hardware", "device", "training", "translating"),
    [
        ({"gpu": (9, 0), "mps": True}, "cuda", "bf16", "bf16"),
        ({"gpu": (7, 5)}, "cuda", "fp16", "fp16"),
        ({"gpu": (6, 1)}, "cuda", "fp32", "fp32"),
        ({"mps": True}, "mps", "fp32", "fp32"),
        ({"cpu_bf16": True}, "cpu", "bf16", "fp32"),
        ({}, "cpu", "fp32", "fp32"),
    ],
)
def test_device_and_precision_follow_the_hardware(machine, hardware, device, training, translating):
    machine(**hardware)
    events = Events()
    for is_training, precision in ((True, training), (False, translating)):
        chosen = choose_runtime("auto", "auto", events, training=is_training)
        assert (chosen.device.type, chosen.precision) == (device, precision)
    assert not events.warnings


def test_a_gpu_that_torch_can_not_use_gets_a_warning(machine, tmp_path):
    program, events = tmp_path / "nvidia-smi", Events()
    program.write_text("#!/bin/sh\necho 'GPU 0: NVIDIA T4 (UUID: GPU-1)'\n")
    program.chmod(0o755)
    machine(driver=str(program))
    assert choose_runtime("auto", "auto", events, training=True).device.type == "cpu"
    assert "an NVIDIA GPU (NVIDIA T4)" in events.warnings


@pytest.mark.parametrize(
    ("gpu", "name"), [(None, "cuda"), ((8, 0), "cuda:1"), (None, "mps"), (None, "tpu")]
)
def test_an_absent_device_is_refused(machine, gpu, name):
    machine(gpu=gpu)
    with pytest.raises(InputError, match=name):
        choose_runtime(name, "auto", Events(), training=True)
