"""Two looks inside a model at each validation, for faults that its scores would not explain."""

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
    """Each figure is left out if this batch can't show it.

    source_gain        How much the loss per token rises when each target gets another's source.
    attention_entropy  That of the sharpest head on the source, from 0 (one piece) to 1 (uniform).
    """
    figures = {}
    source, lengths = (
        np.roll(x, len(x) // 2, axis=0) for x in (batch.source, batch.source_lengths)
    )
    if (source != batch.source).any(axis=1).mean() > 0.5:
        mixed = replace(batch, source=source, source_lengths=lengths)
        wrong, right = (loss_on(runtime, model, each).item() for each in (mixed, batch))
        figures["source_gain"] = (wrong - right) / batch.tokens
    if batch.source_lengths.min() >= 3:
        ids, counts, target, real, _ = map(runtime.send, batch.arrays())
        maps = attention_maps(model, ids, padding_mask(counts, ids.size(1)), target, ["source"])
        entropy = torch.special.entr(maps["source"]).sum(dim=-1) / counts.log().view(-1, 1, 1)
        by_head = entropy.transpose(1, 2).flatten(2).index_select(2, real).mean(dim=2)
        figures["attention_entropy"] = by_head.min().item()
    return {name: value for name, value in figures.items() if np.isfinite(value)}
