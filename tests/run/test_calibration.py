from dataclasses import replace

import numpy as np
import pytest

from annotated_mt import Translator
from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair
from annotated_mt.evaluation.ranking import sentence_chrf
from annotated_mt.events import silent
from annotated_mt.run.closing.calibration import calibrate, logistic_regression
from annotated_mt.run.closing.summary import fit_confidence
from annotated_mt.run.scoring import Scoring
from annotated_mt.storage.spec_files import load_spec, save_spec
from annotated_mt.translation.checks.comparison import compare_raw
from annotated_mt.translation.checks.confidence import estimate_confidence
from annotated_mt.translation.segment import Exchange
from tests.support import read_pairs
from tests.translation.scripted import Scripted


def test_the_regression_recovers_the_weights_that_made_the_data():
    random = np.random.default_rng(0)
    inputs = np.column_stack([np.ones(5000), random.normal(size=(5000, 2))])
    shares = 1 / (1 + np.exp(-inputs @ [0.5, -1.5, 0.7])) + random.uniform(-0.01, 0.01, 5000)
    fitted = logistic_regression(inputs, shares, prior=np.zeros(3))
    assert fitted == pytest.approx([0.5, -1.5, 0.7], abs=0.02)


def test_a_fit_on_flawless_translations_still_doubts_an_unlikely_one():
    spec, sure = Scripted().spec, Exchange("The dog runs.", "Der Hund rennt.", [], True, -0.1)
    calibration, _ = calibrate([sure] * 100, [sure.output] * 100, spec)
    likely, unlikely = (
        estimate_confidence(compare_raw(exchange, spec), calibration)
        for exchange in (sure, sure._replace(log_probability=-30))
    )
    assert likely > 0.95 and unlikely < 0.2


def test_the_fit_is_saved_with_the_model_and_means_the_chrf_to_expect(trained, toy, tmp_path):
    model = Translator.load(trained)
    assert not model.engine.spec.calibrations  # Its run had too few validation pairs.
    # One reference in three is wrong, which only the fit can know.
    sources, targets = zip(*read_pairs(toy / "few", tgt="toy")[:90], strict=True)
    targets = [targets[0] if n % 3 == 0 else target for n, target in enumerate(targets)]
    pairs = [Pair(source, target, 0) for source, target in zip(sources, targets, strict=True)]
    searched = Scoring(DataConfig(src="en", tgt="toy"), "").search(model.engine, pairs)
    fit_confidence(model.engine, searched, silent)
    save_spec(tmp_path, model.engine.spec)
    model.engine.use_spec(replace(model.engine.spec, calibrations=load_spec(tmp_path).calibrations))

    best = [nbest[0] for nbest in model.search(sources, report=silent)]
    chrf = sentence_chrf([each.text for each in best], targets)
    assert np.mean([each.confidence for each in best]) == pytest.approx(chrf.mean() / 100, abs=0.02)
