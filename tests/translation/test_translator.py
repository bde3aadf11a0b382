import itertools
from dataclasses import replace

import pytest
import sacrebleu
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from annotated_mt import InputError, RunError, Translator
from annotated_mt.storage.model_files import load_model, save_model
from annotated_mt.storage.spec import Model
from annotated_mt.translation import windows
from tests.support import Events
from tests.translation.scripted import Scripted


@pytest.fixture
def translator(trained):
    return Translator.load(trained, device="cpu")


@pytest.fixture(scope="module")
def lines(toy):
    return (toy / "test.en").read_text().splitlines()


@pytest.fixture(scope="module")
def expected(trained, lines):
    return Translator.load(trained, device="cpu").translate(lines)


@pytest.mark.parametrize("beam", [1, 4])
def test_order_and_results_do_not_depend_on_batching(translator, lines, beam):
    alone = [translator.translate([line], beam)[0] for line in lines]
    assert len(set(alone)) > len(lines) / 2
    assert translator.translate(lines, beam) == alone
    assert translator.translate(lines[::-1], beam, batch_tokens=40) == alone[::-1]


def test_blank_gives_blank(translator):
    assert translator.translate([]) == []
    assert [bool(text) for text in translator.translate(["", "The dog.", " \t"])] == [0, 1, 0]


def favour(translator, piece):
    generator = translator.engine.networks[0].generator
    generator.bias = torch.nn.Parameter(torch.zeros(generator.out_features))
    generator.bias.data[
        translator.engine.spec.vocabularies.target.segmenter.processor.piece_to_id(piece)
    ] = 1000


@pytest.mark.parametrize("beam", [1, 3])
def test_a_loop_is_bounded_by_the_source_and_reported(translator, beam):
    favour(translator, "▁the")
    events, sources = Events(), ["", "The dog.", "The old dog sees the red cat."]
    _, short, long = translator.translate(sources, beam, raw=True, report=events)
    assert 10 < short.count("the") < long.count("the") < 60
    assert "Lines 2, 3:" in events.warnings and "limit" in events.warnings


def test_no_output_holds_a_line_break(translator):
    favour(translator, "<0x0A>")
    [translation] = translator.translate(["The dog sees\nthe cat."], report=Events())
    assert len(translation.splitlines()) == 1


def test_misuse_is_explained(translator):
    with pytest.raises(InputError, match="list of sentences"):
        translator.translate("The dog.")
    for pairs in ("The dog.", ("The dog.", "Bruno.")):
        with pytest.raises(InputError, match=r"list of \(source, target\) pairs"):
            translator.score(pairs)
    for options, message in [
        ({"beam": 2, "nbest": 3}, "Widen"),
        ({"beam": 0}, "1 or more"),
        ({"temperature": 0.0}, "above 0"),
        ({"temperature": float("nan")}, "above 0"),
        ({"top_k": 5}, "--temperature"),
        ({"beam": 4, "mbr": 8}, "no beam"),
        ({"split": "maybe"}, "always"),
    ]:
        with pytest.raises(InputError, match=message):
            translator.search(["The dog."], **options)


SENTENCES = ["The dog sees the cat.", "Two kings help the bird.", "The girl calls many doctors."]


def test_a_paragraph_is_translated_sentence_by_sentence(translator):
    events, paragraph = Events(), " ".join(SENTENCES * 3)
    expected = " ".join(translator.translate(SENTENCES * 3))
    assert translator.translate([paragraph], report=events) == [expected]
    assert not events.warnings
    assert translator.translate([paragraph], split="never", report=events) != [expected]
    assert "Line 1:" in events.warnings


def test_even_a_short_line_is_split_unless_that_is_turned_off(translator):
    parts = ["The dog.", "The cat."]
    line, joined = [" ".join(parts)], [" ".join(translator.translate(parts))]
    assert translator.translate(line) == joined != translator.translate(line, split="never")
    assert translator.translate(line, split="always") == joined


def test_the_nbest_of_a_split_line_are_its_best_joins(translator):
    ways = itertools.product(*translator.search(SENTENCES, 4, nbest=4))
    joins = sorted(
        ((sum(h.score for h in way) / 3, " ".join(h.text for h in way)) for way in ways),
        reverse=True,
    )
    [found] = translator.search([" ".join(SENTENCES)], 4, nbest=4, split="always")
    assert [h.text for h in found] == [text for _, text in joins[:4]]
    assert [h.score for h in found] == pytest.approx([score for score, _ in joins[:4]], abs=1e-4)


