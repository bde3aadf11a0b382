"""From a batch to its loss: what training differentiates, and what several processes share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from annotated_mt.config import TrainingConfig
from annotated_mt.data.batching import Batch
from annotated_mt.model.masks import padding_mask
from annotated_mt.model.transformer import Transformer
from annotated_mt.runtime import Runtime
from annotated_mt.training.loss import fused_loss


def batch_loss(
    model: Transformer, batch: Batch, smoothing: float, runtime: Runtime, rdrop: float = 0.0
) -> Tensor:
    """The loss, summed over the batch's target tokens. Padding never reaches the generator."""
    batch = batch.twice() if rdrop else batch
    source, lengths, target, real, labels = map(runtime.send, batch.arrays())
    with runtime.autocast():
        hidden = model(source, padding_mask(lengths, source.size(1)), target)
    hidden = hidden.flatten(0, 1).index_select(0, real)
    loss = fused_loss(hidden, model.generator.weight, labels, smoothing, runtime.dtype, rdrop)
    return loss / 2 if rdrop else loss


class Objective(nn.Module):
    """`batch_loss` as a module, since DistributedDataParallel must see every use of a weight."""

    def __init__(self, model: Transformer, config: TrainingConfig, runtime: Runtime) -> None:
        super().__init__()
        self.model, self.runtime = model, runtime
        self.smoothing, self.rdrop = config.label_smoothing, config.rdrop
        if config.compile or config.checkpoint_activations:
            for layer in (*model.encoder.layers, *model.decoder.layers):
                layer.forward = for_training(layer.forward, config)

    def forward(self, batch: Batch) -> Tensor:
        return batch_loss(self.model, batch, self.smoothing, self.runtime, self.rdrop)


def for_training(forward: Callable[..., Any], config: TrainingConfig) -> Callable[..., Any]:
    """A layer's `forward`, compiled or checkpointed. Validation and search still get the plain one.

    We compile layer by layer and for all sizes at once. The layers of a stack then share one
    program, and a batch of a new shape needs no new one.
    """
    changed = forward
    if config.compile:
        from torch.fx.experimental import _config

        _config.use_duck_shape = False  # Sizes that are equal in the first batch need not stay so.
        changed = torch.compile(forward, dynamic=True)
    if config.checkpoint_activations:  # Keep only the layer's input, and run it again in backward.
        changed = partial(checkpoint, changed, use_reentrant=False)
    return lambda *inputs: (changed if torch.is_grad_enabled() else forward)(*inputs)
