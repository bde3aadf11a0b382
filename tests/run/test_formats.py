"""`formats/` keeps a tiny run of each format version, stopped halfway. Never remake one."""

import json
import shutil
from pathlib import Path

import pytest

from annotated_mt import InputError, Translator, train
from annotated_mt.run.checkpoints import CHECKPOINT_VERSION
from annotated_mt.run.folder import RUN_VERSION
from annotated_mt.run.model_files import MODEL_VERSION
from tests.support import Events, contents, metrics

FORMATS = Path(__file__).parent / "formats"
every_version = pytest.mark.parametrize(
    "version", range(1, 1 + max(RUN_VERSION, MODEL_VERSION, CHECKPOINT_VERSION))
)


@every_version
def test_an_old_model_translates_as_it_did(version):
    expected = json.loads((FORMATS / f"v{version}.json").read_text())
    translator = Translator.load(FORMATS / f"v{version}", device="cpu")
    found = translator.search(expected["sources"], report=Events())
    assert [best[0].text for best in found] == expected["translations"]
    assert [best[0].score for best in found] == pytest.approx(expected["scores"], abs=1e-3)


@every_version
def test_an_old_run_resumes_to_where_it_would_have_ended(version, tmp_path):
    expected = json.loads((FORMATS / f"v{version}.json").read_text())
    run, events = shutil.copytree(FORMATS / f"v{version}", tmp_path / "run"), Events()
    train(out=run, report=events)
    assert "Resuming" in events.notes
    assert metrics(run, "valid_loss")[-1]["valid_loss"] == pytest.approx(expected["loss"], abs=2e-3)


@pytest.fixture
def model(trained, tmp_path):
    return shutil.copytree(trained / "model", tmp_path / "elsewhere")


def test_a_model_folder_stands_alone(model, trained, toy):
    files = contents(model)
    assert set(files) == {"model.safetensors", "settings.json", "tokenizer.model"}
    assert not any(str(toy.parent).encode() in content for content in files.values())
    line = ["The dog sees the cat."]
    assert Translator.load(model).search(line) == Translator.load(trained).search(line)


@pytest.mark.parametrize("name", ["model.safetensors", "settings.json", "tokenizer.model"])
@pytest.mark.parametrize("keep", [0, 101])
def test_a_damaged_model_file_is_named(model, name, keep):
    (model / name).write_bytes((model / name).read_bytes()[:keep])
    with pytest.raises(InputError, match=name):
        Translator.load(model)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (f'"format_version": {MODEL_VERSION}', '"format_version": 99', "Upgrade amt"),
        ('"d_ff": 64', '"d_ff": 32', "does not fit"),
    ],
)
def test_settings_that_do_not_suit_are_explained(model, old, new, message):
    settings = model / "settings.json"
    settings.write_text(settings.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        Translator.load(model)
