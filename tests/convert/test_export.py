import json
import os
import shutil
import sys
from dataclasses import replace

import ctranslate2
import pytest
import sentencepiece
import torch
import transformers
from hypothesis import example, given
from hypothesis import strategies as st
from torch.testing import assert_close

from annotated_mt import InputError, Translator, evaluate, train
from annotated_mt.config import ModelConfig
from annotated_mt.convert.ctranslate2 import write_ctranslate2
from annotated_mt.convert.export import export
from annotated_mt.convert.huggingface import write_huggingface
from annotated_mt.model.masks import padding_mask
from annotated_mt.runtime import Runtime
from annotated_mt.settings import find_config, read_config
from annotated_mt.storage.model_files import load_model, save_model
from annotated_mt.storage.spec import Model
from annotated_mt.translation.engines.torch_engine import TorchEngine
from annotated_mt.translation.faults import has_repeats
from tests.processes import start_without_amt
from tests.support import VARIANTS, Events, amt, contents, small_model

RECIPES = {
    "default": {},
    "paper": read_config(find_config("paper-base"))[0],
    "untied unigram": {
        "model.preset": "paper",
        "model.tie_embeddings": False,
        "tokenizer.algorithm": "unigram",
    },
}


@pytest.fixture(scope="module", params=RECIPES)
def exported(request, tiny, tmp_path_factory):
    """A folder with a briefly trained `run` and its two exports."""
    folder = tmp_path_factory.mktemp("exports")
    brief = {"training.steps": 40, "training.learning_rate": 0.01, "validation.every": 40}
    train(out=folder / "run", settings=RECIPES[request.param] | tiny | brief)
    for target in ("ctranslate2", "huggingface"):
        export(folder / "run", target, folder / target)
    return folder


@pytest.fixture
def lines(toy):
    return (toy / "test.en").read_text().splitlines()


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_huggingface_computes_our_logits(exported, lines):
    theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(exported / "huggingface")
    tokenizer = transformers.AutoTokenizer.from_pretrained(exported / "huggingface")
    ours, batch = (
        load_model(exported / "run").network,
        tokenizer(lines, padding=True, return_tensors="pt"),
    )
    source, target = batch["input_ids"], torch.randint(300, (len(lines), 7))
    hidden = ours(source, padding_mask(batch["attention_mask"].sum(1), source.size(1)), target)
    logits = theirs(**batch, decoder_input_ids=target).logits
    assert_close(logits, ours.generator(hidden), atol=1e-4, rtol=1e-4)


def test_the_huggingface_tokenizer_is_ours(exported):
    theirs = transformers.AutoTokenizer.from_pretrained(exported / "huggingface")
    ours = load_model(exported / "run").spec.vocabularies.source
    words = st.sampled_from(["the", " ", "dog", "s", "ai", ".", "<s>", "</s>", "<pad>", "猫", "²"])

    @given(text=st.lists(words, min_size=1).map("".join))
    @example(text="Two old dogs see <0x41> <unk>.")
    def check(text):
        ids = theirs(text)["input_ids"]
        assert [ids] == ours.encode([text])
        assert theirs.decode(ids, skip_special_tokens=True) == text

    check()


