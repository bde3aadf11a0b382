import pytest
import torch
from torch.testing import assert_close

from annotated_mt.model.attention import attention, plain_attention
from annotated_mt.model.dropout import dropout
from annotated_mt.model.masks import padding_mask, subsequent_mask


@pytest.mark.parametrize(
    "mask", [None, padding_mask(torch.tensor([22, 2]), 22), subsequent_mask(20, 2, "cpu")]
)
def test_fused_attention_equals_the_equation(mask):
    q, k, v = torch.randn(2, 3, 20, 8), torch.randn(2, 3, 22, 8), torch.randn(2, 3, 22, 8)
    assert_close(attention(q, k, v, mask, 0.0), plain_attention(q, k, v, mask, 0.0))


def test_masks_are_as_drawn():
    assert padding_mask(torch.tensor([3, 1]), 4).view(2, 4).tolist() == [[1, 1, 1, 0], [1, 0, 0, 0]]
    assert subsequent_mask(3, 1, "cpu").tolist() == [[1, 1, 0, 0], [1, 1, 1, 0], [1, 1, 1, 1]]


@pytest.mark.parametrize("p", [0.001, 0.1, 0.3, 0.5])
def test_dropout_matches_torchs_in_rate_mean_and_gradient(p):
    x = torch.ones(100_001, 8, requires_grad=True)
    ours, theirs = dropout(x, p), torch.nn.functional.dropout(x, p)
    # Each column comes from another byte of the random words, and all must be fair.
    assert_close((ours == 0).float().mean(0), (theirs == 0).float().mean(0), atol=0.008, rtol=0)
    assert (ours == 0).any()
    assert ours.mean().item() == pytest.approx(1, abs=0.004)
    ours.sum().backward()
    assert torch.equal(x.grad, ours.detach())
