"""Public models in our Transformer. transformers is the reference."""

import json
import pickle
import shutil
from pathlib import Path
from types import SimpleNamespace

import ctranslate2
import httpx
import pytest
import safetensors.torch
import torch
import transformers as hf
from huggingface_hub import errors
from torch.testing import assert_close
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB_TAGS

from annotated_mt import InputError, Translator, train
from annotated_mt.convert.export import export
from annotated_mt.convert.language_names import DirectionRequest, match_language
from annotated_mt.convert.loading import open_model
from annotated_mt.model import padding_mask
from annotated_mt.server.service import client_code
from tests.convert.families import FAMILIES, build
from tests.support import Events, amt, stop_at, weights_file

hf.logging.disable_progress_bar()
pytestmark = pytest.mark.xdist_group("families")
RAW = {"split": "never", "raw": True, "report": Events()}


@pytest.fixture(scope="module")
def families(tmp_path_factory, toy):
    made = {}

    def get(name):
        if name not in made:
            folder = tmp_path_factory.mktemp(name)
            built, model = build(name, folder, toy)
            way = dict(zip(("src", "tgt"), built.direction, strict=True))
            made[name] = SimpleNamespace(
                **built._asdict(), model=model, path=folder / name, way=way
            )
        return made[name]

    return get


@pytest.fixture(params=FAMILIES)
def family(request, families):
    return families(request.param)


@pytest.fixture
def lines(toy):
    return (toy / "test.en").read_text().splitlines()[:6]


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def assert_same_logits(ours, theirs, tokenizer, prefix, lines):
    batch = tokenizer([prefix + line for line in lines], padding=True, return_tensors="pt")
    source, lengths = batch["input_ids"], batch["attention_mask"].sum(1)
    unpadded = [ids[:n] for ids, n in zip(source.tolist(), lengths, strict=True)]
    assert ours.spec.vocabularies.source.encode(lines) == unpadded
    target = torch.randint(4, 80, (len(lines), 40))
    hidden = ours.network(source, padding_mask(lengths, source.size(1)), target)
    wanted = theirs(source, batch["attention_mask"], decoder_input_ids=target).logits
    assert_close(ours.network.generator(hidden), wanted, atol=1e-4, rtol=1e-4)


def test_ids_and_logits_are_those_of_transformers(family, lines, toy):
    ours = open_model(family.path, DirectionRequest(**family.way))
    assert_same_logits(ours, family.model, family.tokenizer, family.prefix, lines)
    targets = (toy / "test.toy").read_text().splitlines()
    wanted = family.tokenizer(text_target=targets)["input_ids"]
    target = ours.spec.vocabularies.target
    if target.special.bos == wanted[0][-1] != target.special.eos:  # mBART moves it to the front.
        wanted = [ids[:-1] for ids in wanted]
    assert target.encode(targets) == wanted
    assert [target.decode(ids) for ids in wanted] == targets


@pytest.mark.parametrize("beam", [1, 3])
def test_search_gives_what_generate_gives(family, lines, tmp_path, beam):
    settings = {"max_new_tokens": 12, "min_new_tokens": 3, "no_repeat_ngram_size": 3}
    settings |= {"num_beams": beam} | ({"length_penalty": 0.6} if beam > 1 else {})
    folder = edited_copy(family, tmp_path / "model", generation=settings)
    ours = Translator.load(folder, **family.way)
    target = ours.engine.spec.vocabularies.target
    forced = family.tokenizer.convert_tokens_to_ids(family.forced) if family.forced else None
    batch = family.tokenizer([family.prefix + x for x in lines], padding=True, return_tensors="pt")

    def banning(ids, scores):
        if ours.engine.spec.family == "Marian" and beam > 1:  # Its softmax has no <pad>.
            scores = scores - (1 - scores[:, [target.special.pad]].exp()).log()
        is_forced = forced is not None and ids.size(1) == 1
        return scores if is_forced else scores.index_fill(1, banned, -torch.inf)

    banned = torch.tensor(target.banned_ids())
    ids = family.model.generate(
        **batch, **settings, forced_bos_token_id=forced, logits_processor=[banning]
    )
    wanted = [target.decode(each[1:]).strip() for each in ids.tolist()]
    found = ours.translate(lines, **RAW)
    # Ours may not start with two blank pieces, and a random model sometimes does.
    assert sum(a == b for a, b in zip(found, wanted, strict=True)) >= len(lines) - 1


