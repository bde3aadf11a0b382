import re
import shutil

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from annotated_mt import InputError, Translator, evaluate, train
from annotated_mt.config import TokenizerConfig
from annotated_mt.convert.export import export
from annotated_mt.convert.language_names import DirectionRequest
from annotated_mt.convert.loading import open_model
from annotated_mt.events import silent
from annotated_mt.model import padding_mask
from annotated_mt.storage.checkpoints import Checkpoints
from annotated_mt.storage.model_files import load_model
from annotated_mt.storage.weights import weights_of
from annotated_mt.training.lora import add_lora, merge_lora
from annotated_mt.vocabulary.extension import extend, spellings
from tests.support import (
    Events,
    amt,
    contents,
    metrics,
    small_model,
    stop_at,
    trained_vocabulary,
    weights_file,
)

GREEK = str.maketrans("abdegiklmnoprstuv", "αβδεγικλμνοπρστυφ")


@pytest.fixture
def tuning(trained, toy):
    files = {"data.train": str(toy / "train"), "data.valid": str(toy / "valid")}
    start = {"training.init": str(trained), "training.precision": "fp32"}
    return files | start | {"training.steps": 12}


def weights(run):
    return weights_of(load_model(run).network)


def last_weights(run):
    """The model is the best of the run, which may be its start."""
    return Checkpoints(run / "checkpoints").newest(silent).weights


def test_it_starts_where_the_model_ended_with_a_fresh_schedule(trained, toy, tmp_path):
    before = contents(trained)
    data = "--train", toy / "train", "--valid", toy / "valid"
    exact = "--set", "training.precision=fp32"  # As `trained` was; some CPUs would choose bf16.
    done = amt("train", "--init", trained, *data, *exact, "--steps", 12, "--out", tmp_path)
    start, end = metrics(tmp_path, "valid_loss")
    best = max(metrics(trained, "valid_loss"), key=lambda line: line["valid_bleu"])
    assert (start["step"], end["step"]) == (0, 12)
    assert start["valid_loss"] == pytest.approx(best["valid_loss"], abs=1e-4)
    assert f"Before fine-tuning, it was {best['valid_bleu']:.2f}" in done.stdout
    assert not any(
        torch.equal(w, weights(trained)[name])
        for name, w in last_weights(tmp_path).items()
        if w.dim() == 2
    )
    assert contents(trained) == before
    assert str(trained) not in (tmp_path / "model/settings.json").read_text()


def test_it_resumes_without_the_first_model_and_its_config_repeats_it(tuning, trained, tmp_path):
    base = shutil.copytree(trained / "model", tmp_path / "base")
    tuning |= {"training.init": str(base), "tokenizer.extend": 3}
    stop_at(5, tmp_path / "broken", tuning)
    train(tmp_path / "broken/config.toml", out=tmp_path / "whole")
    shutil.rmtree(base)
    assert "before" in train(out=tmp_path / "broken", settings=tuning)
    assert weights_file(tmp_path / "broken") == weights_file(tmp_path / "whole")


