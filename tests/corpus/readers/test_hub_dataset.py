import os
import socket
import sys

import datasets
import pytest

from annotated_mt import InputError
from tests.support import amt, read_pairs

PAIRS = [("NA", "007"), ("A dog.", "010"), ("null", "1.50")]
FLAT = [{"en": source, "de": target} for source, target in PAIRS]


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)


def nested():
    features = datasets.Features({"translation": datasets.Translation(["de", "en"])})
    return datasets.Dataset.from_list([{"translation": row} for row in FLAT], features)


@pytest.mark.parametrize("make", [nested, lambda: datasets.Dataset.from_list(FLAT)])
def test_saved_data_sets(tmp_path, make):
    make().save_to_disk(tmp_path / "one")
    datasets.DatasetDict(train=make(), test=make().select([1])).save_to_disk(tmp_path / "two")
    assert read_pairs(f"hf:{tmp_path}/one::train") == read_pairs(f"hf:{tmp_path}/two") == PAIRS
    assert read_pairs(f"hf:{tmp_path}/two::test") == PAIRS[1:2]
    with pytest.raises(InputError, match=r"'dev'.*train, test"):
        read_pairs(f"hf:{tmp_path}/two::dev")


def test_a_folder_laid_out_like_the_hub(tmp_path):
    folder = tmp_path / "set"
    (folder / "de-en").mkdir(parents=True)
    nested().to_parquet(folder / "de-en" / "train.parquet")
    card = "---\nconfigs:\n- config_name: de-en\n  data_files: de-en/train.parquet\n---\n"
    (folder / "README.md").write_text(card)
    assert read_pairs(f"hf:{folder}:de-en:train") == PAIRS
    with pytest.raises(InputError, match="de-en"):
        read_pairs(f"hf:{folder}:en-de:train")


def test_a_folder_of_csv_keeps_its_cells_as_text(tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "train.csv").write_text("en,de\n" + "".join(f"{a},{b}\n" for a, b in PAIRS))
    assert read_pairs(f"hf:{tmp_path}/set::train") == PAIRS


def test_a_missing_folder_is_not_looked_for_on_the_hub():
    with pytest.raises(InputError, match="no folder"):
        read_pairs("hf:./absent::train")


def test_an_unreachable_hub_gets_a_plain_message(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "NO_PROXY": "*"}
        environment = os.environ | hub | {"HF_HOME": str(tmp_path), "no_proxy": "*"}
        impatient = "import time; time.sleep = id; import annotated_mt.cli as c; c.main()"
        data = "data", "hf:wmt/wmt14:de-en:train", "--src=en", "--tgt=de"
        done = amt(*data, status=2, env=environment, program=[sys.executable, "-c", impatient])
    assert "wmt/wmt14" in done.stderr and "connection" in done.stderr
    assert len(done.stderr.splitlines()) == 1
