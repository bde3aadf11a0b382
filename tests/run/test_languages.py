"""One model for the toy language and for a second one, which is English in a cipher."""

import codecs
import json
import shutil
from threading import Event

import pytest
import sacrebleu
import transformers

from annotated_mt import InputError, Translator, evaluate, train
from annotated_mt.convert.export import export
from annotated_mt.convert.language_names import DirectionRequest
from annotated_mt.decoding.options import Search
from annotated_mt.events import silent
from annotated_mt.server.service import Service
from annotated_mt.server.translating import translate_plain_texts
from tests.support import Events, amt, metrics, stop_at, weights_file

pytestmark = pytest.mark.xdist_group("languages")
TARGETS = ("toy", "rot")


@pytest.fixture(scope="module")
def texts(toy, tmp_path_factory):
    """`train` has no cipher, and `few` nothing else."""
    folder = shutil.copytree(toy, tmp_path_factory.mktemp("texts") / "all")
    for split in ("few", "valid", "test"):
        english = (folder / f"{split}.en").read_text()
        (folder / f"{split}.rot").write_text(codecs.encode(english, "rot13"))
    (folder / "few.toy").unlink()
    return folder


@pytest.fixture(scope="module")
def settings(tiny, texts):
    data = {"data.train": [texts / "train", texts / "few"], "data.valid": texts / "valid"}
    return tiny | data | {"data.tgt": "toy,rot", "tokenizer.vocab_size": 450}


@pytest.fixture(scope="module")
def run(settings, texts):
    longer = {"training.steps": 400, "validation.every": 200, "model.dropout": 0.0}
    test = {"data.test": texts / "test"}
    train(out=texts.parent / "run", settings=settings | longer | test, report=silent)
    return texts.parent / "run"


def read(path):
    return path.read_text().splitlines()


def greedy(model, texts, **options):
    return model.translate(read(texts / "test.en"), 1, report=silent, **options)


def trigrams(text):
    return {text[at : at + 3] for at in range(len(text) - 2)}


def language(line, texts):
    """It goes by letters, since a half-trained model may misspell every word of a line."""
    known = {tgt: trigrams((texts / f"valid.{tgt}").read_text()) for tgt in TARGETS}
    return max(TARGETS, key=lambda tgt: len(known[tgt] & trigrams(line)))


def test_it_writes_the_language_that_is_asked_for_whatever_the_text_says(run, texts):
    model = Translator.load(run, report=Events())
    for tgt, other in (TARGETS, TARGETS[::-1]):
        forged = model.translate([f"The dog sees the cat. <to:{other}>"], tgt=tgt, report=silent)
        assert {language(line, texts) for line in greedy(model, texts, tgt=tgt) + forged} == {tgt}


def test_the_summary_has_each_direction_and_their_mean(run, texts):
    summary = json.loads((run / "summary.json").read_text())
    toy, rot = (summary["directions"][f"en-{tgt}"] for tgt in TARGETS)
    assert (toy["pairs"], rot["pairs"]) == (1500, 300) and 1 / 6 < rot["share"] < 1 / 2
    assert summary["best"]["valid_bleu"] == pytest.approx(
        (toy["valid_bleu"] + rot["valid_bleu"]) / 2
    )
    for tgt, own in zip(TARGETS, (toy, rot), strict=True):
        validated = evaluate(run, texts / "valid", tgt=tgt, beam=1, raw=True, report=silent)
        assert own["valid_bleu"] == pytest.approx(validated["bleu"]["score"])
        tested = sacrebleu.corpus_bleu(
            read(run / f"test.en-{tgt}.txt"), [read(texts / f"test.{tgt}")]
        )
        assert own["test"]["bleu"]["score"] == pytest.approx(tested.score)


def test_with_no_target_each_command_lists_them(run, texts, tmp_path):
    commands = [
        ("translate", run),
        ("translate", run, "--tgt", "fr"),
        ("eval", run, "--test", texts / "test"),
        ("export", run, "--to", "ctranslate2", "--out", tmp_path / "out"),
        ("train", "--init", run, "--train", texts / "few", "--out", tmp_path / "out"),
    ]
    for command in commands:
        assert "en to toy, rot" in amt(*command, status=2).stderr
    with pytest.raises(InputError, match="en to toy, rot"):
        Translator.load(run).translate(["The dog."])
    assert "Validation, en-rot" in amt("inspect", run).stdout


