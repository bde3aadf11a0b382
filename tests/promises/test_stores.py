"""A run goes on with the pairs that it began with, or says that it can't."""

import json
import shutil
from pathlib import Path

import pytest

from annotated_mt import train
from annotated_mt.corpus.readers import aligned
from annotated_mt.storage.run_folder import RunFolder
from tests.support import Events, stop_at

FORMATS = Path(__file__).parent / "formats"


def test_the_first_releases_store_is_found_under_its_name_even_if_a_later_one_resumed_it(tmp_path):
    run = RunFolder(shutil.copytree(FORMATS / "1/default", tmp_path / "run"))
    record = run.read_record()
    assert record.store == "c7245c71a7c94f75"  # As the release names it.
    assert record.config.cleaning.short_copies == 0 and record.config.model.preset == "paper"
    stored = json.loads(run.record.read_text())  # 8b4800a added two keys when it resumed one.
    stored["settings"] |= {"cleaning.short_copies": 0, "cleaning.legacy_reading": True}
    run.record.write_text(json.dumps(stored))
    assert run.read_record()[::3] == record[::3]


@pytest.mark.parametrize("is_gone", [False, True])
@pytest.mark.parametrize("reads_otherwise", [False, True])
def test_it_warns_only_if_its_store_is_gone_and_the_pairs_are_others(
    tiny, tmp_path, monkeypatch, is_gone, reads_otherwise
):
    stop_at(2, tmp_path, tiny | {"training.steps": 3})
    if is_gone:
        shutil.rmtree(tmp_path / "data")
    if reads_otherwise:
        monkeypatch.setattr(aligned, "trim", str.lower)
    events = Events()
    assert train(out=tmp_path, report=events)["steps"] == 3
    assert ("differ" in events.warnings) == (is_gone and reads_otherwise)
