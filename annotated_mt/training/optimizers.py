"""From gradients to new weights (section 5.3). The two rules are in `adam.py` and `muon.py`."""

from collections.abc import Mapping

import torch
from torch import Tensor

from annotated_mt.config import TrainingConfig
from annotated_mt.model.transformer import Transformer
from annotated_mt.runtime import Runtime, explain_memory_errors, random_state, set_random_state
from annotated_mt.training.adam import adam_state, adam_step
from annotated_mt.training.muon import muon_step, stacks


class Optimizer:
    """Adam as in the paper, and by default Muon for the matrices inside the layers.

    Embeddings are tables rather than linear maps, so they always stay with Adam.
    Biases and the norms' gains are not decayed. All the state is in tensors that stay where they
    are, and a step reads none of them back, so that a GPU can replay it.
    """

    def __init__(self, model: Transformer, config: TrainingConfig, runtime: Runtime) -> None:
        self.config, self.runtime = config, runtime
        self.weights = {name: p for name, p in model.named_parameters() if p.requires_grad}
        matrices = [name for name, weight in self.weights.items() if weight.dim() == 2]
        for_muon = [name for name in matrices if config.optimizer == "muon" and ".layers." in name]
        self.muon_stacks = stacks({name: self.weights[name] for name in for_muon})
        tables = [name for name in matrices if ".layers." not in name]
        self.adam_groups = [  # With each one's decay, and its share of the rate.
            (tables, config.weight_decay, config.embedding_rate),
            ([name for name in matrices if name not in for_muon + tables], config.weight_decay, 1),
            ([name for name in self.weights if name not in matrices], 0.0, 1),
        ]
        self.states = {
            name: {"momentum": torch.zeros_like(weight)} if name in for_muon else adam_state(weight)
            for name, weight in self.weights.items()
        }
        for name, weight in self.weights.items():
            if config.relative_rate:  # As in Adafactor (Shazeer and Stern, 2018).
                size = weight.detach().square().mean().sqrt()
                self.states[name]["size"] = size.where(size > 0, 1.0)
            if config.anchor:  # L2-SP (Li et al., 2018): weight decay towards the start.
                self.states[name]["start"] = weight.detach().clone()
        self.scaler = LossScaler(runtime.device) if runtime.precision == "fp16" else None

    def zero_grad(self) -> None:
        for weight in self.weights.values():
            weight.grad = None

    def scaled(self, loss: Tensor) -> Tensor:
        return loss * self.scaler.scale if self.scaler else loss

    def backward(self, loss: Tensor) -> None:
        self.scaled(loss).backward()

    def step(self, loss: Tensor, rate: float) -> Tensor:
        with explain_memory_errors("The optimiser does not fit in memory. Choose a smaller model."):
            return self.apply(loss, rate)

    @torch.no_grad()
    def apply(self, loss: Tensor, rate: float | Tensor) -> Tensor:
        """Returns [loss, gradient norm]. If either is not finite, nothing changes."""
        config, gradients = (
            self.config,
            [w.grad for w in self.weights.values() if w.grad is not None],
        )
        if self.scaler:
            torch._foreach_div_(gradients, self.scaler.scale)
        norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
        if config.clip_norm:
            torch._foreach_mul_(gradients, (config.clip_norm / (norm + 1e-6)).clamp(max=1.0))
        result = torch.stack([loss, norm])
        go = result.isfinite().all().to(norm.dtype)
        for names, decay, factor in self.adam_groups:
            own = rate * factor
            if not config.relative_rate:
                adam_step(*self.of(names), own, decay, go, config)
            for name in names if config.relative_rate else ():
                adam_step(*self.of([name]), own * self.states[name]["size"], decay, go, config)
        dtype = torch.float32 if self.scaler else self.runtime.dtype  # Gradients underflow fp16.
        for names in self.muon_stacks:
            muon_step(*self.of(names), rate, config.weight_decay, go, dtype, config.muon_blocks)
        for name, weight in self.weights.items() if config.anchor else ():
            share = go * rate * (config.anchor / config.learning_rate)
            weight.lerp_(self.states[name]["start"], share.clamp(max=1))
        if self.scaler:
            self.scaler.update(go)
        return result

    def of(self, names: list[str]) -> tuple[list[Tensor], list[dict[str, Tensor]]]:
        return [self.weights[name] for name in names], [self.states[name] for name in names]

    def tensors(self) -> dict[str, Tensor]:
        """All that a step changes, besides the weights."""
        own = {f"optimizer.{n}.{key}": x for n in self.states for key, x in self.states[n].items()}
        return own | ({"scaler": self.scaler.state} if self.scaler else {})

    def state(self) -> dict[str, Tensor]:
        """What the next update depends on, besides the weights and the batches."""
        device = self.runtime.device
        return self.tensors() | {f"random.{device.type}": random_state(device)}

    def load_state(self, tensors: Mapping[str, Tensor]) -> None:
        """A run that moves to another device or precision finds no random state or scale."""
        device = self.runtime.device
        if f"random.{device.type}" in tensors:
            set_random_state(device, tensors[f"random.{device.type}"].clone())
        for name, own in self.tensors().items():
            own.copy_(tensors.get(name, own))


class LossScaler:
    """Small gradients vanish in fp16, unless the loss is scaled up for the backward pass.

    The scale halves at each overflow, and doubles after 2,000 steps without one.
    """

    def __init__(self, device: torch.device) -> None:
        self.state = torch.tensor([2.0**16, 0], device=device)  # With the steps since it changed.

    @property
    def scale(self) -> Tensor:
        return self.state.select(0, 0)

    def update(self, go: Tensor) -> None:
        scale, steps = self.state.unbind()
        steps = (steps + 1) * go % 2000
        factor = torch.where(steps > 0, 1.0, 0.5 + 1.5 * go)
        self.state.copy_(torch.stack([scale * factor, steps]))
