"""The smallest whole use of the code: a Transformer learns to copy rows of random numbers.

python scripts/copy_task.py
"""

import torch

from annotated_mt.model import make_model, padding_mask
from annotated_mt.training.loss import LabelSmoothing
from annotated_mt.training.schedule import noam_rate

START, SYMBOLS, LENGTH, D_MODEL = 0, 100, 8, 32

torch.manual_seed(1)
model = make_model(
    SYMBOLS, d_model=D_MODEL, d_ff=128, encoder_layers=1, decoder_layers=1, dropout=0
)
criterion = LabelSmoothing(0.1)
optimizer = torch.optim.Adam(model.parameters(), betas=(0.9, 0.98), eps=1e-9)


def new_rows(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    rows = torch.randint(1, SYMBOLS, (count, LENGTH))
    return rows, padding_mask(torch.full((count,), LENGTH), LENGTH)


for step in range(1, 301):
    source, mask = new_rows(32)
    target = torch.nn.functional.pad(source[:, :-1], (1, 0), value=START)  # Shifted by one.
    hidden = model(source, mask, target)
    loss = (
        criterion(hidden.flatten(0, 1), model.generator.weight, source.flatten()) / source.numel()
    )
    optimizer.zero_grad()
    loss.backward()
    optimizer.param_groups[0]["lr"] = noam_rate(step, D_MODEL, warmup=100)
    optimizer.step()
    if step % 100 == 0:
        print(f"step {step}: loss {loss.item():.2f}")

# Greedy search: the decoder reads what it has written so far, and adds the likeliest symbol.
source, mask = new_rows(100)
memory, output = model.eval().encode(source, mask), torch.full((100, 1), START)
for _ in range(LENGTH):
    logits = model.generator(model.decode(memory, mask, output)[:, -1])
    output = torch.cat([output, logits.argmax(dim=1, keepdim=True)], dim=1)
print(f"{source[0].tolist()} -> {output[0, 1:].tolist()}")
print(f"{(output[:, 1:] == source).all(dim=1).sum()} of 100 new rows were copied without a fault.")
