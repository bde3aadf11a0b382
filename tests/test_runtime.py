import pytest
import torch

from annotated_mt import InputError, runtime
from annotated_mt.errors import OutOfMemory
from annotated_mt.runtime import BatchLimit, choose_runtime, is_out_of_memory
from tests.support import Events


@pytest.fixture
def machine(monkeypatch):
    def machine(gpu=None, mps=False, cpu_bf16=False, driver=None, builds=()):
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: list(builds))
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


BUILDS = ("sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "compute_120")


@pytest.mark.parametrize("card", [(7, 5), (8, 9), (9, 0), (10, 3), (13, 0)])
def test_a_card_runs_kernels_for_an_earlier_one_of_its_family_or_compiles_them(machine, card):
    machine(gpu=card, builds=BUILDS)
    assert choose_runtime("auto", "auto", Events(), training=True).device.type == "cuda"


@pytest.mark.parametrize("card", [(6, 1), (7, 0), (11, 0)])
def test_a_card_with_no_kernels_gives_way_to_the_cpu_or_is_refused(machine, card):
    machine(gpu=card, builds=BUILDS)
    events, version = Events(), f"{card[0]}.{card[1]}"
    assert choose_runtime("auto", "auto", events, training=True).device.type == "cpu"
    assert version in events.warnings
    with pytest.raises(InputError, match=f"{version}.*--device cpu"):
        choose_runtime("cuda", "auto", events, training=True)


def test_every_librarys_way_to_run_out_of_memory_is_recognised():
    assert is_out_of_memory(torch.AcceleratorError("CUDA error: out of memory"))
    assert is_out_of_memory(RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling"))
    assert is_out_of_memory(RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"))
    assert not is_out_of_memory(torch.AcceleratorError("CUDA error: an illegal memory access"))
    assert not is_out_of_memory(OutOfMemory("We ran out of memory, and have explained it."))


def test_the_limit_is_halved_until_the_work_fits_or_single_rows_fail():
    def work(limit):
        if min(limit, 1000) > room:
            raise MemoryError
        return limit

    limit, room = BatchLimit(), 300
    assert limit.run(work, 1000, 50, "") == limit.tokens == 250
    room = 10
    with pytest.raises(OutOfMemory, match="no room"):
        limit.run(work, 1000, 50, "no room")
    assert limit.tokens == 31