@pytest.mark.parametrize(("split", "repeats"), [("auto", 10), ("never", 300)])
def test_an_endless_sentence_is_translated_in_pieces_with_a_warning(translator, split, repeats):
    events, line = Events(), "the old dog sees the cat, " * repeats
    _, translation = translator.translate(["", line], 1, split=split, report=events)
    assert len(translation.split()) > repeats  # One sentence of the model's has under ten.
    assert "Line 2:" in events.warnings and "pieces" in events.warnings


def test_sampling_depends_on_the_seed_and_not_on_batches_or_windows(translator, monkeypatch):
    def samples(**options):
        return translator.translate(SENTENCES * 4, temperature=1.5, report=Events(), **options)

    first = samples(seed=3)
    monkeypatch.setattr(windows, "MOST_LINES", 5)
    assert first == samples(seed=3, batch_tokens=1) != samples(seed=4)
    assert len(set(first)) > len(SENTENCES)
    assert samples(top_k=1, raw=True) == translator.translate(SENTENCES * 4, beam=1, raw=True)


def test_mbr_picks_the_most_typical_of_its_samples(translator):
    options = {"temperature": 1.2, "raw": True, "report": Events()}
    drawn = translator.search(SENTENCES, nbest=8, **options)
    for chosen, samples in zip(
        translator.translate(SENTENCES, mbr=8, **options), drawn, strict=True
    ):
        texts = [each.text for each in samples]
        utility = {a: sum(sacrebleu.sentence_chrf(a, [b]).score for b in texts) for a in texts}
        assert utility[chosen] == pytest.approx(max(utility.values()))


def test_scores_of_given_pairs_agree_with_search(translator, trained):
    found = [best[0] for best in translator.search(SENTENCES)]
    pairs = [(source, best.text) for source, best in zip(SENTENCES, found, strict=True)]
    scores = translator.score(pairs)
    penalized = [log_prob / ((5 + pieces) / 6) for log_prob, pieces in scores]
    assert penalized == pytest.approx([best.score for best in found], abs=1e-4)
    assert translator.score([(SENTENCES[0], found[1].text)])[0][0] < scores[0][0] - 3
    twice = Translator.load([trained, trained]).score(pairs)
    assert [score for score, _ in twice] == pytest.approx([score for score, _ in scores], abs=1e-4)


def save_untrained(folder, spec):
    spec = replace(spec, shape=spec.shape.model_copy(update={"d_model": 16}))
    save_model(folder, Model(spec, spec.build()), {})


def test_an_ensemble_needs_one_vocabulary(translator, trained, tmp_path):
    spec = load_model(trained).spec
    save_untrained(tmp_path / "same", spec)
    save_untrained(tmp_path / "other", replace(spec, vocabularies=Scripted().spec.vocabularies))
    [[mixed]] = Translator.load([trained, tmp_path / "same"]).search(SENTENCES[:1])
    assert mixed.score < translator.search(SENTENCES[:1])[0][0].score
    with pytest.raises(InputError, match=r"tokenizer\.model"):
        Translator.load([trained, tmp_path / "other"])


def test_parallel_batches_equal_serial_ones_and_restore_the_threads(translator, lines, expected):
    before = torch.get_num_threads()
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            assert translator.translate(lines, batch_tokens=40) == expected
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)


def with_memory_for(tokens, network):
    def allocate(_, inputs):
        torch.empty((1 << 60) * (inputs[0].numel() > tokens), dtype=torch.uint8)

    network.encoder.register_forward_pre_hook(allocate)


def test_a_batch_that_does_not_fit_in_memory_is_split(translator, lines, expected):
    scores = translator.score([*zip(lines, lines, strict=True)])
    with_memory_for(50, translator.engine.networks[0])
    assert translator.translate(lines) == expected
    assert_close(translator.score([*zip(lines, lines, strict=True)]), scores, atol=1e-3, rtol=0)
    with_memory_for(1, translator.engine.networks[0])
    with pytest.raises(RunError, match="--beam"):
        translator.translate(lines)


def test_in_half_precision_a_search_casts_no_matrix(trained):
    class Casts(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if function.overloadpacket.__name__ in ("_to_copy", "to", "cat"):
                cast.update(x.data_ptr() for x in tree_leaves(args) if torch.is_tensor(x))
            return function(*args, **kwargs or {})

    translator, cast = (
        Translator.load(trained, device="cpu", precision="bf16", report=Events()),
        set(),
    )
    with Casts():
        [translation] = translator.translate(SENTENCES[:1], 1)
    assert translation.split()[0] == "Bruno"
    matrices = {w.data_ptr() for w in translator.engine.networks[0].parameters() if w.dim() == 2}
    assert cast and not cast & matrices
