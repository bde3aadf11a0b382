import pytest
import torch
from torch.testing import assert_close

from annotated_mt.kernels.attention import fused_attention, fused_projection
from annotated_mt.kernels.dropout import STRIP
from annotated_mt.kernels.norm import fused_rms_norm
from annotated_mt.kernels.twins import check_twins
from annotated_mt.model.attention import attention, project_heads
from annotated_mt.model.cache import extend
from annotated_mt.model.dropout import dropout
from annotated_mt.model.masks import padding_mask, subsequent_mask
from annotated_mt.model.variants.rms import RMSNorm
from tests.support import small_model


@pytest.mark.parametrize(
    "mask", [None, padding_mask(torch.tensor([22, 2]), 22), subsequent_mask(20, 2)]
)
def test_fused_attention_equals_the_equation(mask):
    q, k, v = torch.randn(2, 3, 20, 8), torch.randn(2, 3, 22, 8), torch.randn(2, 3, 22, 8)
    assert_close(fused_attention(q, k, v, mask), attention.__wrapped__(q, k, v, mask))


@pytest.mark.parametrize("queries", [1, 5, 20, 22])
def test_causal_attention_is_attention_under_the_subsequent_mask(queries):
    q, k, v = torch.randn(2, 3, queries, 8), torch.randn(2, 3, 22, 8), torch.randn(2, 3, 22, 8)
    masked = attention.__wrapped__(q, k, v, subsequent_mask(queries, 22 - queries))
    assert_close(fused_attention(q, k, v, causal=True), masked)
    assert_close(attention.__wrapped__(q, k, v, causal=True), masked)


def test_one_product_gives_the_queries_keys_and_values_of_three():
    layer, x = small_model().encoder.layers[0].self_attention, torch.randn(2, 5, 16)
    linears = layer.w_q, layer.w_k, layer.w_v
    fast, plain = fused_projection(x, 2, *linears), project_heads.__wrapped__(x, 2, *linears)
    assert_close(list(fast), plain)
    weights = [w.weight for w in linears]
    assert_close(*(torch.autograd.grad((q * k + v).sum(), weights) for q, k, v in (fast, plain)))


@pytest.mark.parametrize("norm", ["pre", "post"])
def test_activations_stay_in_half_precision_from_layer_to_layer(norm):
    model, ids, kinds = small_model(norm=norm), torch.randint(20, (2, 5)), set()
    for layer in (*model.encoder.layers, *model.decoder.layers):
        layer.register_forward_hook(lambda _, x, y: kinds.update([x[0].dtype, y.dtype]))
    with torch.autocast("cpu", torch.bfloat16):
        model(ids, padding_mask(torch.tensor([5, 2]), 5), ids)
    assert kinds == {torch.bfloat16}


@pytest.mark.parametrize("size", [0.0, 1e-3, 1.0, 300.0])
def test_fused_rms_norm_has_the_values_and_gradients_of_torchs(size):
    norm, upstream = RMSNorm(12, eps=1e-5).double(), torch.randn(5, 3, 12).double().transpose(0, 1)
    torch.nn.init.normal_(norm.weight)
    x = (size * (2 + torch.randn(3, 5, 12).double())).requires_grad_()
    ours, theirs = fused_rms_norm(x, norm.weight, norm.eps), torch.nn.RMSNorm.forward(norm, x)
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(y, [x, norm.weight], upstream) for y in (ours, theirs)))


def test_a_cache_that_grows_in_place_holds_what_a_copied_one_would():
    fast = plain = torch.randn(2, 3, 1, 4)
    for size in (1, 1, 2, 1, 6, 1):
        new, length = torch.randn(2, 3, size, 4), plain.size(2)
        fast, plain = extend(fast, length, new), extend.__wrapped__(plain, length, new)
        assert torch.equal(fast[:, :, : length + size], plain)


def test_with_the_twins_off_the_equation_itself_runs(monkeypatch):
    check_twins()
    q, products = torch.randn(1, 1, 200, 8), []
    monkeypatch.setattr("annotated_mt.model.attention.hide", lambda x, _: products.append(x) or x)
    for enabled in (True, False):
        monkeypatch.setattr("annotated_mt.kernels.twins.ENABLED", enabled)
        attention(q, q, q, causal=True)
        assert len(products) == (not enabled)


def test_masks_are_as_drawn():
    assert padding_mask(torch.tensor([3, 1]), 4).view(2, 4).tolist() == [[1, 1, 1, 0], [1, 0, 0, 0]]
    assert subsequent_mask(3, 1).tolist() == [[1, 1, 0, 0], [1, 1, 1, 0], [1, 1, 1, 1]]


@pytest.mark.parametrize("p", [0.001, 0.1, 0.3, 0.5])
@pytest.mark.parametrize("size", [800_001, STRIP])
def test_dropout_matches_torchs_in_rate_mean_and_gradient(p, size):
    x = torch.ones(size, requires_grad=True)
    ours, theirs = dropout(x, p), torch.nn.functional.dropout(x, p)
    assert_close((ours == 0).float().mean(), (theirs == 0).float().mean(), atol=0, rtol=0.15)
    assert_close(ours.unique(), theirs.unique())
    assert ours.mean().item() == pytest.approx(1, abs=0.004)
    ours.sum().backward()
    assert torch.equal(x.grad, ours.detach())


def test_dropouts_masks_are_unrelated_and_follow_the_seed():
    masks = torch.stack([dropout(torch.ones(20_000), 0.3) for _ in range(50)])
    assert_close(masks.corrcoef(), torch.eye(50), atol=0.04, rtol=0)
    torch.manual_seed(0)
    assert torch.equal(dropout(torch.ones(20_000), 0.3), masks[0])
