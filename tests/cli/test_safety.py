"""No command costs a file or a run, and none ends in a traceback, whatever surrounds it."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from annotated_mt import InputError
from annotated_mt.files import check_output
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
        with pytest.raises(InputError, match="belongs to the model or run"):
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
        assert "belongs to" in amt(*command, run / "model/model.safetensors", status=2).stderr
        assert "read-only" in amt(*command, tmp_path / "kept", status=2).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("flag", ["--valid", "--test"])
def test_a_second_text_is_refused(toy, tmp_path, flag):
    done = amt("train", flag, toy / "valid", f"{flag}={toy}/test", "--out", tmp_path, status=2)
    assert f"{flag} is given 2 times" in done.stderr


def test_any_other_repeat_says_which_value_counts(toy):
    flags = ["--src", "de", "--src", "en", "--tgt", "toy", "--set", "data.tgt=fr", "--json"]
    done = amt("data", toy / "test", *flags, "--json")
    assert json.loads(done.stdout)["kept"] == 30
    assert done.stderr.splitlines() == [
        "warning: --src is given 2 times. Only the last, en, counts.",
        "warning: data.tgt is set more than once. Only 'toy' counts.",
    ]


@posix
@pytest.mark.slow
@pytest.mark.parametrize("ending", ["2>&1 | true", ">&- 2>&- <&-"])
def test_training_outlives_its_streams(tiny, tmp_path, ending):
    done = shell(f'"$@" {ending}', "train", *as_flags(tiny), "--out", tmp_path)
    assert done.returncode == 0
    assert json.loads((tmp_path / "summary.json").read_text())["steps"] == 20


@posix
def test_a_closing_terminal_saves_the_run(tiny, tmp_path):
    import pty

    ours, theirs = pty.openpty()
    flags = as_flags(tiny | {"training.steps": 10**6})
    command = [*AMT, "train", *flags, "--out", tmp_path]
    process, seen = subprocess.Popen(command, stdout=theirs, stderr=theirs), b""
    try:
        while b"Step 10:" not in seen:
            seen += os.read(ours, 4096)
        os.close(ours), os.close(theirs), process.send_signal(signal.SIGHUP)
        assert process.wait(100) == 128 + signal.SIGHUP
    finally:
        process.kill()
    assert list(tmp_path.glob("checkpoints/*.safetensors"))


@posix
def test_closed_and_full_streams_are_explained(trained, toy):
    assert "Standard input is closed" in shell('"$@" <&-', "translate", trained).stderr
    data = ["data", toy / "test", "--src", "en", "--tgt", "toy"]
    assert "Standard output is closed" in shell('"$@" >&-', *data, "--pairs").stderr
    for arguments in (data, [*data, "--pairs"], ["--help"]) if os.path.exists("/dev/full") else ():  # noqa: PTH110
        done = shell('"$@" >/dev/full', *arguments)
        assert (done.returncode, "Free some space" in done.stderr) == (1, True)


@posix
def test_a_folder_whose_name_is_not_utf8(trained, tiny, toy, tmp_path):
    odd = tmp_path / os.fsdecode(b"caf\xe9")
    shutil.copytree(trained, odd / "run"), shutil.copytree(toy, odd / "toy")
    amt("translate", trained, "-i", odd / "toy/test.en", "-o", odd / "output")
    amt("eval", trained, "--test", odd / "toy/test", "--json", "--html", odd / "page.html")
    for arguments in (
        ["translate", odd / "run"],
        ["inspect", odd / "run"],
        ["train", *as_flags(tiny), "--out", odd / "new"],
        ["train", *as_flags(tiny), "--train", odd / "toy/few", "--out", tmp_path / "new"],
        ["export", trained, "--to", "ctranslate2", "--out", odd / "new"],
    ):
        assert "is not UTF-8" in amt(*arguments, status=2).stderr


@pytest.mark.parametrize(
    "flags", [["--beam", 10**6], ["--mbr", 10**6], ["--nbest", 10**6, "--temperature", 1]]
)
def test_an_endless_search_is_refused(trained, flags):
    assert "at most" in amt("translate", trained, "--format", "jsonl", *flags, status=2).stderr


@pytest.mark.parametrize(
    "key", ["model.encoder_layers", "model.decoder_layers", "model.hash_rounds", "decoding.beam"]
)
def test_an_endless_model_is_refused(tmp_path, key):
    done = amt("train", "demo", "--set", f"{key}=1000000", "--out", tmp_path, status=2)
    assert "less than or equal to 1000" in done.stderr
