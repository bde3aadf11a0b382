import pytest
import torch

from annotated_mt import InputError, Translator
from tests.support import Events


@pytest.fixture
def translator(trained):
    return Translator.load(trained, device="cpu")


@pytest.mark.parametrize("beam", [1, 4])
def test_order_and_results_do_not_depend_on_batching(translator, toy, beam):
    lines = (toy / "test.en").read_text().splitlines()
    alone = [translator.translate([line], beam)[0] for line in lines]
    assert len(set(alone)) > len(lines) / 2
    assert translator.translate(lines, beam) == alone
    assert translator.translate(lines[::-1], beam, batch_tokens=40) == alone[::-1]


def test_blank_gives_blank(translator):
    assert translator.translate([]) == []
    assert [bool(text) for text in translator.translate(["", "The dog.", " \t"])] == [0, 1, 0]


def favour(translator, piece):
    generator = translator._model.network.generator
    generator.bias = torch.nn.Parameter(torch.zeros(generator.out_features))
    generator.bias.data[translator._model.tokenizers.target.processor.piece_to_id(piece)] = 1000


@pytest.mark.parametrize("beam", [1, 3])
def test_a_loop_is_bounded_by_the_source_and_reported(translator, beam):
    favour(translator, "▁the")
    events, sources = Events(), ["", "The dog.", "The old dog sees the red cat."]
    _, short, long = translator.translate(sources, beam, report=events)
    assert 10 < short.count("the") < long.count("the") < 60
    assert "Lines 2, 3: the translation reached its length limit" in events.warnings


def test_no_output_holds_a_line_break(translator):
    favour(translator, "<0x0A>")
    assert len(translator.translate(["The dog sees\nthe cat."])[0].splitlines()) == 1


def test_misuse_is_explained(translator):
    with pytest.raises(InputError, match="list of sentences"):
        translator.translate("The dog.")
    with pytest.raises(InputError, match="beam"):
        translator.search(["The dog."], beam=2, nbest=3)
