"""LoRA (Hu et al., 2022): leave each matrix as it is, and learn a change of low rank beside it.

    y = x W^T + size * x A^T B^T,   where A is (rank, inputs) and B is (outputs, rank)

Only A and B have gradients and an optimiser's state, which is most of what training keeps.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear


class LoRALinear(nn.Module):
    """A frozen linear layer W, with a trained change B A of low rank beside it.

    B starts at zero. The change is scaled by `size`, the root mean square of W's entries, so that
    one learning rate suits every matrix.
    """

    size: Tensor

    def __init__(self, plain: nn.Linear, rank: int) -> None:
        """Take over the weights of `plain`, freeze its matrix, and start with no change to it."""
        super().__init__()
        self.weight, self.bias = plain.weight.requires_grad_(False), plain.bias
        outputs, inputs = self.weight.shape
        self.lora_a = nn.Parameter((torch.randn(rank, inputs) / rank**0.5).to(self.weight))
        self.lora_b = nn.Parameter(self.weight.new_zeros(outputs, rank))
        self.register_buffer("size", self.weight.square().mean().sqrt())

    def forward(self, x: Tensor) -> Tensor:
        change = linear(linear(x, self.lora_a), self.lora_b * self.size)
        return linear(x, self.weight, self.bias) + change

    @torch.no_grad()
    def merged(self) -> nn.Linear:
        """A plain linear layer that computes the same. The low-rank change is added to our matrix
        in place, so this module must not be used afterwards."""
        plain = nn.Linear(self.weight.size(1), self.weight.size(0), device="meta")
        self.weight.addmm_(self.lora_b * self.size, self.lora_a)
        plain.weight, plain.bias = self.weight, self.bias
        return plain


def add_lora(model: nn.Module, rank: int) -> None:
    """Replace each trainable linear layer inside the encoder's and decoder's layers with a
    `LoRALinear`, which freezes its matrix and learns a change of this `rank`."""
    for name, part in list(model.named_modules()):
        if isinstance(part, nn.Linear) and ".layers." in name and part.weight.requires_grad:
            model.set_submodule(name, LoRALinear(part, rank))


def merge_lora(model: nn.Module) -> None:
    """Replace each `LoRALinear` of the model with a plain linear layer that computes the same."""
    for name, part in list(model.named_modules()):
        if isinstance(part, LoRALinear):
            model.set_submodule(name, part.merged())
