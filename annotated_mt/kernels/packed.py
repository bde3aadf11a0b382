"""The model's forward pass and loss on a `PackedBatch`, in which no shape depends on the text."""

import math
from collections.abc import Callable
from typing import Any

from torch import Tensor

from annotated_mt.kernels.loss import factors


def packed_loss(
    model: Any, criterion: Callable[..., Tensor], source: Tensor, target: Tensor, passes: int = 1
) -> Tensor:
    """The twin of `batch_loss`. With R-Drop there are two `passes`, whose mean is taken."""
    source_ids, source_segments, source_start = source.unbind(1)
    target_ids, target_segments, target_start, labels = target.unbind(1)

    x, mask = model.encoder.embed(source_ids, source_start), same(source_segments, source_segments)
    for layer in model.encoder.layers:
        x = layer(x, mask)
    memory, mask = model.encoder.norm(x), same(target_segments, source_segments)

    x, own = model.decoder.embed(target_ids, target_start), same(target_segments, target_segments)
    for layer in model.decoder.layers:
        x = layer(x, memory, mask, None, own)

    # At padding we zero the vector. All its logits are then equal, so its loss is log V whatever
    # the label, and it has no gradient.
    real = (target_segments > 0).flatten()
    hidden, weight = factors(model.decoder.norm(x).flatten(0, 1), model.generator)
    hidden = hidden * real.unsqueeze(1)
    padding = (~real).sum() * (math.log(len(weight)) / passes)
    return criterion(hidden, weight, labels.flatten()) - padding


def same(queries: Tensor, keys: Tensor) -> Tensor:
    """A (rows, 1, T, S) mask from segments. Padding may see anything, lest it see nothing."""
    queries, keys = queries.view(len(queries), 1, -1, 1), keys.view(len(keys), 1, 1, -1)
    return (queries == keys) | (queries == 0)
