from types import SimpleNamespace

import numpy as np
import pytest

from annotated_mt import train
from annotated_mt.batching.epochs import EpochPlanner
from annotated_mt.batching.mixture import CorpusPart
from annotated_mt.batching.selection import lowest_scored
from annotated_mt.batching.store import TokenStore
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.training.feed import BEGINNING, Feed
from tests.support import BRIEF_SEARCH, Events


def test_each_corpus_gives_up_its_own_lowest_and_unscored_pairs_stay():
    scores = np.array([0.9, 0.6, 0.8, 0.7, 0.2, np.nan, 0.1, np.nan, np.nan])
    parts = [CorpusPart(4, 0), CorpusPart(3, 1), CorpusPart(2, 2, is_synthetic=True)]
    store = SimpleNamespace(scores=scores, parts=parts)
    assert lowest_scored(store, 0.5).tolist() == [1, 3, 6]
    assert lowest_scored(store, 0.0).tolist() == []


@pytest.fixture(scope="module")
def run(tiny, toy, tmp_path_factory):
    """A short run on a corpus in which every fifteenth target has lost its second half."""
    folder = tmp_path_factory.mktemp("selection")
    targets = [line.split() for line in (toy / "train.toy").read_text().splitlines()]
    targets[::15] = [words[: len(words) // 2 + 1] for words in targets[::15]]
    (folder / "train.toy").write_text("".join(" ".join(words) + "\n" for words in targets))
    (folder / "train.en").write_text((toy / "train.en").read_text())
    settings = {"data.train": str(folder / "train"), "training.steps": 2, "cleaning.language": True}
    train(out=folder / "run", settings=tiny | BRIEF_SEARCH | settings, report=Events())
    return RunFolder(folder / "run")


def planner_of(run, **training):
    record = run.read_record()
    config = record.config.update(training={"augmentation": 0.0} | training)
    store = TokenStore(run.stores(config.data) / record.store)
    return EpochPlanner(store, run.vocabularies(), config.data, config.training)


@pytest.mark.parametrize("curriculum", [0.0, 0.3])
@pytest.mark.parametrize("packing", [False, True])
def test_a_short_run_leaves_out_the_cut_pairs_in_its_first_epoch_only(run, packing, curriculum):
    planner = planner_of(run, packing=packing, curriculum=curriculum, sampled_pieces=0)
    first, second = (
        {pair for batch in planner.plan(epoch).batches for pair in batch.pairs.flat} - {-1}
        for epoch in (0, 1)
    )
    source, target = planner.store.lengths.T
    cut = set(np.argsort(target / source)[:50])
    assert len(second) == len(source)
    assert len(first) / len(source) == pytest.approx(0.65, abs=0.01)
    assert len(cut & first) <= 5


def test_the_count_of_epochs_is_of_the_pairs_that_were_shown(run):
    planner = planner_of(run)
    feed = Feed(planner, BEGINNING, batches_per_update=1)
    for shown in (0.65, 1.65):
        updates = [feed.next_update(0.0)]
        while updates[-1].after.batch:
            updates.append(feed.next_update(0.0))
        assert updates[-1].after.epochs_done == pytest.approx(shown, abs=0.01)


def test_a_store_without_scores_leaves_nothing_out(run, tmp_path):
    for path in planner_of(run).store.folder.iterdir():
        if path.name != "scores.bin":
            (tmp_path / path.name).write_bytes(path.read_bytes())
    assert not len(lowest_scored(TokenStore(tmp_path), 0.35))
