"""A corpus that grows between runs, and the verdict that says what to try next."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from annotated_mt import train
from annotated_mt.batching.store import TokenStore
from annotated_mt.corpus.readers.synthetic import read_synthetic
from annotated_mt.errors import InputError
from annotated_mt.run.verdict import has_used_up_its_data, verdict
from annotated_mt.storage.run_folder import RunFolder
from tests.support import BRIEF_SEARCH, TINY, Events, amt, as_flags

PAIRS = [pair[:2] for pair in read_synthetic("test")] + [p[:2] for p in read_synthetic("valid")]
BRIEF = BRIEF_SEARCH | {"training.steps": 2, "training.precision": "fp32"}


def table(path, pairs):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs))
    return str(path)


def split_of(run):
    """The sources that a run trained on, without replayed ones, and those that it held out."""
    [folder] = (run / "data").glob("[!.]*")
    store, vocabulary = TokenStore(folder), RunFolder(run).vocabularies().source
    sentences = store.sentences(range(store.figures["pairs"]), 0)
    trained = {vocabulary.decode(ids.tolist()) for ids in sentences}
    return trained, {pair.source for pair in store.held_out}


def grown(run, pairs, base=None, events=None):
    start = {"training.init": str(base)} if base else TINY | {"data.src": "en", "data.tgt": "toy"}
    settings = start | BRIEF | {"data.train": table(run.with_suffix(".tsv"), pairs)}
    train(out=run, settings=settings, report=Events() if events is None else events)
    return split_of(run)


def test_a_pair_keeps_its_side_as_the_corpus_grows_is_sorted_and_is_corrected(tmp_path):
    trained, held_out = grown(tmp_path / "first", PAIRS[:250])
    corrected = sorted((source, target.upper()) for source, target in PAIRS)
    later_trained, later_held_out = grown(tmp_path / "second", corrected)
    assert trained < later_trained and held_out < later_held_out
    with pytest.raises(InputError, match=f"--init {tmp_path / 'first'}"):
        grown(tmp_path / "first", PAIRS)


def test_fine_tuning_holds_out_nothing_that_any_earlier_run_trained_on(tmp_path):
    """The first run is an old one, which had validation pairs and so trained on all of its own."""
    first = Path(__file__).parents[1] / "promises/formats/8b4800a/counted"
    trained, _ = split_of(first)
    new = [pair for pair in PAIRS if pair[0] not in trained]
    later_trained, held_out = grown(tmp_path / "second", new[:100], first)
    _, last_held_out = grown(tmp_path / "third", PAIRS, tmp_path / "second")
    assert held_out < last_held_out and not last_held_out & (trained | later_trained)

    shutil.rmtree(tmp_path / "second")  # The third run has recorded its split.
    shutil.rmtree(tmp_path / "third/data")
    train(out=tmp_path / "third", settings={"training.steps": 3}, report=Events())
    assert split_of(tmp_path / "third")[1] == last_held_out


def test_a_grown_corpus_is_its_own_replay_and_new_rows_alone_are_not(tmp_path):
    grown(tmp_path / "base", PAIRS[:250])
    training = {}
    for name, pairs in {"all": PAIRS, "new": PAIRS[250:]}.items():
        grown(tmp_path / name, pairs, tmp_path / "base")
        training[name] = RunFolder(tmp_path / name).read_record().config.training
    assert training["new"].replay and not (training["all"].replay or training["all"].anchor)
    assert training["all"].learning_rate > training["new"].learning_rate


def test_with_no_new_pair_the_bases_validation_pairs_serve(trained, toy, tmp_path):
    sides = ((toy / f"few.{language}").read_text().splitlines() for language in ("en", "toy"))
    events = Events()
    assert not grown(tmp_path / "run", zip(*sides, strict=True), trained, events)[1]
    before = RunFolder(tmp_path / "run").read_summary()["before"]["valid_loss"]
    assert before == pytest.approx(RunFolder(trained).read_summary()["best"]["valid_loss"], 1e-3)


def test_eval_with_no_test_scores_the_validation_pairs_and_says_so(trained, toy, tmp_path):
    done = amt("eval", trained, "--json")
    assert done.stdout == amt("eval", trained, "--test", toy / "valid", "--json").stdout
    assert "validation pairs" in done.stderr
    copy = shutil.copytree(trained / "model", tmp_path / "copy")
    assert "--test" in amt("eval", copy, status=2).stderr


def test_the_verdicts_commands_work(tmp_path):
    pairs = [*PAIRS[:200], *((source, source) for source, _ in PAIRS[200:230])]
    flags = "--src", "en", "--tgt", "toy", "--train", table(tmp_path / "my pairs.tsv", pairs)
    said = amt("train", *flags, "--out", tmp_path / "my run", *as_flags(TINY | BRIEF)).stdout
    assert "Dirt limits" in said and "Time limits" in said
    listing, longer = (shlex.split(line)[1:] for line in said.splitlines() if line[:5] == "  amt")
    assert [json.loads(x)["reason"] for x in amt(*listing).stdout.splitlines()] == ["copy"] * 30
    amt(*longer)
    folder = RunFolder(tmp_path / "my run")
    assert folder.read_summary()["steps"] == 8
    amt("eval", folder.path, "-o", tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text().count("\n") == len(split_of(folder.path)[1])
    assert "--init" in list(verdict(folder.read_summary() | {"epochs": 50.0}, folder))[-1]


@pytest.mark.parametrize(
    ("epochs", "losses", "is_used_up"),
    [(1, [3, 3, 3, 3], False), (8, [3, 2.5, 2.2, 2], False), (8, [3, 2.5, 2.49, 2.7], True)],
)
def test_data_is_the_limit_once_many_passes_stop_lowering_the_loss(epochs, losses, is_used_up):
    metrics = [{"step": step, "valid_loss": loss} for step, loss in enumerate(losses, 1)]
    summary = {"epochs": epochs, "steps": 4, "stopped_by": "budget"}
    assert has_used_up_its_data(summary, metrics) == is_used_up
