"""The loss of a `PackedBatch`, in which no shape depends on the text."""

import torch
from torch import Tensor

from annotated_mt.kernels.loss import factors
from annotated_mt.model.masks import padding_mask
from annotated_mt.model.packing import Packing
from annotated_mt.model.transformer import Transformer
from annotated_mt.training.loss import LabelSmoothing


def packed_loss(
    model: Transformer, criterion: LabelSmoothing, source: Tensor, target: Tensor
) -> Tensor:
    """The loss summed over the target tokens of a packed batch, whose rows hold several pairs.

    It is what `batch_loss` gives for the same pairs, but no shape depends on the text, so a CUDA
    graph can hold it. `source` and `target` are the two arrays of a `PackedBatch`.
    """
    source_ids, source_segments, source_offsets = source.unbind(1)
    target_ids, target_segments, target_offsets, labels = target.unbind(1)
    packing = Packing(source_segments, target_segments, source_offsets, target_offsets)
    lengths = (source_segments > 0).sum(dim=1).clamp(min=1)  # Even an empty row needs one key.
    hidden = model(source_ids, padding_mask(lengths, source_ids.size(1)), target_ids, packing)
    hidden, weight = factors(hidden.flatten(0, 1), model.generator)

    # To drop the padding would change the shape. We zero its vectors instead, so that it has no
    # gradient, and subtract what such vectors add to the loss. Two of them suit R-Drop too.
    is_real = (target_segments > 0).flatten()
    loss = criterion(hidden * is_real.unsqueeze(1), weight, labels.flatten())
    with torch.no_grad():
        loss_of_two = criterion(hidden.new_zeros(2, hidden.size(1)), weight, labels.new_zeros(2))
    return loss - (~is_real).sum() * loss_of_two / 2
