"""The code that you read is the code that runs: an edit to it needs no flag.

Each test edits a function's source text and puts the result in its place, as saving the file would.
"""

import inspect
import textwrap
import warnings

import pytest
import torch

from annotated_mt import Translator, train
from annotated_mt.decoding.options import Search
from annotated_mt.kernels import twins
from annotated_mt.model import make_model, padding_mask
from annotated_mt.model.attention import attention, split_heads
from annotated_mt.model.dropout import dropout
from annotated_mt.model.layers import DecoderLayer, EncoderLayer
from annotated_mt.model.transformer import Decoder, Transformer
from annotated_mt.model.variants.rms import rms_norm
from annotated_mt.storage.weights import read_tensors
from annotated_mt.training.adam import adam_step
from annotated_mt.training.loop import train_step
from annotated_mt.training.loss import smoothed_cross_entropy
from annotated_mt.training.schedule import noam_rate
from tests.support import BRIEF_SEARCH, Events, read_pairs

pytestmark = [
    pytest.mark.xdist_group("edits"),
    pytest.mark.filterwarnings("ignore::annotated_mt.kernels.twins.TwinSteppedAside"),
]
MODEL_EDITS = {
    "attention": (attention, " / math.sqrt(q.size(-1))", " * 4"),
    "encoder layer": (
        EncoderLayer.forward,
        "self.ff_residual(x, self.feed_forward)",
        "x - self.ff_residual(x, self.feed_forward)",
    ),
    "decoder layer": (
        DecoderLayer.forward,
        "x, memory, source_mask, cache))",
        "x, -memory, source_mask, cache))",
    ),
    "decoder": (Decoder.forward, "return self.norm(x)", "return self.norm(x.roll(1, -1))"),
    "encode": (Transformer.encode, "return self.encoder(", "return -self.encoder("),
}
EDITS = MODEL_EDITS | {
    "forward": (Transformer.forward, "self.decode(memory,", "self.decode(-memory,"),
    "loss": (smoothed_cross_entropy, "    log_p = ", "    smoothing = 0.5\n    log_p = "),
    "schedule": (noam_rate, "step * warmup**-1.5", "step**2 * warmup**-2.5"),
    "step": (train_step, "objective(batch) / tokens", "(objective(batch) / tokens) ** -1"),
}


@pytest.fixture
def edit(monkeypatch):
    def edit(function, old, new):
        plain = inspect.unwrap(function)
        source = textwrap.dedent(inspect.getsource(plain))
        assert source.count(old) == 1
        namespace = dict(plain.__globals__) | {"fast_twin": lambda _: lambda function: function}
        exec(source.replace(old, new), namespace)
        monkeypatch.setattr(plain, "__code__", namespace[plain.__name__].__code__)
        for check in twins.CHECKS:  # A new process has checked nothing yet.
            monkeypatch.setattr(check, "verdict", None)

    return edit


def trained_weights(tiny, toy, folder, packing):
    """With no dropout and a large epsilon, only rounding tells a twin's run from the plain one."""
    brief = {"training.steps": 4, "training.warmup": 3, "data.train": toy / "few"}
    exact = {"model.dropout": 0.0, "training.adam_epsilon": 1e-3, "training.packing": packing}
    train(out=folder, settings=tiny | brief | exact | BRIEF_SEARCH, report=Events())
    tensors, _ = read_tensors(folder / "model/model.safetensors")
    return torch.cat([tensors[name].flatten() for name in sorted(tensors)])


@pytest.fixture(scope="module")
def unedited(tiny, toy, tmp_path_factory):
    return [trained_weights(tiny, toy, tmp_path_factory.mktemp("run"), p) for p in (False, True)]


@pytest.mark.parametrize("packing", [False, True], ids=["buckets", "packed"])
@pytest.mark.parametrize("name", EDITS)
def test_an_edit_trains_as_it_would_with_every_twin_off(
    name, packing, edit, graphs, unedited, tiny, toy, tmp_path, monkeypatch
):
    edit(*EDITS[name])
    default = trained_weights(tiny, toy, tmp_path / "default", packing)
    assert bool(graphs.tapes) == packing
    monkeypatch.setattr(twins, "ENABLED", False)
    plain = trained_weights(tiny, toy, tmp_path / "plain", packing)
    assert (default - plain).norm() < 0.02 * (default - unedited[packing]).norm()


@pytest.mark.parametrize("name", MODEL_EDITS)
def test_an_edit_to_the_model_changes_translations_and_scores_alike(name, edit, trained, toy):
    pairs = read_pairs(toy / "test", tgt="toy")
    sources, options = [source for source, _ in pairs], {"raw": True, "report": Events()}
    before = Translator.load(trained).translate(sources, **options)
    edit(*MODEL_EDITS[name])
    model = Translator.load(trained)
    assert model.translate(sources, **options) != before
    # Search and scoring take different paths through the model, which must still agree.
    engine, ids = model.engine, model.engine.spec.vocabularies.source.encode(sources)
    search = Search(beam=1, length_penalty=0.0).with_defaults(engine.spec.search)
    best = [found[0] for _, found in sorted(engine.search(ids, [()] * len(ids), search))]
    targets = [h.ids + [engine.special_ids.eos] * h.complete for h in best]
    scores = [sum(pieces) for _, pieces in sorted(engine.score(ids, targets, None))]
    assert scores == pytest.approx([h.score for h in best], abs=0.01)


def test_every_attention_of_the_default_model_is_the_one_function(edit):
    model, ids = make_model(9, preset="t5", d_model=8, decoder_layers=2), torch.ones(1, 200).long()
    edit(
        attention,
        "    return dropout(",
        "    __import__('warnings').warn('x')\n    return 2 * dropout(",
    )
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        twins.check_twins()
        seen.clear()
        model(ids, padding_mask(torch.tensor([200]), 200), ids)
    assert len(seen) == 3 + 2 * 2


@pytest.mark.parametrize(
    ("function", "old", "new", "name"),
    [
        (attention, "scores.softmax", "scores.clamp(max=30).softmax", "attention"),
        (attention, "p) @ v", "p).detach() @ v + 0 * scores.sum()", "attention"),
        (attention, "scores.softmax", "scores.tril(100).softmax", "attention"),
        (attention, "scores + bias", "scores + 1.001 * bias", "attention"),
        (split_heads, "x.unflatten(-1, (heads, -1))", "x.unflatten(-1, (-1, heads)).mT", "project"),
        (smoothed_cross_entropy, "    log_p = ", "    smoothing = 0.1\n    log_p = ", "smoothed"),
        (dropout, "dropout(x, p) if", "dropout1d(x, p) if", "dropout"),
        (dropout, "dropout(x, p) if", "dropout(x, 1.1 * p) if", "dropout"),
        (
            rms_norm,
            "rms_norm(x, weight.shape, weight,",
            "layer_norm(x, weight.shape, weight, None,",
            "rms_norm",
        ),
        (adam_step, " / (1 - beta2**step)", "", "adam_step"),
    ],
)
def test_a_twin_steps_aside_with_a_note_even_for_a_small_edit(edit, function, old, new, name):
    edit(function, old, new)
    with pytest.warns(twins.TwinSteppedAside, match=name):
        twins.check_twins()


def test_unedited_twins_all_agree_in_any_mode_and_draw_no_random_numbers(monkeypatch):
    state = torch.get_rng_state()
    with torch.inference_mode(), torch.autocast("cpu"), torch.device("meta"):
        for check in twins.CHECKS:
            monkeypatch.setattr(check, "verdict", None)
            assert check.passes(), check.plain
    assert torch.equal(torch.get_rng_state(), state)
