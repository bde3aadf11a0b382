import csv
import json
import os
import shutil
import subprocess
import sys

import pytest

from annotated_mt import Translator
from tests.processes import read_terminal, start_amt
from tests.support import amt, as_flags, contents, write_corpus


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
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert "12 steps" in done.stdout
    assert f"BLEU {summary['test']['bleu']['score']:.2f}" in done.stdout
    assert "loss" in done.stderr and "loss" not in done.stdout
    assert "\r" not in done.stderr


def test_translate_gives_one_line_for_each_line(trained, tmp_path):
    lines = ["The dog sees the cat.", "", "  ", "Two\u2028birds\fhelp\rthe king.", "Kings call."]
    expected = Translator.load(trained).translate(lines)
    assert (
        amt("translate", trained, stdin="\n".join(lines).encode()).stdout.splitlines() == expected
    )

    (tmp_path / "in").write_bytes("\r\n".join(lines).encode("utf-16"))
    files = ["-i", tmp_path / "in", "-o", tmp_path / "out"]
    files += ["--review", tmp_path / "review.csv"]
    done = amt("translate", trained / "model", *files, "--format", "jsonl", "--nbest", 2)
    records = [json.loads(line) for line in (tmp_path / "out").read_text().splitlines()]
    assert [record["source"] for record in records] == lines
    assert [record["hypotheses"][0]["text"] for record in records] == expected
    first, second = records[0]["hypotheses"]
    assert 0 > first["score"] >= second["score"]
    assert 0 < records[0]["confidence"] == first["confidence"] < 1 == records[1]["confidence"]
    assert " of 3 translations " in done.stderr.splitlines()[-1]
    with (tmp_path / "review.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    least_trusted_first = sorted(enumerate(records, 1), key=lambda line: line[1]["confidence"])
    assert [(row["place"], row["source"], row["translation"]) for row in rows] == [
        (str(number), record["source"], record["hypotheses"][0]["text"])
        for number, record in least_trusted_first
    ]


def test_eval_of_a_model_agrees_with_the_sacrebleu_command(trained, toy, tmp_path):
    done = amt("eval", trained, "--test", toy / "test", "--json", "--output", tmp_path / "kept")
    [system] = json.loads(done.stdout)["systems"]
    assert system["name"] == str(trained)
    assert_agrees(system, sacrebleu_command(tmp_path / "kept", toy / "test.toy"))
    searched = Translator.load(trained).search((toy / "test.en").read_text().splitlines())
    confidences = [best.confidence for [best] in searched]
    assert system["confidence"]["mean"] == pytest.approx(sum(confidences) / len(confidences))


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
    ("command", "mentions"),
    [
        (f"{TRAIN} --valid absent --out new", ["absent.en"]),
        (f"{TRAIN} --train uneven --out new", ["uneven.en has 2", "uneven.de has 1"]),
        (f"{TRAIN} --set model.d_modle=8 --out new", ["model.d_modle", "model.d_model"]),
        (f"{TRAIN} --set model.heads=7 --out new", ["model.heads", "1, 2, 4"]),
        (f"{TRAIN} --device cuda:42 --out new", ["cuda:42"]),
        (f"{TRAIN} --time soon --out new", ["soon", "90s"]),
        (f"{TRAIN} --out .", ["new or empty folder"]),
        (f"{TRAIN} --out corpus.en", ["corpus.en", "folder"]),
        (f"{TRAIN} --out run", ["different run"]),
        ("train dmeo --out new", ["dmeo", "demo"]),
        ("train --out new", ["--src"]),
        ("translate .", ["no model"]),
        ("translate run -i absent", ["absent"]),
        ("translate run -i corpus.en -o corpus.en", ["corpus.en", "another output"]),
        ("translate run -o corpus.en/out", ["corpus.en/out", "Choose a place"]),
        ("translate run -i corpus.en -o corpus.de --memory corpus.en,corpus.de", ["also an input"]),
        ("translate run -i corpus.en --memory absent.po", ["absent.po"]),
        ("translate run -i run", ["folder", "-o"]),
        ("eval", ["amt eval MODEL --test DATA"]),
        ("eval run --test corpus.en,corpus.de -o corpus.de", ["corpus.de", "another output"]),
        ("eval --hyp uneven.de --ref uneven.en --tgt de", ["uneven.en has 2", "uneven.de has 1"]),
        ("eval --hyp corpus.de --ref corpus.de --tokenize 14a", ["14a", "13a"]),
    ],
)
def test_bad_input_gets_status_2_and_a_remedy_and_changes_nothing(
    tmp_path, trained, command, mentions
):
    write_corpus(tmp_path, ["a b", "c d", "e"], ["f g", "h i", "j"])
    write_corpus(tmp_path, ["a", "b"], ["c"], name="uneven")
    shutil.copytree(trained, tmp_path / "run")
    before = contents(tmp_path)
    done = amt(*command.split(), status=2, cwd=tmp_path)
    assert all(mention in done.stderr for mention in mentions), done.stderr
    assert not done.stdout
    assert contents(tmp_path) == before
    assert not (tmp_path / "new").exists()


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar_with_loss_speed_and_time_left(tmp_path, tiny):
    import pty
    import termios

    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    (tmp_path / "2").symlink_to(os.ttyname(terminal))
    flags = as_flags(tiny | {"training.steps": 100_000, "validation.every": 100_000})
    process = start_amt(["train", *flags, "--out", tmp_path / "run"], tmp_path)
    shown = b""
    try:
        while b" left" not in shown.partition(b"tokens/s")[2]:
            shown += read_terminal(screen, process)
        process.terminate()
        process.join(60)
    finally:
        process.kill()
        os.close(screen)
        os.close(terminal)
    assert process.exitcode == 143
    assert b"\rTraining   0%|" in shown
    assert b"loss" in shown
