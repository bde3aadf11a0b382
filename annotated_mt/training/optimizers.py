"""The optimiser (section 5.3): Adam as in the paper, and by default Muon for most matrices."""

import torch
from torch import Tensor
from torch.optim import AdamW

from annotated_mt.config import TrainingConfig
from annotated_mt.model.transformer import Transformer
from annotated_mt.runtime import Runtime, explain_memory_errors, random_state, set_random_state
from annotated_mt.training.muon import Muon


class Optimizer:
    """All that turns gradients into new weights: clipping, the optimisers, and fp16's scale."""

    def __init__(self, model: Transformer, config: TrainingConfig, runtime: Runtime) -> None:
        self.model, self.clip_norm, self.runtime = model, config.clip_norm, runtime
        self.optimizers = build_optimizers(model, config, runtime.dtype)
        # Small gradients vanish in fp16, unless the loss is scaled up for the backward pass.
        self.scaler = torch.amp.GradScaler(runtime.device.type, enabled=runtime.precision == "fp16")

    def zero_grad(self) -> None:
        self.model.zero_grad()

    def backward(self, loss: Tensor) -> None:
        self.scaler.scale(loss).backward()

    def step(self, loss: Tensor, rate: float) -> Tensor:
        """Returns [loss, gradient norm]. If either is not finite, nothing changes."""
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        parameters = list(self.model.parameters())
        norm = torch.nn.utils.get_total_norm([p.grad for p in parameters if p.grad is not None])
        if self.clip_norm:
            torch.nn.utils.clip_grads_with_norm_(parameters, self.clip_norm, norm)
        result = torch.stack([loss, norm])
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate
            optimizer.found_inf = 1 - result.isfinite().all().float()  # type: ignore[attr-defined]
            with explain_memory_errors(
                "The optimiser does not fit in memory. Use a smaller model."
            ):
                optimizer.step()
        self.scaler.update()
        return result

    def state(self) -> dict[str, Tensor]:
        """What the next update depends on, besides the weights and the batches."""
        tensors = {f"random.{self.runtime.device.type}": random_state(self.runtime.device)}
        names: dict[Tensor, str] = {
            parameter: name for name, parameter in self.model.named_parameters()
        }
        for optimizer in self.optimizers:
            for parameter, state in optimizer.state.items():
                tensors |= {f"optimizer.{names[parameter]}.{key}": state[key] for key in state}
        if scaler := self.scaler.state_dict():
            tensors["scaler"] = torch.tensor([scaler["scale"], scaler["_growth_tracker"]])
        return tensors

    def load_state(self, tensors: dict[str, Tensor]) -> None:
        device = self.runtime.device
        if f"random.{device.type}" in tensors:  # It isn't, if the run moves to another device.
            set_random_state(device, tensors[f"random.{device.type}"].clone())
        parameters = dict(self.model.named_parameters())
        owners = {p: o for o in self.optimizers for g in o.param_groups for p in g["params"]}
        for optimizer in self.optimizers:
            optimizer.state.clear()
        for full_name, tensor in tensors.items():
            if full_name.startswith("optimizer."):
                name, _, key = full_name.removeprefix("optimizer.").rpartition(".")
                parameter = parameters[name]
                owners[parameter].state[parameter][key] = tensor.to(device, copy=True)
        if "scaler" in tensors and self.scaler.is_enabled():
            scale, tracker = tensors["scaler"].tolist()
            saved = {"scale": scale, "_growth_tracker": int(tracker)}
            self.scaler.load_state_dict(self.scaler.state_dict() | saved)


def build_optimizers(
    model: Transformer, config: TrainingConfig, dtype: torch.dtype
) -> list[torch.optim.Optimizer]:
    """Adam divides each weight's mean gradient m by the root of its mean squared gradient v:

        w <- w - rate * m / (sqrt(v) + epsilon)

    So all weights move at about one pace. The paper's means decay by 0.9 and 0.98 a step.
    Muon takes the matrices inside the layers, unless `training.optimizer` is "adam".
    Embeddings are tables rather than linear maps, so they always stay with Adam.
    Biases and the norms' gains are not decayed. With no decay, AdamW is Adam.
    """
    trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
    for_muon = [
        parameter
        for name, parameter in trained.items()
        if config.optimizer == "muon" and ".layers." in name and parameter.dim() == 2
    ]
    taken = set(for_muon)
    rest = [parameter for parameter in trained.values() if parameter not in taken]
    adam = AdamW(
        [
            {"params": [p for p in rest if p.dim() == 2], "weight_decay": config.weight_decay},
            {"params": [p for p in rest if p.dim() != 2], "weight_decay": 0.0},
        ],
        lr=config.learning_rate,
        betas=(config.adam_beta1, config.adam_beta2),
        eps=config.adam_epsilon,
        fused=True,
    )
    if not for_muon:
        return [adam]
    dtype = torch.float32 if dtype == torch.float16 else dtype  # Gradients underflow fp16.
    return [
        adam,
        Muon(for_muon, config.learning_rate, config.weight_decay, dtype, config.muon_blocks),
    ]
