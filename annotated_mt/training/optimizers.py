"""From gradients to new weights (section 5.3). The two rules are in `adam.py` and `muon.py`."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from annotated_mt.config import TrainingConfig
from annotated_mt.model.transformer import Transformer
from annotated_mt.runtime import Runtime, explain_memory_errors, random_state, set_random_state
from annotated_mt.training.adam import adam_state, adam_step
from annotated_mt.training.muon import muon_step, stacks
from annotated_mt.training.shared_spelling import SharedSpelling
from annotated_mt.vocabulary.vocabulary import Vocabulary

GROWTH_INTERVAL = 2000  # fp16's loss scale doubles after this many steps without an overflow.


class AdamGroup(NamedTuple):
    """Weights that Adam updates with the same settings."""

    names: list[str]
    decay: float
    rate_factor: float  # Their share of the learning rate.


class Optimizer:
    """Adam as in the paper, and by default Muon for the matrices inside the layers.

    Embeddings are tables rather than linear maps, so they always stay with Adam.
    Biases and the norms' gains are not decayed. All the state is in tensors that stay where they
    are, and a step reads none of them back, so that a GPU can replay it.
    """

    def __init__(self, model: Transformer, config: TrainingConfig, runtime: Runtime) -> None:
        """Give each trainable weight to Adam or to Muon, and make its state."""
        self.config, self.runtime = config, runtime
        self.weights = {name: p for name, p in model.named_parameters() if p.requires_grad}
        matrices = [name for name, weight in self.weights.items() if weight.dim() == 2]
        for_muon = [name for name in matrices if config.optimizer == "muon" and ".layers." in name]
        self.muon_stacks = stacks({name: self.weights[name] for name in for_muon})
        tables = [name for name in matrices if ".layers." not in name]
        other_matrices = [name for name in matrices if name not in for_muon + tables]
        biases_and_gains = [name for name in self.weights if name not in matrices]
        self.adam_groups = [
            AdamGroup(tables, config.weight_decay, rate_factor=config.embedding_rate),
            AdamGroup(other_matrices, config.weight_decay, rate_factor=1),
            AdamGroup(biases_and_gains, decay=0.0, rate_factor=1),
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
        self.spellings: list[SharedSpelling] = []

    def share_spelling(self, table: Tensor, vocabulary: Vocabulary) -> None:
        """From now on, let those pieces of an embedding table learn together that are spelled
        alike. A table that is frozen, or that has been named before, is passed over."""
        if table.requires_grad and all(table is not each.table for each in self.spellings):
            self.spellings.append(SharedSpelling(table, vocabulary))

    def zero_grad(self) -> None:
        for weight in self.weights.values():
            weight.grad = None

    def scaled(self, loss: Tensor) -> Tensor:
        """The loss to differentiate. In fp16 it is scaled up, so that small gradients survive."""
        return loss * self.scaler.scale if self.scaler else loss

    def backward(self, loss: Tensor) -> None:
        self.scaled(loss).backward()

    def step(self, loss: Tensor, rate: float) -> Tensor:
        """Update the weights from their gradients at this learning `rate`, and return [loss,
        gradient norm]. This is `apply`, with a clear error if memory runs out."""
        with explain_memory_errors("The optimiser does not fit in memory. Choose a smaller model."):
            return self.apply(loss, rate)

    @torch.no_grad()
    def apply(self, loss: Tensor, rate: float | Tensor) -> Tensor:
        """Clip the gradients and update the weights, and return [loss, gradient norm].

        If either is not finite, the weights and their states stay as they are.
        """
        config = self.config
        norm = self.clip_gradients()
        result = torch.stack([loss, norm])
        go = result.isfinite().all().to(norm.dtype)  # 1 takes the step, and 0 skips it.
        for group in self.adam_groups:
            self.step_with_adam(group, rate, go)
        for spelling in self.spellings:
            spelling.step(rate * config.embedding_rate, go, config)
        dtype = torch.float32 if self.scaler else self.runtime.dtype  # Gradients underflow fp16.
        for names in self.muon_stacks:
            weights, states = self.weights_and_states(names)
            muon_step(weights, states, rate, config.weight_decay, go, dtype, config.muon_blocks)
        if config.anchor:  # Each weight moves a share of the way back to where it started.
            share = (go * rate * (config.anchor / config.learning_rate)).clamp(max=1)
            for name, weight in self.weights.items():
                weight.lerp_(self.states[name]["start"], share)
        if self.scaler:
            self.scaler.update(go)
        return result

    def clip_gradients(self) -> Tensor:
        """Undo any loss scale, and shrink the gradients to a joint norm of at most `clip_norm`,
        unless that is 0. Returns their norm before the clipping."""
        gradients = [weight.grad for weight in self.weights.values() if weight.grad is not None]
        if self.scaler:
            torch._foreach_div_(gradients, self.scaler.scale)
        norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
        if self.config.clip_norm:
            torch._foreach_mul_(gradients, (self.config.clip_norm / (norm + 1e-6)).clamp(max=1.0))
        return norm

    def step_with_adam(self, group: AdamGroup, rate: float | Tensor, go: Tensor) -> None:
        """Update the group's weights, unless `go` is 0. With `relative_rate`, each weight's rate is
        multiplied by the size that its values had at the start."""
        rate = rate * group.rate_factor
        weights, states = self.weights_and_states(group.names)
        if self.config.relative_rate:
            for weight, state in zip(weights, states, strict=True):
                adam_step([weight], [state], rate * state["size"], group.decay, go, self.config)
        else:
            adam_step(weights, states, rate, group.decay, go, self.config)

    def weights_and_states(self, names: list[str]) -> tuple[list[Tensor], list[dict[str, Tensor]]]:
        return [self.weights[name] for name in names], [self.states[name] for name in names]

    def tensors(self) -> dict[str, Tensor]:
        """Every tensor that a step may change besides the weights, by its name in a checkpoint."""
        tensors = {
            f"optimizer.{name}.{part}": tensor
            for name, state in self.states.items()
            for part, tensor in state.items()
        }
        for number, spelling in enumerate(self.spellings):
            tensors |= {f"spelling.{number}.{part}": x for part, x in spelling.state.items()}
        if self.scaler:
            tensors["scaler"] = self.scaler.state
        return tensors

    def state(self) -> dict[str, Tensor]:
        """What a checkpoint needs besides the weights: our tensors, and dropout's random state."""
        device = self.runtime.device
        return self.tensors() | {f"random.{device.type}": random_state(device)}

    def load_state(self, tensors: Mapping[str, Tensor]) -> None:
        """Restore what `state` gave, in place. Whatever `tensors` lacks stays as it is: a run that
        has moved to another device or precision finds no random state or loss scale."""
        device = self.runtime.device
        if f"random.{device.type}" in tensors:
            set_random_state(device, tensors[f"random.{device.type}"].clone())
        for name, tensor in self.tensors().items():
            if name in tensors:
                tensor.copy_(tensors[name])


class LossScaler:
    """The factor by which the loss is scaled up in fp16, so that small gradients don't vanish.

    The scale halves at each overflow, and doubles after 2,000 steps without one.
    """

    def __init__(self, device: torch.device) -> None:
        # The scale, and the steps since it last changed.
        self.state = torch.tensor([2.0**16, 0], device=device)

    @property
    def scale(self) -> Tensor:
        return self.state.select(0, 0)

    def update(self, go: Tensor) -> None:
        """Halve the loss scale if the step overflowed, which a `go` of 0 says, or double it after
        enough steps that did not. There is no `if`, so that a GPU need not stop to report `go`."""
        scale, steps = self.state.unbind()
        steps = (steps + 1) * go % GROWTH_INTERVAL  # It returns to 0 whenever the scale changes.
        half_or_double = 0.5 + 1.5 * go
        factor = torch.where(steps > 0, 1.0, half_or_double)
        self.state.copy_(torch.stack([scale * factor, steps]))
