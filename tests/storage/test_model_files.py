"""A model folder that is copied, damaged or edited."""

import shutil

import pytest

from annotated_mt import InputError, Translator
from annotated_mt.storage.spec_files import MODEL_VERSION
from tests.support import contents


@pytest.fixture
def model(trained, tmp_path):
    return shutil.copytree(trained / "model", tmp_path / "elsewhere")


def test_a_model_folder_stands_alone(model, trained, toy):
    files = contents(model)
    assert set(files) == {"lexicon.json", "model.safetensors", "settings.json", "tokenizer.model"}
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
