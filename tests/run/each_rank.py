"""What each process of `test_distributed.py` runs: every case, with its fault put in."""

import json
import os
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import torch
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook

from annotated_mt import InputError, Interrupted, train
from annotated_mt.events import silent
from annotated_mt.run import one_model
from annotated_mt.run.validation import Validator
from annotated_mt.training import fast_step
from annotated_mt.training.updater import Updater
from tests.replaying import TapeRecorder

folder, rank = Path(sys.argv[1]), int(os.environ["RANK"])
make, validate, outcomes = Updater.__init__, Validator.validate, {}


def watched(updater, *arguments):
    make(updater, *arguments)
    updaters.append(updater)
    if "replayed" in name:
        return

    def count(group, bucket):
        outcome["exchanges"] += bucket.is_last()
        return allreduce_hook(group, bucket)

    def fault(_module, _inputs, output):
        if name == "tight" and output.shape[:2].numel() > 300:
            torch.empty(1 << 60, dtype=torch.uint8)
        if name == "stopped" and outcome["exchanges"] == 2 and not outcome["interrupted"]:
            signal.raise_signal(signal.SIGTERM)
        if name == "slow":
            time.sleep(0.05)
        return output * torch.nan if name == "poisoned" and outcome["exchanges"] == 2 else output

    updater.ddp.register_comm_hook(updater.ddp.process_group, count)
    if rank == 1:
        updater.model.encoder.register_forward_hook(fault)


def start_differently(model, *arguments):
    """As another kind of machine might, rank 1 begins with other weights."""
    with torch.no_grad():
        model.generator.weight += 0.01 * rank
    return fast_step.new_updater(model, *arguments)


def slowly(*arguments):
    time.sleep(0.5 * (name == "slow"))
    return validate(*arguments)


def recorder(_):
    return SimpleNamespace(record=None) if (name, rank) == ("unreplayed", 1) else TapeRecorder()


fast_step.can_record, fast_step.Recorder = lambda _: True, recorder
one_model.new_updater = start_differently
Updater.__init__, Validator.validate = watched, slowly
for name, settings in json.loads((folder / "cases.json").read_text()).items():
    outcome = outcomes[name] = {"exchanges": 0, "interrupted": False}
    updaters = []
    while "result" not in outcome:
        try:
            outcome["result"] = train(out=folder / name, settings=settings, report=silent)
            outcome["weights"] = [p.sum().item() for p in updaters[-1].model.parameters()]
            outcome["is_fast"] = getattr(updaters[-1], "mode", None) == fast_step.GRAPHS
            outcome["splits"] = updaters[-1].batch_limit.tokens < 512
        except InputError as error:
            outcome["result"] = str(error)
        except Interrupted:
            outcome["interrupted"] = True
(folder / f"outcomes-{rank}.json").write_text(json.dumps(outcomes))
