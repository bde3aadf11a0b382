"""Two looks inside a model at each validation, for faults that its scores would not explain."""

import math
from dataclasses import replace

import numpy as np
import torch

from annotated_mt.batching.batches import Batch
from annotated_mt.evaluation.attention_maps import attention_maps
from annotated_mt.model.masks import padding_mask
from annotated_mt.model.transformer import Transformer
from annotated_mt.runtime import Runtime
from annotated_mt.training.objective import loss_on


@torch.no_grad()
def probe(model: Transformer, batch: Batch, runtime: Runtime) -> dict[str, float]:
    """Two figures that show whether the model makes use of its source, by their names in the log.
    A figure is left out if this batch can't show it, or if it is not finite."""
    figures = {
        "source_gain": source_gain(model, batch, runtime),
        "attention_entropy": attention_entropy(model, batch, runtime),
    }
    return {name: value for name, value in figures.items() if math.isfinite(value)}


def source_gain(model: Transformer, batch: Batch, runtime: Runtime) -> float:
    """How much the loss per token rises when each target is given another pair's source.

    Near 0, the model ignores the source. It is NaN if the batch's sources are mostly the same.
    """
    shift = len(batch.source) // 2
    source = np.roll(batch.source, shift, axis=0)
    share_changed = (source != batch.source).any(axis=1).mean()
    if share_changed <= 0.5:
        return math.nan
    mismatched = replace(batch, source=source, source_lengths=np.roll(batch.source_lengths, shift))
    mismatched_loss = loss_on(runtime, model, mismatched).item()
    true_loss = loss_on(runtime, model, batch).item()
    return (mismatched_loss - true_loss) / batch.tokens


def attention_entropy(model: Transformer, batch: Batch, runtime: Runtime) -> float:
    """The mean entropy of the sharpest head's attention to the source, from 0 (all on one piece)
    to 1 (uniform). It is NaN if a source has fewer than three pieces, which is too few to tell."""
    if batch.source_lengths.min() < 3:
        return math.nan
    source, lengths, target, real, _ = map(runtime.send, batch.arrays())
    maps = attention_maps(model, source, padding_mask(lengths, source.size(1)), target, ["source"])
    entropy = torch.special.entr(maps["source"]).sum(dim=-1)  # (layers, B, H, T)
    entropy = entropy / lengths.log().view(-1, 1, 1)  # Uniform attention has log(length).
    by_token = entropy.transpose(1, 2).flatten(2).index_select(2, real)  # (layers, H, tokens)
    return by_token.mean(dim=2).min().item()
