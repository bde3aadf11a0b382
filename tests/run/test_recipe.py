import math
import tomllib
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt import InputError, train
from annotated_mt.config import AUTO_KEYS, KEYS, PRESETS, ModelConfig
from annotated_mt.model.build import build_model
from annotated_mt.run.recipe.forecast import CorpusFacts, Resources, fitting_tokens
from annotated_mt.run.recipe.rules import choose_settings
from annotated_mt.run.recipe.speed import Speed, measured_speed, nominal_speed
from annotated_mt.runtime import Runtime
from annotated_mt.settings import load_config
from annotated_mt.training.loss import LabelSmoothing
from annotated_mt.training.objective import loss_on
from tests.support import Events, random_batch

CPU, GPU = Runtime(torch.device("cpu")), Runtime(torch.device("cuda"), "bf16")
GERMAN = {"data__src": "en", "data__tgt": "de"}
budgets = st.one_of(
    st.just({}),
    st.integers(1, 10**6).map(lambda n: {"training.time": f"{n}s"}),
    st.integers(1, 10**6).map(lambda n: {"training.steps": n}),
    st.integers(1, 1000).map(lambda n: {"training.epochs": n}),
)


def card(gigabytes, units, major, minor):
    memory = gigabytes << 30
    return SimpleNamespace(
        total_memory=memory, multi_processor_count=units, major=major, minor=minor
    )


@pytest.fixture(autouse=True)
def h100(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card(80, 132, 9, 0))
    monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: 16 << 30)


def choose(pairs, runtime=CPU, alphabet=100, processes=1, speed=None, valid=0, **given):
    given = {name.replace("__", "."): value for name, value in given.items()}
    corpus = CorpusFacts(pairs, 16, 18, alphabet, valid)
    resources = Resources(runtime, speed or nominal_speed(runtime).with_graphs(), processes)
    config = choose_settings(load_config(None, given), corpus, resources)
    assert all(config[name] == value for name, value in given.items() if name in AUTO_KEYS)
    return {name: config[name] for name in filter(config.gives, KEYS) if name not in given}


@given(pairs=st.integers(1, 10**9), budget=budgets, runtime=st.sampled_from([CPU, GPU]))
def test_the_rules_always_give_a_run_that_can_train_and_end(pairs, budget, runtime):
    chosen = choose(pairs, runtime, **GERMAN, **budget)
    config = load_config(None, chosen | budget).complete()
    tokens = budget.get("training.steps", math.inf) * config.training.batch_tokens
    epochs = budget.get("training.epochs", tokens / (18 * pairs))
    assert config.training.two_way_epochs < epochs
    for_fine_tuning = ("replay", "anchor", "keep_pieces", "lora", "relative_rate")
    assert set(chosen) == AUTO_KEYS - {f"training.{key}" for key in for_fine_tuning}
    assert config.training.warmup <= budget.get("training.steps", 4000)
    assert bool(config.training.cooldown) == bool(budget) != bool(config.validation.patience)


@pytest.mark.parametrize(("valid", "validations"), [(100, 8), (1000, 4), (100_000, 4)])
def test_a_large_validation_set_is_translated_less_often(valid, validations):
    chosen = choose(10_000, valid=valid, training__steps=4000, training__batch_tokens=1024)
    assert chosen["validation.every"] == 4000 / validations


def test_a_larger_model_needs_both_data_and_compute():
    assert choose(5_000_000, GPU, training__time="8h")["model.d_model"] == 512
    assert choose(5_000_000, CPU, training__time="1m")["model.d_model"] == 128
    assert choose(20_000, GPU, training__time="8h")["model.d_model"] == 160
    assert choose(5_000, GPU, training__time="8h")["model.d_model"] == 128


def test_the_batch_suits_the_cards_memory_and_the_model_its_speed(monkeypatch):
    large = choose(5_000_000, GPU, training__time="15m")
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card(4, 16, 8, 6))
    small, patient = (choose(5_000_000, GPU, training__time=time) for time in ("15m", "3d"))
    assert small["model.d_model"] < large["model.d_model"] == patient["model.d_model"]
    assert patient["training.batch_tokens"] < 10_000 < large["training.batch_tokens"]
    assert choose(5_000_000, GPU, processes=8, training__time="20m")["model.d_model"] == 512


def test_the_memory_rule_covers_what_autograd_really_keeps():
    shape, kept = ModelConfig(d_model=64, d_ff=256), {}
    model, batch = build_model(shape, 20, None), random_batch(200)

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        loss = loss_on(CPU, model, batch, LabelSmoothing(0.1))
    fitting = fitting_tokens(shape, 20, Runtime(GPU.device, "fp32"))
    assert loss.requires_grad
    assert 0.4 < fitting * sum(kept.values()) / batch.size / (80 << 30) < 0.9


