import gzip
import json
import random
import re
import subprocess
import sys
import tracemalloc
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from annotated_mt import InputError
from annotated_mt.corpus.readers.synthetic import read_synthetic
from annotated_mt.evaluation import significance
from annotated_mt.evaluation.analysis import (
    find_faults,
    length_groups,
    mark_differences,
    over_and_underused_words,
)
from annotated_mt.evaluation.caveats import find_caveats
from annotated_mt.evaluation.evaluate import NamedLines, SystemOutputs, score_systems
from annotated_mt.evaluation.scores import Scorer
from tests.support import Events, amt

WANTED = [pair.source for pair in read_synthetic("test")]
texts = st.text("ab 猫é\u0301,.\tك1", max_size=30)


def spoiled(lines, share, seed=0):
    generator = random.Random(seed)
    return [" ".join(w for w in line.split() if generator.random() > share) for line in lines]


def judged(systems, references=(WANTED,), language="en", **scoring):
    named = (
        [NamedLines(f"file{n}", lines) for n, lines in enumerate(x)] for x in (systems, references)
    )
    events = Events()
    return score_systems(SystemOutputs(*named), Scorer(language, **scoring), events)[0], events


def test_scores_intervals_and_p_values_are_the_sacrebleu_commands(tmp_path):
    files = {"ref": WANTED, "a": spoiled(WANTED, 0.2), "b": spoiled(WANTED, 0.2, 1)}
    for name, lines in (files | {"c": spoiled(WANTED, 0.25, 2)}).items():
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
    flags = "--hyp a --hyp b --hyp c --hyp a --ref ref --tgt en --ter --json"
    *ours, again = json.loads(amt("eval", *flags.split(), cwd=tmp_path).stdout)["systems"]
    flags = "-m sacrebleu ref -i a b c -m bleu chrf ter --paired-bs -q -f text -w 4"
    table = subprocess.check_output([sys.executable, *flags.split()], cwd=tmp_path, text=True)
    for metric in ("bleu", "chrf", "ter"):
        for result in (system[metric] for system in ours):
            assert f"{result['score']:.4f} ({result['mean']:.4f} ± {result['ci']:.4f})" in table
        assert all(f"(p = {system[metric]['p_value']:.4f})" in table for system in ours[1:])
        assert "p_value" not in ours[0][metric]
        assert again[metric]["p_value"] == 1


def test_systems_that_differ_only_where_a_metric_is_blind_are_identical_to_it():
    first = spoiled(WANTED, 0.2)
    (_, second), _ = judged([first, [line.replace(" ", "  ") for line in first]])
    assert second["bleu"]["p_value"] == second["chrf"]["p_value"] == 1


def test_a_blank_reference_is_a_missing_one():
    system, second = ["The", *WANTED[1:]], ["", *WANTED[1:]]
    [scores], events = judged([system], [WANTED, second])
    expected = BLEU().corpus_score(system, [WANTED, [None, *WANTED[1:]]]).score
    assert (
        scores["bleu"]["score"] == expected != BLEU().corpus_score(system, [WANTED, second]).score
    )
    assert "1 blank" in events.notes


def test_lines_taken_a_few_at_a_time_give_sacrebleus_results_and_signatures(monkeypatch):
    monkeypatch.setattr(significance, "LINES_AT_ONCE", 7)
    wanted = WANTED[:33]  # Odd, so that a resample ends in the middle of a random word.
    systems = [spoiled(wanted, 0.3), spoiled(wanted, 0.3, 1)]
    second = [None] * 7 + spoiled(wanted, 0.1)[7:]
    ours = significance.paired_bootstrap(systems, [wanted, second], Scorer("en"))
    metrics = {"bleu": BLEU(), "chrf": CHRF()}
    signatures, theirs = PairedTest(list(enumerate(systems)), metrics, [wanted, second], "bs")()
    for name, title in (("bleu", "BLEU"), ("chrf", "chrF2")):
        assert "nrefs:var|bs:1000|seed:12345|" in str(signatures[title])
        for own, result in zip(ours, theirs[title], strict=True):
            assert own[name]["signature"] == str(signatures[title])
            found = [own[name].get(fact) for fact in ("score", "mean", "ci", "p_value")]
            assert found == [result.score, result.mean, result.ci, result.p_value]


def test_a_plain_score_has_a_plain_signature():
    scorer = Scorer("en")
    significance.paired_bootstrap([WANTED[:5]], [WANTED[:5]], scorer)
    assert "bs:" not in scorer.score(WANTED[:5], [WANTED[:5]])["bleu"]["signature"]


def test_scoring_takes_little_memory_for_each_line():
    lines = [f"{number} ab" for number in range(2000)]
    tracemalloc.start()
    judged([lines], [lines])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * len(lines)  # A thousand resamples at once take 80,000 bytes a line.


@pytest.mark.parametrize(
    ("system", "warning"),
    [
        ([line.replace(".", " .") for line in WANTED], "Detokenise"),
        ([line.replace("e", "e@@ ") for line in WANTED], "Join the pieces"),
        ([*WANTED[:120], *WANTED[121:], "The end."], "line 121 .* end"),
        ([*WANTED[:50], *WANTED[51:100], "Oh.", *WANTED[100:]], "line 51 .* line 99, by 1 line"),
        (["", "", *spoiled(WANTED, 0.2)[:-2]], r"line 3\b"),
    ],
)
def test_text_that_would_give_a_false_score_gets_a_warning(system, warning):
    assert re.search(f"file0 .*{warning}", judged([system])[1].warnings)