def test_a_fine_tuned_model_gains_characters_and_exports_both_ways(family, lines, tmp_path):
    pairs = [(f"{line} {{x}}", f"{line[::-1]} ~{{x}}") for line in lines]
    (tmp_path / "new.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in pairs))
    settings = {f"data.{key}": value for key, value in family.way.items()}
    settings |= {"data.train": tmp_path / "new.tsv", "data.valid": tmp_path / "new.tsv"}
    settings |= {"training.init": family.path, "training.steps": 3, "training.precision": "fp32"}
    settings |= {"decoding.max_length": 8}
    events = Events()
    train(out=tmp_path / "run", settings=settings, report=events)
    ours, sources = (
        open_model(tmp_path / "run", DirectionRequest()),
        [source for source, _ in pairs],
    )
    assert ("{ } ~" in events.notes) == (ours.spec.family != "Bart")  # Bytes spell anything.
    target = ours.spec.vocabularies.target
    assert [target.decode(ids) for ids in target.encode([pairs[0][1]])] == [pairs[0][1]]

    for runtime in ("huggingface", "ctranslate2"):
        export(tmp_path / "run", runtime, tmp_path / runtime)
    theirs = hf.AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "huggingface")
    tokenizer = hf.AutoTokenizer.from_pretrained(tmp_path / "huggingface")
    assert type(theirs) is type(family.model)
    assert_same_logits(ours, theirs, tokenizer, family.prefix, sources)
    first, *others = (
        Translator.load(tmp_path / name, **family.way).translate(sources, 1, **RAW)
        for name in ("run", "huggingface", "ctranslate2")
    )
    assert others == [first, first]


@pytest.mark.parametrize("name", ["marian", "m2m", "mbart", "t5"])
@pytest.mark.parametrize("engine", ["torch", "ctranslate2"])
def test_one_loaded_model_serves_its_other_directions(families, name, engine, lines, tmp_path):
    path = families(name).path
    if name == "mbart":  # Without a fixed start, its decoder starts from each target's tag.
        no_start = {"decoder_start_token_id": None}
        path = edited_copy(families(name), tmp_path / "model", None, no_start, no_start)
    german, french = (Translator.load(path, src="en", tgt=x, engine=engine) for x in ("de", "fr"))
    in_french = french.search(lines, **RAW)
    if engine == "ctranslate2":  # It was converted and loaded once, and yet has the right tags.
        assert german.engine_for("eng", "French").translator is german.engine.translator
        assert len(list(tmp_path.glob("cache/amt/ctranslate2/*/model.bin"))) == 1
        by_torch = Translator.load(path, src="en", tgt="fr")
        assert french.translate(lines, 1, **RAW) == by_torch.translate(lines, 1, **RAW)
        ids = [side.encode(lines[:1]) for side in french.engine.spec.vocabularies]
        scores = [each.engine.piece_scores(*ids)[0] for each in (french, by_torch)]
        # Only CTranslate2 scores without Marian's <pad>.
        assert scores[0] == pytest.approx(scores[1], abs=0.1 if name == "marian" else 1e-3)
    assert german.search(lines, tgt="French", **RAW) == in_french
    assert german.search(lines, **RAW) != in_french
    with pytest.raises(InputError, match=r"en to tlh.*\bfr"):
        german.translate(lines, tgt="tlh")
    with pytest.raises(InputError, match="--src and --tgt"):
        Translator.load(path, engine=engine)


def edited_copy(family, folder, weights=None, config=None, generation=None):
    """A copy of a model's folder, with other values for some weights and settings."""
    shutil.copytree(family.path, folder)
    file = folder / "model.safetensors"
    safetensors.torch.save_file(safetensors.torch.load_file(file) | (weights or {}), file)
    for name, changes in (("config.json", config), ("generation_config.json", generation)):
        settings = json.loads((folder / name).read_text()) | (changes or {})
        (folder / name).write_text(json.dumps(settings))
    return folder


@pytest.mark.parametrize("name", ["marian", "m2m"])
def test_the_configs_tie_overrules_a_stale_output_matrix(families, name, lines, tmp_path):
    family, events = families(name), Events()
    stale = {"lm_head.weight": torch.randn_like(family.model.lm_head.weight)}
    folder = edited_copy(family, tmp_path / "tied", stale)
    ours = open_model(folder, DirectionRequest(**family.way, report=events))
    assert_same_logits(ours, family.model, family.tokenizer, family.prefix, lines)
    assert '"tie_word_embeddings": false' in events.notes
    folder = edited_copy(family, tmp_path / "untied", stale, {"tie_word_embeddings": False})
    ours = open_model(folder, DirectionRequest(**family.way))
    assert torch.equal(ours.network.generator.weight, stale["lm_head.weight"])


