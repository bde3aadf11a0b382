"""A budget in time, on a clock that the tests control."""

import pytest

from annotated_mt import train
from annotated_mt.batching.epochs import EpochPlanner
from annotated_mt.run import starting
from annotated_mt.run.closing import summary
from annotated_mt.run.preparation import Preparation
from annotated_mt.run.recipe.speed import Speed
from annotated_mt.run.validation import Validator
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.training.feed import Feed
from annotated_mt.training.updater import Updater
from tests.support import BRIEF_SEARCH, Events, metrics, stop_at, weights_file, write_corpus


@pytest.fixture
def timed(tiny):
    return (
        tiny
        | BRIEF_SEARCH
        | {"training.steps": None, "training.time": "100s", "validation.every": 20}
    )


def test_preparation_and_the_length_penalty_count_but_the_test_does_not(
    timed, toy, tmp_path, clock, monkeypatch
):
    monkeypatch.setattr(summary, "FEWEST_PAIRS", 5)
    clock.charge(Preparation, "tokenize", 30), clock.charge(Updater, "__call__", 1)
    clock.charge(Validator, "validate", 3), clock.charge(summary, "bleu_by_penalty", 4)
    clock.charge(summary, "add_test", 1000)
    more, events = {"validation.choose_penalty": True, "data.test": toy / "test"}, Events()
    result = train(out=tmp_path, settings=timed | more, report=events)
    assert result["seconds"] == clock.now - 1000 == pytest.approx(99, abs=1)
    assert result["setup_seconds"] == 30 and "length_penalty" in result
    assert metrics(tmp_path, "loss")[-1]["learning_rate"] < 0.001  # The cool-down was whole.
    assert "be late" not in events.warnings


def test_after_a_long_preparation_it_still_trains_and_says_that_it_is_late(timed, tmp_path, clock):
    clock.charge(Preparation, "tokenize", 95), clock.charge(Updater, "__call__", 1)
    events = Events()
    assert train(out=tmp_path, settings=timed, report=events)["steps"] == 34
    assert events.warnings.count("be late") == 1


def test_the_time_counts_over_all_commands_and_a_longer_one_extends_the_run(timed, tmp_path, clock):
    clock.charge(EpochPlanner, "__init__", 20), clock.charge(Updater, "__call__", 1)
    clock.charge(Validator, "validate", 1)
    stop_at(10, tmp_path, timed)
    first = train(out=tmp_path, settings=timed, report=Events())
    assert (first["setup_seconds"], first["steps"], clock.now) == (40, 56, 99)
    assert train(out=tmp_path, settings={"training.time": "90s"}, report=Events()) == first
    longer = train(out=tmp_path, settings={"training.time": "130s"}, report=Events())
    assert (longer["seconds"], longer["steps"]) == (129, 65)


def test_compiling_is_not_taken_for_training(timed, tmp_path, clock, graphs, monkeypatch):
    monkeypatch.setattr("annotated_mt.training.fast_step.monotonic", lambda: clock.now)
    clock.charge(graphs, "record", 10), clock.charge(Updater, "__call__", 5)
    result = train(out=tmp_path, settings=timed | {"training.packing": True}, report=Events())
    assert result["setup_seconds"] == 10 * len(graphs.tapes) > 0
    assert result["train_seconds"] == 5 * result["steps"]


