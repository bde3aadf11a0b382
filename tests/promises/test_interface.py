"""A program written against a release works with every later one. `interfaces/` has each."""

import json
import tomllib
from pathlib import Path

import pytest

from annotated_mt import Translator, train
from annotated_mt.storage.migrations import RETIRED_KEYS
from tests.promises import record
from tests.support import Events

RELEASES = sorted((Path(__file__).parent / "interfaces").glob("*.json"))
pytestmark = pytest.mark.xdist_group("interface")


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def release(request):
    return json.loads(request.param.read_text())


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    return folder, record.outputs(folder)


def test_flags_take_what_they_took(release):
    today = record.flags()
    for name, old in release["flags"].items():
        new = today[name]
        assert (new["default"], new["switch"]) == (old["default"], old["switch"]), name
        assert new["required"] <= old["required"] and new["repeats"] >= old["repeats"], name
        assert not new["choices"] or set() < set(old["choices"]) <= set(new["choices"]), name
    commands = {name.split()[0] for name in release["flags"]}
    required = {name for name in today if today[name]["required"] and name.split()[0] in commands}
    assert required <= set(release["flags"])


def test_python_names_take_what_they_took(release):
    today = record.python_names()
    for name, old in release["python"].items():
        assert all(each in today[name] for each in old), name
        in_order = [each for each in old if "POSITIONAL" in each[1]]
        assert today[name][: len(in_order)] == in_order, name


def test_search_takes_each_documented_option(trained):
    options = {"nbest": 2, "temperature": 0.5, "top_k": 5, "top_p": 0.9, "seed": 3, "mbr": 8}
    options |= {"no_repeat": 3, "split": "never", "batch_tokens": 100}
    translator = Translator.load(trained, engine="torch", device="cpu", precision="fp32")
    [[(text, score), *_]] = [[best, *_]] = translator.search(["The dog sees the cat."], **options)
    assert (best.text, best.score, translator.src, translator.tgt) == (text, score, "en", "toy")


def test_json_keeps_its_keys(release, outputs):
    for name, keys in release["json"].items():
        assert set(keys) <= set(outputs[1]["json"][name]), name


def test_each_config_key_is_taken_and_kept(release, outputs, tmp_path, monkeypatch):
    monkeypatch.chdir(outputs[0])
    old = {
        f"{section}.{key}": value
        for section, table in release["config"].items()
        for key, value in table.items()
    }
    train(out=tmp_path, settings=old, report=Events())
    written = (tmp_path / "config.toml").read_text().replace(f"{outputs[0]}/", "")
    for section, table in release["config"].items():
        table = {key: table[key] for key in table if f"{section}.{key}" not in RETIRED_KEYS}
        assert table.items() <= tomllib.loads(written)[section].items()
        assert table.keys() <= outputs[1]["config"][section].keys()
