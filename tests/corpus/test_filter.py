"""The filter, on the demo's made-up language, which no identifier knows, and on real corpora."""

import json
import random
import subprocess
import sys
from collections import Counter
from functools import cache
from itertools import islice

import numpy as np
import pytest

from annotated_mt.config import CleaningConfig, DataConfig
from annotated_mt.corpus import lexicon_sample
from annotated_mt.corpus.corpus import Corpus, open_corpus
from annotated_mt.corpus.filtering.judging import clean_corpora
from annotated_mt.corpus.filtering.mismatch import valley
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.readers.synthetic import read_synthetic
from annotated_mt.corpus.survey import VERDICTS, survey_corpora
from tests.support import Events, amt

TOY = [pair[:2] for pair in islice(read_synthetic("train"), 1500)]
FRENCH = [
    f"{who} {does} {where}."
    for who in ("Le vieux marin", "Une jeune fille", "Mon voisin", "Cette dame", "Leur chien")
    for does in ("regarde les oiseaux", "attend ses amis", "cherche quelque chose à manger")
    for where in ("dans le jardin", "près de la rivière", "chaque matin", "depuis longtemps")
]
DAMAGE = {  # The reason that each kind should get, and how its target is made.
    "misaligned": ("mismatch", lambda source, target, other: other),
    "lengthened": ("mismatch", lambda source, target, other: f"{target} {other}"),
    "untranslated": ("copy", lambda source, target, other: source.rstrip(".").lower()),
    "French": ("language", lambda source, target, other: FRENCH[len(other + source) % 60]),
}


def corpus_of(pairs):
    return Corpus("pairs", "", [], lambda _: (Pair(*pair, n) for n, pair in enumerate(pairs, 1)))


def cleaned(*corpora, src="en", tgt="toy", events=None, **rules):
    """The verdict on each pair of some lists of pairs, and the survey."""
    data, config = DataConfig(src=src, tgt=tgt), CleaningConfig(**rules)
    report = Events() if events is None else events
    survey = clean_corpora([*map(corpus_of, corpora)], data, config, report).survey
    return [VERDICTS[code] for code in survey.verdicts], survey


def spoiled(pairs, seed=0):
    draw = random.Random(seed)
    kinds = draw.choices(["clean", *DAMAGE], [70, 15, 5, 5, 5], k=len(pairs))
    return kinds, [
        pair if kind == "clean" else (pair[0], DAMAGE[kind][1](*pair, draw.choice(pairs)[1]))
        for pair, kind in zip(pairs, kinds, strict=True)
    ]


def share(verdicts, kinds, kind, reason):
    of_kind = [verdict for verdict, each in zip(verdicts, kinds, strict=True) if each == kind]
    return of_kind.count(reason) / len(of_kind)


@cache
def real_pairs(folder, src, tgt, step):
    corpus = open_corpus(str(folder / "train"), DataConfig(src=src, tgt=tgt))
    return [pair[:2] for pair in islice(corpus.pairs(Events()), 0, 1500 * step, step)]


def test_each_kind_of_damage_is_dropped_for_its_reason_and_good_pairs_stay(corpora):
    kinds, pairs = spoiled(real_pairs(corpora / "multi30k", "en", "de", 2))
    verdicts, survey = cleaned(pairs, tgt="de")
    assert share(verdicts, kinds, "clean", None) > 0.97
    for kind, (reason, _) in DAMAGE.items():
        assert share(verdicts, kinds, kind, reason) > (0.5 if kind == "lengthened" else 0.85), kind
    clean, misaligned = (survey.scores[np.equal(kinds, k)] for k in ("clean", "misaligned"))
    assert np.nanmedian(clean) > np.nanquantile(misaligned, 0.95)


@pytest.mark.parametrize(
    ("name", "src", "tgt"), [("chren", "chr", "en"), ("libreoffice", "en", "de")]
)
def test_a_clean_real_corpus_loses_next_to_nothing(corpora, name, src, tgt):
    verdicts = Counter(cleaned(real_pairs(corpora / name, src, tgt, 4), src=src, tgt=tgt)[0])
    assert verdicts["mismatch"] + verdicts["language"] + verdicts["copy"] <= 3


def test_a_language_that_no_identifier_knows_is_filtered_and_each_part_can_be_turned_off():
    kinds, pairs = spoiled(TOY)
    verdicts, _ = cleaned(pairs)
    assert share(verdicts, kinds, "clean", None) > 0.97
    for kind in ("misaligned", "untranslated", "French"):
        assert share(verdicts, kinds, kind, DAMAGE[kind][0]) > 0.75, kind
    assert not {"language", "copy"} & {*cleaned(pairs, language=False)[0]}
    assert "mismatch" not in cleaned(pairs, mismatch=False)[0]


