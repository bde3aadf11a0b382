"""What real use does to a run, and what Python callers have at hand."""

import shutil
import signal
from pathlib import Path

import pytest
import torch

from annotated_mt import InputError, Translator, evaluate, train
from annotated_mt.config import Config
from annotated_mt.errors import heeded_signals
from annotated_mt.run.diagnoses import diagnose
from annotated_mt.storage.model_files import load_model
from tests.support import Events, stop_at, weights_file


def test_sighup_saves_unless_it_is_ignored(tiny, tmp_path):
    stop_at(3, tmp_path, tiny, signal.SIGHUP)
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert heeded_signals() == [signal.SIGINT, signal.SIGTERM]
    finally:
        signal.signal(signal.SIGHUP, before)


@pytest.mark.parametrize("is_fine_tuning", [False, True])
def test_a_budget_that_ends_before_it_begins(tiny, trained, tmp_path, is_fine_tuning):
    settings = tiny | {"training.time": 1e-9, "training.init": trained if is_fine_tuning else None}
    summary = train(out=tmp_path, settings=settings, report=Events())
    assert (summary["steps"], "valid_bleu" in summary["best"]) == (1, True)


@pytest.mark.parametrize("lost", ["", "model.safetensors", "tokenizer.model"])
def test_a_finished_run_gets_its_model_back(trained, tmp_path, lost):
    run, events = shutil.copytree(trained, tmp_path / "run"), Events()
    (run / "model" / lost).write_bytes(b"damaged") if lost else shutil.rmtree(run / "model")
    assert train(out=run, report=events)["steps"] == 300
    assert "missing or damaged" in events.warnings
    assert Translator.load(run).translate(["The dog sees."])[0]
    assert lost != "tokenizer.model" or weights_file(run) == weights_file(trained)

    shutil.rmtree(run / "model"), shutil.rmtree(run / "checkpoints")
    with pytest.raises(InputError, match="so are the checkpoints"):
        train(out=run, report=events)


def test_fine_tuning_on_short_strings_keeps_the_known_lengths(tiny, trained, tmp_path):
    (tmp_path / "short.tsv").write_text("dog\tgod\ncat\ttac\n")
    base, run = shutil.copytree(trained / "model", tmp_path / "base"), tmp_path / "run"
    settings = tiny | {"data.train": tmp_path / "short.tsv", "training.init": base}
    stop_at(3, run, settings)
    shutil.rmtree(base)
    events = Events()
    train(out=run, settings=settings | {"training.learning_rate": None}, report=events)
    old, new = load_model(trained).spec, load_model(run).spec
    assert (new.long_source, new.longest_source) == (old.long_source, old.longest_source)
    assert new.search == old.search
    assert "best so far" not in events.notes  # It only got worse.
    assert "20 steps may be too few" in events.warnings


def test_only_a_budget_in_steps_claims_to_repeat(tiny, trained, tmp_path):
    train(out=tmp_path, settings=tiny | {"training.time": "1h"}, report=Events())
    assert "will differ" in (tmp_path / "config.toml").read_text()
    assert "will differ" not in (trained / "config.toml").read_text()


def history(losses, validations):
    lines = [{"step": 100 * n, "loss": loss} for n, loss in enumerate(losses, 1)]
    return lines + [{"step": 100 * n} | each for n, each in enumerate(validations, 1)]


def test_diagnoses_spare_runs_that_are_doing_well():
    config = Config().update(training={"warmup": 10})
    rising = [(2.0, 30), (2.2, 31), (2.3, 32)]
    scores = [{"valid_loss": loss, "valid_bleu": bleu} for loss, bleu in rising]
    assert (
        diagnose(history([4, 3, 2, 1], scores), config.training, config.model.dropout, True) == {}
    )
    scores[-1] |= {"valid_bleu": 29}
    assert list(
        diagnose(history([4, 3, 2, 1], scores), config.training, config.model.dropout, True)
    ) == ["overfitting"]

    even = {"valid_loss": 2.0, "valid_bleu": 30, "attention_entropy": 0.99}
    assert diagnose(history([4, 3, 2], [even]), config.training, config.model.dropout, True) == {}
    blind = {"valid_loss": 5.0, "valid_bleu": 0, "source_gain": 0.0}
    assert (
        "too few"
        in diagnose(history([7, 6], [blind]), config.training, config.model.dropout, True)[
            "ignored_source"
        ]
    )
    long = history([7, 6, 5, 5, 5], [blind])
    assert (
        "too few"
        not in diagnose(long, config.training, config.model.dropout, True)["ignored_source"]
    )


def test_python_takes_paths_devices_and_none(tiny, toy, tmp_path):
    settings = {"data.train": (toy / "few",), "data.valid": toy / "valid", "data.test": None}
    settings |= {"training.device": torch.device("cpu"), "training.steps": 1}
    train(Path("demo"), out=tmp_path, settings=tiny | settings, report=Events())
    nothing = {"engine": None, "precision": None}
    translator = Translator.load(tmp_path, device=torch.device("cpu"), **nothing)
    lines, quiet = ["The dog sees."], {"report": Events()}
    expected = Translator.load(tmp_path, device=None).translate(lines, **quiet)
    assert translator.translate(lines, None, nbest=None, top_p=None, **quiet) == expected
    assert "bleu" in evaluate(translator, toy / "valid", tokenize=None, split=None, **quiet)


@pytest.mark.parametrize("engine", ["torch", "ctranslate2"])
def test_translating_leaves_torchs_threads_alone(trained, toy, engine, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    before, lines = torch.get_num_threads(), (toy / "few.en").read_text().splitlines()[:64]
    torch.set_num_threads(2)
    try:
        translator = Translator.load(trained, engine=engine)
        short, long = (
            translator.translate(lines, length_penalty=alpha, report=Events()) for alpha in (0, 5)
        )
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
    assert len("".join(long)) > len("".join(short))
