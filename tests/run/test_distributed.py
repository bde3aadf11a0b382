"""Real processes, on gloo."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from annotated_mt import train
from annotated_mt.storage.checkpoints import Checkpoints
from annotated_mt.training.distributed import World
from tests.processes import start_amt
from tests.support import BRIEF_SEARCH, ROOT, as_flags, metrics, weights_file

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs the network interface lo")
TORCHRUN = [sys.executable, "-m", "torch.distributed.run"]
# With the usual epsilon, Adam would blow rounding errors in zero gradients up to full size.
EXACT = {"model.dropout": 0.0, "training.adam_epsilon": 1e-3, "training.learning_rate": 0.005}
EXACT |= {"training.sampled_pieces": 0}  # Like dropout's masks, samples are each process's own.


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return str(free.getsockname()[1])


def torchrun(*arguments):
    where = "--nproc-per-node", "2", "--master-addr", "127.0.0.1", "--master-port", free_port()
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": str(ROOT)}
    command = [*TORCHRUN, *where, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr


def newest_weights(run):
    checkpoints = Checkpoints(run / "checkpoints")
    return checkpoints.load(checkpoints.steps()[-1]).weights


@pytest.fixture(scope="module")
def cases(tiny, toy, tmp_path_factory):
    """Starting processes is slow, so one pair does every run that needs no killing."""
    folder = tmp_path_factory.mktemp("world")
    for language in ("en", "toy"):  # Seven batches an epoch, the last of one sentence.
        lines = (toy / f"train.{language}").read_text().splitlines(keepends=True)
        (folder / f"few.{language}").write_text("".join(lines[:7]))
    base = (
        tiny
        | EXACT
        | BRIEF_SEARCH
        | {"training.steps": 8, "validation.every": 4, "validation.average": 1}
    )
    cases = {
        "adam": base | {"training.optimizer": "adam"},
        "muon": base | {"training.accumulate": 2},
        "uneven": base | {"data.train": [str(folder / "few")], "training.batch_tokens": 1},
        "tight": base,
        "replayed": base | {"training.packing": True, "training.accumulate": 2},
        "unreplayed": base | {"training.packing": True},
        "poisoned": base,
        "slow": base | {"training.steps": 0, "training.time": "4s", "training.save_every": "0.5s"},
        "bad": base | {"data.train": [str(folder / "missing")]},
        "grown": base | {"training.steps": 4, "training.cooldown": 0.0, "training.accumulate": 3},
        "dropout": tiny | {"training.steps": 6, "validation.every": 2},
    }
    cases["stopped"] = cases["dropout"]
    train(out=folder / "grown", settings=cases["grown"])
    cases["grown"]["training.steps"] = 8
    (folder / "cases.json").write_text(json.dumps(cases))
    torchrun(Path(__file__).with_name("each_rank.py"), folder)
    outcomes = [json.loads((folder / f"outcomes-{rank}.json").read_text()) for rank in (0, 1)]
    return folder, cases, outcomes


@pytest.mark.slow
@pytest.mark.xdist_group("world")
class TestTwoProcesses:
    @pytest.mark.parametrize(
        "name", ["adam", "muon", "uneven", "tight", "grown", "replayed", "unreplayed"]
    )
    def test_they_give_the_updates_of_one(self, cases, name, tmp_path):
        folder, settings, (first, second) = cases
        batches = settings[name].get("training.accumulate", 1) * (1 if name == "grown" else 2)
        alone = train(out=tmp_path, settings=settings[name] | {"training.accumulate": batches})
        assert_close(newest_weights(folder / name), newest_weights(tmp_path), atol=5e-5, rtol=1e-3)
        assert first[name]["result"]["target_tokens"] == alone["target_tokens"]
        ours, theirs = (metrics(run, "loss")[-1]["loss"] for run in (folder / name, tmp_path))
        assert ours == pytest.approx(theirs, abs=1e-4)
        assert first[name]["weights"] == second[name]["weights"]

    def test_a_fast_step_that_fails_in_one_is_given_up_by_all(self, cases):
        assert [each["replayed"]["is_fast"] for each in cases[2]] == [True, True]
        assert [each["unreplayed"]["is_fast"] for each in cases[2]] == [False, False]

    def test_gradients_are_exchanged_once_for_each_update(self, cases):
        assert [each["muon"]["exchanges"] for each in cases[2]] == [8, 8]

    def test_one_process_short_of_memory_splits_its_batches_alone(self, cases):
        assert [each["tight"]["splits"] for each in cases[2]] == [False, True]

    def test_an_update_that_is_not_finite_in_one_is_skipped_by_all(self, cases):
        first, second = (each["poisoned"] for each in cases[2])
        assert first["result"]["skipped_updates"] == 1
        assert first["weights"] == second["weights"]

    def test_all_follow_the_leaders_clock_through_long_validations(self, cases):
        first, second = (each["slow"] for each in cases[2])
        assert first["result"]["valid_seconds"] > 0.5
        assert first["result"] == second["result"]
        assert first["exchanges"] == second["exchanges"] == first["result"]["steps"]

    def test_all_hear_of_bad_input(self, cases):
        assert all("missing" in each["bad"]["result"] for each in cases[2])

    def test_a_signal_to_one_stops_all_and_resuming_is_exact(self, cases):
        assert [each["stopped"]["interrupted"] for each in cases[2]] == [True, True]
        assert weights_file(cases[0] / "stopped") == weights_file(cases[0] / "dropout")

    def test_one_process_resumes_the_run_of_two(self, cases, tmp_path):
        longer = cases[1]["adam"] | {"training.steps": 9}
        train(out=cases[0] / "adam", settings=longer)
        train(out=tmp_path, settings=longer | {"training.accumulate": 2})
        ours, theirs = (metrics(run, "loss")[-1] for run in (cases[0] / "adam", tmp_path))
        assert (ours["step"], ours["target_tokens"]) == (9, theirs["target_tokens"])
        assert ours["loss"] == pytest.approx(theirs["loss"], abs=0.05)


def test_killing_a_process_ends_both_nodes_and_the_same_command_resumes(tiny, tmp_path):
    settings, run = tiny | {"training.steps": 60, "validation.every": 10}, tmp_path / "run"
    command = ["train", "--out", run, *as_flags(settings)]

    def start_nodes():
        """As `torchrun` starts one process on each."""
        where = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "GLOO_SOCKET_IFNAME": "lo"}
        return [start_amt(command, tmp_path, RANK=n, WORLD_SIZE="2", **where) for n in "01"]

    def output(nodes):
        [node.join(200) for node in nodes], [node.kill() for node in nodes]
        return (tmp_path / "1").read_text() + (tmp_path / "2").read_text()

    nodes = start_nodes()
    while not Checkpoints(run / "checkpoints").steps() and nodes[1].is_alive():
        time.sleep(0.02)
    nodes[1].kill()
    assert "Lost touch with another process" in output(nodes)
    assert [node.exitcode for node in nodes] == [1, -signal.SIGKILL]
    assert not (run / "summary.json").exists()

    text = output(nodes := start_nodes())
    assert [node.exitcode for node in nodes] == [0, 0], text
    assert text.count("Resuming from step") == text.count("Trained for 60 steps") == 1
    assert [line["step"] for line in metrics(run, "valid_bleu")] == [*range(10, 61, 10)]


@given(sizes=st.lists(st.integers(1, 9), min_size=1, max_size=8), world=st.integers(1, 5))
def test_each_sentence_of_an_update_goes_to_exactly_one_process(sizes, world):
    batches = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    shares = [part for rank in range(world) for _, part in World(rank, world).shard(batches)]
    assert all(len(part) for part in shares)
    assert sorted(np.concatenate(shares)) == list(range(sum(sizes)))
