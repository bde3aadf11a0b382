import json
import os
import shutil
import subprocess
import sys

import pytest

from annotated_mt import Translator
from tests.support import AMT, amt, as_flags, contents, write_corpus


def sacrebleu_command(hypotheses, *references, flags=()):
    command = [sys.executable, "-m", "sacrebleu", *references, "-i", hypotheses, *flags]
    output = subprocess.check_output([*command, "-m", "bleu", "chrf", "-w", "6"])
    return dict(zip(("bleu", "chrf"), json.loads(output), strict=True))


def assert_agrees(system, theirs):
    for metric in ("bleu", "chrf"):
        assert 0 < system[metric]["score"] == pytest.approx(theirs[metric]["score"], abs=1e-5)
        with_bootstrap = theirs[metric]["signature"].replace("|", "|bs:1000|seed:12345|", 1)
        assert system[metric]["signature"] == with_bootstrap


def test_train_prints_results_and_keeps_progress_apart(tmp_path, tiny, toy):
    flags = as_flags({name: value for name, value in tiny.items() if not name.startswith("data.")})
    data = ["--src", "en", "--tgt", "toy", "--train", toy / "train", "--test", toy / "test"]
    done = amt("train", *data, *flags, "--steps", 12, "--out", tmp_path / "run")
    assert "Trained for 12 steps" in done.stdout
    assert "Test BLEU" in done.stdout
    assert "validation loss" in done.stderr
    assert "\r" not in done.stderr


def test_translate_gives_one_line_for_each_line(trained, tmp_path):
    lines = ["The dog sees the cat.", "", "  ", "Two\u2028birds\fhelp\rthe king.", "Kings call."]
    expected = Translator.load(trained).translate(lines)
    assert (
        amt("translate", trained, stdin="\n".join(lines).encode()).stdout.splitlines() == expected
    )

    (tmp_path / "in").write_bytes("\r\n".join(lines).encode("utf-16"))
    files = ["-i", tmp_path / "in", "-o", tmp_path / "out"]
    amt("translate", trained / "model", *files, "--format", "jsonl", "--nbest", 2)
    records = [json.loads(line) for line in (tmp_path / "out").read_text().splitlines()]
    assert [record["source"] for record in records] == lines
    assert [record["hypotheses"][0]["text"] for record in records] == expected
    first, second = records[0]["hypotheses"]
    assert 0 > first["score"] >= second["score"]


def test_eval_of_a_model_agrees_with_the_sacrebleu_command(trained, toy, tmp_path):
    done = amt("eval", trained, "--test", toy / "test", "--json", "--output", tmp_path / "kept")
    [system] = json.loads(done.stdout)["systems"]
    assert system["name"] == str(trained)
    assert_agrees(system, sacrebleu_command(tmp_path / "kept", toy / "test.toy"))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["--tgt", "de"], []),
        (["--tgt", "zh-CN"], ["-l", "en-zh"]),
        (["--tgt", "de", "--tokenize", "none"], ["-tok", "none"]),
    ],
)
def test_eval_of_files_agrees_with_the_sacrebleu_command(tmp_path, ours, theirs):
    texts = {
        "hyp": "Ein Hund läuft über das Gras. \n两只猫在睡觉 , ja\n\nDrei Vögel singen.\n\n",
        "one": "Ein Hund rennt über das Gras.\n两只猫在屋里睡觉 , ja\nLeer.\nVögel.\nEnde.\n",
        "two": "Der Hund läuft über das Gras.\n猫在睡觉\nNichts.\nDrei Vögel singen laut.\nAus.\n",
    }
    hyp, one, two = (tmp_path / name for name in texts)
    for name, text in texts.items():
        (tmp_path / name).write_bytes(text.encode())
    done = amt("eval", "--hyp", hyp, "--hyp", one, "--ref", one, "--ref", two, "--json", *ours)
    for system, path in zip(json.loads(done.stdout)["systems"], (hyp, one), strict=True):
        assert_agrees(system, sacrebleu_command(path, one, two, flags=theirs))


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["train", "--help"],
        ["eval", "--hyp", __file__, "--ref", __file__, "--tgt", "en"],
    ],
)
def test_quick_commands_import_no_torch(arguments):
    done = amt(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "datasets"}


TRAIN = "train --src en --tgt de --steps 1 --train corpus"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{TRAIN} --valid absent --out new", "no file absent.en"),
        (f"{TRAIN} --train uneven --out new", "uneven.en has 2 lines but uneven.de has 1"),
        (f"{TRAIN} --set model.d_modle=8 --out new", "Did you mean model.d_model?"),
        (f"{TRAIN} --set model.heads=7 --out new", "Set model.heads to one of 1, 2, 4"),
        (f"{TRAIN} --device cuda:42 --out new", "cuda:42"),
        (f"{TRAIN} --time soon --out new", "such as 90s"),
        (f"{TRAIN} --out .", "new or empty folder"),
        (f"{TRAIN} --out corpus.en", "is a file"),
        (f"{TRAIN} --out run", "holds a different run"),
        ("train dmeo --out new", "or one of: demo"),
        ("train --out new", "--src is missing"),
        ("translate .", "holds no model"),
        ("translate run -i absent", "no file absent"),
        ("translate run -i corpus.en -o corpus.en", "also an input"),
        ("translate run -o absent/out", "no folder absent"),
        ("eval run", "amt eval MODEL --test DATA"),
        ("eval run --test corpus.en,corpus.de -o corpus.de", "also an input"),
        ("eval --hyp uneven.de --ref uneven.en --tgt de", "has 2 lines but uneven.de has 1"),
        ("eval --hyp corpus.de --ref corpus.de --tokenize 14a", "13a"),
    ],
)
def test_bad_input_gets_status_2_and_a_remedy_and_changes_nothing(
    tmp_path, trained, command, message
):
    write_corpus(tmp_path, ["a b", "c d", "e"], ["f g", "h i", "j"])
    write_corpus(tmp_path, ["a", "b"], ["c"], name="uneven")
    shutil.copytree(trained, tmp_path / "run")
    before = contents(tmp_path)
    done = amt(*command.split(), status=2, cwd=tmp_path)
    assert message in done.stderr
    assert not done.stdout
    assert contents(tmp_path) == before
    assert not (tmp_path / "new").exists()


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar_with_loss_speed_and_time_left(tmp_path, tiny):
    import pty
    import termios

    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    flags = as_flags(tiny | {"training.steps": 100_000, "validation.every": 100_000})
    with subprocess.Popen([*AMT, "train", *flags, "--out", tmp_path], stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while b" left" not in shown.partition(b"tokens/s")[2]:
            shown += os.read(ours, 4096)
        process.terminate()
    os.close(ours)
    assert process.returncode == 143
    assert b"\rTraining   0%|" in shown
    assert b"loss" in shown
