import os
import threading

import pytest
import torch

from annotated_mt.kernels import cores


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="only Linux says who waits")
def test_extra_threads_are_held_just_while_the_cores_are_contended(monkeypatch):
    clock, waits = iter(range(9)), iter([0, 0.01, 0.5, 1.0, 0.3, 0.31])
    assert cores.seconds_waited() >= 0
    monkeypatch.setattr(cores, "monotonic", lambda: next(clock))
    monkeypatch.setattr(cores, "seconds_waited", lambda: next(waits))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    sharing, before, held = cores.CoreSharing(), set(threading.enumerate()), []
    for _ in range(5):
        sharing.adapt()
        for thread in set(threading.enumerate()) - before if not sharing.release else ():
            thread.join(30)
        held.append(len(set(threading.enumerate()) - before))
    assert held == [0, *[len(os.sched_getaffinity(0))] * 3, 0]
