"""Each diagnosis, on a run that really has the fault."""

import random

import pytest

from annotated_mt import train
from annotated_mt.storage.run_folder import RunFolder
from tests.support import Events, metrics

STEADY = {"model.dropout": 0.0, "training.learning_rate": 0.01, "validation.every": 50}


def diagnoses(run, settings):
    events = Events()
    found = train(out=run, settings=settings, report=events)["diagnoses"]
    assert all(events.warnings.count(text[:20]) == 1 for text in found.values())
    return set(found)


def part_of(toy, folder, size, shuffled=False):
    for language in ("en", "toy"):
        lines = (toy / f"train.{language}").read_text().splitlines(keepends=True)[:size]
        if shuffled:
            random.Random(language).shuffle(lines)
        (folder / f"part.{language}").write_text("".join(lines))
    return {"data.train": str(folder / "part")}


def test_a_healthy_run_gets_none(trained):
    assert RunFolder(trained).read_summary()["diagnoses"] == {}
    last = metrics(trained, "valid_loss")[-1]
    assert last["source_gain"] > 0.3
    assert last["attention_entropy"] < 0.9


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        (
            "divergence",
            {"training.learning_rate": 30.0, "training.warmup": 600, "training.steps": 100},
        ),
        ("flat_loss", {"training.learning_rate": 1e-7, "training.steps": 60}),
        ("warm_up", {"training.warmup": 4000, "training.steps": 20}),
    ],
)
def test_a_bad_schedule_is_named_as_the_one_cause(tiny, tmp_path, name, changes):
    assert diagnoses(tmp_path, tiny | STEADY | changes) == {name}


def test_overfitting_is_named_while_the_run_goes_on(tiny, toy, tmp_path):
    events, few = Events(), part_of(toy, tmp_path, 25) | {"training.steps": 200}
    settings = tiny | STEADY | few | {"validation.every": 20, "training.weight_decay": 0.2}
    settings["training.subword_sampling"] = 0.0
    assert set(train(out=tmp_path / "run", settings=settings, report=events)["diagnoses"]) == {
        "overfitting"
    }
    texts = "\n".join(getattr(event, "text", "") for event in events)
    assert texts.index("overfitting") < texts.index("Step 200:")


def test_swings(tiny, trained, toy, tmp_path):
    """One source has two translations, and each update pulls the model towards one of them."""
    source = (toy / "train.en").read_text().splitlines()[0]
    first, second = (toy / "train.toy").read_text().splitlines()[:2]
    (tmp_path / "both.tsv").write_text(f"{source}\t{first}\n{source}\t{second}\n")
    (tmp_path / "one.tsv").write_text(f"{source}\t{first}\n")
    torn = {"data.train": str(tmp_path / "both.tsv"), "data.valid": str(tmp_path / "one.tsv")}
    torn |= {"training.init": str(trained), "training.batch_tokens": 1, "training.steps": 200}
    torn |= {"training.cooldown": 0.0, "validation.every": 10, "cleaning.max_ratio": 0.0}
    torn |= {"training.replay": 0.0, "training.anchor": 0.0, "training.learning_rate": 0.03}
    events = Events()
    train(out=tmp_path / "run", settings=tiny | STEADY | torn, report=events)
    assert "Validation swings" in events.warnings


def test_uniform_attention(tiny, tmp_path):
    decayed = {"training.weight_decay": 10.0, "training.steps": 100}
    assert "uniform_attention" in diagnoses(tmp_path, tiny | STEADY | decayed)


def test_an_ignored_source(tiny, toy, tmp_path):
    unrelated = part_of(toy, tmp_path, 1500, shuffled=True) | {"training.steps": 150}
    assert "ignored_source" in diagnoses(tmp_path / "run", tiny | STEADY | unrelated)


def test_tensorboard_gets_the_metrics(tiny, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    train(out=tmp_path, settings=tiny | {"training.tensorboard": True})
    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    for name in ("loss", "valid_bleu", "learning_rate"):
        logged = {line["step"]: pytest.approx(line[name]) for line in metrics(tmp_path, name)}
        assert {event.step: event.value for event in board.Scalars(name)} == logged
