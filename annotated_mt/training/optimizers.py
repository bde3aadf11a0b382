"""Which optimiser trains which weights."""

import torch
from torch.optim import AdamW, Optimizer

from annotated_mt.config import TrainingConfig
from annotated_mt.model.transformer import Transformer
from annotated_mt.training.muon import Muon


def build_optimizers(
    model: Transformer, config: TrainingConfig, dtype: torch.dtype
) -> list[Optimizer]:
    """Adam (section 5.3), and Muon for the matrices inside the layers if it is chosen.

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