@pytest.mark.parametrize(
    ("parts", "is_frozen"),
    [
        ("encoder", lambda name: name.startswith("encoder") and "pieces" not in name),
        ("embeddings, decoder.layers.0", lambda name: "pieces" in name or "decoder.layers" in name),
        (["source_attention"], lambda name: "source_attention" in name),
    ],
)
def test_frozen_parts_stay_and_the_rest_moves(tuning, trained, tmp_path, parts, is_frozen):
    train(out=tmp_path, settings=tuning | {"training.freeze": parts})
    old, new = weights(trained), last_weights(tmp_path)
    assert {name for name in old if torch.equal(old[name], new[name])} == {*filter(is_frozen, old)}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model.d_model": 64}, "model.d_model: the model has 32, but this run asks for 64"),
        ({"tokenizer.vocab_size": 900}, "tokenizer.extend"),
        ({"training.freeze": "encoder.layers.7"}, "'encoder.layers.7'"),
        ({"training.freeze": "encoder decoder embeddings"}, "nothing to train"),
        ({"training.init": "nowhere"}, "does not exist"),
        ({"training.init": "", "tokenizer.extend": 5}, "--init MODEL"),
    ],
)
def test_a_conflict_is_refused_before_anything_is_written(tuning, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        train(out=tmp_path / "run", settings=tuning | changes)
    assert not (tmp_path / "run").exists()


def test_old_pieces_keep_their_vectors_and_new_ones_start_from_them(tuning, trained, toy, tmp_path):
    shutil.copy(toy / "train.en", tmp_path)
    (tmp_path / "train.el").write_text((toy / "train.toy").read_text().translate(GREEK), "utf-8")
    changes = {"data.tgt": "el", "data.train": str(tmp_path / "train"), "tokenizer.extend": 40}
    changes |= {"data.valid": "", "training.freeze": "embeddings", "training.steps": 2}
    train(out=tmp_path / "run", settings=tuning | changes)
    old, new = load_model(trained), load_model(tmp_path / "run")
    size, table = len(old.spec.vocabularies.target), new.network.generator.weight
    assert len(new.spec.vocabularies.target) == size + 40
    assert torch.equal(table[:size], old.network.generator.weight)
    names = new.spec.vocabularies.target.table
    assert_close(
        table[names.index("α")], table[[names.index("<0xCE>"), names.index("<0xB1>")]].mean(0)
    )
    assert Translator.load(tmp_path / "run").tgt == "el"


@pytest.mark.parametrize("algorithm", ["bpe", "unigram"])
def test_an_extended_vocabulary_is_lossless_and_shorter(toy, algorithm):
    english = (toy / "train.en").read_text().splitlines()
    greek = (toy / "train.toy").read_text().translate(GREEK).splitlines()
    old = trained_vocabulary(english, TokenizerConfig(vocab_size=330, algorithm=algorithm), silent)
    new = extend(old, greek, 60, silent)
    assert new.table[: len(old)] == old.table
    assert sum(map(len, new.encode(greek))) < sum(map(len, old.encode(greek))) / 2
    spelled = spellings(new, old)

    @given(st.lists(st.sampled_from([*greek[:5], *english[:5], " ", "²", "ικα"]), min_size=1))
    def check(parts):
        [ids] = new.encode(["".join(parts)])
        assert new.decode(ids) == "".join(parts)
        assert old.decode([piece for each in ids for piece in spelled[each]]) == "".join(parts)

    check()


def test_a_hugging_face_export_serves_as_the_start(tuning, trained, tmp_path):
    export(trained, "huggingface", tmp_path / "hf")
    back = weights_of(open_model(tmp_path / "hf", DirectionRequest()).network)
    assert_close(back, weights(trained), atol=0, rtol=2e-7)  # T5 has our scales in its weights.
    summary = train(out=tmp_path / "run", settings=tuning | {"training.init": str(tmp_path / "hf")})
    assert summary["before"]["valid_bleu"] > 10
    shutil.rmtree(tmp_path / "hf/amt")
    with pytest.raises(InputError, match=r"has no amt/tokenizer\.model"):
        open_model(tmp_path / "hf", DirectionRequest())


def test_a_harmful_fine_tuning_is_pointed_out_and_undone(tuning, trained, tmp_path):
    events = Events()
    train(out=tmp_path, settings=tuning | {"training.learning_rate": 0.3}, report=events)
    assert "scored better before fine-tuning, so the run keeps that one" in events.warnings
    assert_close(weights(tmp_path), weights(trained), atol=0, rtol=0)


@pytest.fixture
def shouting(trained, toy, tmp_path):
    """Another domain, which shares no piece with the old one."""
    texts = ((toy / f"few.{side}").read_text() for side in ("en", "toy"))
    sides = (re.sub(r"[.,?!]", "", text).upper().splitlines() for text in texts)
    (tmp_path / "new.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in zip(*sides, strict=True)))
    brief = {"training.steps": 40, "training.batch_tokens": 1024, "training.learning_rate": 0.01}
    return brief | {"data.train": tmp_path / "new.tsv", "training.init": trained}


def test_replaying_its_own_text_keeps_a_model_from_forgetting(shouting, trained, toy, tmp_path):
    guarded = train(out=tmp_path / "guarded", settings=shouting, report=Events())
    off = {"training.replay": 0.0, "training.anchor": 0.0}
    bare = train(out=tmp_path / "bare", settings=shouting | off, report=Events())["general"]
    before, after = (
        evaluate(run, toy / "valid", beam=1, raw=True, report=silent)["bleu"]["score"]
        for run in (trained, tmp_path / "guarded")
    )
    assert guarded["general"] == pytest.approx({"before": before, "after": after, "pairs": 20})
    assert after > before / 4 > 2 * bare["after"]  # At a rate that is meant to do harm.
    assert guarded["data"]["pairs"] < 300
    assert guarded["best"]["valid_loss"] < guarded["before"]["valid_loss"] / 2


def test_a_lone_model_stays_near_its_weights_or_replays_named_text(
    shouting, trained, toy, tmp_path
):
    shouting["training.init"] = shutil.copytree(trained / "model", tmp_path / "lone")
    shouting["training.steps"], events, start = 20, Events(), weights(trained)

    def distance(name, changes):
        train(out=tmp_path / name, settings=shouting | changes, report=events)
        return sum((w - start[key]).norm() for key, w in last_weights(tmp_path / name).items())

    assert distance("anchored", {}) < 0.9 * distance("free", {"training.anchor": 0.0})
    assert "data.general" in events.notes
    named = shouting | {"data.general": toy / "few", "training.steps": 2}
    assert (
        20 < train(out=tmp_path / "named", settings=named, report=events)["general"]["pairs"] <= 30
    )
    with pytest.raises(InputError, match=r"data\.general"):
        train(out=tmp_path / "none", settings=shouting | {"training.replay": 1.0})


def test_merging_lora_changes_no_output():
    model, ids = small_model(), torch.randint(20, (3, 5))
    inputs, names = (ids, padding_mask(torch.tensor([5, 3, 2]), 5), ids), set(weights_of(model))
    plain = model(*inputs)
    add_lora(model, 2)
    assert_close(model(*inputs), plain)
    for name, weight in model.named_parameters():
        weight.data += 0.3 * torch.randn_like(weight) * ("lora_b" in name)
    adapted = model(*inputs)
    merge_lora(model)
    assert_close(model(*inputs), adapted)
    assert not torch.allclose(adapted, plain, atol=0.01) and set(weights_of(model)) == names


def test_little_memory_chooses_lora_whose_change_has_low_rank(
    shouting, trained, tmp_path, monkeypatch
):
    monkeypatch.setattr("annotated_mt.run.finetune.rules.host_memory", lambda: 1e6)
    events = Events()
    train(out=tmp_path / "run", settings=shouting | {"training.steps": 8}, report=events)
    assert "LoRA" in events.notes
    old, new = weights(trained), weights(tmp_path / "run")
    ranks = {
        int(torch.linalg.matrix_rank(new[n] - old[n], atol=1e-5)) for n in old if old[n].dim() == 2
    }
    assert ranks == {0, 16}  # The embeddings stay, and the others are 32 wide or more.


def test_summarize_keeps_long_inputs_whole(tiny, toy, tmp_path):
    lines = (toy / "train.en").read_text().splitlines()
    rows = [f"{' '.join(lines[at : at + 3 + at % 40])}\t{lines[at]}" for at in range(60)]
    (tmp_path / "news.tsv").write_text("\n".join(["article\tsummary", *rows]))
    data = {"data.src": "article", "data.tgt": "summary", "data.train": str(tmp_path / "news.tsv")}
    brief = {"data.valid": "", "training.steps": 2}
    summary = train("summarize", out=tmp_path / "run", settings=tiny | data | brief)
    assert not any(summary["data"]["dropped"].values())
    model, text = Translator.load(tmp_path / "run"), [" ".join(lines[:60])]
    whole, split = (model.translate(text, 1, split=how) for how in ("never", "auto"))
    assert model.translate(text, 1) == whole != split
