"""Back-translation and distillation."""

import json
import shutil
import sys

import pytest
import sacrebleu

from annotated_mt import InputError, Translator, train
from annotated_mt.batching.store import TokenStore
from annotated_mt.events import Progress, silent
from annotated_mt.run.stages import synthesis
from annotated_mt.run.validation import Validator
from annotated_mt.storage.spec_files import load_spec
from annotated_mt.training.distributed import ALONE
from annotated_mt.training.updater import Updater
from tests.processes import kill_training_at
from tests.run.test_distributed import torchrun
from tests.support import BRIEF_SEARCH, Events, amt, as_flags, contents, weights_file

pytestmark = pytest.mark.xdist_group("stages")


def read(path):
    return path.read_text().splitlines()


def records(path):
    return [tuple(json.loads(line).values()) for line in read(path)]


@pytest.fixture(scope="module")
def plain(toy, tmp_path_factory):
    """150 new lines in each language, one of them twice, and one of the validation set."""
    folder = tmp_path_factory.mktemp("plain")
    for language in ("en", "toy"):
        lines = read(toy / f"train.{language}")[-150:]
        lines += [lines[0], read(toy / f"valid.{language}")[0]]
        (folder / f"text.{language}").write_text("\n".join(lines))
    return folder


@pytest.fixture(scope="module")
def settings(tiny, toy, trained, plain):
    """All stages at once."""
    data = {"data.train": [str(toy / "few")], "data.mono": sorted(map(str, plain.iterdir()))}
    brief = {"training.steps": 10, "validation.every": 5, "cleaning.max_ratio": 0}
    brief |= BRIEF_SEARCH | {"data.least_reverse_bleu": 0}
    return tiny | data | brief | {"training.teacher": str(trained)}


@pytest.fixture(scope="module")
def whole(settings, tmp_path_factory):
    run, events = tmp_path_factory.mktemp("whole"), Events()
    return run, train(out=run, settings=settings, report=events), events


def test_each_stage_leaves_its_file_and_the_last_trains_on_them(whole, toy, trained, plain):
    run, summary, events = whole
    names = ["teacher", "distilled", "reverse", "back-translated", "last"]
    assert [stage["stage"] for stage in summary["stages"]] == names
    assert "2. Train the reverse direction, toy-en" in events.notes

    sources = read(toy / "few.en") + read(plain / "text.en")[:150]
    taught = Translator.load(trained).translate(sources, report=silent)
    assert records(run / "stages/distilled.en-toy.jsonl") == [*zip(sources, taught, strict=True)]
    targets, reverse = read(plain / "text.toy")[:150], Translator.load(run / "stages/reverse")
    assert (reverse.src, reverse.tgt) == ("toy", "en")
    assert [tgt for _, tgt in records(run / "stages/back-translated.en-toy.jsonl")] == targets

    store = TokenStore(next((run / "data").glob("[!.]*")))
    own = load_spec(run / "model").vocabularies.source
    firsts = [own.table[ids[0]] for ids in store.sentences(range(len(store.lengths)), 0)]
    assert [first == "<synthetic>" for first in firsts] == [False] * 450 + [True] * 150
    assert not own.prefix


def test_teacher_and_student_are_scored_on_the_same_sentences(whole, toy, trained):
    run, summary, _ = whole
    for name, folder in (("teacher", trained), ("student", run)):
        found = Translator.load(folder).translate(
            read(toy / "valid.en"), split="never", report=silent
        )
        bleu = sacrebleu.corpus_bleu(found, [read(toy / "valid.toy")]).score
        own = json.loads((folder / "summary.json").read_text())
        assert (summary[name]["bleu"], summary[name]["sentences"]) == (pytest.approx(bleu), 20)
        assert summary[name]["parameters"] == own["parameters"]


needs_sigkill = pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")


@needs_sigkill
def test_killed_in_each_stage_it_ends_like_an_unbroken_run(whole, settings, tmp_path):
    stage_of_kill, notes = [], Events()
    for moment in 2 * ["Translating 100", "Training step 7"]:
        notes += kill_training_at(moment, tmp_path, settings)
        stage_of_kill.append(len(list((tmp_path / "stages").glob("*-*.jsonl"))))
        for path in (tmp_path / "stages").glob("*.jsonl"):
            if not json.loads(synthesis.record_path(path).read_text())["is_finished"]:
                path.write_bytes(path.read_bytes() + b'{"source": "half a li')
    train(out=tmp_path, report=notes)
    assert stage_of_kill == [1, 1, 2, 2]
    assert notes.notes.count("Resuming from line 101") == 2 and "from step" in notes.notes
    assert weights_file(tmp_path) == weights_file(whole[0])


