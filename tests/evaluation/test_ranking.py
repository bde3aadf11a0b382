import numpy as np
import pytest
import sacrebleu

from annotated_mt.evaluation.ranking import judge_confidences, sentence_chrf, spearman


def test_sentence_chrf_is_sacrebleus():
    outputs = ["Ein Hund läuft.", "", "Ja", "两只猫在睡觉", "Gleich."]
    references = ["Der Hund rennt.", "Leer.", "Ja, gern.", "猫在睡觉", "Gleich."]
    expected = [
        sacrebleu.sentence_chrf(output, [reference]).score
        for output, reference in zip(outputs, references, strict=True)
    ]
    assert sentence_chrf(outputs, references) == pytest.approx(expected)


def test_spearman_sees_only_the_order_and_shares_the_ranks_of_ties():
    assert spearman([1, 2, 3], [1000, 10, 9]) == pytest.approx(-1)
    assert spearman([1, 1, 2, 3], [1, 2, 3, 4]) == pytest.approx(4.5 / (4.5 * 5) ** 0.5)
    assert spearman([1, 1], [1, 2]) is spearman([1], [1]) is None


def test_bad_lines_are_counted_in_the_least_trusted_fifth():
    chrf = np.array([10, 90, 20, 24, 25, 60, 70, 80, 50, 40.0])
    judged = judge_confidences(np.arange(10) / 10, chrf)
    assert (judged["bad_lines"], judged["bad_in_lowest_fifth"]) == (3, 1)
