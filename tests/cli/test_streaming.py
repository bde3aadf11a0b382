import json
import os
import signal
import subprocess
import time

import pytest

from annotated_mt import Translator
from annotated_mt.translation.windows import MOST_LINES, prompt_windows, windows
from tests.processes import start_amt
from tests.support import AMT, amt

LINE = "The dog sees the cat."
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


@pytest.mark.parametrize("cut", [windows, prompt_windows])
def test_windows_read_little_ahead_and_keep_the_order(cut):
    read, seen = [], []
    for window in cut(read.append(n) or str(n) for n in range(3 * MOST_LINES + 5)):
        seen += window
        assert len(window) <= MOST_LINES
        assert len(read) <= len(seen) + 300
    assert seen == [str(n) for n in range(3 * MOST_LINES + 5)]


def test_a_slow_pipe_is_answered_line_by_line_and_may_close(trained):
    [expected] = Translator.load(trained).translate([LINE])
    with subprocess.Popen([*AMT, "translate", trained], **PIPES, text=True, bufsize=1) as process:
        for line, answer in [("", ""), (LINE, expected), (LINE, expected)]:
            process.stdin.write(line + "\n")
            assert process.stdout.readline() == answer + "\n"
        process.stdout.close()
        process.stdin.write(LINE + "\n")
        assert process.wait(60) == 0
        assert process.stderr.read() == ""


def test_a_failure_midway_leaves_the_output_file_as_it_was(trained, tmp_path):
    (tmp_path / "out").write_text("precious\n")
    # Two windows, and more bytes than are decoded at once, come before the bad line.
    stdin = b"          \n" * (2 * MOST_LINES + 1000) + b"caf\xe9 au lait\n"
    done = amt("translate", trained, "-o", tmp_path / "out", stdin=stdin, status=2)
    assert f"standard input, line {2 * MOST_LINES + 1001:,}" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious\n"]


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_half_written_output(trained, tmp_path, number):
    (outputs := tmp_path / "outputs").mkdir()
    os.mkfifo(tmp_path / "0")
    process = start_amt(["translate", trained, "-o", outputs / "out"], tmp_path)
    with (tmp_path / "0").open("w"):  # The command waits for text until this is closed.
        while process.is_alive() and not any(outputs.iterdir()):
            time.sleep(0.02)
        os.kill(process.pid, number)
        process.join(60)
    assert process.exitcode == 128 + number
    assert (tmp_path / "2").read_text().strip() == "Stopped."
    assert not any(outputs.iterdir())


def test_score_gives_one_number_for_each_pair_uncleaned(trained, tmp_path):
    pairs = [(LINE, "Bruno mikam videt."), (LINE, "Rego pipam juvat."), (LINE, ""), ("", "x")]
    (tmp_path / "pairs.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in pairs))
    expected = [score for score, _ in Translator.load(trained).score(pairs)]
    plain = amt("score", trained, tmp_path / "pairs.tsv").stdout.splitlines()
    assert list(map(float, plain)) == pytest.approx(expected, abs=1e-3)
    assert expected[0] == max(expected)
    lines = amt("score", trained, tmp_path / "pairs.tsv", "--format", "jsonl").stdout.splitlines()
    assert [(r["source"], r["target"]) for r in map(json.loads, lines)] == pairs
