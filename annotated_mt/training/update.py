"""One update of the weights. Nothing here waits for the device."""

import math
from contextlib import nullcontext

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from annotated_mt.config import TrainingConfig
from annotated_mt.data.batching import Batch
from annotated_mt.errors import RunError
from annotated_mt.events import Report, Warn, warnings_only
from annotated_mt.model.transformer import Transformer
from annotated_mt.runtime import Runtime, is_out_of_memory, random_state, set_random_state
from annotated_mt.training.distributed import Team
from annotated_mt.training.objective import Objective
from annotated_mt.training.optimizers import build_optimizers

ALONE = Team()
STAND_IN = Batch.of([[0]], [[0]], bos=0)  # Counts for nothing, but lets an idle process join in.
TOO_LATE = (
    "Memory ran short while gradients were being exchanged. Resume with --set "
    "training.checkpoint_activations=true, or start again with a smaller training.batch_tokens."
)


class Updater:
    """Owns all that changes the model: the optimisers and, for fp16, the loss scale."""

    def __init__(
        self,
        model: Transformer,
        config: TrainingConfig,
        runtime: Runtime,
        report: Report = warnings_only,
        team: Team = ALONE,
    ) -> None:
        self.model, self.config, self.runtime, self.report = model, config, runtime, report
        self.objective = Objective(model, config, runtime)
        self.shared = team.parallel(self.objective, runtime.device) if team.size > 1 else None
        self.optimizers = build_optimizers(model, config, runtime.dtype)
        # Small gradients vanish in fp16, unless the loss is scaled up for the backward pass.
        self.scaler = torch.amp.GradScaler(runtime.device.type, enabled=runtime.precision == "fp16")
        self.fitting_tokens = math.inf  # Lowered when a batch does not fit in memory.

    def update(self, batches: list[Batch], rate: float, tokens: int | None = None) -> Tensor:
        """Learn from `batches` as if they were one. Returns [loss per token, gradient norm].

        If either is not finite, the weights and the optimisers stay as they were. In a team,
        `batches` are our share, and `tokens` counts the target tokens of all the shares.
        """
        loss = self.backward_within_memory(
            batches, tokens or sum(batch.tokens for batch in batches)
        )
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

    def backward(self, batches: list[Batch], tokens: int) -> Tensor:
        """Accumulate gradients. Every token of the update weighs the same, whatever its batch."""
        self.model.zero_grad()
        if self.shared:
            return self.backward_together(self.shared, batches, tokens)
        losses = []
        for batch in batches:
            loss = self.objective(batch) / tokens
            self.scaler.scale(loss).backward()
            losses.append(loss.detach())
        return torch.stack(losses).sum()

    def backward_together(
        self, shared: DistributedDataParallel, batches: list[Batch], tokens: int
    ) -> Tensor:
        """`backward` in a team. Gradients are exchanged once, during our last batch's pass."""
        weight, losses = bool(batches) / tokens, []
        for left, batch in enumerate(batches or [STAND_IN], start=1 - max(len(batches), 1)):
            with shared.no_sync() if left else nullcontext():
                loss = shared(batch) * weight
                try:  # The exchange takes a mean, where we want a sum.
                    self.scaler.scale(loss * shared.process_group.size()).backward()
                except (RuntimeError, MemoryError) as error:
                    if not left and is_out_of_memory(error):  # The others can't start again.
                        raise RunError(TOO_LATE) from error
                    raise
            losses.append(loss.detach())
        total = torch.stack(losses).sum()
        torch.distributed.all_reduce(total, group=shared.process_group)
        return total

    def backward_within_memory(self, batches: list[Batch], tokens: int) -> Tensor:
        """`backward`, on smaller and smaller parts of the batches until they fit."""
        while True:
            parts = [part for batch in batches for part in batch.split(self.fitting_tokens)]
            try:
                return self.backward(parts, tokens)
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
