import pytest
import torch
from torch.testing import assert_close

from annotated_mt.config import TrainingConfig
from annotated_mt.settings import load_config
from annotated_mt.training.adam import adam_state, adam_step
from annotated_mt.training.muon import MOMENTUM, STEPS, muon_step, orthogonalize
from annotated_mt.training.optimizers import LossScaler
from annotated_mt.training.schedule import learning_rate, noam_rate


def test_noam_rate_at_known_points():
    peak = 1 / (512 * 4000) ** 0.5
    assert noam_rate(4000, 512, 4000) == pytest.approx(peak)
    assert noam_rate(1000, 512, 4000) == pytest.approx(peak / 4)
    assert noam_rate(16000, 512, 4000) == pytest.approx(peak / 2)


@pytest.mark.parametrize(("name", "d_model"), [("paper-base", 512), ("paper-big", 1024)])
def test_the_papers_configs_follow_the_papers_schedule(name, d_model):
    training = load_config(name, {}).training
    for step in (1, 3999, 4000, 50_000, 100_000):
        paper = d_model**-0.5 * min(step**-0.5, step * 4000**-1.5)
        assert learning_rate(step, step / 100_000, training) == pytest.approx(paper, rel=1e-4)


def test_cooldown_is_a_line_from_noam_to_zero():
    config = TrainingConfig(learning_rate=0.01, warmup=100, cooldown=0.4)
    rates = [learning_rate(400, progress, config) for progress in (0.0, 0.6, 0.8, 1.0)]
    assert rates == pytest.approx([0.005, 0.005, 0.0025, 0.0])


@pytest.mark.parametrize("shape", [(12, 12), (8, 20), (20, 8)])
def test_newton_schulz_acts_on_singular_values_alone(shape):
    matrices = torch.randn(3, *shape, dtype=torch.float64)
    u, s, vh = torch.linalg.svd(matrices, full_matrices=False)
    s = s / s.norm(p=4, dim=1, keepdim=True)
    for _ in range(STEPS):
        s = 3.4445 * s - 4.7750 * s**3 + 2.0315 * s**5
    assert_close(orthogonalize(matrices), u @ s.diag_embed() @ vh)


def test_blocks_are_made_orthogonal_one_by_one():
    tall = torch.randn(3, 20, 8)
    halves = [orthogonalize(half) for half in tall.chunk(2, dim=2)]
    assert_close(orthogonalize(tall, blocks=2), torch.cat(halves, dim=2))


def test_newton_schulz_levels_a_lopsided_matrix():
    u, _, vh = torch.linalg.svd(torch.randn(16, 48), full_matrices=False)
    matrix = u @ torch.logspace(0, -1.4, 16).diag() @ vh
    values = torch.linalg.svdvals(orthogonalize(matrix[None]))
    assert 0.65 < values.min() < values.max() < 1.25


def test_batched_muon_equals_the_rule_on_each_matrix():
    ours = [torch.randn(shape, requires_grad=True) for shape in [(4, 9)] * 3]
    plain = [matrix.detach().clone() for matrix in ours]
    momenta = [torch.zeros_like(matrix) for matrix in plain]
    states = [{"momentum": torch.zeros_like(matrix)} for matrix in ours]
    for _ in range(3):
        for matrix, twin, momentum in zip(ours, plain, momenta, strict=True):
            matrix.grad = torch.randn_like(matrix)
            momentum.mul_(MOMENTUM).add_(matrix.grad)
            direction = orthogonalize((matrix.grad + MOMENTUM * momentum)[None])[0]
            twin -= 0.1 * (0.2 * twin + 0.2 * max(twin.shape) ** 0.5 * direction)
        with torch.no_grad():
            muon_step(ours, states, 0.1, 0.2, go=torch.ones(()))
    assert_close(ours, plain)


@pytest.mark.parametrize("step", [adam_step, adam_step.__wrapped__], ids=["fused", "plain"])
def test_adam_equals_torchs_and_can_skip_a_step(step):
    ours = [torch.randn(4, 3), torch.randn(5)]
    theirs, states = [weight.clone() for weight in ours], [*map(adam_state, ours)]
    adamw = torch.optim.AdamW(theirs, 0.1, betas=(0.9, 0.98), eps=1e-9, weight_decay=0.2)
    for go in (0.0, 1.0, 1.0, 0.0, 1.0):
        for weight, twin in zip(ours, theirs, strict=True):
            weight.grad = torch.randn_like(weight) / go
            twin.grad = weight.grad if go else None
        step(ours, states, 0.1, 0.2, torch.tensor(go), TrainingConfig())
        adamw.step()
    assert_close(ours, theirs)


def test_the_loss_scale_follows_torchs_rule():
    ours, scale = LossScaler(torch.device("cpu")), torch.tensor(2.0**16)
    steps = torch.tensor(0, dtype=torch.int32)
    for step in range(2100):
        go = torch.tensor(float(step not in (3, 4, 50)))
        ours.update(go)
        torch._amp_update_scale_(scale, steps, 1 - go, 2.0, 0.5, 2000)
        assert ours.state.tolist() == [scale, steps]
    assert ours.scale == 2.0**14