def test_a_dirty_corpus_costs_a_clean_one_beside_it_nothing_even_when_both_are_sampled(monkeypatch):
    monkeypatch.setattr(lexicon_sample, "MOST_LINKS", 100_000)
    verdicts, survey = cleaned(TOY[:300], spoiled(TOY[300:])[1])
    assert set(verdicts[:300]) == {None} and verdicts.count("mismatch") > 100
    sample = lexicon_sample.draw_sample(survey_corpora(survey.corpora, CleaningConfig(), Events()))
    assert sample[:300].all() and 300 < sample[300:].sum() < 1000


@pytest.mark.parametrize(
    "target_of",
    [
        lambda number, source: source.replace("the", "teh").lower(),  # Nearly all is copied.
        lambda number, source: TOY[number - 1][1],  # A reply, which translates nothing.
        lambda number, source: " ".join(str(len(word)) for word in source.split()),
    ],
)
def test_sides_that_are_not_translations_or_not_languages_lose_nothing(target_of):
    pairs = [(source, target_of(n, source)) for n, (source, _) in enumerate(TOY[:700])]
    assert set(cleaned(pairs, max_ratio=0)[0]) == {None}


def test_conflicting_numbers_go_where_they_are_common_and_other_separators_do_not():
    def priced(number, other):
        source, target = TOY[number]
        return f"{source} {1000 + 7 * number:,}", f"{target} {1000 + 7 * other}"

    many = [priced(n, n if n % 5 else n + 601) for n in range(600)]
    verdicts, _ = cleaned(many)
    assert verdicts[::5].count("mismatch") > 90
    assert all(verdict is None for n, verdict in enumerate(verdicts) if n % 5)


def test_a_valley_lies_between_two_groups_and_one_group_has_none():
    draw = np.random.default_rng(0)
    for _ in range(30):
        good, decoys = draw.normal(draw.uniform(0, 6), 1, 2000), draw.normal(0, 1, 1000)
        assert valley(good, decoys) == -np.inf
        mixed = np.concatenate([draw.normal(6, 1, 2000), draw.normal(0, 1, 400)])
        assert 1.2 < valley(mixed, decoys) < 3.5


def test_a_small_corpus_loses_nothing_and_a_note_says_so():
    events = Events()
    verdicts, survey = cleaned(spoiled(TOY[:300])[1], events=events)
    assert not {"mismatch", "language", "copy"} & {*verdicts}
    assert "too few to judge" in events.notes and survey.score_of(0) is None


def test_amt_data_gives_scores_the_same_each_time_and_imports_no_torch(tmp_path):
    table = tmp_path / "pairs.tsv"
    table.write_text("".join(f"{a}\t{b}\n" for a, b in spoiled(TOY[:600])[1]))
    command = ["data", str(table), "--src", "en", "--tgt", "toy", "--pairs"]
    without_torch = (
        "import sys; sys.modules['torch'] = None; import annotated_mt.cli as c; c.main()"
    )
    done = subprocess.run([sys.executable, "-c", without_torch, *command], capture_output=True)
    assert done.stdout.decode() == amt(*command).stdout
    scores = [json.loads(line)["score"] for line in done.stdout.splitlines()]
    assert 400 < len(scores) < 550 and all(0 <= score <= 1 for score in scores)


@pytest.mark.parametrize("src", ["fr", "French"])
def test_swapped_sides_get_a_warning_if_one_language_is_known(src):
    right = [(french, toy) for french, (_, toy) in zip(FRENCH, TOY, strict=False)]
    for pairs, is_swapped in ((right, False), ([pair[::-1] for pair in right], True)):
        events = Events()
        cleaned(pairs, src=src, tgt="chr", events=events)
        assert ("wrong way round" in events.warnings) == is_swapped


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "cp1251", "ascii", "utf-8"])
def test_text_that_was_decoded_wrongly_gets_a_warning_with_its_line(encoding):
    targets = ["Tor", "Tür", "Käse", "schön", "Ні", "l’école", "„groß“"]
    pairs = [("a", text.encode().decode(encoding, "replace")) for text in targets]
    events = Events()
    survey_corpora([corpus_of(pairs)], CleaningConfig(), events)
    is_reported = "decoded wrongly" in events.warnings and "line 2" in events.warnings
    assert is_reported == (encoding != "utf-8")
