import json
import random
import tomllib

import pytest
import sacrebleu
import torch
from torch.testing import assert_close

from annotated_mt import InputError, Translator, evaluate, train
from annotated_mt.batching.store import TokenStore
from annotated_mt.run import validation
from annotated_mt.storage.checkpoints import Checkpoints
from annotated_mt.storage.weights import read_tensors
from annotated_mt.training import objective
from annotated_mt.vocabulary.vocabulary import Vocabularies
from tests.support import Events, metrics, weights_file, write_corpus


def without(settings, *names):
    return {name: value for name, value in settings.items() if name not in names}


def store_of(run):
    [folder] = (run / "data").glob("[!.]*")
    return TokenStore(folder)


def stored_pairs(run):
    store, vocabularies = store_of(run), Vocabularies.from_folder(run / "model")
    batches = (store.batch([index], 2) for index in range(len(store.lengths)))
    return [
        (
            vocabularies.source.decode(b.source[0].tolist()),
            vocabularies.target.decode(b.labels.tolist()),
        )
        for b in batches
    ]


def script_bleu(monkeypatch, scores):
    """Make the validations score as given, with a loss that never improves."""
    scores, real = iter(scores), sacrebleu.BLEU.corpus_score

    def corpus_score(*arguments):
        result = real(*arguments)
        result.score = next(scores)
        return result

    monkeypatch.setattr(sacrebleu.BLEU, "corpus_score", corpus_score)
    monkeypatch.setattr(validation.Validator, "loss", lambda *_: 1.0)


@pytest.mark.parametrize(
    "recipe",
    [
        {},
        {
            "model.preset": "paper",
            "training.optimizer": "adam",
            "model.norm": "post",
            "training.learning_rate": 0.005,
        },
    ],
    ids=["default", "paper"],
)
def test_the_copy_task_is_learned(tmp_path, tiny, recipe):
    generator = random.Random(0)
    lines = {
        " ".join(generator.choices("abcdefgh", k=generator.randint(3, 7))) for _ in range(4000)
    }
    lines = sorted(lines, key=lambda line: line[::-1])
    generator.shuffle(lines)
    settings = without(tiny, "data.valid") | {
        "data.tgt": "de",
        "data.train": [str(write_corpus(tmp_path, lines[100:], lines[100:]))],
        "cleaning.copies": False,
        "model.dropout": 0.0,
        "training.steps": 500,
        "training.warmup": 100,
        "validation.every": 500,
    }
    train(out=tmp_path / "run", settings=settings | recipe)
    copies = Translator.load(tmp_path / "run").translate(lines[:100])
    assert sum(copy == line for copy, line in zip(copies, lines, strict=False)) >= 95


def test_the_run_folder_tells_what_happened(trained, toy):
    summary = json.loads((trained / "summary.json").read_text())
    logged, validations = metrics(trained, "loss"), metrics(trained, "valid_bleu")
    assert (summary["steps"], summary["device"], summary["precision"]) == (300, "cpu", "fp32")
    assert {line["step"] for line in logged} >= set(range(10, 301, 10))
    assert [line["step"] for line in validations] == [100, 200, 300]
    assert logged[-1]["loss"] < logged[0]["loss"] / 2
    assert logged[-1]["learning_rate"] < logged[0]["learning_rate"] / 100
    assert summary["best"]["valid_bleu"] == max(line["valid_bleu"] for line in validations)
    again = evaluate(trained, toy / "valid", beam=1, raw=True)
    assert summary["best"]["valid_bleu"] == again["bleu"]["score"]
    for metric, result in evaluate(trained, toy / "test").items():
        plain = result["signature"].replace("bs:1000|seed:12345|", "")
        assert summary["test"][metric] == {"score": result["score"], "signature": plain}
    tensors, _ = read_tensors(trained / "model" / "model.safetensors")
    assert summary["parameters"] == sum(tensor.numel() for tensor in tensors.values())