def run_three_times_too_slowly(settings, folder, clock, monkeypatch, flops):
    """Returns the run's settings, and each update that the feed made with the time then spent."""
    monkeypatch.setattr(starting, "measured_speed", lambda _: Speed(flops))
    real_update, real_step, fed = Feed.next_update, Updater.__call__, []

    def next_update(feed, spent):
        fed.append((spent, real_update(feed, spent)))
        return fed[-1][1]

    def step(updater, update, rate):
        training = RunFolder(folder).read_record().config.training if not seconds else None
        if training:  # The warm-up is a sixth of the planned steps, and R-Drop is half as fast.
            planned = 6 * training.warmup * (1.5 if training.rdrop else 1)
            seconds.append(3 * training.time / planned)
        clock.now += seconds[0] * (2 if update.rdrop else 1)
        return real_step(updater, update, rate)

    seconds = []
    monkeypatch.setattr(Feed, "next_update", next_update)
    monkeypatch.setattr(Updater, "__call__", step)
    result = train(out=folder, settings=settings, report=Events())
    config = RunFolder(folder).read_record().config.training
    rates = [line["learning_rate"] for line in metrics(folder, "loss")]
    assert max(rates[: len(rates) // 2]) == pytest.approx(config.learning_rate, rel=0.02)
    assert rates[-1] < 0.15 * config.learning_rate
    assert "warm_up" not in result["diagnoses"]
    return config, result, fed[: result["steps"]]


def open_settings(timed, toy, folder, pairs):
    """The toy text as English to German, with the phases left to the rules."""
    sides = [(toy / f"train.{side}").read_text().splitlines()[:pairs] for side in ("en", "toy")]
    corpus = write_corpus(folder, *sides)
    valid = write_corpus(folder, *(side[:3] for side in sides), name="valid")
    files = {"data.tgt": "de", "data.train": corpus, "data.valid": valid}
    return (
        timed | files | {"training.warmup": None, "training.log_every": 1, "validation.every": 999}
    )


@pytest.mark.parametrize("packing", [False, True])
def test_a_slow_run_still_gets_through_its_curriculum(
    timed, toy, tmp_path, clock, monkeypatch, packing
):
    settings = open_settings(timed, toy, tmp_path, 1500)
    settings |= {"training.batch_tokens": 64, "training.packing": packing}
    arguments = settings, tmp_path / "run", clock, monkeypatch
    config, result, fed = run_three_times_too_slowly(*arguments, flops=6e6)
    assert 0.1 < config.curriculum < 0.3 and result["epochs"] < config.curriculum / 2

    def longest(updates):
        batches = [update.batches[0] for _, update in updates]
        if packing:  # A pair's position is its column plus its offset.
            return max(
                (b.target[:, 2] + range(b.target.shape[2]))[b.target[:, 1] > 0].max()
                for b in batches
            )
        return max(batch.width for batch in batches)

    assert longest(fed[:2]) < 0.6 * longest(fed[-8:])
    _, last = fed[-1]
    batches_in_epoch = result["steps"] / result["epochs"]
    assert last.after.batch / batches_in_epoch >= config.curriculum  # It skipped ahead.


def test_a_slow_run_still_ends_its_two_way_epochs_and_starts_rdrop(
    timed, toy, tmp_path, clock, monkeypatch
):
    settings = open_settings(timed, toy, tmp_path, 80)
    arguments = settings, tmp_path / "run", clock, monkeypatch
    config, result, fed = run_three_times_too_slowly(*arguments, flops=1.8e8)
    assert config.rdrop and config.two_way_epochs > result["epochs"]
    assert all(update.rdrop == (spent >= 0.33) for spent, update in fed)
    assert {update.rdrop for _, update in fed} == {False, True}


def test_deadlines_hold_for_a_budget_in_steps_too_and_it_resumes_exactly(tiny, toy, tmp_path):
    """That is what the `config.toml` of a run in time gives, if it is repeated with `--steps`."""
    phases = {"two_way_epochs": 99, "two_way_deadline": 0.5, "rdrop": 1.0, "steps": 12}
    settings = tiny | {f"training.{key}": value for key, value in phases.items()}
    assert train(out=tmp_path / "whole", settings=settings)["epochs"] < 1
    checkpoint = RunFolder(tmp_path / "whole").checkpoints.load(12)
    assert (checkpoint.state.epoch, checkpoint.state.batch) == (99, 6)
    for step in (5, 6):
        stop_at(step, tmp_path / "broken", settings)
    train(out=tmp_path / "broken", settings=settings)
    assert weights_file(tmp_path / "broken") == weights_file(tmp_path / "whole")