@pytest.mark.parametrize(
    ("line", "language", "tokenize", "advice"),
    [
        ("一只狗在草地上跑。", "en", "", "--tokenize zh"),
        ("犬が草の上を走っている。", "zh", "", "--tokenize ja-mecab"),
        ("สุนัขวิ่งบนสนามหญ้า", "de", "", "--tokenize char"),
        ("Ein Hund rennt.", "zh", "", "--tokenize 13a"),
        ("一只狗在草地上跑。", "zh", "", ""),
        ("一只 狗 在 草地 上 跑 。", "zh", "none", ""),
        ("ein hund rennt .", "de", "none", ""),
    ],
)
def test_the_tokeniser_must_suit_the_text(line, language, tokenize, advice):
    warnings = judged([[line]], [[line]], language, tokenize=tokenize)[1].warnings
    assert advice in warnings if advice else not warnings


@pytest.mark.parametrize(("name", "language"), [("multi30k/val.de", "de"), ("pydocs/val.zh", "zh")])
def test_real_text_gets_no_false_alarm(corpora, name, language):
    lines = gzip.decompress((corpora / f"{name}.gz").read_bytes()).decode().splitlines()
    unrelated = random.Random(0).sample(lines, len(lines))
    assert not judged([spoiled(lines, 0.3), unrelated], [lines], language)[1].warnings


def test_rouge_is_the_librarys_and_works_in_any_script():
    system = spoiled(WANTED, 0.3)
    [scores], _ = judged([system], rouge=True)
    for kind in ("rouge1", "rouge2", "rougeL"):
        lines = [
            RougeScorer([kind]).score(*pair)[kind] for pair in zip(WANTED, system, strict=True)
        ]
        assert scores[kind]["score"] == pytest.approx(sum(x.fmeasure for x in lines) / 2)
    [scores], _ = judged([["Собака бежит"]], [["Кошка бежит"]], rouge=True)
    assert scores["rouge1"]["score"] == 50


@pytest.mark.parametrize(
    ("output", "source", "reference", "expected"),
    [
        ("", "3 dogs", "3 Hunde", ["empty"]),
        ("A dog", "A dog", "Ein Hund", ["copied"]),
        ("Python", "Python", "Python", []),
        ("Ein Hund und Hund und Hund und", None, "Ein Hund", ["looping"]),
        ("狗在跑跑跑", None, "狗在跑", ["looping"]),
        ("Hundehundehundehunde", None, "Hunde", []),
        ("Hundundundund", None, "Hund", ["looping"]),
        ("ha ha ha", None, "ha ha ha", []),
        ("Nach 1.000,5 km", "After 1,000.5 km", "Danach", []),
        ("٣ كلاب", "3 dogs", "ثلاثة كلاب", []),
        ("drei Hunde", "3 dogs", "drei Hunde", []),
        ("4 Hunde", "3 dogs", "drei Hunde", ["numbers"]),
    ],
)
def test_faults(output, source, reference, expected):
    assert find_faults(output, source, [reference]) == expected


def test_words_used_too_often_and_too_seldom():
    over, under = over_and_underused_words(["a a a b", "c"], [["a b d", "d"], ["a b d", None]])
    assert (over, under) == ([("a", 3, 1), ("c", 1, 0)], [("d", 0, 2)])


def test_differences_are_marked_by_whole_words():
    assert mark_differences("a big red dog.", ["a big dog!", "one small red dog."]) == [
        ["a big red dog."],
        ["a big dog", "!"],
        ["", "one small", " red dog."],
    ]


@pytest.mark.parametrize(
    ("output", "extra", "missing"),
    [
        ("Ich habe heute den Hund gesehen.", [], []),
        ("Heute habe ich den Hund gesehen.", [], []),
        ("Ich habe heute den den Hund gesehen.", ["den"], []),
        ("ich habe den hund heute gesehen.", ["ich", "hund"], ["Ich", "Hund"]),
    ],
)
def test_a_word_that_only_moved_is_not_marked(output, extra, missing):
    reference_parts, output_parts = mark_differences("Ich habe den Hund heute gesehen.", [output])
    assert (output_parts[1::2], reference_parts[1::2]) == (extra, missing)


@given(reference=texts, outputs=st.lists(texts, min_size=1, max_size=3))
def test_marking_never_changes_the_text(reference, outputs):
    assert ["".join(parts) for parts in mark_differences(reference, outputs)] == [
        reference,
        *outputs,
    ]
    assert mark_differences(reference, [reference]) == [[reference]] * 2


@given(lines=st.lists(texts, min_size=1, max_size=30))
def test_each_line_is_in_one_group_of_lengths(lines):
    groups = [group for _, group in length_groups(lines)]
    assert sorted(line for group in groups for line in group) == list(range(len(lines)))


@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC"), ("NFD", "NFD"), ("NFC", "NFC")])
def test_accents_in_different_forms_are_pointed_out(forms):
    texts = [(form, [unicodedata.normalize(form, "Ein Mädchen läuft.")]) for form in forms]
    named = [warning.split()[0] for warning in find_caveats(texts, 1, "13a")]
    assert named == (["NFD"] if forms[0] != forms[1] else [])


@pytest.mark.parametrize(("word", "language"), [("a ", "en"), ("猫", "zh")])
def test_ter_refuses_a_line_that_it_would_not_finish(word, language):
    lines = ["short", word * 1001]
    with pytest.raises(InputError, match=r"file0, line 2: .*1,000.* --ter"):
        judged([lines], [["short", "too"]], language, ter=True)
    judged([lines], [["short", "too"]], language)