def test_more_passes_bring_more_dropout():
    dropouts = [choose(30_000, training__epochs=n)["model.dropout"] for n in (2, 10, 100)]
    assert dropouts == [0.0, 0.1, 0.3]


MEASURES = ("training.two_way_epochs", "training.rdrop", "training.weight_decay")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"training__epochs": 12}, (False, False, False)),
        ({"training__epochs": 30}, (True, False, True)),
        ({}, (True, True, True)),
        ({"training__init": "model"}, (False, False, False)),
        ({"model__dropout": 0.0}, (True, False, True)),
        ({"tokenizer__joint": False}, (False, True, True)),
        ({"tokenizer__model": "a", "tokenizer__target_model": "b"}, (False, True, True)),
        ({"data__src": "article", "data__tgt": "summary"}, (False, True, True)),
        ({"data__src": "en-US", "data__tgt": "English"}, (False, True, True)),
    ],
)
def test_a_long_budget_brings_the_measures_that_suit_the_run(given, expected):
    chosen = choose(30_000, **GERMAN | {"training__epochs": 60} | given)
    assert tuple(chosen[name] > KEYS[name].default for name in MEASURES) == expected


def test_the_plan_allows_for_rdrops_second_pass(monkeypatch):
    once, twice = (choose(30_000, training__time="1h", training__rdrop=x) for x in (0.0, 2.0))
    assert twice["training.warmup"] < once["training.warmup"]
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card(4, 16, 8, 6))
    large = {"training__time": "3d", "model__d_model": 512}
    once, twice = (choose(5_000_000, GPU, **large, training__rdrop=x) for x in (0.0, 2.0))
    assert twice["training.batch_tokens"] <= once["training.batch_tokens"] / 2


def test_the_vocabulary_follows_the_text_and_its_alphabet():
    small, usual, chinese = choose(2000), choose(15_000), choose(15_000, alphabet=3200)
    assert [each["tokenizer.vocab_size"] for each in (small, usual, chinese)] == [
        3000,
        10_000,
        13_000,
    ]


def test_adam_starts_more_gently_than_muon():
    """On Multi30k, two epochs of Adam gave 25 BLEU like this, and 6 with a rate of 0.003."""
    adam, muon = (
        choose(29_000, **GERMAN, training__epochs=2, training__optimizer=x)
        for x in ("adam", "muon")
    )
    assert (adam["training.learning_rate"], adam["training.warmup"]) == (0.002, 340)
    assert (muon["training.learning_rate"], muon["training.warmup"]) == (0.013, 170)


def test_rules_follow_what_the_user_set():
    chosen = choose(15_000, model__d_model=512, training__optimizer="adam", training__warmup=4000)
    assert "model.d_model" not in chosen
    assert chosen["model.d_ff"] == 384
    assert chosen["training.learning_rate"] == 0.0007  # The paper's.


def test_a_gpu_gets_packed_batches_and_compiles_where_the_budget_repays_it():
    def fast(runtime, time, **more):
        chosen = choose(5_000_000, runtime, training__time=time, **more)
        return chosen["training.packing"], chosen["training.compile"]

    # One compilation would be repaid in 20 minutes, but there are three.
    assert [fast(GPU, "20m"), fast(GPU, "1h")] == [(True, False), (True, True)]
    assert fast(Runtime(torch.device("mps")), "1h") == (True, False)
    assert fast(CPU, "1d") == fast(GPU, "1h", model__attention="linear") == (False, False)


# How a step is executed. Only these keys may depend on the kind of device.
EXECUTION = {f"training.{key}" for key in ("packing", "compile", "sampled_pieces", "muon_blocks")}


@given(pairs=st.integers(1, 10**8), budget=budgets, flops=st.floats(1e10, 1e15))
def test_at_one_speed_a_cpu_and_a_gpu_plan_the_same_run(pairs, budget, flops):
    cpu, gpu = (choose(pairs, x, speed=Speed(flops), **GERMAN, **budget) for x in (CPU, GPU))
    assert {name for name in cpu if cpu[name] != gpu[name]} <= EXECUTION
    assert gpu["model.positions"] == "relative" and gpu["training.packing"]


OTHER_VALUES = {
    "d_model": 64,
    "d_ff": 4096,
    "heads": 8,
    "head_size": 16,
    "encoder_layers": 9,
    "decoder_layers": 9,
    "norm": "post",
    "norm_type": "layer",
    "norm_epsilon": 1e-6,
    "scale_embeddings": False,
    "embedding_norm": True,
    "activation": "gelu",
    "positions": "rotary",
    "learned_positions": 99,
    "relative_buckets": 16,
    "relative_reach": 64,
    "attention": "sparse",
    "window": 8,
    "features": 8,
    "buckets": 8,
    "hash_rounds": 1,
    "memory": 2,
    "biases": True,
    "generator_bias": True,
    "tie_embeddings": False,
    "dropout": 0.25,
    "attention_dropout": 0.1,
    "ff_dropout": 0.1,
}
SIZE_KEYS = ("d_model", "d_ff", "encoder_layers", "decoder_layers")


