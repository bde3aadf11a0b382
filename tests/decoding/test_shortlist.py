"""A shortlist against its plain twin: the whole vocabulary, with all other pieces forbidden."""

import json
import shutil
from dataclasses import replace
from random import Random

import numpy as np
import pytest
import torch

from annotated_mt import InputError, Translator, train
from annotated_mt.convert.export import export
from annotated_mt.decoding.constraints import ban, renormalize
from annotated_mt.decoding.options import Search
from annotated_mt.decoding.values import Guide
from annotated_mt.events import silent
from annotated_mt.lexicon.ibm1 import Table
from annotated_mt.lexicon.shortlist import Shortlist
from annotated_mt.run.closing import shortlisting
from annotated_mt.run.closing.shortlisting import Width, make_shortlist
from annotated_mt.storage.spec_files import load_spec, save_spec
from annotated_mt.translation.engines.torch_engine import TorchEngine
from tests.support import Events
from tests.translation.scripted import VOCABULARY, Scripted


@pytest.fixture
def lines(toy):
    return (toy / "test.en").read_text().splitlines()[:12]


def random_shortlist(vocabulary, seed, each=10):
    random, everything = Random(seed), range(len(vocabulary))
    common = {*vocabulary.banned_ids(), *vocabulary.blank_ids(), *random.sample(everything, 40)}
    by_source = [sorted({*random.sample(everything, each)} - common) for _ in everything]
    return Shortlist(sorted(common), by_source)


def with_shortlist(run, folder, seed=0, each=10):
    """A copy of a run's model, with a shortlist of random pieces."""
    shutil.copytree(run / "model", folder)
    spec = load_spec(folder)
    save_spec(
        folder, replace(spec, shortlist=random_shortlist(spec.vocabularies.target, seed, each))
    )
    return folder


def searched(engine, sources, search, guides=()):
    search = search.with_defaults(engine.spec.search)
    return [
        nbest for _, nbest in sorted(engine.search(sources, [()] * len(sources), search, guides))
    ]


@pytest.mark.parametrize(
    ("search", "each", "is_guided"),
    [
        (Search(beam=1), 10, False),
        (Search(beam=3, nbest=3, no_repeat=2), 10, False),
        (Search(beam=2), 0, False),
        (Search(beam=2), 10, True),
    ],
)
def test_each_sentence_of_a_batch_is_searched_as_if_alone_with_the_rest_forbidden(
    trained, lines, tmp_path, monkeypatch, search, each, is_guided
):
    engine = Translator.load(with_shortlist(trained, tmp_path / "model", each=each)).engine
    shortlist, vocabulary = engine.spec.shortlist, engine.spec.vocabularies.target
    sources = vocabulary.encode(lines)
    guides = [Guide(ids, [0.1] * len(ids)) for ids in sources[::-1]] if is_guided else []
    found = searched(engine, sources, search, guides)

    usual = TorchEngine.constraints_of
    for number, (source, nbest) in enumerate(zip(sources, found, strict=True)):
        guide = guides[number : number + 1]
        allowed = {*shortlist.common, *(piece for i in source for piece in shortlist.by_source[i])}
        allowed.update(*(each.pieces for each in guide))
        only = [ban(torch.tensor(sorted({*range(len(vocabulary))} - allowed))), renormalize]
        monkeypatch.setattr(TorchEngine, "constraints_of", lambda *a, only=only: only + usual(*a))
        [plain] = searched(engine, [source], replace(search, full_vocabulary=True), guide)
        assert [h.ids for h in nbest] == [h.ids for h in plain]
        assert [h.score for h in nbest] == pytest.approx([h.score for h in plain], abs=1e-4)


def test_scores_of_pairs_samples_and_the_full_vocabulary_ignore_it(trained, lines, tmp_path):
    plain, listed = map(Translator.load, (trained, with_shortlist(trained, tmp_path / "model")))
    pairs = list(zip(lines, plain.translate(lines, report=silent), strict=True))
    assert listed.score(pairs) == plain.score(pairs)
    for options, is_same in (
        ({}, False),
        ({"full_vocabulary": True}, True),
        ({"temperature": 1}, True),
    ):
        outputs = [
            each.translate(lines, raw=True, report=silent, **options) for each in (plain, listed)
        ]
        assert (outputs[0] == outputs[1]) == is_same


def test_ctranslate2_keeps_to_the_same_list_for_one_sentence(trained, lines, tmp_path):
    folder = with_shortlist(trained, tmp_path / "model")
    export(folder, "ctranslate2", tmp_path / "export")
    ours, theirs = Translator.load(folder), Translator.load(tmp_path / "export", report=silent)
    for options in ({}, {"full_vocabulary": True}):
        for line in lines[:6]:
            first, second = (
                each.translate([line], 1, raw=True, report=silent, **options)
                for each in (ours, theirs)
            )
            assert first == second


def test_a_piece_allows_its_likeliest_translations_and_its_own_copy():
    dog, cat, park, the = (VOCABULARY.ids["▁" + word] for word in ("dog", "cat", "park", "the"))
    table = Table(*map(np.array, ([dog] * 3, [park, the, cat], [0.1, 0.6, 0.3], [])))
    frequencies = np.eye(len(VOCABULARY))[the]
    shortlist = make_shortlist(table, frequencies, Width(1, 1), Scripted().spec.vocabularies)
    assert the in shortlist.common and {dog, cat} <= {*shortlist.by_source[dog]} - {park, the}
    assert park not in shortlist.by_source[dog]
    [source] = VOCABULARY.encode(["Łukasz X1 sees 23 <b>"])
    assert set(source) <= shortlist.particular_to(source).union(shortlist.common)


@pytest.mark.parametrize(("widths", "chosen"), [([(1, 0), (150, 20)], 150), ([(1, 0)], None)])
def test_a_run_widens_or_drops_a_list_that_costs_bleu(
    trained, tmp_path, monkeypatch, widths, chosen
):
    run = shutil.copytree(trained, tmp_path / "run")
    (run / "summary.json").unlink()  # So the run does its closing work again.
    monkeypatch.setattr(shortlisting, "FEWEST_PAIRS", 10)
    monkeypatch.setattr(shortlisting, "WIDTHS", [Width(*width) for width in widths])
    result = train(out=run, report=Events())["shortlist"]
    shortlist = load_spec(run / "model").shortlist
    assert result.get("common") == chosen and bool(shortlist) == bool(chosen)
    assert not chosen or result["bleu"] >= result["full_bleu"] - 0.1 > 0


def test_a_list_of_another_vocabulary_is_refused_with_a_remedy_that_works(trained, tmp_path):
    folder = with_shortlist(trained, tmp_path / "model")
    common, by_source = json.loads((folder / "shortlist.json").read_text())
    (folder / "shortlist.json").write_text(json.dumps([[*common, 10**6], by_source]))
    with pytest.raises(InputError, match=r'shortlist\.json.*"has_shortlist": false'):
        Translator.load(folder)
    settings = json.loads((folder / "settings.json").read_text()) | {"has_shortlist": False}
    (folder / "settings.json").write_text(json.dumps(settings))
    assert Translator.load(folder).engine.spec.shortlist is None