@needs_sigkill
def test_another_teacher_at_the_same_path_is_refused_until_it_is_no_longer_needed(
    whole, settings, trained, plain, tmp_path
):
    teacher, run, events = tmp_path / "teacher", tmp_path / "run", Events()
    settings = settings | {"training.teacher": teacher, "data.mono": plain / "text.en"}

    def put_there(model):
        shutil.copytree(model / "model", teacher, dirs_exist_ok=True)

    put_there(trained)
    kill_training_at("Translating 100", run, settings)
    put_there(whole[0])
    before = contents(run)
    for command in (settings, {}):
        with pytest.raises(InputError, match=r"(?s)training.teacher.*content.*put back"):
            train(out=run, settings=command, report=silent)
    assert contents(run) == before

    put_there(trained)
    summary = train(out=run, report=silent)
    name = "stages/distilled.en-toy.jsonl"
    assert records(run / name) == records(whole[0] / name)
    put_there(whole[0])
    longer = train(out=run, settings={"training.steps": 11}, report=events)
    assert longer["steps"] == 11 and longer["teacher"] == summary["teacher"]
    assert "training.teacher" in events.warnings
    shutil.rmtree(run / "stages")
    with pytest.raises(InputError, match="still needs it"):
        train(out=run, settings={"training.steps": 12}, report=silent)


def test_a_finished_run_needs_its_stages_only_to_be_extended(whole, settings, tmp_path):
    run = shutil.copytree(whole[0], tmp_path / "run")
    shutil.rmtree(run / "stages")
    for command in (settings, {}, {"training.steps": 5}):
        assert train(out=run, settings=command, report=silent) == whole[1]
    with pytest.raises(InputError, match=r"(?s)different run.*model.d_ff"):
        train(out=run, settings={"training.steps": 14, "model.d_ff": 48}, report=silent)
    assert not (run / "stages").exists()
    # The reverse model trains for longer this time, and so its translations are others.
    events = Events()
    assert train(out=run, settings={"training.steps": 14}, report=events)["steps"] == 14
    assert "Resuming from step" in events.notes


def test_a_weak_reverse_model_leaves_the_time_to_the_real_pairs(settings, plain, tmp_path):
    settings = settings | {"training.teacher": None, "data.mono": plain / "text.toy"}
    del settings["data.least_reverse_bleu"]
    run, events = tmp_path / "run", Events()
    summary = train(out=run, settings=settings, report=events)
    reverse, _last = summary["stages"]
    assert reverse["too_weak"] == {"toy-en": reverse["valid_bleu"]}
    assert "data.least_reverse_bleu=0" in events.warnings  # As the other tests here have it.
    train(out=tmp_path / "alone", settings=settings | {"data.mono": []}, report=silent)
    assert weights_file(run) == weights_file(tmp_path / "alone")
    # The model has no tag for synthetic text by now, so the decision stands.
    more = {"training.steps": 11, "data.least_reverse_bleu": 0}
    assert train(out=run, settings=more, report=silent)["stages"][0] == reverse


def test_a_finished_run_stays_and_a_larger_budget_goes_to_its_last_stage(whole, settings, tmp_path):
    run = shutil.copytree(whole[0], tmp_path / "moved")
    before = contents(run / "stages")
    assert train(out=run, settings=settings, report=silent) == whole[1]
    assert train(out=run, settings={"training.steps": 14}, report=silent)["steps"] == 14
    assert contents(run / "stages") == before
    (tmp_path / "other.toy").write_text("Bruno mikam videt.\n")
    for changes in ({"data.mono": tmp_path / "other.toy"}, {"model.d_ff": 48}):
        with pytest.raises(InputError, match=f"(?s)different run.*{next(iter(changes))}"):
            train(out=run, settings=settings | changes, report=silent)
    assert train(out=run, report=silent)["steps"] == 14
    assert "belongs to" in amt("translate", run, "-o", run / "stages/x.txt", status=2).stderr


def test_a_teacher_needs_no_pairs_and_no_languages(trained, plain, tmp_path):
    text = "--teacher", trained, "--mono", plain / "text.en"
    shown = amt("train", *text, "--steps", 3, "--out", tmp_path).stdout
    assert "Sentences a second" in shown and "against the teacher's text" in shown
    assert Translator.load(tmp_path).tgt == "toy"


def test_pairs_are_read_once_by_the_users_settings_and_held_out_for_all(
    settings, toy, plain, tmp_path
):
    rows = zip(read(toy / "few.toy"), read(toy / "few.en"), strict=True)
    (tmp_path / "t.tsv").write_text("b\ta\n" + "".join(f"{b}\t{a}\n" for b, a in rows), "utf-16")
    data = {"data.train": tmp_path / "t.tsv", "data.columns": "a,b", "data.valid": None}
    data |= {"data.mono": plain / "text.toy", "training.teacher": None, "training.steps": 2}
    summary = train(out=tmp_path / "run", settings=settings | data, report=silent)
    kept, _, held_out = map(records, sorted((tmp_path / "run/stages/pairs").iterdir()))
    assert sorted(kept + held_out) == sorted(
        zip(read(toy / "few.en"), read(toy / "few.toy"), strict=True)
    )
    assert 5 < len(held_out) < 30 and summary["data"]["held_out"] == 0