def test_ctranslate2_computes_our_log_probabilities(exported, lines, toy):
    pairs = list(zip(lines, (toy / "test.toy").read_text().splitlines(), strict=True))
    pieces = sentencepiece.SentencePieceProcessor(str(exported / "ctranslate2/tokenizer.model"))
    sides = ([pieces.encode(pair[side], out_type=str) for pair in pairs] for side in (0, 1))
    results = ctranslate2.Translator(str(exported / "ctranslate2")).score_batch(*sides)
    ours = [score for score, _ in Translator.load(exported / "run").score(pairs)]
    assert [sum(result.log_probs) for result in results] == pytest.approx(ours, abs=1e-3)


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_exports_exactly_or_is_refused_by_name(trained, lines, tmp_path, name):
    base, shape = load_model(trained), {"d_model": 16, "d_ff": 24, "heads": 2} | VARIANTS[name]
    config = ModelConfig(**shape, encoder_layers=2, decoder_layers=2)
    network = small_model(len(base.spec.vocabularies.target), **VARIANTS[name])
    model = Model(replace(base.spec, shape=config), network)
    pieces = base.spec.vocabularies.target.segmenter.processor.encode(lines[0], out_type=str)
    [(ours, _)] = Translator(TorchEngine([model.copy()], Runtime(torch.device("cpu")))).score(
        [lines[:1] * 2]
    )

    def by_ctranslate2(folder):
        write_ctranslate2(model, folder)
        return sum(ctranslate2.Translator(str(folder)).score_batch([pieces], [pieces])[0].log_probs)

    def by_transformers(folder):
        write_huggingface(model, folder)
        ids = torch.tensor(base.spec.vocabularies.target.encode(lines[:1]))
        theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
        return -theirs(ids, labels=ids).loss.item() * ids.size(1)

    common = {"softmax", "post-norm", "gelu"}
    takes = {by_transformers: common | {"T5"}}
    takes[by_ctranslate2] = common | {"T5", "rms", "embedding norm", "learned", "swiglu"}
    takes[by_ctranslate2] |= {"head size", "relative", "no biases", "fairseq", "rotary"}
    for score, names in takes.items():
        (folder := tmp_path / score.__name__).mkdir()
        if name in names:
            assert score(folder) == pytest.approx(ours, abs=2e-3)
        else:
            keys = "norm_type" if name == "relative" else "|".join(VARIANTS[name])
            with pytest.raises(InputError, match=rf"model\.({keys}) ="):
                score(folder)


PAPER_REMEDY = "--set model.preset=paper"


def huggingface_refusal(base, folder, **blocks):
    """The error in exporting a model with these blocks and `base`'s vocabulary. Empty if none."""
    sizes = {"d_model": 16, "d_ff": 24, "heads": 2, "encoder_layers": 2, "decoder_layers": 2}
    network = small_model(len(base.spec.vocabularies.target), **blocks)
    folder.mkdir()
    try:
        write_huggingface(
            Model(replace(base.spec, shape=ModelConfig(**sizes | blocks)), network), folder
        )
    except InputError as error:
        return str(error)
    return ""


@pytest.mark.parametrize(
    ("blocks", "paper_helps"),
    [
        ({"tie_embeddings": False}, True),
        ({"norm": "post"}, True),
        ({"norm": "post", "tie_embeddings": False, "activation": "swish"}, True),
        ({"norm": "post", "head_size": 8}, True),
        ({"norm": "post", "head_size": 4}, False),
        ({"norm": "post", "activation": "swiglu"}, False),
        ({"norm": "post", "norm_epsilon": 1e-6}, False),
        ({"norm": "post", "positions": "rotary"}, False),
        ({"embedding_norm": True}, False),
        ({"generator_bias": True, "tie_embeddings": False}, False),
        ({"positions": "relative", "norm_type": "layer", "biases": True}, False),
    ],
    ids=str,
)
def test_a_refusal_names_the_papers_preset_only_if_it_helps(trained, tmp_path, blocks, paper_helps):
    base = load_model(trained)
    with_t5 = huggingface_refusal(base, tmp_path / "t5", preset="t5", **blocks)
    with_paper = huggingface_refusal(base, tmp_path / "paper", preset="paper", **blocks)
    assert with_t5
    assert (PAPER_REMEDY in with_t5) == (not with_paper) == paper_helps
    assert PAPER_REMEDY not in with_paper


def test_t5s_blocks_export_with_swish(trained, tmp_path):
    assert not huggingface_refusal(
        load_model(trained), tmp_path / "out", preset="t5", activation="swish"
    )


def test_the_papers_preset_mends_a_refused_runs_config(tiny, tmp_path):
    train(out=tmp_path / "t5", settings=tiny | {"model.norm": "post", "training.steps": 1})
    with pytest.raises(InputError, match=PAPER_REMEDY):
        export(tmp_path / "t5", "huggingface", tmp_path / "out")
    train(tmp_path / "t5/config.toml", out=tmp_path / "paper", settings={"model.preset": "paper"})
    export(tmp_path / "paper", "huggingface", tmp_path / "out")
    assert load_model(tmp_path / "paper").spec.shape.norm == "post"


