import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt import InputError
from annotated_mt.config import duration_text, seconds
from annotated_mt.run.context import NAMED_PARTS
from annotated_mt.settings import load_config, parse_assignments, shipped_configs


def test_the_shipped_configs_are_valid():
    names = {"demo", "multi30k", "multi30k-best", "paper-base", "paper-big", "summarize"}
    assert set(shipped_configs()) == names
    for name in shipped_configs():
        load_config(name, {}, NAMED_PARTS).model.complete()


def test_flags_override_the_file_and_a_budget_replaces_its_budget():
    config = load_config("demo", {"training.time": "5m", "data.train": ["mine"]})
    assert (config.training.time, config.training.steps) == (300, 0)
    assert (config.data.train, config.data.valid, config.data.test) == (["mine"], "", "")


def test_set_reads_toml_values_and_bare_text():
    assignments = ["model.dropout=0", "data.src=007", "training.time=90", "data.weights=[1, 2.5]"]
    config = load_config(
        None, parse_assignments([*assignments, "model.norm=post", "data.tgt=true"])
    )
    assert (config.model.dropout, config.model.norm, config.data.weights) == (0, "post", [1, 2.5])
    assert (config.data.src, config.data.tgt, config.training.time) == ("007", "true", 90)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[model]\n\nd_modle = 8", r"line 3: model\.d_modle .* Did you mean model\.d_model\?"),
        ("[training]\ndropout = 0.1", r"line 2: .* Did you mean model\.dropout\?"),
        ("heads = 2", r"line 1: .* Did you mean model\.heads\?"),
        ("[model]\ndropout = 1.5", r"line 2: model\.dropout is 1\.5, but should be less than 1"),
        ("[model]\nheads = true", r"line 2: model\.heads is True"),
        ("[model]\nnorm = 'mid'", "'pre' or 'post'"),
        ("[model]\nactivation = 'gleu'", r"line 2: model\.activation is 'gleu'.* relu, gelu"),
        ("[training]\nschedule = 'naom'", r"line 2: training\.schedule is 'naom'.* noam"),
        ("[training]\nlearning_rate = nan", "finite"),
        ("[model]\nnorm = post", r"not valid TOML.*line 2"),
    ],
)
def test_a_bad_config_is_refused_by_file_and_line(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=rf"mine\.toml.*{message}"):
        load_config(tmp_path / "mine.toml", {}, NAMED_PARTS)


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
def test_a_config_from_notepad(tmp_path, codec):
    (tmp_path / "mine.toml").write_bytes("[model]\r\nheads = 2\r\n".encode(codec))
    assert load_config(tmp_path / "mine.toml", {}) == load_config(None, {"model.heads": 2})


def test_durations():
    assert [seconds(text) for text in ("90", "90s", "3m", "1.5h", "1h 30min")] == [
        90,
        90,
        180,
        5400,
        5400,
    ]
    for text in ("", "0s", "-1m", "1h30", "m", "3 weeks"):
        with pytest.raises(InputError):
            load_config(None, {"training.save_every": text})


@given(hundredths=st.integers(0, 10**9))
def test_a_duration_is_written_as_it_is_read(hundredths):
    assert seconds(duration_text(hundredths / 100)) == hundredths / 100


def test_defaults_fill_only_what_was_not_given():
    config = load_config(None, {"model.heads": 4}).with_defaults(model={"heads": 8, "d_ff": 9})
    assert (config.model.heads, config.model.d_ff) == (4, 9)
    assert config.gives("model.d_ff") and not config.gives("model.d_model")
    assert config.update(model={"heads": 2}).model.heads == 2


def test_an_override_replaces_what_the_file_derived_from_its_old_value(tmp_path):
    path = tmp_path / "config.toml"
    blocks = 'positions = "rotary"\nnorm_type = "rms"\nbiases = false\n'
    training = "[training]\nwarmup = 9\nwarmup_deadline = 0.25\n"
    path.write_text(f'[model]\npreset = "t5"\n{blocks}{training}')
    config = load_config(path, {"model.preset": "paper", "training.warmup": 5})
    assert (config.model.positions, config.model.norm_type) == ("rotary", "layer")
    assert config.model.biases and not config.training.warmup_deadline
    path.write_text(f"[model]\n{blocks}")  # Here the user has named each block.
    assert load_config(path, {"model.preset": "paper"}).model.norm_type == "rms"
