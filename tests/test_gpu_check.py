import json
import os
import shutil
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
def test_every_check_runs_on_the_cpu(tmp_path, toy):
    # Compiling for the CPU takes minutes. tests/training/test_fast_step.py traces the step.
    corpus = "--train", toy / "test", "--src", "en", "--tgt", "toy"
    done = gpu_check("--device", "cpu", "--out", tmp_path, *corpus, TORCHDYNAMO_DISABLE="1")
    checks = json.loads((tmp_path / "report.json").read_text())["checks"]
    others = {name: checks[name]["state"] for name in checks if checks[name]["state"] != "ok"}
    assert others == dict.fromkeys(["agreement", "fp32", "no-waiting", "decoding"], "skipped"), done
    assert done.returncode == 0
    assert "target tokens a second" in checks["nn.Transformer"]["text"]
    assert json.loads((tmp_path / "base-plain-profile.json").read_text())["traceEvents"]


def test_a_failed_install_of_the_wheels_is_tried_again(tmp_path):
    (tmp_path / "scripts").mkdir(), (tmp_path / "wheels").mkdir()
    script, python = shutil.copy(ROOT / "scripts/gpu-check", tmp_path / "scripts"), tmp_path / "py"
    (tmp_path / "wheels/a.whl").touch()
    python.write_text("#!/bin/sh\necho $2; mkdir -p wheels/installed; exit $STATUS\n")
    python.chmod(0o755)

    def modules_run(status):
        environment = os.environ | {"PYTHON": str(python), "STATUS": status}
        return subprocess.run(
            script, env=environment, cwd=tmp_path, capture_output=True
        ).stdout.split()

    assert [*map(modules_run, "100")] == [[b"pip"], [b"pip", b"gpu_check"], [b"gpu_check"]]


def test_it_goes_on_after_a_check_fails_dies_or_hangs(tmp_path):
    (tmp_path / "faulty.py").write_text("""
import os, pathlib, time
from gpu_check.runner import Bench, run_checks
def fails(bench): raise ValueError("wrong")
def dies(bench): os._exit(9)
def hangs(bench): time.sleep(60)
def works(bench): return pathlib.Path("report.json").read_text().count("FAILED")
if __name__ == "__main__":
    checks = {"a": (fails, 60), "b": (dies, 60), "c": (hangs, 0.5), "d": (works, 60)}
    assert run_checks(checks, Bench("cpu", pathlib.Path(".")))["d"]["text"] == 3
    os.environ["AMT_CHECK_BEGAN"] = str(time.time() - 600)
    run_checks(checks, Bench("cpu", pathlib.Path(".")))
""")
    environment = os.environ | {"PYTHONPATH": str(ROOT / "scripts")}
    output = subprocess.check_output([sys.executable, "faulty.py"], cwd=tmp_path, env=environment)
    assert [line.split()[0] for line in output.splitlines()] == [b"FAILED"] * 3 + [b"ok"]
    assert (tmp_path / "report.json").read_text().count("not run") == 4
    assert "ValueError: wrong" in (tmp_path / "a.log").read_text()