@pytest.mark.skipif(os.name != "posix", reason="needs a fork")
def test_transformers_translates_without_our_package(trained, lines, tmp_path):
    export(trained, "huggingface", tmp_path / "hf")
    script = """
import json, sys
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
tokenizer, model = AutoTokenizer.from_pretrained("hf"), AutoModelForSeq2SeqLM.from_pretrained("hf")
output = model.generate(**tokenizer(sys.argv[1:], padding=True, return_tensors="pt"), num_beams=1)
print(json.dumps(tokenizer.batch_decode(output, skip_special_tokens=True)))
"""
    process = start_without_amt(script, lines, tmp_path)
    process.join(300)
    assert process.exitcode == 0, (tmp_path / "2").read_text()
    output = (tmp_path / "1").read_text()
    ours = Translator.load(trained).translate(lines, beam=1, raw=True, report=Events())
    # A translation that loops ends at a length limit, and transformers has another.
    finite = [
        pair for pair in zip(ours, json.loads(output), strict=True) if not has_repeats(pair[0])
    ]
    assert len(finite) >= 25
    assert [pair for pair in finite if pair[0] != pair[1]] == []


def test_the_ctranslate2_engine_converts_once_and_agrees(trained, lines):
    before, first, second = contents(trained), Events(), Events()
    Translator.load(trained, engine="ctranslate2", report=first)
    theirs = Translator.load(trained, engine="ctranslate2", report=second)
    assert "Converting" in first.notes
    assert "Converting" not in second.notes
    assert "float32" in second.notes
    assert contents(trained) == before
    lines = ["", " ".join(lines[:4]), *lines]
    for [a], [b] in zip(
        theirs.search(lines, 1, raw=True),
        Translator.load(trained).search(lines, 1, raw=True),
        strict=True,
    ):
        assert (a.text, a.score) == (b.text, pytest.approx(b.score, abs=0.05))
    assert len(theirs.search(lines[2:3], 4, nbest=3)[0]) == 3
    with pytest.raises(InputError, match="--engine torch"):
        theirs.translate(lines, temperature=1.0)


def test_int8_is_smaller_nearly_as_good_and_says_what_it_is(trained, toy, tmp_path):
    events = Events()
    for quantize in (None, "int8"):
        export(trained, "ctranslate2", tmp_path / str(quantize), quantize)
    full, small = ((tmp_path / name / "model.bin").stat().st_size for name in ("None", "int8"))
    assert small < full
    chrf = evaluate(tmp_path / "int8", toy / "test", report=events)["chrf"]["score"]
    assert chrf == pytest.approx(evaluate(trained, toy / "test")["chrf"]["score"], abs=3)
    assert "int8" in events.notes


def test_int8_runs_straight_from_a_run(trained, lines, tmp_path):
    export(trained, "ctranslate2", tmp_path / "int8", "int8")
    done = amt("translate", trained, "--precision", "int8", stdin="\n".join(lines).encode())
    assert done.stdout.splitlines() == Translator.load(tmp_path / "int8").translate(lines)
    assert "int8" in done.stderr
    with pytest.raises(InputError, match="--engine ctranslate2"):
        Translator.load(trained, engine="torch", precision="int8")


@pytest.mark.parametrize("piece", ["▁the", "<0x0A>", "<unk>", "</s>", "▁"])
def test_ctranslate2_keeps_our_limit_and_bans(trained, tmp_path, piece):
    model, lines = load_model(trained), ["The dog.", "The old dog sees two red cats in the city."]
    first = model.network.generator.weight.data[:, 0].fill_(3)  # Of the embeddings too.
    first[model.spec.vocabularies.target.ids[piece]] = 12  # It is now always the likeliest.
    save_model(tmp_path / "model", model, {})
    ours, theirs = (
        Translator.load(tmp_path, engine=engine).translate(lines, 1, raw=True, report=Events())
        for engine in ("torch", "ctranslate2")
    )
    assert all(line.strip() for line in ours + theirs)
    assert ours == theirs or piece == "▁"  # It can only forbid two blanks in a row everywhere.