def test_the_resolved_config_repeats_the_run_from_anywhere(tmp_path, tiny, toy, monkeypatch):
    monkeypatch.chdir(toy)
    train(out=tmp_path / "a", settings=tiny | {"data.train": ["train"], "data.valid": "valid"})
    monkeypatch.chdir(tmp_path)
    train("a/config.toml", out="b")
    train("a/config.toml", out="c", settings={"training.seed": 2})
    assert (
        weights_file(tmp_path / "a") == weights_file(tmp_path / "b") != weights_file(tmp_path / "c")
    )


def test_an_epoch_is_every_target_token_once(tmp_path, tiny):
    budget = {"training.epochs": 2, "training.accumulate": 3, "validation.every": 1000}
    summary = train(out=tmp_path, settings=without(tiny, "training.steps") | budget)
    assert summary["epochs"] == 2
    assert summary["target_tokens"] == 2 * store_of(tmp_path).lengths[:, 1].sum()


def test_two_way_epochs_come_first_and_rdrop_after_them(tmp_path, tiny, monkeypatch):
    seen, real = [], objective.loss_on

    def loss_on(runtime, model, batch, criterion):
        rdrop = getattr(criterion, "alpha", 0)
        seen.extend((row[row > 0].tolist(), rdrop) for row in batch.source)
        return real(runtime, model, batch, criterion)

    monkeypatch.setattr(objective, "loss_on", loss_on)
    phases = {"training.epochs": 2, "training.two_way_epochs": 1, "training.rdrop": 2.0}
    train(out=tmp_path, settings=without(tiny, "training.steps") | phases)
    english = {source for source, _ in stored_pairs(tmp_path)}
    decode = Vocabularies.from_folder(tmp_path / "model").source.decode
    kinds = [(decode(ids) in english, rdrop) for ids, rdrop in seen]
    assert set(kinds[:1500]) == {(True, 0), (False, 0)}
    assert kinds[1500:] == [(True, 2)] * 1500


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"training.two_way_epochs": 1, "tokenizer.joint": False}, "joint vocabulary"),
        ({"training.rdrop": 1.0, "model.dropout": 0.0}, "Set model.dropout"),
    ],
)
def test_a_measure_that_could_not_work_is_refused(tmp_path, tiny, settings, remedy):
    with pytest.raises(InputError, match=remedy):
        train(out=tmp_path / "run", settings=tiny | settings)
    assert not (tmp_path / "run").exists()


def test_with_no_budget_patience_ends_the_run_and_the_best_is_kept(tmp_path, tiny, monkeypatch):
    script_bleu(monkeypatch, [1, 3, 2, 2, 2, 2, 2, 2.5])
    summary = train(
        out=tmp_path, settings=without(tiny, "training.steps") | {"validation.every": 2}
    )
    assert (summary["stopped_by"], summary["steps"]) == ("patience", 14)
    assert read_tensors(tmp_path / "model/model.safetensors")[1]["step"] == 4
    assert Checkpoints(tmp_path / "checkpoints").steps() == [6, 8, 10, 12, 14]


def test_a_better_average_becomes_the_model(tmp_path, tiny, monkeypatch):
    script_bleu(monkeypatch, [1, 2, 3, 4, 5])
    summary = train(out=tmp_path, settings=tiny | {"validation.every": 5, "validation.average": 3})
    assert summary["best"]["averaged"] == [10, 15, 20]
    saved = [Checkpoints(tmp_path / "checkpoints").load(step).weights for step in (10, 15, 20)]
    mean = {name: torch.stack([weights[name] for weights in saved]).mean(0) for name in saved[0]}
    assert_close(read_tensors(tmp_path / "model/model.safetensors")[0], mean)