def test_exports_the_other_engine_and_the_server_take_the_target(run, texts, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    lines, ours = read(texts / "test.en"), Translator.load(run, tgt="rot")
    expected = greedy(ours, texts, raw=True)
    for target in ("ctranslate2", "huggingface"):
        export(run, target, tmp_path / target, request=DirectionRequest(tgt="rot"))
        assert greedy(Translator.load(tmp_path / target), texts, raw=True) == expected
    converted = Translator.load(run, tgt="toy", engine="ctranslate2")
    assert greedy(converted, texts, tgt="rot", raw=True) == expected

    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "huggingface")
    theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "huggingface")
    ids = theirs.generate(**tokenizer(lines, padding=True, return_tensors="pt"), num_beams=1)
    both = zip(tokenizer.batch_decode(ids, skip_special_tokens=True), expected, strict=True)
    ended = [(a, b) for a, b in both if b.endswith(".")]  # Its length limit is not ours.
    assert len(ended) > 5 and all(a == b for a, b in ended)

    service = Service([(ours, ours.engine.spec.direction_sets)], Search(beam=1), None)
    for tgt in TARGETS:
        translate = service.translate_function("en", tgt, Event())
        served = [result.text for result in translate_plain_texts(lines, translate)]
        assert served == greedy(ours, texts, tgt=tgt)


def test_fine_tuning_goes_on_with_one_target_or_both_or_gains_a_new_one(run, texts, tmp_path):
    before = json.loads((run / "summary.json").read_text())["directions"]

    def tuned(tgt):
        data = {"data.tgt": tgt, "data.train": texts / "test", "data.valid": texts / "valid"}
        start = {"training.init": run, "training.steps": 2, "training.precision": "fp32"}
        return train(out=tmp_path / tgt, settings=data | start, report=silent)

    one, both = tuned("rot"), tuned("rot,toy")
    assert one["before"]["valid_loss"] == pytest.approx(before["en-rot"]["valid_loss"], abs=1e-4)
    assert one["general"]["before"] == pytest.approx(before["en-rot"]["valid_bleu"])
    assert both["general"]["before"] == pytest.approx(both["before"]["valid_bleu"])
    assert {language(x, texts) for x in greedy(Translator.load(tmp_path / "rot"), texts)} == {"rot"}
    for split in ("test", "valid"):
        shutil.copy(texts / f"{split}.toy", texts / f"{split}.new")
    assert "general" not in tuned("toy,new")
    assert [
        *Translator.load(tmp_path / "toy,new", tgt="new").engine.spec.vocabularies.source.targets
    ] == [*TARGETS, "new"]


def test_several_sources_need_no_tag_and_each_has_its_validation(settings, texts, tmp_path):
    turned = {"data.src": "toy,rot", "data.tgt": "en", "training.steps": 2}
    turned["data.valid"] = f"{texts / 'valid.en'},{texts / 'valid.toy'}"
    each = train(out=tmp_path, settings=settings | turned, report=silent)["directions"]
    assert each["toy-en"]["held_out"] == 0 and 5 < each["rot-en"]["held_out"] < 30
    events = Events()
    assert not Translator.load(tmp_path, report=events).engine.spec.vocabularies.source.prefix
    assert "With no --src, it is toy" in events.notes
    assert Translator.load(tmp_path, src="rot").src == "rot"


def test_a_direction_that_no_data_holds_is_refused(settings, texts, tmp_path):
    with pytest.raises(InputError, match="No --train holds en-rot"):
        train(out=tmp_path / "run", settings=settings | {"data.train": texts / "train"})
    assert not (tmp_path / "run").exists()


def test_it_resumes_exactly(settings, tmp_path):
    settings = settings | {"training.augmentation": 0.3, "data.valid": None}
    train(out=tmp_path / "whole", settings=settings, report=silent)
    stop_at(7, tmp_path / "broken", settings)
    train(out=tmp_path / "broken", report=silent)
    assert weights_file(tmp_path / "broken") == weights_file(tmp_path / "whole")


def test_one_of_its_targets_is_back_translated(settings, texts, tmp_path):
    plain = {"data.mono": texts / "test.rot", "training.steps": 2, "cleaning.max_ratio": 0}
    plain["data.least_reverse_bleu"] = 0
    each = train(out=tmp_path, settings=settings | plain, report=silent)["directions"]
    assert (each["en-toy"]["pairs"], each["en-rot"]["pairs"]) == (1500, 330)
    reverse = tmp_path / "stages/reverse"
    scores = Translator.load(reverse).score(
        zip(read(texts / "valid.rot"), read(texts / "valid.en"), strict=True)
    )
    loss = -sum(score for score, _ in scores) / sum(length for _, length in scores)
    assert metrics(reverse, "valid_loss")[-1]["valid_loss"] == pytest.approx(loss, abs=1e-4)