def test_an_engine_that_can_not_start_on_the_gpu_takes_the_cpu(trained, lines, monkeypatch):
    if ctranslate2.get_cuda_device_count():
        pytest.skip("CTranslate2 may start on this GPU")
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 1)
    events = Events()  # The failure is a real one, with no GPU here.
    assert Translator.load(trained, precision="int8", report=events).translate(lines[:1])[0]
    assert "CUDA 12" in events.warnings and "on cpu" in events.notes
    with pytest.raises(InputError, match="--device cpu"):
        Translator.load(trained, precision="int8", device="cuda")


def test_int8_log_probabilities_stay_close(exported, lines, tmp_path):
    export(exported / "run", "ctranslate2", tmp_path / "int8", "int8")
    pieces = load_model(exported / "run").spec.vocabularies.source.segmenter.processor.encode(
        lines, out_type=str
    )
    exact, rounded = (
        [sum(r.log_probs) for r in ctranslate2.Translator(str(path)).score_batch(pieces, pieces)]
        for path in (exported / "ctranslate2", tmp_path / "int8")
    )
    assert rounded != exact
    assert rounded == pytest.approx(exact, rel=0.02)


def test_separate_vocabularies_suit_only_ctranslate2(tiny, lines, tmp_path):
    train(out=tmp_path / "run", settings=tiny | {"tokenizer.joint": False})
    with pytest.raises(InputError, match=r"tokenizer\.joint"):
        export(tmp_path / "run", "huggingface", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    base = load_model(tmp_path / "run")
    refusal = huggingface_refusal(base, tmp_path / "post", preset="t5", norm="post")
    assert "model.norm" in refusal and PAPER_REMEDY not in refusal
    export(tmp_path / "run", "ctranslate2", tmp_path / "out")
    ours, theirs = (Translator.load(tmp_path / name) for name in ("run", "out"))
    assert ours.translate(lines, 1, report=Events()) == theirs.translate(lines, 1, report=Events())


def test_a_users_normalising_tokenizer_is_refused_by_name(tiny, toy, tmp_path):
    sentencepiece.SentencePieceTrainer.train(
        input=toy / "train.en", model_prefix=tmp_path / "own", vocab_size=50, minloglevel=2
    )
    own = {"tokenizer.model": str(tmp_path / "own.model"), "training.steps": 1}
    train(out=tmp_path / "run", settings=tiny | own, report=Events())
    with pytest.raises(InputError, match=r"tokenizer\.model"):
        export(tmp_path / "run", "huggingface", tmp_path / "out")
    base = load_model(tmp_path / "run")
    refusal = huggingface_refusal(base, tmp_path / "post", preset="t5", norm="post")
    assert "model.norm" in refusal and PAPER_REMEDY not in refusal


def test_the_command_refuses_to_quantize_for_huggingface(trained, tmp_path):
    flags = ["--to", "huggingface", "--quantize", "int8", "--out", tmp_path / "out"]
    assert "--to ctranslate2" in amt("export", trained, *flags, status=2).stderr


def test_an_export_overwrites_nothing_and_names_a_missing_extra(trained, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="new folder"):
        export(trained, "ctranslate2", trained / "model")
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    with pytest.raises(InputError, match="pip install ctranslate2"):
        export(trained, "ctranslate2", tmp_path / "out")


def test_loading_ctranslate2_leaves_torchs_threads_alone(exported):
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        Translator.load(exported / "ctranslate2")
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)


@pytest.mark.parametrize(
    ("target", "file"), [("huggingface", "generation_config.json"), ("ctranslate2", "config.json")]
)
def test_exports_keep_the_length_penalty(trained, tmp_path, target, file):
    model = shutil.copytree(trained / "model", tmp_path / "model")
    settings = json.loads((model / "settings.json").read_text())
    settings["search"]["length_penalty"] = 1.7
    (model / "settings.json").write_text(json.dumps(settings))
    export(model, target, tmp_path / "out")
    assert json.loads((tmp_path / "out" / file).read_text())["length_penalty"] == 1.7
