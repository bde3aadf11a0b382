"""No command costs a file or a run, and none ends in a traceback, whatever surrounds it."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from annotated_mt import InputError
from annotated_mt.files import check_output
from tests.processes import read_terminal, start_amt
from tests.support import AMT, amt, as_flags, contents

posix = pytest.mark.skipif(os.name != "posix", reason="needs a shell and its signals")


def shell(line, *arguments):
    """`line` is run by bash, with the command as "$@"."""
    command = ["bash", "-o", "pipefail", "-c", line, "-", *AMT, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert "Traceback" not in done.stderr
    assert "Exception" not in done.stderr
    return done


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run")


def test_every_file_of_a_run_or_a_model_is_refused_as_an_output(run, tmp_path):
    alone = shutil.copytree(run / "model", tmp_path / "alone")
    (tmp_path / "link").symlink_to(alone / "tokenizer.model")
    files = [path for folder in (run, alone) for path in folder.rglob("*") if path.is_file()]
    for path in [*files, tmp_path / "link", alone / "model.bin", run / "model/../run.json"]:
        with pytest.raises(InputError, match="another output"):
            check_output(path)
    for path in (run / "output.de", run / "page.html", alone / "output.jsonl"):
        path.write_text("Of an earlier command.")
        check_output(path)


def test_no_command_writes_over_a_model_or_a_read_only_file(trained, run, toy, tmp_path):
    (tmp_path / "kept").write_text("Precious.")
    (tmp_path / "kept").chmod(0o444)
    before = contents(tmp_path)
    files = ["--hyp", toy / "test.toy", "--ref", toy / "test.toy", "--tgt", "toy"]
    for command in (
        ["translate", run, "-o"],
        ["translate", trained, "-o"],
        ["score", run, toy / "test", "-o"],
        ["eval", run, "--test", toy / "test", "-o"],
        ["eval", *files, "--html"],
        ["inspect", run, "--html"],
    ):
        for output in (run / "model/model.safetensors", tmp_path / "kept"):
            message = amt(*command, output, status=2).stderr
            assert str(output) in message and "another output" in message
    assert contents(tmp_path) == before


@pytest.mark.parametrize("flag", ["--valid", "--test"])
def test_a_second_text_is_refused(toy, tmp_path, flag):
    done = amt("train", flag, toy / "valid", f"{flag}={toy}/test", "--out", tmp_path, status=2)
    assert flag in done.stderr and "Join" in done.stderr


def test_any_other_repeat_says_which_value_counts(toy):
    flags = ["--src", "de", "--src", "en", "--tgt", "toy", "--set", "data.tgt=fr", "--json"]
    done = amt("data", toy / "test", *flags, "--json")
    assert json.loads(done.stdout)["kept"] == 30
    about_src, about_tgt, _too_few_to_judge = done.stderr.splitlines()
    assert "--src" in about_src and re.search(r"\ben\b", about_src)
    assert "data.tgt" in about_tgt and "toy" in about_tgt


@posix
@pytest.mark.slow
def test_training_needs_no_open_streams(tiny, tmp_path):
    done = shell('"$@" >&- 2>&- <&-', "train", *as_flags(tiny), "--out", tmp_path)
    assert done.returncode == 0
    assert json.loads((tmp_path / "summary.json").read_text())["steps"] == 20


@posix
def test_training_outlives_whoever_reads_its_output(tiny, tmp_path):
    pipes = [tmp_path / "1", tmp_path / "2"]
    for pipe in pipes:
        os.mkfifo(pipe)
    process = start_amt(["train", *as_flags(tiny), "--out", tmp_path / "run"], tmp_path)
    for pipe in pipes:
        pipe.open().close()  # This waits until the command has opened the other end.
    process.join(300)
    assert process.exitcode == 0
    assert json.loads((tmp_path / "run/summary.json").read_text())["steps"] == 20


@posix
def test_a_closing_terminal_saves_the_run(tiny, tmp_path):
    import pty

    screen, terminal = pty.openpty()
    for stream in "12":
        (tmp_path / stream).symlink_to(os.ttyname(terminal))
    flags = as_flags(tiny | {"training.steps": 10**6})
    process = start_amt(["train", *flags, "--out", tmp_path / "run"], tmp_path)
    shown = b""
    try:
        while b"Step 10:" not in shown:
            shown += read_terminal(screen, process)
        os.close(screen)
        os.close(terminal)
        os.kill(process.pid, signal.SIGHUP)
        process.join(100)
    finally:
        process.kill()
    assert process.exitcode == 128 + signal.SIGHUP
    assert list(tmp_path.glob("run/checkpoints/*.safetensors"))


@posix
def test_closed_and_full_streams_are_explained(trained, toy):
    assert "-i FILE" in shell('"$@" <&-', "translate", trained).stderr
    data = ["data", toy / "test", "--src", "en", "--tgt", "toy"]
    assert "Name a file" in shell('"$@" >&-', *data, "--pairs").stderr
    if not Path("/dev/full").exists():
        return
    for arguments in (data, [*data, "--pairs"], ["--help"]):
        done = shell('"$@" >/dev/full', *arguments)
        assert (done.returncode, "Free some space" in done.stderr) == (1, True)


@posix
def test_a_folder_whose_name_is_not_utf8(trained, tiny, toy, tmp_path):
    odd = tmp_path / os.fsdecode(b"caf\xe9")
    shutil.copytree(trained, odd / "run")
    shutil.copytree(toy, odd / "toy")
    amt("translate", trained, "-i", odd / "toy/test.en", "-o", odd / "output")
    amt("eval", trained, "--test", odd / "toy/test", "--json", "--html", odd / "page.html")
    for arguments in (
        ["translate", odd / "run"],
        ["inspect", odd / "run"],
        ["train", *as_flags(tiny), "--out", odd / "new"],
        ["train", *as_flags(tiny), "--train", odd / "toy/few", "--out", tmp_path / "new"],
        ["export", trained, "--to", "ctranslate2", "--out", odd / "new"],
    ):
        assert "Rename it" in amt(*arguments, status=2).stderr


@pytest.mark.parametrize(
    "flags", [["--beam", 10**6], ["--mbr", 10**6], ["--nbest", 10**6, "--temperature", 1]]
)
def test_an_endless_search_is_refused(trained, flags):
    message = amt("translate", trained, "--format", "jsonl", *flags, status=2).stderr
    assert re.search(r"\b10?,000\b", message)  # It names the limit.


@pytest.mark.parametrize(
    "key", ["model.encoder_layers", "model.decoder_layers", "model.hash_rounds", "decoding.beam"]
)
def test_an_endless_model_is_refused(tmp_path, key):
    done = amt("train", "demo", "--set", f"{key}=1000000", "--out", tmp_path, status=2)
    assert key in done.stderr and re.search(r"\b1,?000\b", done.stderr)
