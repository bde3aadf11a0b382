import json
import os
import subprocess
import sys

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the script needs bash")


def gpu_check(*arguments, **environment):
    command = [ROOT / "scripts/gpu-check", *arguments]
    environment = os.environ | {"PYTHON": sys.executable} | environment
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


@pytest.mark.slow
def test_every_check_runs_on_the_cpu(tmp_path):
    # Compiling for the CPU takes minutes. tests/training/test_objective.py traces the layers.
    done = gpu_check("--device", "cpu", "--out", tmp_path, TORCHDYNAMO_DISABLE="1")
    checks = json.loads((tmp_path / "report.json").read_text())["checks"]
    assert {name for name in checks if checks[name]["state"] != "ok"} == {"no-waiting"}, done.stdout
    assert done.returncode == 0
    assert "target tokens a second" in checks["nn.Transformer"]["text"]
    assert json.loads((tmp_path / "eager-profile.json").read_text())["traceEvents"]


def test_it_goes_on_after_a_check_fails_dies_or_hangs(tmp_path):
    (tmp_path / "faulty.py").write_text("""
import os, pathlib, time
from gpu_check.runner import Bench, run_checks
def fails(bench): raise ValueError("wrong")
def dies(bench): os._exit(9)
def hangs(bench): time.sleep(60)
def works(bench): return "fine"
if __name__ == "__main__":
    checks = {"a": (fails, 60), "b": (dies, 60), "c": (hangs, 0.5), "d": (works, 60)}
    run_checks(checks, Bench("cpu", pathlib.Path(".")))
""")
    environment = os.environ | {"PYTHONPATH": str(ROOT / "scripts")}
    output = subprocess.check_output([sys.executable, "faulty.py"], cwd=tmp_path, env=environment)
    assert [line.split()[0] for line in output.splitlines()] == [b"FAILED"] * 3 + [b"ok"]
    assert "ValueError: wrong" in (tmp_path / "a.log").read_text()
