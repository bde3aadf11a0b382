import json

import pytest
import sacrebleu

from annotated_mt import Translator, train
from annotated_mt.corpus.pair import Pair
from annotated_mt.run.closing.length_penalty import best_penalty, bleu_by_penalty
from annotated_mt.run.scoring import Scoring
from annotated_mt.storage.run_folder import RunFolder
from tests.support import Events, read_pairs, write_corpus


def test_one_search_scores_each_penalty_as_a_search_of_its_own_would(tiny, toy, tmp_path):
    train(out=tmp_path, settings=tiny | {"training.steps": 80, "validation.every": 80})
    model, config = Translator.load(tmp_path), RunFolder(tmp_path).read_record().config
    pairs = [Pair(*pair, 0) for pair in read_pairs(toy / "test", tgt="toy")]
    scoring, spec = Scoring(config.data, ""), model.engine.spec
    # The search for a penalty has the model's limit on repeats, which a raw search lacks.
    model.engine.use_spec(spec.with_usages([spec.usage.model_copy(update={"needless_repeat": 0})]))
    scores = bleu_by_penalty(scoring.search(model.engine, pairs), 1.0, scoring)
    assert len(set(scores.values())) > 1
    for alpha, score in scores.items():
        options = {"length_penalty": alpha, "raw": True, "split": "never", "report": Events()}
        output = model.translate([pair.source for pair in pairs], **options)
        assert score == sacrebleu.corpus_bleu(output, [[pair.target for pair in pairs]]).score


def test_a_tie_leaves_the_models_own_penalty():
    assert best_penalty({1.0: 30.0, 0.6: 29.0, 2.0: 30.05}) == 1.0
    assert best_penalty({1.0: 30.0, 0.6: 30.2, 2.0: 30.5}) == 2.0


@pytest.mark.parametrize(
    ("fewest", "given", "expected"),
    [(20, {}, 3.0), (21, {}, 1.0), (20, {"decoding.length_penalty": 0.5}, 0.5)],
)
def test_the_model_keeps_the_best_penalty_unless_told_or_short_of_pairs(
    tiny, toy, tmp_path, monkeypatch, fewest, given, expected
):
    german = {"data.tgt": "de"}  # Only a run between two languages chooses.
    for split in ("train", "valid"):
        sides = ((toy / f"{split}.{side}").read_text().splitlines() for side in ("en", "toy"))
        german[f"data.{split}"] = str(write_corpus(tmp_path, *sides, name=split))
    monkeypatch.setattr("annotated_mt.run.closing.summary.FEWEST_PAIRS", fewest)
    monkeypatch.setattr(
        "annotated_mt.run.closing.summary.bleu_by_penalty", lambda *_: {1.0: 5, 3.0: 9}
    )
    settings = tiny | german | {"training.steps": 2} | given
    summary = train(out=tmp_path / "run", settings=settings, report=Events())
    stored = json.loads((tmp_path / "run/model/settings.json").read_text())["search"]
    assert stored["length_penalty"] == expected
    assert summary.get("length_penalty", {}).get("chosen") == (3.0 if expected == 3.0 else None)
