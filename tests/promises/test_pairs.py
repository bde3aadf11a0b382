"""A run that release 0.1.0 began goes on with the same pairs, though the rules have changed."""

import json
import re
import shutil
from pathlib import Path

from annotated_mt import train
from annotated_mt.batching.store import TokenStore
from annotated_mt.run.inputs import open_inputs
from annotated_mt.run.preparation import Preparation, store_name
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.vocabulary.vocabulary import Vocabularies
from tests.support import Events, stop_at

UNITS = [("one<ph/>two", "zh-CN", "一二"), ("three", "zh-TW", "三"), ("OK", "zh-CN", "OK")]


def test_the_store_of_an_old_run_keeps_its_name():
    run = RunFolder(Path(__file__).parent / "formats/1/default")
    preparation = Preparation(open_inputs(run.read_plan().config, Events()), Events())
    name = store_name(
        preparation.config,
        preparation.inputs.digests,
        Vocabularies.from_folder(run.checkpoints.folder),
    )
    assert name == "c7245c71a7c94f75"  # As the release names it.


def stored_sources(run, folder):
    store = TokenStore(folder)
    vocabulary, _ = Vocabularies.from_folder(run / "checkpoints")
    ends = zip(store.ends[:, 0], store.lengths[:, 0], strict=True)
    return [vocabulary.decode(store.ids[0][end - length : end].tolist()) for end, length in ends]


def test_an_old_run_rebuilds_its_pairs_and_a_new_run_does_not_share_them(tmp_path, tiny):
    body = "".join(
        f'<tu><tuv lang="en"><seg>{a}</seg></tuv><tuv lang="{label}"><seg>{b}</seg></tuv></tu>'
        for a, label, b in UNITS
    )
    (tmp_path / "a.tmx").write_text(f"<tmx>{body}</tmx>", encoding="utf-8")
    old, new, stores = tmp_path / "old", tmp_path / "new", tmp_path / "stores"
    data = {"data.train": str(tmp_path / "a.tmx"), "data.valid": str(tmp_path / "a.tmx")}
    settings = tiny | data | {"data.tgt": "zh-CN", "data.store": str(stores), "training.steps": 4}
    stop_at(1, old, settings | {"cleaning.short_copies": 0, "cleaning.legacy_reading": True})
    for path in (old / "run.json", old / "config.toml"):  # The release knew neither key.
        path.write_text(re.sub(r".*(short_copies|legacy_reading).*\n", "", path.read_text()))
    [store] = stores.glob("[!.]*")

    for _ in range(2):  # The second time, the run's record has been written again.
        shutil.rmtree(store)
        steps = json.loads((old / "run.json").read_text())["settings"]["training.steps"]
        train(out=old, settings=settings | {"training.steps": steps + 1}, report=Events())
        assert stored_sources(old, store) == ["onetwo", "three"]

    same = {"tokenizer.model": str(old / "model/tokenizer.model"), "cleaning.short_copies": 0}
    train(out=new, settings=settings | same, report=Events())
    [own] = set(stores.glob("[!.]*")) - {store}
    assert stored_sources(new, own) == ["one two"]
