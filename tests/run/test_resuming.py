import errno
import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import nullcontext

import pytest
import torch

from annotated_mt import InputError, Translator, train
from annotated_mt.errors import RunError
from annotated_mt.model.transformer import Encoder
from annotated_mt.storage.checkpoints import Checkpoints
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.training import objective
from tests.support import BRIEF_SEARCH, ROOT, Events, contents, metrics, stop_at, weights_file

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


@pytest.fixture(scope="module")
def settings(tiny, toy):
    """Over an epoch's end, where R-Drop follows two-way training, with a cool-down."""
    return (
        tiny
        | BRIEF_SEARCH
        | {
            "training.two_way_epochs": 1,
            "training.rdrop": 1.0,
            "training.curriculum": 0.5,
            "training.sampled_pieces": 50,
            "training.steps": 40,
            "training.accumulate": 2,
            "training.cooldown": 0.4,
            "training.learning_rate": 0.01,
            "validation.average": 2,
            "training.batch_tokens": 128,
            "data.train": [str(toy / "few")],
        }
    )


@pytest.fixture(scope="module")
def unbroken(settings, tmp_path_factory):
    run = tmp_path_factory.mktemp("unbroken")
    assert train(out=run, settings=settings)["epochs"] > 1
    return run


@pytest.fixture
def finished(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "run")


def assert_same_run(run, unbroken):
    assert weights_file(run) == weights_file(unbroken)
    assert_same_validations(run, unbroken)


def assert_same_validations(run, unbroken):
    for key in ("step", "valid_loss", "target_tokens"):
        ours, theirs = ([line[key] for line in metrics(r, "valid_bleu")] for r in (run, unbroken))
        assert ours == theirs


def test_a_stopped_run_ends_like_an_unbroken_one(tmp_path, settings, unbroken):
    for step, number in [(3, 2), (10, 15), (25, 15), (31, 2), (40, 15)]:
        stop_at(step, tmp_path, settings, number)
    train(out=tmp_path, settings=settings)
    assert_same_run(tmp_path, unbroken)


@pytest.mark.slow
def test_real_processes_killed_at_random_end_like_an_unbroken_one():
    command = [sys.executable, ROOT / "scripts" / "soak.py", "--kills", "4", "--steps", "60"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "4 stops" in done.stdout


def test_checkpoints_come_by_the_clock(tmp_path, settings, monkeypatch):
    ticks, saved, real = iter(range(10**6)), [], Checkpoints.save
    monkeypatch.setattr("annotated_mt.run.budget.monotonic", lambda: next(ticks))
    monkeypatch.setattr(Checkpoints, "save", lambda *a: (saved.append(a[1].step), real(*a)))
    changes = {"training.steps": 10, "training.cooldown": 0.0, "training.save_every": "4s"}
    train(out=tmp_path, settings=settings | changes)
    assert saved == [4, 8, 10]


@pytest.mark.parametrize("steps", [40, 30])
def test_a_finished_run_says_so_and_stays_as_it_is(finished, settings, steps):
    before, events = contents(finished), Events()
    summary = train(out=finished, settings=settings | {"training.steps": steps}, report=events)
    assert "is finished" in events.notes
    assert summary["steps"] == 40
    assert contents(finished) == before


def test_a_larger_budget_goes_on_from_before_the_cooldown(finished, settings, tmp_path):
    # The rules would choose this by the budget, and an extended run keeps its first choice.
    chance = RunFolder(finished).read_record().config.training.subword_sampling
    longer, events = (
        settings | {"training.steps": 70, "training.subword_sampling": chance},
        Events(),
    )
    stop_at(33, finished, longer)
    assert train(out=finished, settings={"training.steps": 70}, report=events)["steps"] == 70
    train(out=tmp_path / "whole", settings=longer)
    assert "Resuming from step 33" in events.notes
    # The model is the best so far, which may be that of the shorter run.
    ours, theirs = (
        RunFolder(r).checkpoints.load(70).weights for r in (finished, tmp_path / "whole")
    )
    torch.testing.assert_close(ours, theirs, atol=0, rtol=0)
    assert_same_validations(finished, tmp_path / "whole")


def test_settings_chosen_at_the_start_stay(tmp_path, tiny):
    open_warmup = {name: value for name, value in tiny.items() if name != "training.warmup"}
    plans = []
    for steps in (12, 60):
        train(out=tmp_path, settings=open_warmup | {"training.steps": steps})
        plans.append(RunFolder(tmp_path).read_record().config)
    assert plans[1] == plans[0].update(training={"steps": 60})


def test_other_changes_are_refused_with_the_difference(finished, settings, toy, tmp_path):
    before, copy = contents(finished), shutil.copytree(toy, tmp_path / "moved")
    moved = settings | {"data.train": [str(copy / "few")]}
    assert train(out=finished, settings=moved)["steps"] == 40
    with pytest.raises(InputError, match=r"model\.d_ff: was 64, is now 32"):
        train(out=finished, settings=settings | {"model.d_ff": 32, "training.steps": 90})
    with pytest.raises(InputError, match=r"training\.accumulate: was 2, is now 1"):
        train(out=finished, settings={k: v for k, v in settings.items() if "accumulate" not in k})
    (copy / "few.en").write_text((copy / "few.en").read_text().replace("dog", "fox"))
    with pytest.raises(InputError, match=r"data\.train: .* different content"):
        train(out=finished, settings=moved)
    assert contents(finished) == before


def test_two_trainers_can_not_share_a_folder(finished, settings):
    with RunFolder(finished).lock(), pytest.raises(InputError, match="Another amt train"):
        train(out=finished, settings=settings | {"training.steps": 50})


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:-999] + bytes(999)]
)
def test_a_damaged_checkpoint_falls_back(tmp_path, settings, unbroken, damage):
    stop_at(15, tmp_path, settings)
    newest, events = Checkpoints(tmp_path / "checkpoints").path(15), Events()
    newest.write_bytes(damage(newest.read_bytes()))
    train(out=tmp_path, settings=settings, report=events)
    assert f"{newest} is missing or damaged" in events.warnings
    assert "Resuming from step 10" in events.notes
    assert_same_run(tmp_path, unbroken)