class Stopped(BaseException):
    """Ends a run at the point that a test waits for."""


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"training.teacher": None}, "text in en needs a --teacher"),
        ({"data.train": []}, "text in toy needs --train"),
        ({"data.mono": "text.txt"}, "toy=FILE"),
        ({"model.heads": 5}, "must divide"),
        ({"training.teacher": "nowhere"}, "nowhere does not exist"),
    ],
)
def test_bad_input_is_refused_before_the_work_and_binds_nothing(
    settings, tmp_path, changes, message
):
    with pytest.raises(InputError, match=message):
        train(out=tmp_path, settings=settings | changes, report=silent)

    def stop(event):
        if isinstance(event, Progress) and event.task == "Translating":
            raise Stopped

    with pytest.raises(Stopped):
        train(out=tmp_path, settings=settings, report=stop)


@pytest.mark.parametrize(
    ("content", "message"), [(b"a\nb\xff\n", "line 2"), (b"\n \n", "No line"), (b"", "is empty")]
)
def test_bad_plain_text_does_not_wait_for_its_stage(settings, tmp_path, content, message):
    (tmp_path / "bad.toy").write_bytes(content)
    with pytest.raises(InputError, match=message):
        train(out=tmp_path / "run", settings=settings | {"data.mono": tmp_path / "bad.toy"})
    assert not (tmp_path / "run").exists()


def test_an_ordinary_run_takes_on_no_stages(settings, trained):
    with pytest.raises(InputError, match="holds a run with no --mono"):
        train(out=trained, settings=settings)


def test_translating_stops_at_its_share_of_the_time(tmp_path, monkeypatch):
    clock, events, lines = [0.0], Events(), [str(n) for n in range(5000)]
    monkeypatch.setattr("annotated_mt.run.budget.monotonic", lambda: clock[0])

    def translate(texts, first):
        clock[0] += len(texts) / 8
        return [f"{first}:{text}" for text in texts]

    path, text = tmp_path / "pairs.jsonl", lambda: (len(lines), iter(lines))
    file = synthesis.SyntheticFile(path, text, True, events)
    at = synthesis.synthesise(lambda: file, translate, 1000, 200, ALONE)
    assert (at.lines, at.seconds, records(path)[-1]) == (1600, 200, ("1100:1599", "1599"))


@pytest.mark.parametrize("stage", ["distilled", "back-translated"])
def test_a_longer_time_takes_the_text_that_was_left_out(settings, plain, tmp_path, clock, stage):
    clock.charge(Updater, "__call__", 20)
    clock.charge(synthesis.SyntheticFile, "append", 25 if stage == "back-translated" else 60)
    text = {"training.teacher": None, "data.mono": plain / "text.toy"}
    if stage == "distilled":
        text = {"data.train": [], "data.mono": plain / "text.en", "data.valid": None}
    settings = settings | text | {"training.steps": None, "training.time": "100s"}

    def lines_taken(changes):
        events = Events()
        summary = train(out=tmp_path, settings=settings | changes, report=events)
        [lines] = [entry["lines"] for entry in summary["stages"] if entry["stage"] == stage]
        assert summary["data"]["read"] == lines + (300 if stage == "back-translated" else 0)
        assert (f"lines are not {stage}" in events.warnings) == (lines == 100), events.warnings
        return lines

    assert lines_taken({}) == lines_taken({}) == 100
    assert lines_taken({"training.time": "400s"}) >= 150


def test_all_stages_together_take_the_time(settings, tmp_path, clock):
    clock.charge(Updater, "__call__", 10)
    clock.charge(Translator, "load", 15)  # This belongs to no stage, but the user waits for it.
    clock.charge(Validator, "validate", 2)
    clock.charge(synthesis.SyntheticFile, "append", 5)
    budget = {"training.steps": None, "training.time": "500s"}
    summary = train(out=tmp_path, settings=settings | budget, report=silent)
    seconds = {stage["stage"]: stage["seconds"] for stage in summary["stages"]}
    assert 50 < seconds["reverse"] < seconds["last"]
    # The student is loaded once more at the end, and the last step may run over.
    assert clock.now - 15 == pytest.approx(500, abs=11)
    assert sum(seconds.values()) == pytest.approx(clock.now - 15, abs=1)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs the network interface lo")
def test_two_processes_share_the_translating(whole, settings, tmp_path):
    torchrun("-m", "annotated_mt", "train", *as_flags(settings), "--out", tmp_path)
    name = "stages/distilled.en-toy.jsonl"
    assert records(tmp_path / name) == records(whole[0] / name)
    assert json.loads((tmp_path / "summary.json").read_text())["processes"] == 2
