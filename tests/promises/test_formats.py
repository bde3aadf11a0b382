"""All that a release wrote opens in every later one. `formats/` keeps some of each version,
and of each release that wrote a version that was not new."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from annotated_mt import Translator, train
from annotated_mt.run.context import TrainingRequest
from annotated_mt.storage.run_folder import RunFolder
from tests.promises.record import PAIRS, SMALL, staged_settings, translations
from tests.support import Events, amt, contents, metrics

FORMATS = Path(__file__).parent / "formats"
VERSIONS = sorted(FORMATS.iterdir())
STAGED_RUNS = sorted(path.parent for path in FORMATS.glob("*/*/stages.json"))
RUNS = sorted({path.parent for path in FORMATS.glob("*/*/run.json")} - {*STAGED_RUNS})
every_run = pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}-{run.name}")
every_version = pytest.mark.parametrize("version", VERSIONS, ids=lambda folder: folder.name)


@pytest.fixture
def brief_end(monkeypatch):
    """Leaves out the searches at a run's end, which take longer than its last steps. The runs with
    stages below still have them."""
    for name in ("shortlist_cost", "has_stages_to_guard", "ends_with_search"):
        monkeypatch.setattr(f"annotated_mt.run.closing.summary.{name}", lambda *_: 0)


def recorded(folder):
    return json.loads(folder.with_suffix(".json").read_text())


def assert_translates_as_it_did(model, expected, error=1e-3):
    found = translations(model)
    assert found["translations"] == expected["translations"]
    assert found["scores"] == pytest.approx(expected["scores"], abs=error)


def test_the_version_that_is_written_today_is_kept(trained):
    files = trained / "run.json", trained / "model/settings.json"
    newest = max(json.loads(path.read_text())["format_version"] for path in files)
    assert {str(n) for n in range(1, newest + 1)} <= {folder.name for folder in VERSIONS}


@every_run
def test_an_old_model_translates_and_scores_as_it_did_and_is_left_alone(run):
    before, expected = contents(run), recorded(run)
    assert_translates_as_it_did(run, expected)
    scored = Translator.load(run / "model", device="cpu").score(PAIRS)
    for ours, theirs in zip(scored, expected["pairs"], strict=True):
        assert ours == pytest.approx(theirs, abs=1e-3)
    assert "Architecture" in amt("inspect", run).stdout
    assert contents(run) == before


@every_run
def test_an_old_run_resumes_to_where_it_would_have_ended(run, tmp_path, brief_end):
    copy, events = shutil.copytree(run, tmp_path / "run"), Events()
    train(out=copy, report=events)
    assert "Resuming" in events.notes
    # Where an old run's store is gone, we can't tell whether its pairs are still the same.
    is_unchecked = run.parent.name in ("1", "2", "8b4800a") and not (run / "data").exists()
    assert ("may differ" in events.warnings) == is_unchecked
    assert len(list(copy.glob("data/*/store.json"))) == 1
    loss = metrics(copy, "valid_loss")[-1]["valid_loss"]
    assert loss == pytest.approx(recorded(run)["loss"], abs=2e-3)
    assert Translator.load(copy).tgt == "toy"


@every_version
def test_an_old_ctranslate2_export_translates_as_it_did(version):
    assert_translates_as_it_did(version / "ctranslate2", recorded(version / "ctranslate2"), 0.02)


@every_version
def test_an_old_huggingface_export_is_fine_tuned_from_where_its_run_was(
    version, tmp_path, brief_end
):
    data = {"data.train": "synthetic:test", "data.valid": "synthetic:valid"}
    start = {"training.init": str(version / "huggingface"), "training.precision": "fp32"}
    summary = train(out=tmp_path, settings=data | start | {"training.steps": 1}, report=Events())
    [best] = metrics(version / "default", "valid_loss")
    assert summary["before"]["valid_loss"] == pytest.approx(best["valid_loss"], abs=1e-3)


def test_an_old_run_goes_on_twice_by_the_command_that_began_it(tmp_path, brief_end):
    run = shutil.copytree(FORMATS / "1/default", tmp_path / "run")
    for steps in (185, 190):  # The first writes down the settings that are newer than the run.
        summary = train(out=run, settings=SMALL | {"training.steps": steps}, report=Events())
    assert summary["steps"] == 190
    config = RunFolder(run).read_record().config
    assert (config.model.positions, config.training.embedding_rate) == ("sinusoidal", 1)
    assert not (config.cleaning.mismatch or config.cleaning.language)
    assert not (config.training.sampled_pieces or config.training.curriculum)


@pytest.mark.parametrize("run", STAGED_RUNS, ids=lambda run: run.parent.name)
def test_an_old_run_with_stages_resumes_in_its_last_stage(run, tmp_path):
    copy, events = shutil.copytree(run, tmp_path / "run"), Events()
    summary = train(out=copy, settings=staged_settings(tmp_path), report=events)
    assert "Resuming from step 181" in events.notes and "Tokenising" not in str(events)
    assert [stage["stage"] for stage in summary["stages"]] == ["reverse", "back-translated", "last"]
    loss = metrics(copy, "valid_loss")[-1]["valid_loss"]
    assert loss == pytest.approx(recorded(run)["loss"], abs=2e-3)


@every_run
def test_an_old_config_file_loads_with_the_blocks_that_it_names(run):
    config = TrainingRequest(run / "config.toml", {}).config()
    written = tomllib.loads((run / "config.toml").read_text())
    assert config.model.model_dump(include=set(written["model"])) == written["model"]
