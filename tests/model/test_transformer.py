import math

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from annotated_mt.config import ModelConfig
from annotated_mt.model.build import build_model, count_parameters
from annotated_mt.model.masks import padding_mask
from tests.support import small_model

norms = pytest.mark.parametrize("norm", ["pre", "post"])


def copy_attention(ours, theirs):
    parts = (ours.w_q, ours.w_k, ours.w_v)
    theirs.in_proj_weight.data = torch.cat([part.weight for part in parts])
    theirs.in_proj_bias.data = torch.cat([part.bias for part in parts])
    theirs.out_proj.load_state_dict(ours.w_o.state_dict())


def torch_layer(ours, kind, norm):
    theirs = kind(16, 2, 24, dropout=0.0, batch_first=True, norm_first=norm == "pre")
    copy_attention(ours.self_attention, theirs.self_attn)
    theirs.linear1, theirs.linear2 = ours.feed_forward.w_1, ours.feed_forward.w_2
    theirs.norm1, theirs.norm2 = ours.self_residual.norm, ours.ff_residual.norm
    if kind is nn.TransformerDecoderLayer:
        copy_attention(ours.source_attention, theirs.multihead_attn)
        theirs.norm2, theirs.norm3 = ours.source_residual.norm, ours.ff_residual.norm
    return theirs


@norms
@pytest.mark.parametrize("gradients", [True, False])  # They take different attention kernels.
def test_layers_equal_torchs_own(norm, gradients):
    model = small_model(norm=norm)
    source, target = torch.randint(20, (3, 19)), torch.randint(20, (3, 5))
    mask = padding_mask(torch.tensor([19, 2, 4]), 19)
    padding = ~mask.view(3, 19)

    memory = model.encoder.embed(source)
    for layer in model.encoder.layers:
        theirs = torch_layer(layer, nn.TransformerEncoderLayer, norm)
        memory = theirs(memory, src_key_padding_mask=padding)
    memory = model.encoder.norm(memory)
    x, future = model.decoder.embed(target), nn.Transformer.generate_square_subsequent_mask(5)
    for layer in model.decoder.layers:
        theirs = torch_layer(layer, nn.TransformerDecoderLayer, norm)
        x = theirs(x, memory, tgt_mask=future, memory_key_padding_mask=padding)

    with torch.set_grad_enabled(gradients):
        assert_close(model(source, mask, target), model.decoder.norm(x), atol=2e-5, rtol=1e-4)


def test_embeddings_follow_the_equations():
    embed = small_model().encoder.embed
    ids = torch.tensor([[5, 9, 5]])
    output = embed(ids, offset=40)
    for offset, piece in enumerate(ids[0]):
        angles = [(40 + offset) / 10000 ** (2 * i / 16) for i in range(8)]
        waves = torch.tensor([*map(math.sin, angles), *map(math.cos, angles)])
        assert_close(output[0, offset], 4 * embed.pieces.weight[piece] + waves)


@pytest.mark.parametrize(
    ("tie", "target_size", "rows"),
    [(True, None, 50), (True, 70, 50 + 70), (False, None, 3 * 50), (False, 70, 50 + 2 * 70)],
)
def test_parameters_are_torchs_plus_the_embeddings(tie, target_size, rows):
    shape = {"d_model": 16, "d_ff": 24, "heads": 2, "encoder_layers": 2, "decoder_layers": 1}
    model = build_model(ModelConfig(**shape, tie_embeddings=tie), 50, target_size)
    theirs = nn.Transformer(16, 2, 2, 1, 24, batch_first=True)
    assert count_parameters(model) == count_parameters(theirs) + 16 * rows


def test_matrices_start_with_xaviers_variance():
    layer = build_model(ModelConfig(d_model=128, d_ff=512), 500, None).encoder.layers[0]
    assert layer.feed_forward.w_1.weight.var().item() == pytest.approx(2 / 640, rel=0.05)
    assert layer.self_attention.w_q.weight.var().item() == pytest.approx(2 / 256, rel=0.05)


def test_a_fresh_layer_passes_its_input_on():
    layer = build_model(ModelConfig(d_model=16), 50, None).eval().encoder.layers[0]
    x = torch.randn(2, 5, 16)
    assert torch.equal(layer(x, None), x)


@pytest.mark.parametrize("setting", ["dropout", "attention_dropout", "ff_dropout"])
def test_each_dropout_acts_in_training_alone(setting):
    model, ids = small_model(**{setting: 0.3}), torch.randint(20, (2, 5))
    inputs = ids, padding_mask(torch.tensor([5, 5]), 5), ids
    assert torch.equal(model(*inputs), model(*inputs))
    model.train()
    assert not torch.allclose(model(*inputs), model(*inputs))
