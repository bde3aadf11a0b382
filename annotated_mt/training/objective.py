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
from annotated_mt.training.sampled_softmax import SampledRDrop, SampledSoftmax

CROSS_ENTROPY = LabelSmoothing(0.0)


def loss_on(
    runtime: Runtime, model: Transformer, batch: Batch, criterion: LabelSmoothing = CROSS_ENTROPY
) -> Tensor:
    """The model's loss on a batch, summed over its target tokens, on the runtime's device and in
    its precision. For R-Drop, the batch is run twice."""
    if isinstance(criterion, RDrop):
        batch = batch.twice()
    with runtime.autocast():
        return batch_loss(model, criterion, *map(runtime.send, batch.arrays()))


class Objective(nn.Module):
    """The loss as a module, since DistributedDataParallel must see every use of a weight."""

    def __init__(self, model: Transformer, config: TrainingConfig, runtime: Runtime) -> None:
        """Set up the losses. If the config asks, this also makes the model's layers compile
        themselves or checkpoint their activations in training."""
        super().__init__()
        self.model, self.runtime = model, runtime
        self.criterion = LabelSmoothing(config.label_smoothing)
        self.rdrop_criterion = RDrop(config.label_smoothing, config.rdrop)
        self.with_rdrop = bool(config.rdrop)  # Which of the two is used. Each update sets it anew.
        if config.compile:
            check_twins()
        if config.compile or config.checkpoint_activations:
            for layer in (*model.encoder.layers, *model.decoder.layers):
                layer.forward = for_training(layer.forward, config)

    def use_sampled_softmax(self, frequencies: Tensor, samples: int, in_rdrop: bool) -> None:
        """From now on, take the loss's softmax over only a batch's own pieces and about `samples`
        more, which is cheaper.

        Those are drawn by their `frequencies` in the targets. Updates with R-Drop keep the whole
        softmax, unless `in_rdrop` is set.
        """
        frequencies = frequencies.to(self.runtime.device)
        self.criterion = softmax = SampledSoftmax(self.criterion.smoothing, frequencies, samples)
        if in_rdrop:
            self.rdrop_criterion = SampledRDrop(softmax, self.rdrop_criterion.alpha)

    def forward(self, batch: Batch | PackedBatch) -> Tensor:
        """The training loss of a batch, summed over its target tokens."""
        if isinstance(batch, PackedBatch):
            return self.packed(*map(self.runtime.send, batch.arrays()))
        criterion = self.rdrop_criterion if self.with_rdrop else self.criterion
        return loss_on(self.runtime, self.model, batch, criterion)

    def packed(self, source: Tensor, target: Tensor) -> Tensor:
        """The loss of a packed batch whose tensors are on the device already."""
        with self.runtime.autocast():
            if self.with_rdrop:
                source, target = source.repeat(2, 1, 1), target.repeat(2, 1, 1)  # Its two passes.
                return packed_loss(self.model, self.rdrop_criterion, source, target)
            return packed_loss(self.model, self.criterion, source, target)


def for_training(forward: Callable[..., Any], config: TrainingConfig) -> Callable[..., Any]:
    """Wrap a layer's `forward`, so that in training it is compiled or checkpoints its activations,
    as the config asks. Without gradients, as in validation and search, it runs as it is.

    We compile layer by layer and for all sizes at once. The layers of a stack then share one
    program, and a batch of a new shape needs no new one.
    """
    training_forward = forward
    if config.compile:
        from torch.fx.experimental import _config

        _config.use_duck_shape = False  # Sizes that are equal in the first batch need not stay so.
        training_forward = torch.compile(forward, dynamic=True)
    if config.checkpoint_activations:  # Keep only the layer's input, and run it again in backward.
        training_forward = partial(checkpoint, training_forward, use_reentrant=False)

    def wrapped(*inputs: Any) -> Any:
        return training_forward(*inputs) if torch.is_grad_enabled() else forward(*inputs)

    return wrapped
