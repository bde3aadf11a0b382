"""`scripts/setup`, with a stand-in for Python that installs nothing."""

import os
import shutil
import subprocess

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the script needs bash")

# Each step leaves `half-STEP` while it works, and kills the script there if $STOP names it.
PYTHON = """#!/bin/sh
step() {
  echo "$1" >> log
  touch ".venv/half-$1"
  if [ "$STOP" = "$1" ]; then kill -9 $PPID; exit 1; fi
  mv ".venv/half-$1" ".venv/has-$1"
}
case "$*" in
  "-m venv"*) mkdir -p .venv/bin; cp "$0" .venv/bin/python; step venv ;;
  "-c import torch") ls .venv/*-torch ;;
  "-m pip"*torch*) step torch ;;
  "-m pip"*-e*) step amt ;;
esac
"""


@pytest.fixture
def run_setup(tmp_path):
    (tmp_path / "scripts").mkdir()
    shutil.copy(ROOT / "scripts/setup", tmp_path / "scripts")
    (tmp_path / "pyproject.toml").write_text("[project]\n")
    (tmp_path / "python").write_text(PYTHON)
    (tmp_path / "python").chmod(0o755)

    def run(*extras, stop=""):
        (tmp_path / "log").write_text("")
        environment = os.environ | {"PYTHON": str(tmp_path / "python"), "STOP": stop}
        command = [tmp_path / "scripts/setup", *extras]
        done = subprocess.run(command, env=environment, capture_output=True)
        assert bool(done.returncode) == bool(stop), done.stderr
        return (tmp_path / "log").read_text().split()

    return run


@pytest.mark.parametrize("step", ["venv", "torch", "amt"])
def test_an_interrupted_first_setup_is_done_again(run_setup, tmp_path, step):
    run_setup(stop=step)
    assert run_setup() == ["venv", "torch", "amt"]
    assert not list(tmp_path.glob(".venv/half-*"))
    assert run_setup() == []


def test_an_interrupted_update_installs_again_and_keeps_the_users_torch(run_setup):
    run_setup()
    run_setup("dev", stop="amt")
    assert run_setup() == ["amt"]
    assert run_setup("dev") == ["amt"]
    assert run_setup() == run_setup("dev") == []
