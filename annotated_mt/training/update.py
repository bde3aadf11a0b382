"""One update of the weights. Nothing here waits for the device."""

import math

import torch
from torch import Tensor

from annotated_mt.config import TrainingConfig
from annotated_mt.data.batching import Batch
from annotated_mt.errors import RunError
from annotated_mt.events import Report, Warn, warnings_only
from annotated_mt.model.masks import padding_mask
from annotated_mt.model.transformer import Transformer
from annotated_mt.runtime import Runtime, is_out_of_memory, random_state, set_random_state
from annotated_mt.training.loss import fused_loss
from annotated_mt.training.optimizers import build_optimizers


def batch_loss(model: Transformer, batch: Batch, smoothing: float, runtime: Runtime) -> Tensor:
    """The loss, summed over the batch's target tokens. Padding never reaches the generator."""
    source, lengths, target, real, labels = (
        torch.from_numpy(array).to(runtime.device, non_blocking=runtime.device.type == "cuda")
        for array in batch.arrays()
    )
    with runtime.autocast():
        hidden = model(source, padding_mask(lengths, source.size(1)), target)
    hidden = hidden.flatten(0, 1).index_select(0, real)
    return fused_loss(hidden, model.generator.weight, labels, smoothing, runtime.dtype)


class Updater:
    """Owns all that changes the model: the optimisers and, for fp16, the loss scale."""

    def __init__(
        self,
        model: Transformer,
        config: TrainingConfig,
        runtime: Runtime,
        report: Report = warnings_only,
    ) -> None:
        self.model, self.config, self.runtime, self.report = model, config, runtime, report
        self.optimizers = build_optimizers(model, config, runtime.dtype)
        # Small gradients vanish in fp16, unless the loss is scaled up for the backward pass.
        self.scaler = torch.amp.GradScaler(runtime.device.type, enabled=runtime.precision == "fp16")
        self.fitting_tokens = math.inf  # Lowered when a batch does not fit in memory.

    def update(self, batches: list[Batch], rate: float) -> Tensor:
        """Learn from `batches` as if they were one. Returns [loss per token, gradient norm].

        If either is not finite, the weights and the optimisers stay as they were.
        """
        loss = self.backward_within_memory(batches)
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        parameters = list(self.model.parameters())
        norm = torch.nn.utils.get_total_norm([p.grad for p in parameters if p.grad is not None])
        if self.config.clip_norm:
            torch.nn.utils.clip_grads_with_norm_(parameters, self.config.clip_norm, norm)
        result = torch.stack([loss, norm])
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate
            optimizer.found_inf = 1 - result.isfinite().all().float()  # type: ignore[attr-defined]
            optimizer.step()
        self.scaler.update()
        return result

    def backward(self, batches: list[Batch]) -> Tensor:
        """Accumulate gradients. Every token of the update weighs the same, whatever its batch."""
        self.model.zero_grad()
        tokens = sum(batch.tokens for batch in batches)
        losses = []
        for batch in batches:
            loss = batch_loss(self.model, batch, self.config.label_smoothing, self.runtime) / tokens
            self.scaler.scale(loss).backward()
            losses.append(loss.detach())
        return torch.stack(losses).sum()

    def backward_within_memory(self, batches: list[Batch]) -> Tensor:
        """`backward`, on smaller and smaller parts of the batches until they fit."""
        while True:
            parts = [part for batch in batches for part in batch.split(self.fitting_tokens)]
            try:
                return self.backward(parts)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            divisible = [part.size for part in parts if len(part.source) > 1]
            if not divisible:
                raise RunError(
                    "Even one sentence at a time does not fit in memory. Choose a smaller "
                    "model, or lower cleaning.max_length."
                )
            self.fitting_tokens = max(divisible) // 2
            self.report(
                Warn(
                    f"Out of memory. Batches are now split into parts of {self.fitting_tokens:,} "
                    "tokens, which is slower but gives the same updates."
                )
            )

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