@pytest.mark.parametrize(
    "tokenizer", [{}, {"tokenizer.joint": False, "tokenizer.algorithm": "unigram"}]
)
def test_held_out_pairs_are_not_trained_on_and_the_rest_are(tmp_path, tiny, toy, tokenizer):
    train(out=tmp_path, settings=without(tiny, "data.valid") | tokenizer)
    held_out = [pair[:2] for pair in store_of(tmp_path).held_out]
    sides = ((toy / f"train.{language}").read_text().splitlines() for language in ("en", "toy"))
    assert 50 < len(held_out) < 100
    assert stored_pairs(tmp_path) == [
        pair for pair in zip(*sides, strict=True) if pair not in held_out
    ]
    assert Translator.load(tmp_path).translate(["The dog."], report=Events())[0]


def test_validation_is_never_cleaned_and_overlap_is_counted(tmp_path, tiny):
    same = "It is the same."
    sources, targets = ["a b", "c d", same, "", "a b"], ["A B", "C D", same, "E", "A B"]
    corpus, events = str(write_corpus(tmp_path, sources, targets)), Events()
    data = {"data.tgt": "de", "data.train": [corpus], "data.valid": corpus, "data.test": corpus}
    summary = train(
        out=tmp_path / "run", settings=tiny | data | {"validation.samples": 9}, report=events
    )
    assert stored_pairs(tmp_path / "run") == [("a b", "A B"), ("c d", "C D")]
    assert summary["data"]["dropped"].items() >= {"empty": 1, "copy": 1, "duplicate": 1}.items()
    assert events.notes.count("wanted") == 2 * 5
    assert (tmp_path / "run" / "test.txt").read_text().count("\n") == 5
    assert "3 of the 5 validation sentences" in events.warnings
    assert "3 of the 5 test sentences" in events.warnings


def test_weights_mix_corpora(tmp_path, tiny, toy):
    mix = {"data.train": [str(toy / "train"), str(toy / "test")], "data.weights": [1, 4]}
    summary = train(
        out=tmp_path, settings=without(tiny, "training.steps") | mix | {"training.epochs": 1}
    )
    lengths = store_of(tmp_path).lengths[:, 1]
    assert summary["target_tokens"] == lengths[:1500].sum() + 4 * lengths[1500:].sum()


def test_a_store_is_reused_until_inputs_or_settings_change(tmp_path, tiny):
    def reused(name, **changes):
        events = Events()
        shared = {"data.store": str(tmp_path / "store"), "training.steps": 1}
        train(out=tmp_path / name, settings=tiny | shared | changes, report=events)
        return "Reusing" in events.notes

    assert not reused("first")
    assert reused("seed", **{"training.seed": 5})
    [ids] = (tmp_path / "store").glob("*/source.ids")
    ids.write_bytes(ids.read_bytes()[:-10])
    assert not reused("damaged")
    assert not reused("cleaning", **{"cleaning.max_length": 40})
    assert not reused("pieces", **{"tokenizer.vocab_size": 390})


def test_a_corpus_that_is_all_dropped_names_the_switch(tmp_path, tiny):
    corpus = str(write_corpus(tmp_path, *[["It is a.", "It is b."]] * 2))
    with pytest.raises(InputError, match=r"cleaning\.copies=false"):
        train(
            out=tmp_path / "run",
            settings=tiny | {"data.tgt": "de", "data.train": corpus, "data.valid": ""},
        )
    assert not (tmp_path / "run").exists()


def test_the_main_settings_are_shown_and_all_are_recorded(tmp_path, toy):
    events = Events()
    given = {"data.src": "en", "data.tgt": "toy", "data.train": str(toy / "train")}
    train(out=tmp_path, settings=given | {"training.steps": 2, "model.d_ff": 48}, report=events)
    config = tomllib.loads((tmp_path / "config.toml").read_text())
    assert (config["model"]["d_ff"], config["model"]["preset"]) == (48, "t5")
    assert (
        str(config["model"]["d_model"]) in events.notes
        and str(tmp_path / "config.toml") in events.notes
    )
    assert f"{config['training']['learning_rate']:g}" in events.notes
    assert "muon_blocks" not in events.notes