def marian_that_loves_pad(families, folder, **generation):
    family = families("marian")
    bias = family.model.final_logits_bias.clone()
    bias[0, family.tokenizer.pad_token_id] = 12
    bias[0, 1:4] = -12  # <unk> and the tags, which we ban and transformers does not.
    return family, edited_copy(family, folder, {"final_logits_bias": bias}, generation=generation)


@pytest.mark.parametrize(
    "settings", [{}, {"renormalize_logits": True, "no_repeat_ngram_size": 1, "min_new_tokens": 3}]
)
def test_marians_pad_and_renormalize_logits_give_generates_scores(
    families, lines, tmp_path, settings
):
    settings = settings | {"num_beams": 3, "max_new_tokens": 6}
    family, folder = marian_that_loves_pad(families, tmp_path / "model", **settings)
    batch = family.tokenizer([family.prefix + x for x in lines], padding=True, return_tensors="pt")
    theirs = hf.AutoModelForSeq2SeqLM.from_pretrained(folder).generate(
        **batch,
        bad_words_ids=[[family.tokenizer.pad_token_id]],
        renormalize_logits=True,  # With no other ban, this leaves just <pad> out of the softmax.
        return_dict_in_generate=True,
        output_scores=True,
    )
    scores = [best.score for [best] in Translator.load(folder, **family.way).search(lines, **RAW)]
    assert scores == pytest.approx(theirs.sequences_scores.tolist(), abs=1e-3)


@pytest.mark.parametrize("quantize", [None, "int8"])
def test_a_ctranslate2_export_of_marian_never_writes_pad(families, lines, tmp_path, quantize):
    family, folder = marian_that_loves_pad(families, tmp_path / "model")
    export(folder, "ctranslate2", tmp_path / "out", quantize, DirectionRequest(**family.way))
    sources = [family.tokenizer.tokenize(family.prefix + line) for line in lines]
    results = ctranslate2.Translator(str(tmp_path / "out")).translate_batch(
        sources, beam_size=4, max_decoding_length=8
    )
    pieces = [piece for result in results for piece in result.hypotheses[0]]
    assert pieces and "<pad>" not in pieces


NLLB_WISHES = """zh:zho_Hans zh-TW:zho_Hant German:deu_Latn no:nob_Latn tw:twi_Latn twi:twi_Latn
    ak:aka_Latn Akan:aka_Latn ps:pbt_Arab Pashto:pbt_Arab qu:quy_Latn ff:fuv_Latn fa:pes_Arab
    fa-IR:pes_Arab fa-AF:prs_Arab Dari:prs_Arab apc:apc_Arab pt-BR:por_Latn sr-Latn:"""
OPUS_TAGS = "pob por mol ron hbs cnr srp_Latn srp_Cyrl swc swh zht zhs"
OPUS_WISHES = """pt-BR:pob pt_br:pob pt:por pt-PT:por ro:ron ro-MD:mol sr:srp_Cyrl sr-Latn:srp_Latn
    sw:swh sw-CD:swc zh:zhs zh-TW:zht"""


@pytest.mark.parametrize(
    ("tags", "wishes"),
    [(NLLB_TAGS, NLLB_WISHES), (OPUS_TAGS.split(), OPUS_WISHES)],
    ids=["NLLB", "OPUS"],
)
def test_a_language_finds_its_tag_and_the_server_has_a_code_for_each(tags, wishes):
    wanted = dict(wish.split(":") for wish in wishes.split())
    for names in (tags, tags[::-1]):
        assert {name: match_language(name, names) or "" for name in wanted} == wanted
    codes = {client_code(tag, tags): tag for tag in tags}
    assert [match_language(code, tags) for code in codes] == tags
    assert codes.get("tw") == "twi_Latn" or codes["pt-BR"] == "pob"


