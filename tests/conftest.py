import gc
import os
import shutil
import signal
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from hypothesis import HealthCheck, settings

from annotated_mt import train
from annotated_mt.corpus.readers.synthetic import read_synthetic
from tests.replaying import TapeRecorder
from tests.support import ROOT, TINY

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
QUIET += "--disable-component-update --disable-sync"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
if hasattr(signal, "SIGHUP"):  # Under nohup, the commands that we start would ignore it too.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_collection_modifyitems(items):
    """Slow tests go first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: not item.get_closest_marker("slow"))
    gc.freeze()  # All that has been imported stays, and the collector need not look at it again.


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def corpora():
    """The folder of real corpora."""
    folder = Path(os.environ.get("AMT_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / "multi30k").is_dir():
        pytest.skip("set AMT_DATA to a folder with multi30k/ and pydocs/")
    return folder


@pytest.fixture(scope="session")
def common(tmp_path_factory):
    """A folder that all of pytest's workers share."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """A folder with small `train`, `few` (a part of it), `valid` and `test` files."""
    folder = tmp_path_factory.mktemp("toy")
    for split, size in (("train", 1500), ("few", 300), ("valid", 20), ("test", 30)):
        pairs = list(read_synthetic(split.replace("few", "train")))[:size]
        for side, language in enumerate(("en", "toy")):
            (folder / f"{split}.{language}").write_text("".join(p[side] + "\n" for p in pairs))
    return folder


@pytest.fixture(scope="session")
def tiny(toy):
    """Settings that train on the toy files in a moment."""
    files = {"data.train": [str(toy / "train")], "data.valid": str(toy / "valid")}
    return {"data.src": "en", "data.tgt": "toy"} | files | TINY


@pytest.fixture(scope="session")
def trained(tiny, toy, common):
    """A finished run that has half learned the toy language. Tests must not change it."""
    run = common / "trained"
    longer = {"training.steps": 300, "validation.every": 100, "data.test": str(toy / "test")}
    with FileLock(common / "trained.lock"):
        if not (run / "summary.json").exists():
            train(out=run, settings=tiny | longer | {"model.dropout": 0.0})
    return run


@pytest.fixture(scope="session")
def browser():
    """One browser for all tests of pages, which `xdist_group("browser")` keeps in one worker."""
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium, as from `apt-get install chromium`")
    from playwright.sync_api import sync_playwright

    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Its sandbox won't start as root.
    with sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=program, args=QUIET.split(), chromium_sandbox=not is_root
        )


class Clock:
    """A run's clock, which moves only by what each call is said to cost."""

    def __init__(self, monkeypatch):
        self.now, self.monkeypatch = 0.0, monkeypatch
        monkeypatch.setattr("annotated_mt.run.budget.monotonic", lambda: self.now)

    def charge(self, owner, name, seconds):
        real = getattr(owner, name)

        def slow(*arguments, **keywords):
            self.now += seconds
            return real(*arguments, **keywords)

        self.monkeypatch.setattr(owner, name, slow)


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


@pytest.fixture
def graphs(monkeypatch):
    """Makes packed batches take a GPU's fast step, with tapes for its CUDA graphs."""
    recorder = TapeRecorder()
    monkeypatch.setattr("annotated_mt.training.fast_step.can_record", lambda _: True)
    monkeypatch.setattr("annotated_mt.training.fast_step.Recorder", lambda _: recorder)
    return recorder