def test_with_every_checkpoint_damaged_nothing_is_overwritten(finished, settings):
    for path in (finished / "checkpoints").glob("step-*"):
        path.write_bytes(b"junk")
    before = contents(finished)
    with pytest.raises(InputError, match="Every checkpoint"):
        train(out=finished, settings=settings | {"training.steps": 50}, report=Events())
    assert contents(finished) == before


@pytest.mark.parametrize("writes", [1, 2, 4, 7, 10, 12, 13, 17, 18, 23])
def test_a_disk_that_fills_at_any_write_loses_nothing(
    tmp_path, settings, unbroken, monkeypatch, writes
):
    countdown = iter(range(writes - 1))

    def fsync(_):
        if next(countdown, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(RunError, match="Free some space"):
            train(out=tmp_path, settings=settings)
    assert not list(tmp_path.rglob("*.partial"))
    train(out=tmp_path, settings=settings)
    assert_same_run(tmp_path, unbroken)


def poison(monkeypatch, bad_steps):
    steps, real = iter(range(1, 10**6)), objective.loss_on
    factors = (float("nan") if step in bad_steps else 1.0 for step in steps)
    monkeypatch.setattr(objective, "loss_on", lambda *a: real(*a) * next(factors))


def test_a_few_non_finite_updates_are_skipped_and_counted(tmp_path, tiny, monkeypatch):
    poison(monkeypatch, {3, 4, 17})
    events = Events()
    assert train(out=tmp_path, settings=tiny, report=events)["skipped_updates"] == 3
    assert "skipped" in events.warnings


def test_many_non_finite_updates_stop_the_run_with_its_last_good_state(tmp_path, tiny, monkeypatch):
    poison(monkeypatch, range(11, 1000))
    longer = {"training.steps": 100, "validation.every": 100}
    with pytest.raises(RunError, match=r"step 30: .*learning_rate"):
        train(out=tmp_path, settings=tiny | longer, report=Events())
    assert Translator.load(tmp_path).translate(["The dog."], report=Events())[0]
    assert "NaN" not in json.dumps(metrics(tmp_path, "step"))


def test_a_run_that_blows_up_saves_nothing_bad_and_frees_its_folder(tmp_path, tiny):
    with pytest.raises(RunError, match="not finite"):
        train(out=tmp_path, settings=tiny | {"training.learning_rate": 1e30}, report=Events())
    assert not (tmp_path / "model").exists()
    assert train(out=tmp_path, settings=tiny)["skipped_updates"] == 0


def test_training_goes_on_while_a_checkpoint_is_written(tmp_path, settings, unbroken, monkeypatch):
    gate, real, passed = threading.Event(), Checkpoints.write, []

    def report(event):
        if getattr(event, "detail", "").startswith("step 15,"):
            passed.append(Checkpoints(tmp_path / "checkpoints").steps())
            gate.set()

    monkeypatch.setattr(Checkpoints, "write", lambda *a: (gate.wait(60), real(*a)))
    monkeypatch.setattr(Checkpoints, "keep_only", lambda *_: None)
    train(out=tmp_path, settings=settings, report=report)
    assert passed == [[]]
    for later in Checkpoints(tmp_path / "checkpoints").steps()[1:]:
        Checkpoints(tmp_path / "checkpoints").path(later).unlink()
    for name in ("summary.json", "model/model.safetensors"):
        (tmp_path / name).unlink()
    train(out=tmp_path, settings=settings, report=Events())  # From step 10, as it was then.
    assert weights_file(tmp_path) == weights_file(unbroken)


@pytest.mark.parametrize("tokens", [60, 0])
def test_a_validation_that_is_short_of_memory_costs_no_work(
    tmp_path, settings, unbroken, monkeypatch, tokens
):
    def forward(self, source, *others, real=Encoder.forward):
        torch.empty((1 << 60) * (not self.training and source.numel() > tokens), dtype=torch.uint8)
        return real(self, source, *others)

    with monkeypatch.context() as patch:
        patch.setattr(Encoder, "forward", forward)
        with nullcontext() if tokens else pytest.raises(RunError, match="Validation does not fit"):
            train(out=tmp_path, settings=settings)
    assert Checkpoints(tmp_path / "checkpoints").steps()[-1] == (40 if tokens else 10)
    train(out=tmp_path, settings=settings)
    assert weights_file(tmp_path)[-9999:] == weights_file(unbroken)[-9999:]


@pytest.mark.parametrize("packing", [False, True])
def test_augmented_pairs_resume_exactly(tmp_path, tiny, toy, packing):
    settings = tiny | BRIEF_SEARCH | {"data.train": toy / "few", "training.packing": packing}
    train(out=tmp_path / "plain", settings=settings)
    settings |= {"training.augmentation": 0.5, "training.two_way_epochs": 1}
    train(out=tmp_path / "whole", settings=settings)
    stop_at(13, tmp_path / "broken", settings)
    train(out=tmp_path / "broken", settings=settings)
    broken, whole, plain = (weights_file(tmp_path / x) for x in ("broken", "whole", "plain"))
    assert broken == whole != plain
