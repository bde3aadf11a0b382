"""From a batch to its loss: what training differentiates, and what several processes share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from annotated_mt.batching.batches import Batch
from annotated_mt.batching.packing import PackedBatch
from annotated_mt.config import TrainingConfig
from annotated_mt.kernels.twins import check_twins
from annotated_mt.model.transformer import Transformer
from annotated_mt.runtime import Runtime
from annotated_mt.training.loss import LabelSmoothing, batch_loss
from annotated_mt.training.packed_loss import packed_loss
from annotated_mt.training.rdrop import RDrop
from annotated_mt.training.sampled_softmax import SampledSoftmax

CROSS_ENTROPY = LabelSmoothing(0.0)


def loss_on(
    runtime: Runtime, model: Transformer, batch: Batch, criterion: LabelSmoothing = CROSS_ENTROPY
) -> Tensor:
    """`batch_loss`, on the runtime's device and in its precision."""
    batch = batch.twice() if isinstance(criterion, RDrop) else batch
    with runtime.autocast():
        return batch_loss(model, criterion, *map(runtime.send, batch.arrays()))


class Objective(nn.Module):
    """The loss as a module, since DistributedDataParallel must see every use of a weight."""

    def __init__(self, model: Transformer, config: TrainingConfig, runtime: Runtime) -> None:
        super().__init__()
        self.model, self.runtime, self.with_rdrop = model, runtime, bool(config.rdrop)
        self.label_smoothing = LabelSmoothing(config.label_smoothing)
        self.rdrop = RDrop(config.label_smoothing, config.rdrop)
        if config.compile:
            check_twins()
        if config.compile or config.checkpoint_activations:
            for layer in (*model.encoder.layers, *model.decoder.layers):
                layer.forward = for_training(layer.forward, config)

    def use_sampled_softmax(self, frequencies: Tensor, samples: int) -> None:
        """From now on, use a sampled softmax. R-Drop still compares whole ones."""
        smoothing, frequencies = self.label_smoothing.smoothing, frequencies.to(self.runtime.device)
        self.label_smoothing = SampledSoftmax(smoothing, frequencies, samples)

    def forward(self, batch: Batch | PackedBatch) -> Tensor:
        if isinstance(batch, PackedBatch):
            return self.packed(*map(self.runtime.send, batch.arrays()))
        criterion = self.rdrop if self.with_rdrop else self.label_smoothing
        return loss_on(self.runtime, self.model, batch, criterion)

    def packed(self, source: Tensor, target: Tensor) -> Tensor:
        """The loss of a packed batch whose tensors are on the device already."""
        with self.runtime.autocast():
            if self.with_rdrop:
                both = source.repeat(2, 1, 1), target.repeat(2, 1, 1)
                return packed_loss(self.model, self.rdrop, *both)
            return packed_loss(self.model, self.label_smoothing, source, target)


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