@pytest.mark.parametrize("time", ["3m", "3h"])
def test_each_key_of_the_model_changes_only_itself(time):
    assert {*OTHER_VALUES, "preset"} == set(ModelConfig.model_fields)
    usual = choose(30_000, **GERMAN, training__time=time)
    for key, value in OTHER_VALUES.items():
        chosen = choose(30_000, **GERMAN, training__time=time, **{f"model__{key}": value})
        changed = {name for name in chosen if chosen[name] != usual[name]}
        if key in SIZE_KEYS:  # The rate and the pace must suit the size that is trained.
            changed = {name for name in changed if not name.startswith(("training", "validation"))}
        assert not changed, key


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_names_the_blocks_that_are_not_given(preset, tiny, tmp_path):
    named = {"model.preset": preset, "model.positions": "rotary", "training.steps": 1}
    train(out=tmp_path, settings=tiny | named, report=Events())
    written = tomllib.loads((tmp_path / "config.toml").read_text())["model"]
    blocks = {"t5": ("rms", False), "paper": ("layer", True)}[preset]
    assert (written["positions"], written["norm_type"], written["biases"]) == ("rotary", *blocks)


def test_attention_that_has_no_relative_positions_is_refused_with_a_remedy(tiny, tmp_path):
    linear = tiny | {"model.attention": "linear", "training.steps": 1}
    with pytest.raises(InputError, match=r"model\.positions=sinusoidal.*model\.preset=paper"):
        train(out=tmp_path, settings=linear | {"data.train": "not read yet"})
    for name, value in ("model.positions", "sinusoidal"), ("model.preset", "paper"):
        train(out=tmp_path / value, settings=linear | {name: value}, report=Events())


def test_a_curriculum_ends_within_the_budget_and_leaves_short_pairs_for_later():
    def share(pairs, **given):
        return choose(pairs, **GERMAN, **given)["training.curriculum"]

    tenth = {"training__steps": 1800, "training__batch_tokens": 1000}
    assert share(1_000_000, **tenth, training__left_out=0.0) == 0.08
    assert share(1_000_000, **tenth, training__left_out=0.5) == 0.16
    assert share(30_000, training__epochs=1) == 0.3
    assert share(30_000, training__epochs=10) == share(30_000) == 0
    assert share(1_000_000, **tenth, training__init="model") == 0


def test_a_sampled_softmax_brings_a_large_corpus_more_pieces():
    sampled, whole = (
        choose(1_000_000, training__time="10m", training__sampled_pieces=n) for n in (512, 0)
    )
    assert (sampled["tokenizer.vocab_size"], whole["tokenizer.vocab_size"]) == (16_000, 4000)
    assert not choose(1_000_000, GPU, training__sampled_pieces=512)["training.packing"]


def test_subwords_are_sampled_where_a_new_model_sees_a_small_corpus_many_times():
    def chance(pairs, epochs, **given):
        return choose(pairs, training__epochs=epochs, **given)["training.subword_sampling"]

    assert [chance(10_000, epochs) for epochs in (4, 10, 100)] == [0, 0.1, 0.15]
    assert chance(5_000_000, 20) == chance(10_000, 20, training__init="model") == 0


@given(pairs=st.integers(1, 10**8), budget=budgets)
def test_no_pairs_are_left_out_that_the_run_would_have_had_time_for(pairs, budget):
    chosen = choose(pairs, **GERMAN, **budget)
    tokens = budget.get("training.steps", 0) * chosen["training.batch_tokens"]
    kept = 1 - chosen["training.left_out"]
    assert kept >= 0.65
    assert kept == 1 or (budget.keys() - {"training.epochs"} and tokens <= kept * 18 * pairs + 9)


def test_a_faster_machine_gets_a_larger_model_for_the_same_time():
    speeds = Speed(30e9), Speed(3000e9)
    widths = [choose(400_000, speed=x, training__time="20m")["model.d_model"] for x in speeds]
    assert widths == [128, 256]


def test_measuring_the_speed_draws_nothing_from_the_runs_seed():
    before = torch.get_rng_state()
    assert 0 < measured_speed.__wrapped__(CPU).flops < math.inf
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("name", ["paper-base", "paper-big"])
def test_the_papers_configs_get_none_of_our_additions(name):
    config = load_config(name, {"data.src": "en", "data.tgt": "de"})
    config = choose_settings(config, CorpusFacts(4e6, 30, 30, 100), Resources(GPU, Speed(1e14)))
    model, training = config.model, config.training
    assert (model.positions, model.norm_type, model.biases) == ("sinusoidal", "layer", True)
    assert not (training.counted_start or training.curriculum or training.sampled_pieces)
    assert not (training.shared_spelling or training.subword_sampling or training.left_out)
    assert training.embedding_rate == 1 and not training.packing