def test_every_command_takes_a_public_model(families, toy, tmp_path):
    model, pairs = (families("t5").path, "--src", "en", "--tgt", "de"), tmp_path / "pairs.tsv"
    pairs.write_text("The dog.\tBruno.\n")
    assert len(amt("translate", *model, stdin=b"The dog.\n\nA cat.").stdout.splitlines()) == 3
    assert "BLEU" in amt("eval", *model, "--test", pairs).stdout
    assert float(amt("score", *model, pairs).stdout) < 0
    shown = amt("inspect", *model, "--text", "The dog.", "--html", tmp_path / "page.html").stdout
    assert "en to de, fr" in shown and "relative" in shown
    assert "T5" in amt("inspect", model[0]).stdout
    amt("export", *model, "--to", "ctranslate2", "--out", tmp_path / "out")
    assert "en to de, fr" in amt("translate", model[0], "--tgt", "ja", status=2).stderr


def test_our_own_model_refuses_a_direction_that_it_lacks(trained):
    assert Translator.load(trained, src="English", tgt="toy").tgt == "toy"
    with pytest.raises(InputError, match="en to toy"):
        Translator.load(trained).translate(["A dog."], tgt="fr")


@pytest.mark.parametrize("lora", [0, 4])
def test_fine_tuning_a_public_model_resumes_exactly_without_it(families, toy, tmp_path, lora):
    base = shutil.copytree(families("t5").path, tmp_path / "base")
    settings = {"data.src": "en", "data.tgt": "de", "training.init": base, "training.lora": lora}
    settings |= {"data.train": f"{toy}/few.en,{toy}/few.toy", "training.steps": 6}
    settings |= {"model.dropout": 0.1, "training.learning_rate": 0.05, "decoding.max_length": 4}
    summary = train(out=tmp_path / "whole", settings=settings, report=Events())
    assert summary["best"]["valid_loss"] < summary["before"]["valid_loss"] - 0.05
    stop_at(3, tmp_path / "broken", settings)
    shutil.rmtree(base)
    shutil.rmtree(tmp_path / "broken/data")
    train(out=tmp_path / "broken", settings=settings, report=Events())
    assert weights_file(tmp_path / "broken") == weights_file(tmp_path / "whole")


class Harmful:
    def __reduce__(self):
        return Path.touch, (self.mark,)


def test_pickled_shards_load_and_run_no_code(families, lines, tmp_path):
    family = families("bart")
    folder = shutil.copytree(family.path, tmp_path / "model")
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    shards = {name: f"pytorch_model-{n % 2}.bin" for n, name in enumerate(weights)}
    for shard in set(shards.values()):
        torch.save({n: w.clone() for n, w in weights.items() if shards[n] == shard}, folder / shard)
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": shards}))
    (folder / "model.safetensors").unlink()
    assert_same_logits(
        open_model(folder, DirectionRequest()), family.model, family.tokenizer, "", lines
    )
    Harmful.mark = tmp_path / "ran"
    (folder / "pytorch_model-0.bin").write_bytes(pickle.dumps(Harmful(), 2))
    with pytest.raises(InputError, match=r"pytorch_model-0\.bin.*model\.safetensors"):
        open_model(folder, DirectionRequest())
    assert not Harmful.mark.exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "gpt2"}, "gpt2.*Marian"),
        ({"d_model": 65_536, "num_layers": 900, "d_ff": 900_000}, "smaller model"),
        ({"feed_forward_proj": "mish"}, "mish.*gelu"),
        ({"quantization_config": {"bits": 4}}, "quantised"),
        ({"d_kv": None}, "head_size"),
        ({}, "model.safetensors"),
    ],
)
def test_a_bad_model_is_refused_before_its_weights_are_read(families, tmp_path, changes, message):
    folder = shutil.copytree(families("t5").path, tmp_path / "model")
    (folder / "model.safetensors").unlink()
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | changes))
    with pytest.raises(InputError, match=message):
        Translator.load(folder, src="en", tgt="de")


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (errors.GatedRepoError, "HF_TOKEN"),
        (errors.RepositoryNotFoundError, "some/name.*hf:google-t5/t5-small"),
        (errors.RevisionNotFoundError, "a branch, a tag or a commit"),
        (errors.LocalEntryNotFoundError, "HF_HUB_OFFLINE"),
    ],
)
def test_the_hubs_refusals_are_explained(monkeypatch, kind, message):
    def refuse(repository, file, revision):
        assert (repository, revision) == ("some/name", "v2")
        response = httpx.Response(403, request=httpx.Request("GET", "http://localhost"))
        raise (
            kind("no") if kind is errors.LocalEntryNotFoundError else kind("no", response=response)
        )

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(InputError, match=message):
        Translator.load("hf:some/name@v2")
